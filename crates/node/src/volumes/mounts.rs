//! Which volumes a computer has, and giving them to its guest each time that it starts to run.

use std::path::PathBuf;

use roost_api::computer::Backend;
use roost_wire::guest::Request;
use roost_wire::volume::{self, Mount};
use roost_wire::{Error, Result};

use super::{Volumes, confined, fuse};
use crate::computer::{Handle, Order};
use crate::folder::Folder;
use crate::machine::Machine;
use crate::{blocking, files};

impl Folder {
    fn mounts_path(&self) -> PathBuf {
        self.path().join(crate::folder::MOUNTS)
    }

    pub fn mounts(&self) -> Result<Vec<Mount>> {
        if self.mounts_path().exists() { files::load(&self.mounts_path()) } else { Ok(Vec::new()) }
    }
}

impl Handle {
    /// Must come before the computer's first start.
    pub async fn with_mounts(self, mounts: Vec<Mount>) -> Result<Self> {
        let path = self.folder.mounts_path();
        if !mounts.is_empty()
            && let Err(error) = blocking(move || files::store(&path, &mounts)).await
        {
            return self.order(Order::Remove).await.and(Err(error));
        }
        Ok(self)
    }
}

impl Volumes {
    /// The host's disk space that a computer's volumes take.
    pub fn allocated(&self, folder: &Folder) -> u64 {
        let mounts = folder.mounts().unwrap_or_default();
        mounts
            .iter()
            .filter_map(|mount| self.path(&mount.volume).ok())
            .map(|path| files::allocated(&path))
            .sum()
    }
}

impl Machine {
    /// Mounts all that it can, and reports one that failed. A VM's are served until its channel ends.
    pub async fn mount_volumes(&self) -> Result<()> {
        let (mounts, mut volumes, mut outcome) = (self.folder.mounts()?, Vec::new(), Ok(()));
        for (slot, Mount { volume, .. }) in mounts.iter().cloned().enumerate() {
            let all = self.host.volumes.clone();
            let share = self.on_backend(move |backend, jail| {
                let volume = all.get(&volume)?;
                volume.iter().try_for_each(|volume| backend.share(jail, slot, volume))?;
                Ok(volume)
            });
            volumes.push(share.await.inspect_err(|error| outcome = Err(error.clone())).unwrap_or_default());
        }
        let (channel, patience) = (self.channel()?, self.host.config.boot_deadline);
        let request = Request::Volume(volume::Request::Mount(mounts));
        if let Some(why) = self.within(patience, channel.call::<Option<String>>(&request)).await? {
            outcome = Err(Error::invalid(format_args!("{why:.1200}")).hint("choose another path for it"));
        }
        if self.blueprint.backend != Backend::Gvisor {
            for (slot, volume) in volumes.into_iter().enumerate() {
                let stream = channel.request(&Request::Volume(volume::Request::Serve(slot))).await?;
                confined(async move || drop(fuse::serve(volume, stream).await));
            }
        }
        outcome
    }
}
