//! Prometheus metrics. Every label comes from a fixed set, so no caller can make the series grow.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::encoding::text::encode_registry;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};
use roost_wire::Result;

type Labels = Vec<(&'static str, String)>;
type Counts = Family<Labels, Counter<f64, AtomicU64>>;
type Times = Family<Labels, Histogram>;

const COUNTERS: [(&str, &str); 4] = [
    ("http_requests", "Requests that were answered"),
    ("refusals", "Failed sign-ins, and requests that were over a rate"),
    ("model_tokens", "Tokens that models took and gave"),
    ("model_cost_dollars", "What models cost"),
];
const SECONDS: [f64; 12] = [0.002, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, 3600.0];

pub struct Metrics {
    registry: Registry,
    requests: Counts,
    request_times: Times,
    refusals: Counts,
    actions: Times,
    turns: Times,
    model_times: Times,
    tokens: Counts,
    dollars: Counts,
}

/// A gauge whose values are read at each scrape.
pub struct Reading {
    pub name: &'static str,
    pub help: &'static str,
    pub values: Vec<(Labels, f64)>,
}

impl Reading {
    pub fn one(name: &'static str, help: &'static str, value: f64) -> Self {
        Self { name, help, values: vec![(Vec::new(), value)] }
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}

fn added<M: Metric + Clone>(registry: &mut Registry, metric: M, name: &str, help: &str) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("roost");
        let [requests, refusals, tokens, dollars] =
            COUNTERS.map(|(name, help)| added(&mut registry, Counts::default(), name, help));
        let [request_times, actions, turns, model_times] = [
            ("http_request_duration_seconds", "From a request to the head of its answer"),
            ("computer_action_duration_seconds", "Creating, waking and the like, as callers ask for them"),
            ("turn_duration_seconds", "From the start of an agent's turn to its end"),
            ("model_request_duration_seconds", "From a request to a model to the end of its reply"),
        ]
        .map(|(name, help)| {
            added(&mut registry, Times::new_with_constructor(|| Histogram::new(SECONDS)), name, help)
        });
        Self { registry, requests, request_times, refusals, actions, turns, model_times, tokens, dollars }
    }
}

impl Metrics {
    /// `route` is a pattern, and never a path.
    pub fn request(&self, method: &str, route: &str, status: u16, took: Duration) {
        let mut labels = labels([("method", method), ("route", route)]);
        self.request_times.get_or_create(&labels).observe(took.as_secs_f64());
        labels.push(("status", status.to_string()));
        self.requests.get_or_create(&labels).inc_by(1.0);
    }

    pub fn refusal(&self, reason: &'static str) {
        self.refusals.get_or_create(&labels([("reason", reason)])).inc_by(1.0);
    }

    pub fn action(&self, action: &'static str, outcome: &'static str, took: Duration) {
        let labels = labels([("action", action), ("outcome", outcome)]);
        self.actions.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub fn turn(&self, agent: &str, outcome: &'static str, took: Duration) {
        let labels = labels([("agent", agent), ("outcome", outcome)]);
        self.turns.get_or_create(&labels).observe(took.as_secs_f64());
    }

    pub fn model_request(&self, outcome: &'static str, took: Duration) {
        self.model_times.get_or_create(&labels([("outcome", outcome)])).observe(took.as_secs_f64());
    }

    pub fn spent(&self, api: &str, tokens: [(&'static str, u64); 4], dollars: f64) {
        for (kind, count) in tokens {
            self.tokens.get_or_create(&labels([("api", api), ("kind", kind)])).inc_by(count as f64);
        }
        self.dollars.get_or_create(&labels([("api", api)])).inc_by(dollars);
    }

    pub fn text(&self, readings: Vec<Reading>) -> Result<String> {
        let (mut text, mut now) = (String::new(), Registry::with_prefix("roost"));
        for Reading { name, help, values } in readings {
            let gauges = added(&mut now, Family::<Labels, Gauge<f64, AtomicU64>>::default(), name, help);
            for (labels, value) in values {
                gauges.get_or_create(&labels).set(value);
            }
        }
        encode_registry(&mut text, &self.registry)?;
        encode_registry(&mut text, &now)?;
        // The library writes OpenMetrics. Prometheus's own format, which more tools read, differs only in
        // that a counter is announced under its full name.
        for (name, _) in COUNTERS {
            for line in ["HELP", "TYPE"] {
                text = text
                    .replace(&format!("# {line} roost_{name} "), &format!("# {line} roost_{name}_total "));
            }
        }
        Ok(text)
    }
}
