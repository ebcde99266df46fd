//! What clients are shown of the fleet.

use roost_api::computer::Backend;
use roost_api::node::fleet::Standing;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A host that runs computers. Sizes are in bytes, and as it last reported them.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub id: String,
    pub name: String,
    pub state: NodeState,
    /// That of most of its computers. A node that has never been ready has none.
    pub backend: Option<Backend>,
    pub cpus: u32,
    pub memory: u64,
    pub free_memory: u64,
    pub running: u64,
    /// Whatever their state.
    pub computers: u64,
    pub version: String,
    /// In seconds since 1970.
    pub seen_at: u64,
    /// What holds up its drain, or its uploads.
    pub note: Option<String>,
}

impl Node {
    /// One that is ready, and runs this release.
    pub fn new(id: String, name: String, standing: Option<&Standing>) -> Self {
        let late = |standing: &Standing| {
            let why = standing.trouble.as_deref().unwrap_or("the node does not keep up");
            (standing.overdue > 0).then(|| format!("uploads that are overdue: {}; {why}", standing.overdue))
        };
        Self {
            id,
            name,
            state: NodeState::Ready,
            backend: standing.map(|standing| standing.backend),
            cpus: standing.map_or(0, |standing| standing.cpus),
            memory: standing.map_or(0, |standing| standing.memory),
            free_memory: standing.map_or(0, |standing| standing.free_memory),
            running: standing.map_or(0, |standing| standing.awake.into()),
            computers: 0,
            version: env!("CARGO_PKG_VERSION").into(),
            seen_at: roost_api::now(),
            note: standing.and_then(late),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    Ready,
    Draining,
    /// It holds nothing that is needed, and gets nothing new.
    Drained,
    /// It does not answer, and its computers may still be running.
    Away,
    /// Its lease has ended, so its computers have stopped and can start elsewhere.
    Lost,
}

impl std::fmt::Display for NodeState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Leadership {
    /// Grows by one with each new leader.
    pub term: i64,
    /// The address at which nodes reach the server that leads.
    pub leader: String,
    pub lease_seconds: u64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct NewJoinToken {
    /// An hour, unless it says otherwise.
    pub valid_seconds: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct JoinToken {
    pub token: String,
    pub expires_at: u64,
    /// What to run on a new node.
    pub command: String,
}

/// Where a computer is.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Whereabouts {
    /// The node's name. Without one, the computer is in the bucket until its next use.
    pub node: Option<String>,
    /// How often it has moved.
    pub fence: u64,
    /// When the last copy that would outlast its node was accepted, in seconds since 1970.
    pub uploaded_at: Option<u64>,
}
