//! The commands about what leaves a computer.

pub mod network;
mod secrets;
mod traffic;
mod upstreams;

use roost_api::network::{Answer, Verb};
use roost_wire::Result;

use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show or change a computer's level and spending cap, or the defaults
    Network(network::Settings),
    /// Let a computer reach a host
    Allow(network::Rules),
    /// Keep a computer from reaching a host
    Deny(network::Rules),
    /// Remove a rule that allowed or denied a host
    Forget(network::Rules),
    /// List the hosts, spending and tool calls that wait for your answer
    Requests,
    /// Answer one of those requests
    Answer {
        id: String,
        /// once, always or no
        answer: Answer,
    },
    /// Show a computer's look-ups and requests
    Traffic(traffic::Options),
    /// Show what was spent on models
    Spending {
        /// How far back to count, with today
        #[arg(long, default_value_t = 30)]
        days: u32,
    },
    /// Keep credentials that the gateway adds to a computer's requests
    #[command(subcommand)]
    Secret(secrets::Command),
    /// Send a host name to a private upstream
    #[command(subcommand)]
    Route(upstreams::Route),
    /// Choose the models that agents use
    #[command(subcommand)]
    Model(upstreams::Model),
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Network(settings) => network::settings(client, settings, output).await,
        Command::Allow(rules) => network::rules(client, Verb::Allow, rules, output).await,
        Command::Deny(rules) => network::rules(client, Verb::Deny, rules, output).await,
        Command::Forget(rules) => network::rules(client, Verb::Forget, rules, output).await,
        Command::Requests => network::requests(client, None, output).await,
        Command::Answer { id, answer } => network::requests(client, Some((&id, answer)), output).await,
        Command::Traffic(options) => traffic::show(client, options, output).await,
        Command::Spending { days } => traffic::spending(client, days, output).await,
        Command::Secret(command) => secrets::run(client, command, output).await,
        Command::Route(route) => upstreams::route(client, route, output).await,
        Command::Model(model) => upstreams::model(client, model, output).await,
    }
}
