use roost_wire::Result;

use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {}

pub async fn run(command: Command, _output: Output) -> Result<()> {
    match command {}
}
