//! `roost server`, `roost node` and `roost nodes`.

mod node;
mod nodes;
mod server;
mod settings;

use std::time::Duration;

use reqwest::Method;
use roost_fleet::{JoinToken, NewJoinToken};
use roost_wire::{Error, Kind, Result};

pub use self::node::{authority_of, is_member};
pub use self::settings::Settings;
use super::up::children::Serving;
use crate::client::Client;
use crate::config::Config;
use crate::home::Home;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run one of a fleet's servers
    Server(Box<server::Options>),
    /// Run computers for a fleet
    Node(node::Options),
    /// List a fleet's nodes, let more join, and drain them
    #[command(subcommand)]
    Nodes(nodes::Command),
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Server(options) => server::run(*options).await,
        Command::Node(options) => node::run(options).await,
        Command::Nodes(command) => nodes::run(&Client::from_env()?, command, output).await,
    }
}

/// `roost up` in the home of a single machine that has become a fleet's server and node.
pub async fn serve_both(
    home: &Home,
    config: &Config,
    serving: Serving,
    ending: impl Future<Output = ()>,
) -> Result<()> {
    let mut server = server::start(home, config.fleet.clone(), serving).await?;
    let servers = [server.address.clone()];
    let mut failure = Ok(());
    let ending = async {
        tokio::select! { () = ending => {}, ended = server.ended() => failure = ended }
    };
    let token = async { own_token(home).await?.token.parse() };
    let outcome = node::serve(home, config, &servers, None, token, ending).await;
    server.end().await;
    failure.and(outcome)
}

async fn own_token(home: &Home) -> Result<JoinToken> {
    let (client, new) = (Client::new(home.owner()?)?, NewJoinToken { valid_seconds: Some(300) });
    loop {
        match client.call_with(Method::POST, &["nodes", "tokens"], &new).await {
            Err(Error { kind: Kind::Disconnected, .. }) => {
                tokio::time::sleep(Duration::from_millis(200)).await
            }
            answer => return answer,
        }
    }
}
