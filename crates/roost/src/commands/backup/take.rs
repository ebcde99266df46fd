//! `roost backup`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use futures_util::TryStreamExt;
use indicatif::HumanBytes;
use reqwest::Method;
use roost_backup::Header;
use roost_server::{BACKUP_PROOF_HEADER, backup_proof};
use roost_wire::{Context, Error, Result};
use serde_json::json;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{PASSPHRASE, ask, given_passphrase, progress};
use crate::client::Client;
use crate::home::{Home, require_root};
use crate::output::Output;

pub async fn run(path: &Path, output: Output) -> Result<()> {
    require_root("backup")?;
    let (home, path) = (Home::from_env(), std::path::absolute(path)?);
    // Whatever ROOST_URL says, since the keys that go with the rest are this home's.
    let client = Client::new(home.owner()?)?;
    check_replaceable(&path)?;
    let passphrase = given_passphrase()?.map_or_else(choose_passphrase, Ok)?;
    let is_encrypted = !passphrase.is_empty();
    let (folder, unwritable) = (path.parent().unwrap_or(&path), format!("cannot write {}", path.display()));
    let interrupted = crate::termination()?;
    let draft = tempfile::Builder::new().prefix(".roost-backup-").tempfile_in(folder).context(&unwritable)?;
    let write = async {
        let proof = backup_proof(&home.secrets()?.sealing_key)?;
        let request = client.request(Method::POST, &["backup"])?.header(BACKUP_PROOF_HEADER, proof);
        let response = client.send(request).await?;
        let served =
            SyncIoBridge::new(StreamReader::new(response.bytes_stream().map_err(std::io::Error::other)));
        let to = progress("writing")?.wrap_write(draft.reopen()?);
        tokio::task::spawn_blocking(move || {
            roost_backup::write(&home.0, &home.secrets_file(), served, &passphrase, to)
        })
        .await?
    };
    let written = tokio::select! {
        written = write => written,
        () = interrupted => Err(Error::failed("it was interrupted")),
    };
    written.context("no backup was made")?;
    draft.as_file().sync_all().context(&unwritable)?;
    let size = draft.persist(&path).context(&unwritable)?.metadata()?.len();
    File::open(folder)?.sync_all()?;
    output.show(&json!({ "file": path, "size": size, "is_encrypted": is_encrypted }), |_| {
        let guard = match is_encrypted {
            true => "It cannot be restored without the passphrase.".to_owned(),
            false => format!(
                "It holds every key and password, and only root can read it. {PASSPHRASE} encrypts it."
            ),
        };
        format!("wrote {} to {}\n{guard}", HumanBytes(size), path.display())
    })
}

fn check_replaceable(path: &Path) -> Result<()> {
    let Ok(there) = path.symlink_metadata() else { return Ok(()) };
    if there.is_file() && (there.len() == 0 || Header::read(&mut BufReader::new(File::open(path)?)).is_ok()) {
        return Ok(());
    }
    Err(Error::conflict(format_args!("{} exists, and is not a backup that this roost reads", path.display()))
        .hint("name a new file"))
}

fn choose_passphrase() -> Result<String> {
    let passphrase = ask("A passphrase to encrypt it with, or none: ")?;
    if passphrase.is_empty() || ask("Again: ")? == passphrase {
        return Ok(passphrase);
    }
    Err(Error::invalid("the two passphrases differ"))
}
