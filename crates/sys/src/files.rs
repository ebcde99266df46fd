//! What serving a filesystem to others needs: files by number, and files made in another's name.

use std::io;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};

use rustix::fs::OFlags;

use crate::check;

/// A `file_handle` as ext4 fills it: the inode's number, and its generation.
#[repr(C)]
struct Handle {
    length: u32,
    kind: i32,
    words: [u32; 2],
}

const FILEID_INO32_GEN: i32 = 1;

/// A number that names a file of an ext4 filesystem for as long as it exists, and none after it.
pub fn handle_of(file: impl AsFd) -> io::Result<u64> {
    let (mut handle, mut mount) = (Handle { length: 8, kind: 0, words: [0; 2] }, 0_i32);
    let (file, path) = (file.as_fd().as_raw_fd(), c"".as_ptr());
    // SAFETY: the path is a C string, and the handle has the room that it says.
    check(unsafe {
        libc::syscall(
            libc::SYS_name_to_handle_at,
            file,
            path,
            &raw mut handle,
            &raw mut mount,
            libc::AT_EMPTY_PATH,
        )
    })?;
    Ok(u64::from(handle.words[1]) << 32 | u64::from(handle.words[0]))
}

/// Opens what [`handle_of`] named. No number leads out of the filesystem that holds `within`.
pub fn open_handle(within: impl AsFd, number: u64, flags: OFlags) -> io::Result<OwnedFd> {
    let handle = Handle { length: 8, kind: FILEID_INO32_GEN, words: [number as u32, (number >> 32) as u32] };
    let (within, flags) = (within.as_fd().as_raw_fd(), (flags | OFlags::CLOEXEC).bits());
    // SAFETY: the handle is as long as it says, and the descriptor that comes back is new.
    unsafe {
        let fd = check(libc::syscall(libc::SYS_open_by_handle_at, within, &raw const handle, flags))?;
        Ok(OwnedFd::from_raw_fd(fd as i32))
    }
}

/// Chooses the owner of the files that the calling thread makes from now on.
pub fn create_as(uid: u32, gid: u32) {
    // SAFETY: neither call touches memory, or any other thread.
    unsafe {
        libc::setfsgid(gid);
        libc::setfsuid(uid);
    }
}
