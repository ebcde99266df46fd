//! The sandbox's root, which the host assembles from the same files that a VM gets as drives.
//!
//! The sandbox runs under ids of its own, so each mount shows the owners on the disk as those ids.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use roost_sys::disk::LoopDevice;
use roost_sys::namespace::map_owners;
use roost_wire::guest::{DISK_OPTIONS, MOUNTS};
use roost_wire::{Context, Result};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MoveMountFlags};

use crate::backend::Launch;
use crate::jail::{Root, path_of};
use crate::{disk, files};

pub const ROOTFS: &str = "/rootfs";
pub const DISK: &str = "/disk";
const LAYER_OPTIONS: &str = "ro,no_prefetch_block_bitmaps";

/// One loop device for each read-only disk, kept mounted, so that all sandboxes share its cache.
#[derive(Default)]
pub struct Mounts(Mutex<HashMap<PathBuf, (LoopDevice, OwnedFd)>>);

impl Mounts {
    /// Mounts the root at [`ROOTFS`], for a sandbox whose own root is the host's `first_id`.
    pub fn mount(&self, root: &Root, launch: &Launch, first_id: u32, owners: &OwnedFd) -> Result<()> {
        let images = &launch.disks;
        let attach = |mount: OwnedFd, at: &Path| -> Result<()> {
            map_owners(&mount, owners).context("cannot map a disk's owners")?;
            let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_SYMLINKS;
            Ok(mount::move_mount(mount, "", CWD, at, flags)?)
        };
        let (base, data, rootfs) = (root.folder("/base")?, root.folder(DISK)?, root.folder(ROOTFS)?);
        attach(self.shared(&images[0], "erofs", "ro")?, &base)?;
        let mut lower = vec![File::open(base)?];
        for (depth, layer) in launch.layers.iter().enumerate() {
            let at = root.folder(&format!("/layer{depth}"))?;
            attach(self.shared(layer, "ext4", LAYER_OPTIONS)?, &at)?;
            lower.insert(0, File::open(at.join("upper"))?);
        }
        let device =
            LoopDevice::attach(&disk::lock(&launch.folder.disk())?).context("cannot get a loop device")?;
        attach(open_writable(&device)?, &data)?;
        for name in ["upper", "work"] {
            fs::create_dir_all(data.join(name))?;
        }
        std::os::unix::fs::chown(data.join("upper"), Some(first_id), Some(first_id))?;
        let (upper, work) = (File::open(data.join("upper"))?, File::open(data.join("work"))?);
        let name = |folder: &File| path_of(folder).display().to_string();
        let (l, u, w) = (lower.iter().map(name).collect::<Vec<_>>().join(":"), name(&upper), name(&work));
        let options = std::ffi::CString::new(format!(
            "lowerdir={l},upperdir={u},workdir={w},redirect_dir=on,index=off,xino=on"
        ))?;
        mount::mount("overlay", &rootfs, "overlay", MountFlags::NODEV | MountFlags::NOSUID, &*options)
            .context("cannot mount an overlay")?;

        let rootfs = File::open(rootfs)?;
        let platform = mountpoint(&rootfs, MOUNTS)?;
        mount::mount("tmpfs", path_of(&platform), "tmpfs", MountFlags::NODEV, c"mode=755,size=4k")?;
        for image in &images[1..] {
            let layer = self.shared(image, "erofs", "ro")?;
            let at = mountpoint(&rootfs, &fs::read_to_string(path_of(&layer).join(".mountpoint"))?)?;
            attach(layer, &path_of(&at))?;
        }
        Ok(mount::mount_remount(path_of(&mountpoint(&rootfs, MOUNTS)?), MountFlags::RDONLY, "")?)
    }

    pub fn let_go_of_removed(&self) {
        self.0.lock().retain(|path, _| path.exists());
    }

    fn shared(&self, path: &Path, kind: &str, options: &str) -> Result<OwnedFd> {
        let mount = |device: &LoopDevice| open(kind, device, options, MountAttrFlags::MOUNT_ATTR_RDONLY);
        let mut shared = self.0.lock();
        if !shared.contains_key(path) {
            let device = LoopDevice::attach(&File::open(path)?).context("cannot get a loop device")?;
            let kept = mount(&device).hint(format_args!("this host's kernel needs the {kind} module"))?;
            shared.insert(path.to_owned(), (device, kept));
        }
        mount(&shared[path].0)
    }
}

/// ext4 discards in the background, and gives up what is left when it is unmounted.
pub fn finish_discards(mounted: &OwnedFd, file: &Path) -> Result<()> {
    const SLACK: u64 = 16 << 20;
    const PATIENCE: Duration = Duration::from_millis(500);
    let space = rustix::fs::fstatvfs(mounted)?;
    // The count of blocks leaves out the tables of inodes.
    let inodes = (space.f_files - space.f_ffree) * 256;
    let enough = (space.f_blocks - space.f_bfree) * space.f_frsize + inodes + SLACK;
    if files::allocated(file) <= enough {
        return Ok(());
    }
    rustix::fs::syncfs(mounted)?;
    let (mut allocated, mut shrank) = (files::allocated(file), Instant::now());
    // Blocks that a crash kept from being discarded never will be, so it waits only on progress.
    while allocated > enough && shrank.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(5));
        let before = std::mem::replace(&mut allocated, files::allocated(file));
        if allocated < before {
            shrank = Instant::now();
        }
    }
    Ok(())
}

/// A user's disk or a volume, not yet attached anywhere.
pub fn open_writable(device: &LoopDevice) -> Result<OwnedFd> {
    let mount = open("ext4", device, DISK_OPTIONS, MountAttrFlags::MOUNT_ATTR_NOATIME)?;
    roost_sys::disk::load_bitmaps_lazily(device.path());
    Ok(mount)
}

fn open(kind: &str, device: &LoopDevice, options: &str, attributes: MountAttrFlags) -> Result<OwnedFd> {
    let mount = || {
        let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
        mount::fsconfig_set_string(&context, "source", device.path())?;
        options.split(',').try_for_each(|option| mount::fsconfig_set_flag(&context, option))?;
        mount::fsconfig_create(&context)?;
        let attributes = attributes | MountAttrFlags::MOUNT_ATTR_NODEV | MountAttrFlags::MOUNT_ATTR_NOSUID;
        mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)
    };
    mount().context(format_args!("cannot mount an {kind} disk"))
}

/// Opens a folder of the guest's root, in place of whatever else the guest has put at its path.
fn mountpoint(rootfs: &File, path: &str) -> Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let mut folder = OwnedFd::from(rootfs.try_clone()?);
    for name in path.split('/').filter(|name| !name.is_empty()) {
        let open = || {
            rustix::fs::openat2(
                &folder,
                name,
                flags,
                Mode::empty(),
                ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS,
            )
        };
        folder = open().or_else(|_| {
            let _ = rustix::fs::unlinkat(&folder, name, rustix::fs::AtFlags::empty());
            rustix::fs::mkdirat(&folder, name, Mode::from_raw_mode(0o755))?;
            open()
        })?;
    }
    Ok(folder)
}
