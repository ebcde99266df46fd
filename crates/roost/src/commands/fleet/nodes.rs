//! `roost nodes`.

use std::time::Duration;

use reqwest::Method;
use roost_api::computer::Size;
use roost_fleet::{JoinToken, NewJoinToken, Node, NodeState, Whereabouts};
use roost_wire::{Error, Result};

use crate::client::Client;
use crate::commands::access::time;
use crate::config::Span;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the nodes
    Ls,
    /// Print a token with which any number of nodes can join
    Token {
        #[arg(long, value_name = "TIME", default_value = "1h")]
        valid: Span,
    },
    /// End every join token. Nodes that have joined stay
    Revoke,
    /// Move a node's computers away, and give it no more
    Drain {
        node: String,
        /// Return at once. The drain goes on either way
        #[arg(long)]
        detach: bool,
    },
    /// Let a node that was drained take computers again
    Resume { node: String },
    /// Remove a node that is drained or lost
    Rm { node: String },
    /// Show a computer's node, and its last upload
    Where { computer: String },
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    let state = |node: &Node| format!("{} is {}", node.name, node.state);
    match command {
        Command::Ls => {
            output.show(&client.call::<Vec<Node>>(Method::GET, &["nodes"]).await?, |all| nodes(all))
        }
        Command::Token { valid } => {
            let new = NewJoinToken { valid_seconds: Some(valid.0.as_secs()) };
            let made: JoinToken = client.call_with(Method::POST, &["nodes", "tokens"], &new).await?;
            output.show(&made, |made| made.token.clone())
        }
        Command::Revoke => {
            client.call::<()>(Method::DELETE, &["nodes", "tokens"]).await?;
            output.show(&serde_json::json!({ "revoked": true }), |_| "no join token works any longer".into())
        }
        Command::Drain { node, detach } => {
            let node = client.call(Method::POST, &["nodes", &node, "drain"]).await?;
            let node = if detach {
                node
            } else {
                output.waiting("moving its computers", drained(client, node)).await?
            };
            output.show(&node, state)
        }
        Command::Resume { node } => {
            output.show(&client.call(Method::POST, &["nodes", &node, "resume"]).await?, state)
        }
        Command::Rm { node } => {
            let node: Node = client.call(Method::DELETE, &["nodes", &node]).await?;
            output.show(&node, |node| format!("removed {}", node.name))
        }
        Command::Where { computer } => {
            let found: Whereabouts = client.call(Method::GET, &["computers", &computer, "node"]).await?;
            output.show(&found, |Whereabouts { node, uploaded_at, .. }| {
                let place = node.as_ref().map_or("in the bucket".into(), |node| format!("on {node}"));
                format!("{place}, last uploaded {}", uploaded_at.map_or("never".into(), time))
            })
        }
    }
}

async fn drained(client: &Client, mut node: Node) -> Result<Node> {
    let mut told = None;
    // A node is away for a moment whenever the lead changes.
    while matches!(node.state, NodeState::Draining | NodeState::Away) {
        if let Some(note) = node.note.take().filter(|note| told.as_ref() != Some(note)) {
            eprintln!("waiting: {}", crate::output::inert(told.insert(note)));
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
        let all: Vec<Node> = client.call(Method::GET, &["nodes"]).await?;
        node = all
            .into_iter()
            .find(|other| other.id == node.id)
            .ok_or_else(|| Error::not_found("the node was removed"))?;
    }
    match node.state {
        NodeState::Ready => Err(Error::conflict("the drain was called off")),
        NodeState::Lost => Err(Error::conflict(format_args!("{} is lost, so it cannot upload", node.name))
            .hint("its computers start elsewhere from their last uploads, and `roost nodes rm` removes it")),
        _ => Ok(node),
    }
}

fn nodes(all: &[Node]) -> String {
    let row = |node: &Node| {
        [
            node.name.clone(),
            node.state.to_string(),
            node.backend.map(|backend| backend.to_string()).unwrap_or_default(),
            format!("{} of {}", node.running, node.computers),
            format!("{} of {}", Size(node.free_memory), Size(node.memory)),
            node.version.clone(),
            node.note.clone().unwrap_or_default(),
        ]
    };
    table(["NAME", "STATE", "BACKEND", "AWAKE", "FREE MEMORY", "VERSION", "NOTE"], all.iter().map(row))
}
