//! Sends spans to the collector that OpenTelemetry's variables name.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use http::{Request, Response};
use opentelemetry::KeyValue;
use opentelemetry_http::{HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithHttpConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::trace::SdkTracerProvider;
use roost_outside::{Operators, Outside};
use roost_wire::{Error, Result};
use tokio::runtime::Handle;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_lowercase()).filter(|value| !value.is_empty())
}

fn setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or(variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

/// Whether the operator has asked for traces.
pub fn is_wanted() -> Result<bool> {
    let exporter = variable("OTEL_TRACES_EXPORTER");
    let is_off =
        variable("OTEL_SDK_DISABLED").as_deref() == Some("true") || exporter.as_deref() == Some("none");
    if is_off || (exporter.is_none() && setting("ENDPOINT").is_none()) {
        return Ok(false);
    }
    match exporter.filter(|it| it != "otlp").or(setting("PROTOCOL").filter(|it| it != "http/protobuf")) {
        Some(other) => Err(Error::invalid(format_args!(
            "roost exports OTLP as http/protobuf, which collectors take on port 4318, and not as {other}"
        ))),
        None => Ok(true),
    }
}

/// The SDK reads the rest of the variables: endpoint, headers, sampler and batches.
pub fn provider(outside: Arc<dyn Outside>) -> Result<SdkTracerProvider> {
    let courier = Courier { outside, runtime: Handle::current(), is_failing: AtomicBool::new(false) };
    let exporter = SpanExporter::builder().with_http().with_http_client(courier);
    let mut resource =
        Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
    let is_named = variable("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
    if !is_named && variable("OTEL_SERVICE_NAME").is_none() {
        resource = resource.with_service_name("roost");
    }
    Ok(SdkTracerProvider::builder()
        .with_batch_exporter(exporter.build()?)
        .with_resource(resource.build())
        .build())
}

/// Carries a batch from the SDK's own thread to the server's dialler.
struct Courier {
    outside: Arc<dyn Outside>,
    runtime: Handle,
    is_failing: AtomicBool,
}

impl fmt::Debug for Courier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Courier")
    }
}

#[async_trait]
impl HttpClient for Courier {
    async fn send_bytes(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        request.extensions_mut().insert(Operators);
        let outside = Arc::clone(&self.outside);
        let sent = self.runtime.spawn(async move { outside.fetch(request).await }).await?;
        let failure = match &sent {
            Ok(answer) if answer.status().is_success() => None,
            Ok(answer) => Some(format!("it answered {}", answer.status())),
            Err(error) => Some(error.message.clone()),
        };
        let was_failing = self.is_failing.swap(failure.is_some(), Ordering::Relaxed);
        if let Some(failure) = failure.filter(|_| !was_failing) {
            tracing::warn!("traces do not reach the collector: {failure}");
        }
        sent.map_err(|error| error.message.into())
    }
}
