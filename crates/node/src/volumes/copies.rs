//! Volumes on their way off the node, and onto it.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;

use roost_sys::disk::{LoopDevice, freeze, thaw};
use roost_wire::{Error, Result};

use super::{Volume, Volumes};
use crate::{disk, files};

/// Ends the name of a draft that says that its volume may be frozen.
const FROZEN: &str = ".frozen";

impl Volumes {
    pub fn has(&self, id: &str) -> bool {
        self.path(id).is_ok_and(|path| path.exists())
    }

    /// By this node, or only by jails.
    pub fn is_mounted(&self, id: &str) -> Result<bool> {
        Ok(LoopDevice::find(&File::open(self.path(id)?)?)?.is_some())
    }

    /// A copy that has no name. Writers wait while it is made.
    pub fn copy(&self, id: &str, check_space: impl Fn(&Path) -> Result<()>) -> Result<File> {
        let copy = self.folder.join(format!("drafts/{id}.copy"));
        check_space(&self.path(id)?)?;
        self.while_frozen(id, |path| {
            let copied = files::copy_sparse(path, &copy).and_then(|_| Ok(File::open(&copy)?));
            files::remove(&copy).and(copied)
        })
    }

    /// Writers wait while `read` has the volume's file.
    pub fn while_frozen<T>(&self, id: &str, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let volume = self.get(id)?.ok_or_else(|| Error::not_found("the volume was removed"))?;
        let (path, mark) = (self.path(id)?, self.folder.join(format!("drafts/{id}{FROZEN}")));
        let _turn = volume.freezing.lock();
        fs::write(&mark, "")?;
        let outcome = freeze(&volume.top).map_err(Error::from).and_then(|()| read(&path));
        thaw(&volume.top)?;
        files::remove(&mark).and(outcome)
    }

    /// A node that was killed in mid-copy has left its computers waiting.
    pub(super) fn thaw_leftovers(&self) -> Result<()> {
        for name in files::list(&self.folder.join("drafts")) {
            if let Some(id) = name.strip_suffix(FROZEN).filter(|id| self.has(id)) {
                thaw(&Volume::mount(&self.path(id)?)?.top)?;
            }
        }
        Ok(())
    }

    /// Returns once its file holds all that was written.
    pub fn unmount(&self, id: &str) -> Result<()> {
        let mut mounted = self.mounted.lock();
        if mounted.get(id).is_some_and(|volume| Arc::strong_count(volume) > 1) {
            return Err(in_use());
        }
        let volume = mounted.remove(id);
        drop(mounted);
        drop(volume);
        disk::lock(&self.path(id)?).map(drop)
    }

    /// Deletes it, unless it has been mounted since `stamp`.
    pub fn give_up(&self, id: &str, stamp: roost_depot::Stamp) -> Result<()> {
        let (path, mounted) = (self.path(id)?, self.mounted.lock());
        if mounted.contains_key(id) || roost_depot::Stamp::of(&path.metadata()?) != stamp {
            return Err(in_use());
        }
        files::remove(&path)?;
        Ok(files::sync_parent(&path)?)
    }

    /// Moves in the volume's file from a folder.
    pub fn adopt(&self, id: &str, from: &Path) -> Result<()> {
        let path = self.path(id)?;
        fs::rename(from.join(format!("{id}.ext4")), &path)?;
        Ok(files::sync_parent(&path)?)
    }
}

pub fn in_use() -> Error {
    Error::conflict("the volume is in use")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jail::path_of;

    #[tokio::test]
    async fn a_volume_that_a_killed_node_left_frozen_is_thawed() {
        let home = tempfile::tempdir().unwrap();
        let volumes = Volumes::open(home.path()).unwrap();
        volumes.create("v", 64 << 20).unwrap();
        let volume = volumes.get("v").unwrap().unwrap();
        fs::write(volumes.folder.join(format!("drafts/v{FROZEN}")), "").unwrap();
        freeze(&volume.top).unwrap();

        let (file, (written, has_written)) = (path_of(&volume.top).join("file"), std::sync::mpsc::channel());
        std::thread::spawn(move || written.send(fs::write(file, "at last")));
        let reopened = Volumes::open(home.path());
        let outcome = has_written.recv_timeout(std::time::Duration::from_secs(120));
        // Whatever came of it, no thread may be left waiting in the kernel.
        thaw(&volume.top).unwrap();
        assert!(reopened.is_ok() && outcome.unwrap().is_ok());
    }
}
