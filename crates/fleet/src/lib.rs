//! Makes many nodes look like one.
//!
//! ```text
//! client ── follower ── relay ─┐
//! client ───────────────────── leader: server ── router ─┬─ link ── node, gateway
//!               │                         │       │      └─ link ── node, gateway
//!               └────────────────────── PostgreSQL
//! ```
//!
//! One server leads, by `election`. To it, the router in `leader` is the one node and the one gateway
//! that it would have on a single machine. The other servers `relay` their connections to it.

mod db;
mod election;
mod leader;
mod node;
mod protocol;
mod relay;
mod server;
pub mod simulated;
#[cfg(test)]
mod tests;
mod timing;
mod token;
mod trust;
mod view;

pub use crate::leader::Fleet;
pub use crate::node::{Membership, serve_node};
pub use crate::relay::client_of;
pub use crate::server::{Config, Lead, Server, Sockets};
pub use crate::token::Token;
pub use crate::trust::derive;
pub use crate::view::{JoinToken, Leadership, NewJoinToken, Node, NodeState, Whereabouts};
