//! Safe wrappers for the system calls that `rustix` and `std` leave unsafe or out.
//!
//! This is the only crate of roost that may contain `unsafe`.
#![allow(unsafe_code)]

pub mod disk;
pub mod namespace;
pub mod net;
pub mod seccomp;
pub mod spawn;

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

use linux_raw_sys::ioctl::{RNDADDENTROPY, RNDRESEEDCRNG};
use tokio::io::unix::AsyncFd;

fn check<T: Into<i64> + Copy>(result: T) -> io::Result<T> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// # Safety
/// `argument` must be what `request` expects.
unsafe fn ioctl(fd: impl AsFd, request: impl Into<u64>, argument: usize) -> io::Result<i32> {
    // SAFETY: the descriptor is open, and the caller vouches for the argument.
    check(unsafe { libc::ioctl(fd.as_fd().as_raw_fd(), request.into() as _, argument) })
}

/// Takes ownership of a descriptor that the parent process left open for this one.
///
/// Everything this program opens itself is close-on-exec and an inherited descriptor is not,
/// so the flag tells whether the number already has an owner.
pub fn inherit(fd: RawFd) -> io::Result<OwnedFd> {
    static TAKING: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _taking = TAKING.lock();
    // SAFETY: F_GETFD reads no memory, and fails on a number that is not open.
    let flags = check(unsafe { libc::fcntl(fd, libc::F_GETFD) })?;
    if fd <= 2 || flags & libc::FD_CLOEXEC != 0 {
        return Err(io::Error::other(format!("descriptor {fd} was not inherited")));
    }
    // SAFETY: the descriptor is open and unowned, and the flag keeps it from being taken twice.
    unsafe {
        check(libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC))?;
        Ok(OwnedFd::from_raw_fd(fd))
    }
}

/// Lets Tokio wait for `fd` to become ready.
pub fn watch(fd: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, until the `AsyncFd` drops it.
    Ok(unsafe { AsyncFd::register(fd) }?)
}

/// Mixes `seed` into the kernel's random pool and makes the very next read depend on it.
pub fn reseed(urandom: impl AsFd, seed: &[u8; 32]) -> io::Result<()> {
    #[repr(C)]
    struct Entropy {
        bits: i32,
        length: i32,
        bytes: [u8; 32],
    }
    let entropy = Entropy { bits: 256, length: 32, bytes: *seed };
    // SAFETY: `Entropy` is a `rand_pool_info` followed by its buffer; the reseed has no argument.
    unsafe {
        ioctl(&urandom, RNDADDENTROPY, &raw const entropy as usize)?;
        ioctl(&urandom, RNDRESEEDCRNG, 0)?;
    }
    Ok(())
}
