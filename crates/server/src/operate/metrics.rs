//! The metrics that are read when Prometheus asks.

use axum::extract::State;
use roost_api::computer::State::{Asleep, Failed, Removing, Running, Sleeping, Starting, Stopped, Stopping};
use roost_fleet::NodeState::{Away, Drained, Draining, Lost, Ready};
use roost_telemetry::Reading;
use tokio::runtime::Handle;

use crate::http::Shared;
use crate::http::extract::Answer;
use crate::people::Admin;

fn in_state(state: impl ToString, count: f64) -> (Vec<(&'static str, String)>, f64) {
    (vec![("state", state.to_string())], count)
}

pub async fn metrics(State(app): Shared, _: Admin) -> Answer<String> {
    let census = app.census().await?;
    let states = [Starting, Running, Sleeping, Asleep, Stopping, Stopped, Failed, Removing];
    let count = |state| in_state(state, census.count(state) as f64);
    let version = vec![("version", env!("CARGO_PKG_VERSION").to_owned())];
    let turns = app.db.unfinished_conversations().await?.len();
    let (active, queued) = app.browsers.count();
    let leases = [("active", active), ("queued", queued)].map(|(state, count)| in_state(state, count as f64));
    let nodes = app.nodes().await?;
    let nodes = [Ready, Draining, Drained, Away, Lost]
        .map(|state| in_state(state, nodes.iter().filter(|node| node.state == state).count() as f64));
    let readings = vec![
        Reading { name: "nodes", help: "Nodes in each state", values: nodes.into() },
        Reading { name: "browser_leases", help: "Leases of browsers", values: leases.into() },
        Reading { name: "build_info", help: "The server's version", values: vec![(version, 1.0)] },
        Reading { name: "computers", help: "Computers in each state", values: states.map(count).into() },
        Reading::one("computers_memory_bytes", "What running computers take", census.memory() as f64),
        Reading::one("tasks", "The server's tasks", Handle::current().metrics().num_alive_tasks() as f64),
        Reading::one("users", "Users, with the owner", app.db.users().await?.len() as f64),
        Reading::one(
            "conversations_working",
            "Conversations whose last message is not answered",
            turns as f64,
        ),
    ];
    Ok(app.watch.metrics.text(readings)?)
}
