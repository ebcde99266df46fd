//! The user's disk: a sparse ext4 file.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use roost_images::Tool;
use roost_wire::{Context, Error, Result};
use rustix::fs::FallocateFlags;

/// A new disk takes a few MiB whatever its size: no table is filled in, now or later.
pub fn create(path: &Path, size: u64) -> Result<()> {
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
    mkfs.arg(path).run()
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
