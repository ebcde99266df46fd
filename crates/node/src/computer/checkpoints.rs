//! Copies of a computer's memory and disk, and ways back to them.

use std::fs;

use roost_wire::{Error, Result};

use super::driver::Driver;
use super::state::{Event, State};
use crate::jail::Cgroup;
use crate::snapshot::Snapshot;
use crate::{blocking, disk, files};

const MAX_CHECKPOINTS: usize = 100;

impl Driver {
    fn check_copyable(&self) -> Result<()> {
        if self.record.is_browser() {
            Err(Error::conflict("a leased browser cannot be copied"))
        } else {
            Ok(())
        }
    }

    pub async fn copy(&mut self, to: Snapshot, with_memory: bool) -> Result<()> {
        self.check_copyable()?;
        self.wake().await?;
        self.node
            .host
            .check_space(Cgroup::memory_held(self.folder.path()) + files::allocated(&self.folder.disk()))?;
        (self.other, self.copies_memory) = (Some(to), with_memory);
        self.drive(Event::Copy).await
    }

    pub async fn keep(&mut self, to: Snapshot, with_memory: bool) -> Result<()> {
        self.check_copyable()?;
        let (state, folder) = (self.record.state, self.folder.clone());
        if state == State::Running {
            return self.copy(to, with_memory).await;
        }
        self.node.host.check_space_for_copy(&folder.disk())?;
        blocking(move || {
            let memory = folder.snapshot();
            if !(with_memory && state == State::Asleep && memory.ready().is_ok() && memory.share(&to).is_ok())
            {
                files::remove(to.path())?;
            }
            // A frozen machine has flushed its disk, and holds the lock.
            let _unmounted = (state != State::Frozen).then(|| disk::lock(&folder.disk())).transpose()?;
            to.take_disk(&folder.disk())
        })
        .await
    }

    pub async fn checkpoint(&mut self, label: &str) -> Result<()> {
        roost_api::check_name("checkpoint", label)?;
        let (taken, name) = (files::list(&self.folder.checkpoints()), &self.record.name);
        if taken.iter().any(|taken| taken == label) || taken.len() >= MAX_CHECKPOINTS {
            let cause = if taken.len() >= MAX_CHECKPOINTS {
                format!("{MAX_CHECKPOINTS} checkpoints")
            } else {
                format!("a checkpoint {label}")
            };
            return Err(Error::conflict(format_args!("{name} already has {cause}"))
                .hint(format_args!("remove one with `roost checkpoint {name} LABEL --remove`")));
        }
        let (draft, folder) = (Snapshot::at(self.folder.scratch()), self.folder.clone());
        let (copied, path) = (self.copy(draft.clone(), true).await, folder.checkpoints().join(label));
        let kept = blocking(move || {
            let kept = copied.and_then(|()| {
                draft.make_durable()?;
                fs::create_dir_all(folder.checkpoints())?;
                fs::rename(draft.path(), &path)?;
                Ok(files::sync_parent(&path)?)
            });
            files::remove(draft.path()).and(kept)
        });
        kept.await.inspect(|()| self.publish())
    }

    fn find_checkpoint(&self, label: &str) -> Result<Snapshot> {
        let labels = files::list(&self.folder.checkpoints());
        if labels.iter().any(|known| known == label) {
            return Ok(Snapshot::at(self.folder.checkpoints().join(label)));
        }
        let known = if labels.is_empty() { "none".to_owned() } else { labels.join(", ") };
        Err(Error::not_found(format_args!("{} has no checkpoint {label:?}", self.record.name))
            .hint(format_args!("its checkpoints are: {known}")))
    }

    /// Copies first, so that a failure leaves the computer as it was.
    pub async fn roll_back(&mut self, label: &str) -> Result<()> {
        let checkpoint = self.find_checkpoint(label)?;
        self.node.host.check_lease()?;
        self.node.host.check_space(files::allocated(&checkpoint.disk()))?;
        let draft = Snapshot::at(self.folder.scratch());
        let copy = draft.clone();
        let copied = blocking(move || {
            // Without its memory, the checkpoint's disk is booted.
            if checkpoint.share(&copy).is_err() {
                files::remove(copy.path())?;
                fs::create_dir(copy.path())?;
            }
            Ok(files::copy_sparse(&checkpoint.disk(), &copy.disk())?.sync_all()?)
        });
        self.other = Some(draft.clone());
        let rolled = async {
            copied.await?;
            self.put_to_sleep_by_user = false;
            self.drive(Event::Rollback).await
        };
        let rolled = rolled.await;
        blocking(move || files::remove(draft.path())).await.and(rolled)
    }

    pub async fn remove_checkpoint(&self, label: &str) -> Result<()> {
        // Moved first, so that a crash leaves no half of it to roll back to.
        let doomed = self.folder.scratch();
        fs::rename(self.find_checkpoint(label)?.path(), &doomed)?;
        self.publish();
        blocking(move || files::remove(&doomed)).await
    }
}
