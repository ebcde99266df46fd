//! The server's part of a backup: the database, the node's disks, and memory.
//!
//! They are read in that order, so a restored conversation speaks of no work that its disk lacks, and a
//! restored computer holds no commit that its memory lacks.

use std::collections::HashSet;
use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::HeaderMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use roost_api::node::Request;
use roost_backup::{DATABASE, MEMORY, NODE, NOTES, parts};
use roost_db::dump::Ids;
use roost_memory::bucket::Bucket;
use roost_wire::channel::Message;
use roost_wire::{Context, Error, Kind, Result};
use tokio::sync::mpsc;
use tokio_util::io::ReaderStream;

use crate::access::Caller;
use crate::access::origin::text;
use crate::db::{HOME_KEY, User};
use crate::http::answers::Download;
use crate::http::extract::Answer;
use crate::http::{Routes, Shared, table};
use crate::notes::LEDGER;
use crate::sealing::Sealer;
use crate::{App, Boxed};

/// Holds a copy of one user's memory while it is sent.
const SCRATCH: &str = "backup";
const FRAME: usize = 256 << 10;
pub const PROOF_HEADER: &str = "x-roost-proof";
const PROOF_PURPOSE: &str = "backup proof";
/// Seconds.
const PROOF_LIFETIME: u64 = 300;

pub fn routes() -> Routes {
    table! {
        POST "/backup" => backup, "Read all that the server holds, for `roost backup` (root on the server only)";
    }
}

pub async fn start(app: &Arc<App>) -> Result<()> {
    let _ = std::fs::remove_dir_all(app.folder.join(SCRATCH));
    Ok(std::fs::create_dir_all(app.folder.join(SCRATCH))?)
}

/// Shows that its maker can read `secrets.json`. The home's key does not, since `roost env` prints that.
pub fn proof(sealing_key: &[u8; 32]) -> Result<String> {
    Sealer::new(sealing_key)?.seal(PROOF_PURPOSE, &roost_api::now().to_string())
}

/// Opening it checks its tag in constant time.
fn is_proven(app: &App, headers: &HeaderMap) -> bool {
    let opened = text(headers, PROOF_HEADER).and_then(|proof| app.sealer.open(PROOF_PURPOSE, proof).ok());
    opened
        .and_then(|made| made.parse().ok())
        .is_some_and(|made| roost_api::now().abs_diff(made) < PROOF_LIFETIME)
}

async fn backup(State(app): Shared, caller: Caller, headers: HeaderMap) -> Answer<Download> {
    // It holds every user's things, which none of the owner's devices and keys can read.
    if caller.id != HOME_KEY || !is_proven(&app, &headers) {
        let refusal = Error::new(Kind::Forbidden, "only root on the server may take a backup");
        return Err(refusal.hint("run `sudo roost backup` on the server").into());
    }
    let (sender, mut frames) = mpsc::channel(4);
    tokio::spawn(async move {
        let backup = Backup { app, sender };
        let _ = backup.sender.send(parts::end(&backup.send_all().await)).await;
    });
    let frames = stream::poll_fn(move |context| frames.poll_recv(context));
    Ok(Download(Body::from_stream(frames.map(Ok::<_, Infallible>))))
}

struct Backup {
    app: Arc<App>,
    sender: mpsc::Sender<Vec<u8>>,
}

impl Backup {
    fn send_all(&self) -> Boxed<'_, ()> {
        Box::pin(async {
            let only = self.send_database().await.context("cannot read the database")?;
            self.send_disks(only).await.context("cannot read the disks")?;
            for user in self.app.db.users().await? {
                self.send_ledger(&user).await.context("cannot read a record of imports")?;
                self.send_memory(&user).await.context("cannot read a memory")?;
            }
            Ok(())
        })
    }

    async fn send(&self, part: &str, data: &[u8]) -> Result<()> {
        Ok(self.sender.send(parts::frame(part, data)).await?)
    }

    /// Returns the computers and volumes that it names. A later one would be restored as nobody's.
    async fn send_database(&self) -> Result<HashSet<String>> {
        let mut ids = Ids::of(&["computers", "volumes"]);
        let (mut lines, mut gathered) = (self.app.db.dump(), Vec::new());
        while let Some(line) = lines.try_next().await? {
            ids.read(&line)?;
            gathered.extend(line);
            gathered.push(b'\n');
            if gathered.len() >= FRAME {
                self.send(DATABASE, &std::mem::take(&mut gathered)).await?;
            }
        }
        self.send(DATABASE, &gathered).await.map(|()| ids.found)
    }

    async fn send_disks(&self, only: HashSet<String>) -> Result<()> {
        let mut export = self.app.node.request(&Request::Export { only }).await?;
        loop {
            match export.rx.next().await?.ok_or_else(|| Error::failed("the node hung up"))? {
                Message::Data(_, bytes) => self.send(NODE, &bytes).await?,
                Message::Control(outcome) => return serde_json::from_slice(&outcome)?,
            }
        }
    }

    async fn send_ledger(&self, user: &User) -> Result<()> {
        let part = format!("{NOTES}{}/{LEDGER}", user.0);
        match tokio::fs::read(self.app.folder.join(&part)).await {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            ledger => self.send(&part, &ledger?).await,
        }
    }

    async fn send_memory(&self, user: &User) -> Result<()> {
        let scratch = tempfile::tempdir_in(self.app.folder.join(SCRATCH))?;
        let bucket = Bucket::directory(scratch.path())?;
        self.app.copy_memory(user, bucket.clone()).await?;
        for key in bucket.list("").await?.into_keys() {
            let part = format!("{MEMORY}{}/{key}", user.0);
            let mut chunks =
                ReaderStream::with_capacity(tokio::fs::File::open(scratch.path().join(key)).await?, FRAME);
            self.send(&part, b"").await?;
            while let Some(chunk) = chunks.try_next().await? {
                self.send(&part, &chunk).await?;
            }
        }
        Ok(())
    }
}
