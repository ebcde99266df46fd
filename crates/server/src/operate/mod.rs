//! What the owner watches: metrics, traces, and the history of load and cost.

mod load;
mod metrics;
mod work;

use std::sync::Arc;

use roost_telemetry::{Metrics, Traces};
use roost_wire::Result;

pub use self::metrics::metrics;
pub use self::work::{ModelWatch, TurnWatch, outcome_of};
use crate::App;
use crate::http::{Routes, table};

#[derive(Default)]
pub struct Watch {
    pub metrics: Metrics,
    pub traces: Traces,
    pub tenancies: crate::people::Tenancies,
    load: load::Load,
}

pub fn routes() -> Routes {
    table! {
        GET "/metrics" => metrics, "Give the metrics, for Prometheus (owner or admin)";
        GET "/overview" => load::overview, "Give the history of load and cost (owner or admin)";
    }
}

pub async fn start(app: &Arc<App>) -> Result<()> {
    // The variables may have been meant for another program, so they keep no server from starting.
    if let Err(error) = app.watch.traces.start(Arc::clone(&app.outside)) {
        tracing::error!("no traces will be sent: {error}");
    }
    tokio::spawn(load::keep(Arc::clone(app)));
    crate::people::start(app).await
}
