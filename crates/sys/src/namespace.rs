//! Making namespaces, and mounts that shift their owners.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, WaitOptions};
pub use rustix::thread::UnshareFlags;

use crate::check;

/// Gives the calling thread new namespaces. It keeps sharing its descriptors.
pub fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only a private descriptor table could invalidate another thread's descriptors.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags - UnshareFlags::FILES) }?)
}

/// A process that does nothing but keep new namespaces alive until they have been opened.
pub struct UserNamespace {
    holder: Pid,
    _stack: Vec<u128>,
}

impl UserNamespace {
    /// Makes a user namespace whose users and groups follow `map`, and with it those in `also`.
    pub fn new(map: &str, also: UnshareFlags) -> io::Result<Self> {
        extern "C" fn hold(_: *mut c_void) -> c_int {
            let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
            loop {
                rustix::event::pause();
            }
        }
        let mut stack = vec![0_u128; 4096];
        let shared = libc::CLONE_VM | libc::CLONE_FILES | libc::SIGCHLD;
        let flags = shared | libc::CLONE_NEWUSER | also.bits() as c_int;
        let top = stack.as_mut_ptr_range().end.cast();
        // SAFETY: the child touches only its own stack, which outlives it: `drop` reaps it first.
        let pid = check(unsafe { libc::clone(hold, top, flags, std::ptr::null_mut()) })?;
        let holder = Pid::from_raw(pid).ok_or(io::ErrorKind::InvalidData)?;
        let made = Self { holder, _stack: stack };
        for file in ["uid_map", "gid_map"] {
            File::from(made.file(file, OFlags::WRONLY)?).write_all(map.as_bytes())?;
        }
        Ok(made)
    }

    /// Opens one of the namespaces by its name under `/proc/PID/ns`.
    pub fn open(&self, kind: &str) -> io::Result<OwnedFd> {
        self.file(&format!("ns/{kind}"), OFlags::RDONLY)
    }

    fn file(&self, name: &str, access: OFlags) -> io::Result<OwnedFd> {
        let path = format!("/proc/{}/{name}", self.holder.as_raw_nonzero());
        Ok(rustix::fs::open(path, access | OFlags::CLOEXEC, Mode::empty())?)
    }
}

impl Drop for UserNamespace {
    fn drop(&mut self) {
        let _ = rustix::process::kill_process(self.holder, Signal::KILL);
        let _ =
            rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(self.holder), WaitOptions::empty()));
    }
}

/// Makes a detached mount show its files' owners as mapped by the user namespace `users`.
pub fn map_owners(mount: impl AsFd, users: impl AsFd) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: libc::MOUNT_ATTR_IDMAP,
        attr_clr: 0,
        propagation: 0,
        userns_fd: users.as_fd().as_raw_fd() as u64,
    };
    let (mount, size) = (mount.as_fd().as_raw_fd(), size_of_val(&attributes));
    // SAFETY: the path is a C string, and the size is that of the structure passed.
    check(unsafe {
        libc::syscall(libc::SYS_mount_setattr, mount, c"".as_ptr(), libc::AT_EMPTY_PATH, &attributes, size)
    })
    .map(drop)
}
