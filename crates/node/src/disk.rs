//! The user's disk: a sparse ext4 file.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use roost_api::computer::Backend;
use roost_images::Tool;
use roost_wire::{Context, Error, Result};
use rustix::fs::FallocateFlags;

use crate::files;
use crate::snapshot::Blueprint;

/// A new disk takes a few MiB whatever its size: no table is filled in, now or later.
///
/// Its label is how many layers lie under it. Should it become one, a VM's guest orders them by that.
pub fn create(path: &Path, size: u64, depth: usize) -> Result<()> {
    File::create_new(path)?.set_len(size).context("the filesystem cannot hold a file of the disk's size")?;
    let layout = "assume_storage_prezeroed=1,nodiscard,packed_meta_blocks=1";
    let journal = format!("size={}", (size >> 26).clamp(4, 128));
    let mut mkfs = Tool::new("mkfs.ext4");
    mkfs.args([
        "-q",
        "-b4096",
        "-m0",
        "-Tdefault",
        "-G512",
        "-O^resize_inode,meta_bg",
        "-E",
        layout,
        "-J",
        &journal,
    ]);
    mkfs.arg(format!("-L{depth}")).arg(path).run()
}

/// A new disk, or a copy of one that is no larger.
pub fn provide(path: &Path, original: Option<&Path>, blueprint: &Blueprint) -> Result<()> {
    let size = blueprint.shape.disk;
    let Some(original) = original else { return create(path, size, blueprint.layers.len()) };
    if files::copy_sparse(original, path)?.metadata()?.len() < size {
        grow(path, size, blueprint.backend == Backend::Gvisor)?;
    }
    Ok(())
}

/// A disk can be mounted read-only only if its journal needs no replay, as one bit of it says.
pub fn check_clean(disk: &File) -> Result<()> {
    const INCOMPATIBLE_FEATURES: u64 = 1024 + 0x60;
    const NEEDS_RECOVERY: u8 = 4;
    let mut features = [0];
    disk.read_exact_at(&mut features, INCOMPATIBLE_FEATURES)?;
    if features[0] & NEEDS_RECOVERY == 0 {
        Ok(())
    } else {
        Err(Error::failed("the disk was not shut down cleanly"))
    }
}

/// Opens the disk for the one machine that may use it, once the last has let go.
///
/// The lock stays with the descriptor, in a keeper or a loop device, for as long as it is written.
pub fn lock(path: &Path) -> Result<File> {
    let disk =
        File::options().read(true).write(true).open(path).context("cannot open the computer's disk")?;
    let started = Instant::now();
    while disk.try_lock().is_err() {
        if started.elapsed() > Duration::from_secs(120) {
            return Err(Error::conflict("the computer's disk is still in use"));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(disk)
}

/// Grows the file. A VM's guest grows the filesystem itself, since the host may not read it.
pub fn grow(path: &Path, size: u64, with_filesystem: bool) -> Result<()> {
    let disk = lock(path)?;
    if disk.metadata()?.len() < size {
        disk.set_len(size).context("cannot grow the disk")?;
    }
    if with_filesystem {
        // Replays the journal, should the host have crashed. Having done so is not a failure.
        let _ = Tool::new("e2fsck").args(["-f", "-p"]).arg(path).run();
        Tool::new("resize2fs").arg(path).run()?;
    }
    Ok(disk.sync_all()?)
}

/// Frees what the guest says is unused. A lie can harm only its own disk.
pub fn punch(path: &Path, extents: &[(u64, u64)]) -> Result<()> {
    let disk = fs::OpenOptions::new().write(true).open(path)?;
    for (offset, length) in extents {
        rustix::fs::fallocate(
            &disk,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            *offset,
            *length,
        )?;
    }
    Ok(())
}
