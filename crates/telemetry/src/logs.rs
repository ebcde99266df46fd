//! The log, on stderr: lines for people, or one JSON object a line.

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Follows `ROOST_LOG` and `ROOST_LOG_FORMAT`. A second call does nothing.
pub fn start() {
    let [level, format] = ["ROOST_LOG", "ROOST_LOG_FORMAT"].map(|name| {
        let value = std::env::var(name).unwrap_or_default();
        Some(value.trim().to_lowercase()).filter(|value| !value.is_empty())
    });
    let parsed = level.as_ref().map_or(Ok(Level::INFO), |level| level.parse());
    let wanted = *parsed.as_ref().unwrap_or(&Level::INFO);
    // Libraries log what they carry: headers, statements, and what a peer said.
    let filter = Targets::new()
        .with_default(wanted.min(Level::INFO))
        .with_target("roost", wanted)
        .with_target("object_store", wanted.min(Level::WARN))
        .with_target("rmcp", LevelFilter::OFF);
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let lines = match format.as_deref() {
        Some("json") => lines.json().flatten_event(true).with_span_list(false).boxed(),
        _ => lines.with_target(false).boxed(),
    };
    if tracing_subscriber::registry().with(lines).with(filter).try_init().is_err() {
        return;
    }
    if parsed.is_err() {
        tracing::warn!("ROOST_LOG is none of error, warn, info, debug and trace, so it is taken as info");
    }
    if !matches!(format.as_deref(), None | Some("json" | "text")) {
        tracing::warn!("ROOST_LOG_FORMAT is neither text nor json, so it is taken as text");
    }
}
