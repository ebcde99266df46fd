//! The metrics that are read when Prometheus asks.

use axum::extract::State;
use roost_api::computer::State::{Asleep, Failed, Removing, Running, Sleeping, Starting, Stopped, Stopping};
use roost_telemetry::Reading;

use crate::http::Shared;
use crate::http::extract::Answer;
use crate::people::Admin;

pub async fn metrics(State(app): Shared, _: Admin) -> Answer<String> {
    let census = app.census().await?;
    let states = [Starting, Running, Sleeping, Asleep, Stopping, Stopped, Failed, Removing];
    let count =
        |state: roost_api::computer::State| (vec![("state", state.to_string())], census.count(state) as f64);
    let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
    let turns = app.db.unfinished_conversations().await?.len();
    let readings = vec![
        Reading { name: "build_info", help: "The server's version", values: vec![(version, 1.0)] },
        Reading { name: "computers", help: "Computers in each state", values: states.map(count).into() },
        Reading::one("computers_memory_bytes", "What running computers take", census.memory() as f64),
        Reading::one("users", "Users, with the owner", app.db.users().await?.len() as f64),
        Reading::one(
            "conversations_working",
            "Conversations whose last message is not answered",
            turns as f64,
        ),
    ];
    Ok(app.watch.metrics.text(readings)?)
}
