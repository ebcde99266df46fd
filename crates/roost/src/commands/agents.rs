//! The commands about agents.

use roost_wire::Result;

use super::chat::{self, Chat};
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Talk to a coding agent
    Chat(Chat),
}

pub async fn run(client: &Client, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Chat(chat) => chat::run(client, chat, output).await,
    }
}
