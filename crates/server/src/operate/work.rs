//! The spans and metrics of agents' work, named as in OpenTelemetry's conventions for generative AI.
//!
//! ```text
//! POST …/messages ─ invoke_agent ┬ chat
//!                                └ execute_tool
//! ```

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use roost_api::conversation::{Conversation, Outcome};
use roost_api::gateway::Usage;
use roost_api::spending::Tokens;
use roost_telemetry::Span;
use roost_wire::Result;

use super::Watch;
use crate::App;
use crate::db::User;
use crate::db::egress::MICROS;

pub fn outcome_of<T>(result: &Result<T>) -> &'static str {
    if result.is_ok() { "done" } else { "failed" }
}

fn message_key(conversation: &str, message: &str) -> String {
    format!("message {conversation} {message}")
}

/// A guest names its conversation, but cannot choose its computer.
fn turn_key(computer: &str, conversation: &str) -> String {
    format!("turn {computer} {conversation}")
}

fn kinds(Tokens { input, output, cache_read, cache_write }: Tokens) -> [(&'static str, u64); 4] {
    [("input", input), ("output", output), ("cache_read", cache_read), ("cache_write", cache_write)]
}

impl Watch {
    /// For a message that is about to be stored. Its turn will be in the same trace.
    pub fn message(&self, conversation: &str, message: &str) -> Span {
        let span = self.traces.step("store message");
        self.traces.leave(message_key(conversation, message), &span);
        span
    }

    pub fn spent(&self, usage: &Usage, micros: u64) {
        self.metrics.spent(&usage.api.to_string(), kinds(usage.tokens), micros as f64 / MICROS);
        self.load.micros.fetch_add(micros, Ordering::Relaxed);
        self.stir();
    }
}

pub struct TurnWatch {
    app: Arc<App>,
    pub span: Span,
    key: String,
    agent: String,
    conversation: String,
    started: Instant,
}

impl TurnWatch {
    pub fn new(app: &Arc<App>, user: &User, conversation: &Conversation, message: &str) -> Self {
        let (Conversation { id, agent, computer, .. }, traces) = (conversation, &app.watch.traces);
        let span = traces.take_up(format_args!("invoke_agent {agent}"), &message_key(id, message));
        span.text("gen_ai.operation.name", "invoke_agent").text("gen_ai.agent.name", agent);
        span.text("gen_ai.conversation.id", id).text("user.id", &user.0);
        let key = turn_key(computer.as_deref().unwrap_or_default(), id);
        traces.leave(key.clone(), &span);
        app.watch.stir();
        let (app, agent, conversation) = (Arc::clone(app), agent.clone(), id.clone());
        Self { app, span, key, agent, conversation, started: Instant::now() }
    }

    pub fn ended(&self, outcome: &Outcome) {
        let outcome = match outcome {
            Outcome::Done => "done",
            Outcome::Stopped => "stopped",
            Outcome::Failed { error } => {
                self.span.fail(&format!("{:?}", error.kind));
                "failed"
            }
        };
        let (Self { agent, conversation, .. }, took) = (self, self.started.elapsed());
        self.app.watch.metrics.turn(agent, outcome, took);
        let (ms, trace_id) = (took.as_millis() as u64, self.span.trace_id());
        tracing::info!(conversation, agent, outcome, ms, trace_id, "a turn ended");
    }
}

impl Drop for TurnWatch {
    fn drop(&mut self) {
        self.app.watch.traces.take_away(&self.key);
    }
}

/// One request to a model. It has failed unless it is told what was used.
pub struct ModelWatch<'a> {
    watch: &'a Watch,
    span: Span,
    started: Instant,
    was_answered: bool,
}

impl<'a> ModelWatch<'a> {
    /// A guest's request comes with its computer and conversation. The server's own is made within its turn.
    pub fn new(watch: &'a Watch, guest: Option<(&str, &str)>) -> Self {
        let key = guest.map(|(computer, conversation)| turn_key(computer, conversation));
        let span = watch.traces.call("chat", key.as_deref());
        span.text("gen_ai.operation.name", "chat");
        Self { watch, span, started: Instant::now(), was_answered: false }
    }

    pub fn used(&mut self, Usage { api, model, tokens, .. }: &Usage) {
        self.was_answered = true;
        self.span
            .text("gen_ai.provider.name", &api.to_string())
            .text("gen_ai.request.model", &format!("{model:.100}"));
        self.span.number("gen_ai.usage.input_tokens", tokens.input + tokens.cache_read + tokens.cache_write);
        self.span.number("gen_ai.usage.output_tokens", tokens.output);
    }
}

impl Drop for ModelWatch<'_> {
    fn drop(&mut self) {
        if !self.was_answered {
            self.span.fail("unanswered");
        }
        let outcome = if self.was_answered { "done" } else { "failed" };
        self.watch.metrics.model_request(outcome, self.started.elapsed());
    }
}
