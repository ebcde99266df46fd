//! In a fleet, computers run only while the node has a lease. Their keepers see to its end.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use roost_keeper::lease::{self, now};
use roost_wire::{Error, Kind, Result};
use tokio::sync::watch;

use crate::files;
use crate::snapshot::host_boot;

pub struct Lease {
    path: PathBuf,
    file: File,
    /// The time since boot at which computers are put to sleep, while they can still be saved.
    usable_until: watch::Sender<Duration>,
}

impl Lease {
    /// Goes on with the lease of an earlier process, whose keepers read the same file.
    pub fn open(node_root: &Path) -> Result<Self> {
        let name = format!("lease-{}", host_boot().trim());
        let mut of_other_boots = files::list(node_root);
        of_other_boots.retain(|other| other.starts_with("lease-") && *other != name);
        of_other_boots.iter().try_for_each(|other| files::remove(&node_root.join(other)))?;
        let path = node_root.join(name);
        let file =
            File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&path)?;
        let end = lease::end(&file);
        let usable_until = watch::Sender::new(end - end.saturating_sub(now()) / 4);
        Ok(Self { path, file, usable_until })
    }

    /// `term` is how long a whole lease lasts.
    pub fn extend(&self, end: Duration, term: Duration) -> Result<()> {
        lease::set_end(&self.file, end)?;
        self.usable_until.send_replace(end.saturating_sub(term / 4));
        Ok(())
    }

    pub fn is_usable(&self) -> bool {
        now() < *self.usable_until.borrow()
    }

    pub fn has_ended(&self) -> bool {
        lease::end(&self.file) <= now()
    }

    pub fn check(&self) -> Result<()> {
        let cut_off = || Error::new(Kind::Disconnected, "the computer's node is cut off from its fleet");
        self.is_usable().then_some(()).ok_or_else(|| cut_off().hint("`roost nodes` shows each node's state"))
    }

    pub async fn lapsed(&self) {
        let mut until = self.usable_until.subscribe();
        while self.is_usable() {
            let left = until.borrow_and_update().saturating_sub(now());
            let _ = tokio::time::timeout(left, until.changed()).await;
        }
    }

    pub async fn regained(&self) {
        let _ = self.usable_until.subscribe().wait_for(|until| now() < *until).await;
    }

    /// Nothing in a jail can write through it.
    pub fn for_keeper(&self) -> Result<File> {
        Ok(File::open(&self.path)?)
    }
}
