//! The `roost` program: the command line, and the supervisor that `roost up` becomes.

mod allocator;
mod bench;
mod cli;
mod client;
mod commands;
mod config;
mod home;
mod https;
mod listen;
mod output;
mod service;

use clap::Parser;
use roost_telemetry::logs::start as start_logging;
use roost_wire::{Context, Kind, Result};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::{Cli, Command};
use crate::output::Output;

fn main() {
    let cli = Cli::parse();
    let output = Output { json: cli.json };
    let code = run(cli.command, output).unwrap_or_else(|error| {
        output.fail(&error);
        if error.kind == Kind::NoCommand { 127 } else { 1 }
    });
    // Without waiting for threads that are reading stdin or building an image.
    std::process::exit(code)
}

fn run(command: Command, output: Output) -> Result<i32> {
    if let Command::Service { role } = command {
        return service::run(role).map(|()| 0);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(commands::run(command, output));
    runtime.shutdown_background();
    outcome
}

/// A file that the user has named.
fn read_text(path: impl AsRef<std::path::Path>) -> Result<String> {
    std::fs::read_to_string(&path).context(format_args!("cannot read {}", path.as_ref().display()))
}

/// Catches SIGTERM and SIGINT from now on, and ends at the first.
fn termination() -> Result<impl Future<Output = ()>> {
    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = term.recv() => {}, _ = int.recv() => {} }
    })
}
