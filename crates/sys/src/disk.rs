//! Loop devices, and the filesystem controls that a save needs.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use linux_raw_sys::ioctl::{EXT4_IOC_RESIZE_FS, FIFREEZE, FITHAW};
use linux_raw_sys::loop_device::{
    LO_FLAGS_AUTOCLEAR, LOOP_CONFIGURE, LOOP_CTL_GET_FREE, LOOP_GET_STATUS64, loop_config, loop_info64,
};

use crate::ioctl;

/// A block device backed by a file. The kernel frees it once it is dropped and unmounted.
pub struct LoopDevice {
    path: PathBuf,
    _open: File,
}

impl LoopDevice {
    /// The device is read-only if `backing` is, and keeps `backing` and its `flock` open.
    pub fn attach(backing: &File) -> io::Result<Self> {
        let control = File::open("/dev/loop-control")?;
        // SAFETY: every field is an integer or an array of them.
        let mut config: loop_config = unsafe { std::mem::zeroed() };
        config.fd = backing.as_raw_fd() as u32;
        config.info.lo_flags = LO_FLAGS_AUTOCLEAR as u32;
        loop {
            // SAFETY: this request has no argument.
            let number = unsafe { ioctl(&control, LOOP_CTL_GET_FREE, 0) }?;
            let path = PathBuf::from(format!("/dev/loop{number}"));
            let device = File::options().read(true).write(true).open(&path)?;
            // SAFETY: the request takes a `loop_config`.
            match unsafe { ioctl(&device, LOOP_CONFIGURE, &raw const config as usize) } {
                // A device that stays open for writing cannot be mounted on some kernels.
                Ok(_) => return Ok(Self { _open: File::open(&path)?, path }),
                Err(taken) if taken.kind() == io::ErrorKind::ResourceBusy => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// The device that some earlier process attached to `backing`, if a mount still keeps it.
    pub fn find(backing: &File) -> io::Result<Option<Self>> {
        let wanted = backing.metadata()?;
        let matching = |entry: std::fs::DirEntry| {
            entry.path().join("loop").exists().then_some(())?;
            let path = Path::new("/dev").join(entry.file_name());
            // Opened first, so that it cannot be given to another file after the check.
            let device = File::open(&path).ok()?;
            // SAFETY: every field is an integer or an array of them.
            let mut info: loop_info64 = unsafe { std::mem::zeroed() };
            // SAFETY: the request fills a `loop_info64`.
            unsafe { ioctl(&device, LOOP_GET_STATUS64, &raw mut info as usize) }.ok()?;
            let is_it = (info.lo_device, info.lo_inode) == (wanted.dev(), wanted.ino());
            is_it.then_some(Self { path, _open: device })
        };
        Ok(std::fs::read_dir("/sys/block")?.flatten().find_map(matching))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Has the ext4 filesystem on `device` load its maps of free blocks a few at a time.
///
/// It would load eight flexible groups' worth at its first write. roost's disks have very large ones, so that
/// would take 5 ms and 8 MiB. A kernel without the setting loads none ahead.
pub fn load_bitmaps_lazily(device: &Path) {
    let settings = Path::new("/sys/fs/ext4").join(device.file_name().unwrap_or_default());
    let _ = std::fs::write(settings.join("mb_prefetch"), "16");
}

/// Flushes the filesystem that holds `directory` and blocks its writers. Safe to repeat.
pub fn freeze(directory: impl AsFd) -> io::Result<()> {
    // SAFETY: the request ignores its argument.
    match unsafe { ioctl(directory, FIFREEZE, 0) } {
        Err(error) if error.raw_os_error() != Some(libc::EBUSY) => Err(error),
        _ => Ok(()),
    }
}

/// Undoes [`freeze`]. Safe to repeat.
pub fn thaw(directory: impl AsFd) -> io::Result<()> {
    // SAFETY: the request ignores its argument.
    match unsafe { ioctl(directory, FITHAW, 0) } {
        Err(error) if error.raw_os_error() != Some(libc::EINVAL) => Err(error),
        _ => Ok(()),
    }
}

/// Makes the ext4 filesystem that holds `directory` fail all further use, and drop what it has not written.
pub fn abandon(directory: impl AsFd) -> io::Result<()> {
    const EXT4_IOC_SHUTDOWN: u32 = 0x8004_587D;
    let no_log_flush = 2_u32;
    // SAFETY: the request reads one 32-bit integer.
    unsafe { ioctl(directory, EXT4_IOC_SHUTDOWN, &raw const no_log_flush as usize) }.map(drop)
}

/// The offset and length of each free run, of `least` bytes or more, on the device under `directory`.
pub fn free_extents(directory: impl AsFd, least: u64) -> io::Result<Vec<(u64, u64)>> {
    const FS_IOC_GETFSMAP: u32 = 0xC0C0_583B;
    const OWNER_FREE: u64 = 1;
    const SPECIAL_OWNER: u32 = 0x10;
    const BATCH: usize = 1024;
    #[repr(C)]
    #[derive(Clone, Copy, Default)]
    struct Extent {
        device: u32,
        flags: u32,
        physical: u64,
        owner: u64,
        offset: u64,
        length: u64,
        reserved: [u64; 3],
    }
    #[repr(C)]
    struct Query {
        flags: [u32; 2],
        room: u32,
        found: u32,
        reserved: [u64; 6],
        from: Extent,
        to: Extent,
        extents: [Extent; BATCH],
    }
    let (from, top) = (Extent::default(), u64::MAX);
    let to = Extent { device: u32::MAX, flags: u32::MAX, physical: top, owner: top, offset: top, ..from };
    let mut query = Query {
        flags: [0; 2],
        room: BATCH as u32,
        found: 0,
        reserved: [0; 6],
        from,
        to,
        extents: [from; BATCH],
    };
    let mut free = Vec::new();
    loop {
        // SAFETY: `Query` is an `fsmap_head` followed by room for as many records as it says.
        unsafe { ioctl(&directory, FS_IOC_GETFSMAP, &raw mut query as usize) }?;
        let found = &query.extents[..query.found as usize];
        let is_free =
            |e: &&Extent| e.flags & SPECIAL_OWNER != 0 && e.owner == OWNER_FREE && e.length >= least;
        free.extend(found.iter().filter(is_free).map(|extent| (extent.physical, extent.length)));
        match found.last() {
            Some(last) if found.len() == BATCH => query.from = *last,
            _ => return Ok(free),
        }
    }
}

/// Grows the mounted ext4 filesystem that holds `directory`.
pub fn grow_ext4(directory: impl AsFd, blocks: u64) -> io::Result<()> {
    // SAFETY: the request reads one 64-bit integer.
    unsafe { ioctl(directory, EXT4_IOC_RESIZE_FS, &raw const blocks as usize) }.map(drop)
}
