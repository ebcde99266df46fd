//! A root directory that holds only what is put into it.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use roost_sys::namespace::{UnshareFlags, unshare};
use roost_wire::{Context, Result};
use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};

pub struct Root(PathBuf);

impl Root {
    /// Moves the calling thread into a mount namespace of its own, and starts a root on `at`.
    pub fn new(at: &Path) -> Result<Self> {
        unshare(UnshareFlags::NEWNS).context("cannot make a mount namespace")?;
        rustix::process::umask(Mode::from_raw_mode(0o022));
        mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        fs::create_dir_all(at)?;
        mount::mount("tmpfs", at, "tmpfs", MountFlags::NOSUID, c"mode=755,size=64m")?;
        let root = Self(at.to_owned());
        root.folder("/run")?;
        ["/dev/null", "/dev/zero", "/dev/urandom"].into_iter().try_for_each(|device| root.device(device))?;
        Ok(root)
    }

    /// Where a path of the root is until [`Root::enter`].
    pub fn path(&self, inside: &str) -> PathBuf {
        self.0.join(inside.trim_start_matches('/'))
    }

    pub fn folder(&self, inside: &str) -> Result<PathBuf> {
        fs::create_dir_all(self.path(inside))?;
        Ok(self.path(inside))
    }

    /// Makes the host's device of this name, open to whoever is inside.
    pub fn device(&self, device: &str) -> Result<()> {
        let number = fs::metadata(device).context(format_args!("this host has no {device}"))?.rdev();
        let path = self.leaf(device)?;
        rustix::fs::mknodat(CWD, &path, FileType::CharacterDevice, Mode::empty(), number)?;
        Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o666))?)
    }

    pub fn link(&self, inside: &str, to: impl AsRef<Path>) -> Result<()> {
        Ok(std::os::unix::fs::symlink(to, self.leaf(inside)?)?)
    }

    pub fn bind(&self, from: &Path, inside: &str, writable: bool) -> Result<()> {
        let bind = || -> Result<()> {
            let to = self.leaf(inside)?;
            if from.metadata()?.is_dir() {
                fs::create_dir_all(&to)?
            } else {
                drop(File::create(&to)?)
            }
            mount::mount_bind_recursive(from, &to)?;
            let access = if writable { MountFlags::empty() } else { MountFlags::RDONLY };
            Ok(mount::mount_remount(
                &to,
                access | MountFlags::BIND | MountFlags::NOSUID | MountFlags::NODEV,
                "",
            )?)
        };
        bind().context(format_args!("cannot use {}", from.display()))
    }

    fn leaf(&self, inside: &str) -> Result<PathBuf> {
        let path = self.path(inside);
        fs::create_dir_all(path.parent().unwrap_or(&self.0))?;
        Ok(path)
    }

    /// Makes it the calling thread's root, and lets go of the host's mounts.
    pub fn enter(self) -> Result<()> {
        rustix::process::chdir(&self.0)?;
        rustix::process::pivot_root(".", ".").context("cannot change the root")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        Ok(rustix::process::chdir("/")?)
    }
}
