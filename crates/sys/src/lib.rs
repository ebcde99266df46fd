//! Safe wrappers for the system calls that `rustix` and `std` leave unsafe or out.
//!
//! This is the only crate of roost that may contain `unsafe`.
#![allow(unsafe_code)]

pub mod disk;
pub mod files;
pub mod namespace;
pub mod net;
pub mod seccomp;
pub mod spawn;
pub mod steer;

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

/// The rate of the processor's time stamp counter in kHz, on x86. Takes a twentieth of a second.
pub fn tsc_khz() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    {
        // The closest pair of many, in case the thread is descheduled between the two clocks.
        let read = || {
            let attempt = |_| {
                // SAFETY: every x86-64 processor has the instruction, and it touches no memory.
                let ticks = || unsafe { std::arch::x86_64::_rdtsc() };
                let (before, now, after) = (ticks(), std::time::Instant::now(), ticks());
                (after.wrapping_sub(before), after, now)
            };
            (0..16).map(attempt).min()
        };
        let (_, first, started) = read()?;
        std::thread::sleep(std::time::Duration::from_millis(50));
        let (_, last, ended) = read()?;
        Some((u128::from(last.wrapping_sub(first)) * 1_000_000 / (ended - started).as_nanos()) as u64)
    }
    #[cfg(not(target_arch = "x86_64"))]
    None
}

/// Reads without first zeroing the buffer, which for a short message would cost more than the read.
pub fn read_into(fd: impl std::os::fd::AsFd, buffer: &mut tokio::io::ReadBuf<'_>) -> io::Result<()> {
    // SAFETY: `read` only writes, so it makes no byte uninitialised.
    let length = rustix::io::read(fd, unsafe { buffer.unfilled_mut() })?.0.len();
    // SAFETY: the kernel has just written that many.
    unsafe { buffer.assume_init(length) };
    buffer.advance(length);
    Ok(())
}
