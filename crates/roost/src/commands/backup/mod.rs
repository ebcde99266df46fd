//! Commands that take a whole home elsewhere.

mod migrate;
mod restore;
mod take;

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use roost_db::{Place, Postgres};
use roost_wire::{Context, Result};
use toml_edit::DocumentMut;

use super::terminal::read_secret;
use crate::output::Output;

const PASSPHRASE: &str = "ROOST_BACKUP_PASSPHRASE";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write everything to one file, while roost runs
    ///
    /// The file holds every key and password. It is encrypted with a passphrase that you type, or give as
    /// ROOST_BACKUP_PASSPHRASE. Without one it is not encrypted, and only root can read it.
    Backup { file: PathBuf },
    /// Fill an empty home from a backup
    Restore { file: PathBuf },
    /// Move this machine's database to PostgreSQL, and make it the first of a fleet on S3
    Migrate(migrate::Options),
}

pub async fn run(command: Command, output: Output) -> Result<()> {
    match command {
        Command::Backup { file } => take::run(&file, output).await,
        Command::Restore { file } => restore::run(&file, output).await,
        Command::Migrate(options) => migrate::run(options, output).await,
    }
}

fn given_passphrase() -> Result<Option<String>> {
    std::env::var_os(PASSPHRASE).map(|_| std::env::var(PASSPHRASE).context(PASSPHRASE)).transpose()
}

/// Empty without a terminal.
fn ask(prompt: &str) -> Result<String> {
    if std::io::stdin().is_terminal() { read_secret(prompt) } else { Ok(String::new()) }
}

/// Counts bytes, on a terminal.
fn progress(what: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {msg}: {binary_bytes}")?;
    let bar =
        ProgressBar::no_length().with_style(style).with_message(what).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(std::time::Duration::from_millis(100));
    Ok(bar)
}

fn postgres(url: String) -> Place {
    Place::Postgres(Postgres { url, term: 0 })
}

/// Keeps the file's comments. It may hold the database's password afterwards, so only root can read it.
fn edit_settings(path: &Path, edit: impl FnOnce(&mut DocumentMut)) -> Result<()> {
    let text = if path.exists() { crate::read_text(path)? } else { String::new() };
    let mut settings = text.parse().context(path.display())?;
    edit(&mut settings);
    let write =
        |file: &mut std::fs::File| Ok(std::io::Write::write_all(file, settings.to_string().as_bytes())?);
    roost_wire::archive::replace(path, Some(0o600), write)
}
