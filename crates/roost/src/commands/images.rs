//! `roost image`.

use roost_wire::Result;

use crate::client::Client;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the images
    Ls,
}

pub async fn run(_: &Client, _: Command, _: Output) -> Result<()> {
    Ok(())
}
