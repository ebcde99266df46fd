//! Disks are sparse and together promise more than the host has, so some space is kept free.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use roost_api::computer::{MIB, Size};
use roost_api::node::space_kept_free;
use roost_wire::{Error, Kind, Result};
use rustix::fs::OFlags;

use crate::computer::{Order, State};
use crate::files;
use crate::host::Host;
use crate::service::Node;

/// Faster than guests can fill a disk, in bytes a millisecond.
const FASTEST: u64 = 4 << 20;
/// How much a disk may still grow in a shortage. It is enough to look around and delete things.
const ALLOWANCE: u64 = 32 * MIB;

impl Host {
    /// How much is free, and how much should be.
    pub fn space(&self) -> Result<(u64, u64)> {
        let space = rustix::fs::statvfs(&self.config.root)?;
        Ok((space.f_bavail * space.f_frsize, space_kept_free(space.f_blocks * space.f_frsize)))
    }

    /// Whether a copy shares its original's blocks, as on XFS and Btrfs.
    fn has_reflinks(&self) -> bool {
        let nameless = || {
            File::options()
                .read(true)
                .write(true)
                .custom_flags(OFlags::TMPFILE.bits() as i32)
                .open(&self.config.root)
        };
        matches!((nameless(), nameless()), (Ok(one), Ok(other)) if rustix::fs::ioctl_ficlone(&one, &other).is_ok())
    }

    /// Whether a copy of any disk would be allowed now, and take neither time nor room.
    pub fn has_free_copies(&self) -> bool {
        self.has_reflinks() && self.check_space(0).is_ok()
    }

    pub fn check_space_for_copy(&self, original: &Path) -> Result<()> {
        self.check_space(if self.has_reflinks() { 0 } else { files::allocated(original) })
    }

    /// Refuses work that would leave running computers no room to write.
    pub fn check_space(&self, wanted: u64) -> Result<()> {
        let (free, kept) = self.space()?;
        if free >= wanted + kept {
            return Ok(());
        }
        let (root, free, needed) = (self.config.root.display(), Size(free), Size(wanted + kept));
        Err(Error::new(
            Kind::Exhausted,
            format_args!("not enough disk space: {root} has {free} free, and this needs {needed}"),
        )
        .hint("free some space, for instance with `roost rm NAME`"))
    }
}

impl Node {
    /// Stops computers that go on growing in a shortage, before the writes of all would fail. Never returns.
    pub(crate) async fn watch_space(&self) {
        let mut least = HashMap::new();
        loop {
            let (free, kept) = self.host.space().unwrap_or((u64::MAX, 0));
            let (mut running, mut now) = (self.all(), HashMap::new());
            running.retain(|computer| computer.state() == State::Running);
            for computer in running {
                let disk = computer.folder.disk();
                let size = files::allocated(&disk) + self.host.volumes.allocated(&computer.folder);
                let before =
                    least.get(&disk).filter(|_| free < kept).map_or(size, |before| size.min(*before));
                if size <= before + ALLOWANCE {
                    now.insert(disk, before);
                } else {
                    let why = "it went on writing while the host's disk was nearly full".into();
                    tokio::spawn(async move { computer.order(Order::Stop(Some(why))).await });
                }
            }
            least = now;
            tokio::time::sleep(Duration::from_millis(
                (free.saturating_sub(kept) / FASTEST).clamp(100, 10_000),
            ))
            .await;
        }
    }
}
