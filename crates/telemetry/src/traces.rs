//! Spans. Each is made on purpose, with attributes that are named one by one, so no log line or text gets in.
//!
//! A message waits in the database, and a guest asks for its model over another connection. So a span can be
//! left under a key, for work that goes on elsewhere to find its parent.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use opentelemetry::context::FutureExt;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, SpanKind, Status, TraceContextExt, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue, Value};
use opentelemetry_http::HeaderExtractor;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use parking_lot::Mutex;
use roost_outside::Outside;
use roost_wire::Result;

use crate::export;

/// Messages that were never answered leave theirs behind.
const MAX_LEFT: usize = 10_000;

/// Does nothing until it is started.
#[derive(Default)]
pub struct Traces {
    on: OnceLock<(SdkTracerProvider, SdkTracer)>,
    left: Mutex<HashMap<String, SpanContext>>,
}

/// Ends when it is dropped.
pub struct Span(Option<Context>);

impl Traces {
    pub fn start(&self, outside: Arc<dyn Outside>) -> Result<()> {
        if export::is_wanted()? {
            let provider = export::provider(outside)?;
            let tracer = provider.tracer("roost");
            self.on.get_or_init(|| (provider, tracer));
        }
        Ok(())
    }

    /// Sends what has ended.
    pub async fn flush(&self) {
        if let Some((provider, _)) = self.on.get().cloned() {
            let _ = tokio::task::spawn_blocking(move || provider.force_flush()).await;
        }
    }

    /// Goes on with the client's trace, if it names one.
    pub fn request(&self, method: &str, route: &str, headers: &http::HeaderMap) -> Span {
        let parent =
            || TraceContextPropagator::new().extract_with_context(&Context::new(), &HeaderExtractor(headers));
        self.open(format_args!("{method} {route}"), SpanKind::Server, parent)
    }

    /// Within the span that is around this future.
    pub fn step(&self, name: impl ToString) -> Span {
        self.open(name, SpanKind::Internal, Context::current)
    }

    /// A request to another host, within the span that is around this future or was left under `key`.
    pub fn call(&self, name: &str, key: Option<&str>) -> Span {
        let left = |key| within(self.left.lock().get(key).cloned());
        self.open(name, SpanKind::Client, || key.map_or_else(Context::current, left))
    }

    /// Within the span that was left under `key`, which is taken away.
    pub fn take_up(&self, name: impl ToString, key: &str) -> Span {
        self.open(name, SpanKind::Internal, || within(self.left.lock().remove(key)))
    }

    pub fn leave(&self, key: String, span: &Span) {
        let Some(context) = &span.0 else { return };
        let mut left = self.left.lock();
        if left.len() >= MAX_LEFT {
            left.clear();
        }
        left.insert(key, context.span().span_context().clone());
    }

    pub fn take_away(&self, key: &str) {
        self.left.lock().remove(key);
    }

    fn open(&self, name: impl ToString, kind: SpanKind, parent: impl FnOnce() -> Context) -> Span {
        Span(self.on.get().map(|(_, tracer)| {
            let parent = parent();
            parent.with_span(
                tracer.span_builder(name.to_string()).with_kind(kind).start_with_context(tracer, &parent),
            )
        }))
    }
}

fn within(parent: Option<SpanContext>) -> Context {
    parent.map_or_else(Context::new, |parent| Context::new().with_remote_span_context(parent))
}

impl Span {
    pub fn text(&self, name: &'static str, value: &str) -> &Self {
        self.set(name, || value.to_owned().into())
    }

    pub fn number(&self, name: &'static str, value: u64) -> &Self {
        self.set(name, || (value as i64).into())
    }

    fn set(&self, name: &'static str, value: impl FnOnce() -> Value) -> &Self {
        if let Some(context) = &self.0 {
            context.span().set_attribute(KeyValue::new(name, value()));
        }
        self
    }

    /// Takes a kind of failure. An error's own words may quote anything.
    pub fn fail(&self, kind: &str) {
        self.text("error.type", kind)
            .0
            .iter()
            .for_each(|context| context.span().set_status(Status::error("")));
    }

    pub fn trace_id(&self) -> Option<String> {
        self.0.as_ref().map(|context| context.span().span_context().trace_id().to_string())
    }

    /// Makes this the parent of the spans that `work` opens.
    pub fn around<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        work.with_context(self.0.clone().unwrap_or_default())
    }

    /// For work that moves to a task of its own, and stays within the span that is around it now.
    pub fn carried<F: Future>(work: F) -> impl Future<Output = F::Output> {
        work.with_current_context()
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.0.iter().for_each(|context| context.span().end());
    }
}
