//! The commands about what leaves a computer.

mod upstreams;

use reqwest::Method;
use roost_api::computer::Host;
use roost_wire::Result;

use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Let a computer reach a host, or all hosts below one, as in '*.example.com'
    Allow { name: String, host: String },
    /// Keep a computer from reaching a host
    Deny { name: String, host: String },
    /// Send a host name to a private upstream
    #[command(subcommand)]
    Route(upstreams::Route),
    /// Choose the models that agents use
    #[command(subcommand)]
    Model(upstreams::Model),
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    let rule = async |name: &str, verb, host| {
        let rules = client.call_with(Method::POST, &["computers", name, verb], &Host { host }).await?;
        output.show(&rules, super::computers::network)
    };
    match command {
        Command::Allow { name, host } => rule(&name, "allow", host).await,
        Command::Deny { name, host } => rule(&name, "deny", host).await,
        Command::Route(route) => upstreams::route(client, route, output).await,
        Command::Model(model) => upstreams::model(client, model, output).await,
    }
}
