//! Volumes, which gVisor gets as mounts of the host's: its own FUSE cannot map a file, as git and
//! every program's loader do.
//!
//! A sandbox's mounts are fixed by its template. So each has one for the rack, a folder of empty
//! slots, and what the host mounts on those later shows inside.

use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;

use roost_sys::namespace::{UnshareFlags, UserNamespace, map_owners};
use roost_wire::volume::{RACK, SLOTS};
use roost_wire::{Context, Result};
use rustix::fs::{CWD, OFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags};
use rustix::thread::ThreadNameSpaceType as Namespaces;
use serde_json::{Value, json};

use crate::backend::Launch;
use crate::jail::{Ids, Jail, Site};
use crate::volumes::Volume;

/// Unlike the root, such a mount is taken to be shared: gVisor asks the host about each use of a name.
pub fn spec() -> Value {
    json!({ "destination": RACK, "type": "bind", "source": RACK, "options": ["rbind", "rslave"] })
}

/// A restore opens again whatever was open, so the volumes must be there before it.
pub fn furnish(launch: &Launch, site: &Site) -> Result<()> {
    let (rack, first_id) = (site.root.folder(RACK)?, site.ids.first());
    let options = std::ffi::CString::new(format!("mode=755,size=4k,uid={first_id},gid={first_id}"))?;
    mount::mount("tmpfs", &rack, "tmpfs", MountFlags::NODEV | MountFlags::NOSUID, &*options)?;
    (0..SLOTS).try_for_each(|slot| std::fs::create_dir(rack.join(slot.to_string())))?;
    mount::mount_remount(&rack, MountFlags::RDONLY | MountFlags::NODEV | MountFlags::NOSUID, "")?;
    mount::mount_change(&rack, MountPropagationFlags::SHARED)?;
    for (slot, mount) in launch.folder.mounts()?.iter().enumerate() {
        if let Ok(Some(volume)) = launch.volumes.get(&mount.volume) {
            attach(mapped(&volume, first_id)?, &rack.join(slot.to_string()))?;
        }
    }
    Ok(())
}

/// Puts a volume into a running sandbox's slot, unless it is there.
pub fn share(jail: &Jail, slot: usize, volume: &Volume) -> Result<()> {
    let at = format!("{RACK}/{slot}");
    let describe = |path: &str| {
        Ok::<_, roost_wire::Error>(std::fs::File::from(jail.open(path, OFlags::PATH)?).metadata()?)
    };
    let rack = describe(RACK)?;
    if describe(&at)?.dev() != rack.dev() {
        return Ok(());
    }
    let mount = mapped(volume, rack.uid())?;
    jail.inside(Namespaces::MOUNT, || attach(mount, at.as_ref()))
}

/// Shows the volume's owners as the ids of a sandbox whose root is the host's `first_id`.
fn mapped(volume: &Volume, first_id: u32) -> Result<OwnedFd> {
    let users = UserNamespace::new(&format!("0 {first_id} {}", Ids::COUNT), UnshareFlags::empty())?;
    let mount = volume.mount_again()?;
    map_owners(&mount, users.open("user")?).context("cannot map a volume's owners")?;
    Ok(mount)
}

fn attach(mount: OwnedFd, at: &std::path::Path) -> Result<()> {
    mount::move_mount(mount, "", CWD, at, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .context("cannot mount a volume")
}
