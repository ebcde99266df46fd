//! Commands about the installation itself.

mod homes;
mod uninstall;

use std::io::Write;
use std::path::PathBuf;

use clap::CommandFactory;
use roost_wire::{Context, Result};
use serde_json::json;

pub use self::homes::settle;
use crate::cli::Cli;
use crate::config::EXAMPLE;
use crate::home::Home;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a roost.toml that explains every setting
    Config {
        /// Check this home's own instead
        #[arg(long)]
        check: bool,
    },
    /// Print the script that completes roost's commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, as in `roost manual | man -l -`
    Manual {
        /// Write a page for every command into this folder instead
        #[arg(long, value_name = "FOLDER")]
        into: Option<PathBuf>,
    },
    /// Delete this home with all of its computers, and then the service, the cache and the program
    Uninstall {
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    let mut text = Vec::new();
    match command {
        Command::Config { check: false } => text.extend(EXAMPLE.as_bytes()),
        Command::Config { check: true } => {
            Home::from_env().config()?;
            return output.show(&json!({ "valid": true }), |_| "the settings are valid".into());
        }
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Cli::command(), "roost", &mut text)
        }
        Command::Manual { into: None } => clap_mangen::Man::new(Cli::command()).render(&mut text)?,
        Command::Manual { into: Some(folder) } => {
            let written = std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder));
            return written.context(format_args!("cannot write to {}", folder.display()));
        }
        Command::Uninstall { yes } => return uninstall::run(yes, output).await,
    }
    if output.json {
        return output.show(&json!({ "text": String::from_utf8(text)? }), |_| String::new());
    }
    // A reader that has gone, such as `head`, is no failure.
    let _ = std::io::stdout().write_all(&text);
    Ok(())
}
