//! What QEMU and Firecracker have in common.

use std::os::unix::fs::chown;
use std::time::Duration;

use roost_wire::{Error, Result};

use super::{Launch, Origin};
use crate::disk;
use crate::jail::Site;

/// The longest that a VMM may take over one request. A save of much memory is the slowest.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Shows the VMM its files under `prefix`, at the same paths for every machine.
pub fn furnish(launch: &Launch, site: &mut Site, prefix: &str) -> Result<()> {
    let (folder, user) = (&launch.folder, site.ids.first());
    let bind =
        |from: &std::path::Path, to: &str, writable| site.root.bind(from, &format!("{prefix}{to}"), writable);
    let locked = disk::lock(&folder.disk())?;
    for (path, inside) in [(folder.disk(), "/disk"), (folder.outbox(), "/outbox")] {
        chown(&path, Some(user), Some(user))?;
        bind(&path, inside, true)?;
    }
    for (path, inside) in launch.disks.iter().chain(&launch.layers).zip(read_only_disks(launch)) {
        bind(path, &inside, false)?;
    }
    match &launch.origin {
        Origin::Restore => bind(folder.snapshot().path(), "/snapshot", false)?,
        Origin::Boot { kernel, .. } => {
            let kernel = kernel.as_ref().ok_or_else(|| Error::failed("a VM needs a kernel"))?;
            bind(&kernel.image(), "/vmlinux", false)?;
            bind(&kernel.initramfs(), "/initramfs", false)?;
        }
    }
    site.held.push(locked.into());
    Ok(())
}

pub fn read_only_disks(launch: &Launch) -> impl Iterator<Item = String> + use<> {
    (0..launch.disks.len() + launch.layers.len()).map(|number| format!("/image{number}"))
}

/// The kernel's command line, unless this is a restore.
pub fn kernel_args(launch: &Launch, own: &str) -> Option<String> {
    let Origin::Boot { kernel_args, .. } = &launch.origin else { return None };
    let init = if launch.blueprint.has_own_init { "roost.init=own" } else { "" };
    // Zeroing each new page would make the guest touch, and a snapshot hold, more than it uses.
    let common =
        "quiet panic=-1 pci=off init_on_alloc=0 page_reporting.page_reporting_order=5 cryptomgr.notests";
    Some(format!("{common} {own} {init} {kernel_args}"))
}
