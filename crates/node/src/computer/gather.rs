//! A computer's files as of one moment, for the bucket or a backup.

use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use roost_depot::Part;
use roost_wire::Result;
use tokio::sync::oneshot;

use super::driver::Driver;
use super::state::{Event, State};
use super::{Loan, Record};
use crate::bundles::{Gathered, Gathering, Purpose};
use crate::folder::{Folder, MOUNTS, RECORD};
use crate::host::Host;
use crate::snapshot::Snapshot;
use crate::{blocking, disk, files};

impl Driver {
    pub async fn lend(&mut self, reply: oneshot::Sender<(Gathered, Loan)>) -> Result<()> {
        let is_at_rest = !matches!(self.record.state, State::Running | State::Frozen);
        let in_place = is_at_rest && !self.node.host.has_free_copies();
        let Some(gathered) = self.gather(Purpose::Backup, in_place).await? else { return Ok(()) };
        let (loan, returned) = oneshot::channel();
        if reply.send((gathered, loan)).is_ok() && in_place {
            self.doomed.run_until_cancelled(returned).await;
        }
        Ok(())
    }

    /// A disk that a machine has open is copied, whatever `in_place` says.
    pub async fn gather(&mut self, purpose: Purpose, in_place: bool) -> Result<Option<Gathered>> {
        let state = self.record.state;
        if self.record.is_passing() || state == State::New {
            return Ok(None);
        }
        let (copy, folder) = (Snapshot::at(self.folder.scratch()), self.folder.clone());
        let disk = match state {
            State::Running => self.copy_disk_awake(copy.clone()).await.map(|()| copy.disk()),
            _ if state == State::Frozen || !in_place => {
                self.keep(copy.clone(), false).await.map(|()| copy.disk())
            }
            // The last machine's unmount may still be writing.
            _ => blocking(move || disk::lock(&folder.disk()).map(|_| folder.disk())).await,
        };
        let (host, folder) = (Arc::clone(&self.node.host), self.folder.clone());
        let record = Record { state, ..self.record.clone() };
        blocking(move || {
            let gathered = disk.and_then(|disk| gather(&host, &folder, record, &disk, purpose));
            files::remove(copy.path()).and(gathered.map(Some))
        })
        .await
    }

    /// Unlike a fork's copy, this cuts no stream and does not count as a use.
    async fn copy_disk_awake(&mut self, to: Snapshot) -> Result<()> {
        self.node.host.check_space_for_copy(&self.folder.disk())?;
        // A VM's volumes are held for a flush, and go on only over a new channel.
        if self.machine()?.is_vm() && !self.folder.mounts()?.is_empty() {
            (self.other, self.copies_memory) = (Some(to), false);
            return self.drive(Event::Copy).await;
        }
        let copied = self.machine()?.copy_disk(to).await;
        if self.activate().await.is_err() {
            self.drive(Event::Disconnected).await?;
        }
        copied
    }
}

fn gather(
    host: &Host,
    folder: &Folder,
    mut record: Record,
    disk: &Path,
    purpose: Purpose,
) -> Result<Gathered> {
    let (mut gathering, is_live) = (Gathering::new(host), record.state == State::Running);
    gathering.file("disk", disk)?;
    let base = record.blueprint.as_ref().and_then(|blueprint| blueprint.disks.first());
    gathering.stack(base, &record.image.layers)?;
    for label in files::list(&folder.checkpoints()) {
        let (checkpoint, name) =
            (Snapshot::at(folder.checkpoints().join(&label)), format!("checkpoints/{label}"));
        gathering.file(&format!("{name}/disk"), &checkpoint.disk())?;
        gathering.memory(&name, &checkpoint);
    }
    match record.state {
        State::Running => {
            let time = humantime::format_rfc3339_seconds(SystemTime::now());
            record.stop(format!("its processes were lost, and its files are as they were at {time}"));
        }
        State::Asleep if purpose == Purpose::Upload && gathering.memory("snapshot", &folder.snapshot()) => {}
        State::Asleep | State::Frozen => record.stop(super::lost("only its disk was copied")),
        _ => {}
    }
    let mut bundle = gathering.bundle;
    bundle.own.push(Part::holding(RECORD, &serde_json::to_vec_pretty(&record)?)?);
    bundle.own.push(Part::holding(MOUNTS, &serde_json::to_vec_pretty(&folder.mounts()?)?)?);
    Ok(Gathered { bundle, is_live })
}
