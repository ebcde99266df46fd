//! The messages of FUSE 7.31, as the kernel's `include/uapi/linux/fuse.h` lays them out.

use std::ffi::CStr;
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use roost_wire::volume::MAX_TRANSFER;
use rustix::io::Errno;

pub const TOP: u64 = 1;

pub mod op {
    pub const LOOKUP: u32 = 1;
    pub const FORGET: u32 = 2;
    pub const GETATTR: u32 = 3;
    pub const SETATTR: u32 = 4;
    pub const READLINK: u32 = 5;
    pub const SYMLINK: u32 = 6;
    pub const MKNOD: u32 = 8;
    pub const MKDIR: u32 = 9;
    pub const UNLINK: u32 = 10;
    pub const RMDIR: u32 = 11;
    pub const RENAME: u32 = 12;
    pub const LINK: u32 = 13;
    pub const READ: u32 = 15;
    pub const WRITE: u32 = 16;
    pub const STATFS: u32 = 17;
    pub const FSYNC: u32 = 20;
    pub const INIT: u32 = 26;
    pub const OPENDIR: u32 = 27;
    pub const READDIR: u32 = 28;
    pub const RELEASEDIR: u32 = 29;
    pub const FSYNCDIR: u32 = 30;
    pub const CREATE: u32 = 35;
    pub const BATCH_FORGET: u32 = 42;
    pub const FALLOCATE: u32 = 43;
    pub const RENAME2: u32 = 45;
}

/// Which fields of a `SETATTR` count.
pub mod set {
    pub const MODE: u32 = 1 << 0;
    pub const UID: u32 = 1 << 1;
    pub const GID: u32 = 1 << 2;
    pub const SIZE: u32 = 1 << 3;
    pub const ATIME: u32 = 1 << 4;
    pub const MTIME: u32 = 1 << 5;
    pub const ATIME_NOW: u32 = 1 << 7;
    pub const MTIME_NOW: u32 = 1 << 8;
}

/// Marks a `WRITE` of a mapped page, which belongs at its offset whatever the file was opened for.
pub const WRITE_CACHE: u32 = 1;

/// How long a guest may go by what it was told. It asks about a file's name at every use anyway.
const FRESH: Duration = Duration::from_millis(100);

/// What is left of a request. It comes from a guest, and may end anywhere.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn bytes(&mut self, length: usize) -> io::Result<&'a [u8]> {
        Ok(self.0.split_off(..length).ok_or(Errno::INVAL)?)
    }

    pub fn u32s<const N: usize>(&mut self) -> io::Result<[u32; N]> {
        let (words, _) = self.bytes(4 * N)?.as_chunks();
        Ok(std::array::from_fn(|at| u32::from_ne_bytes(words[at])))
    }

    pub fn u64s<const N: usize>(&mut self) -> io::Result<[u64; N]> {
        let (words, _) = self.bytes(8 * N)?.as_chunks();
        Ok(std::array::from_fn(|at| u64::from_ne_bytes(words[at])))
    }

    pub fn text(&mut self) -> io::Result<&'a CStr> {
        let text = CStr::from_bytes_until_nul(self.0).map_err(|_| Errno::INVAL)?;
        self.bytes(text.count_bytes() + 1).map(|_| text)
    }

    /// One step of a path, which so cannot lead through a link or upwards.
    pub fn name(&mut self) -> io::Result<&'a CStr> {
        let name = self.text()?;
        match name.to_bytes() {
            b"" | b"." | b".." => Err(Errno::INVAL.into()),
            bytes if bytes.contains(&b'/') => Err(Errno::INVAL.into()),
            _ => Ok(name),
        }
    }
}

pub struct Header {
    pub op: u32,
    pub unique: u64,
    pub node: u64,
    pub uid: u32,
    pub gid: u32,
}

impl Header {
    pub fn read(fields: &mut Fields) -> io::Result<Self> {
        let ([_length, op], [unique, node], [uid, gid, _pid, _]) =
            (fields.u32s()?, fields.u64s()?, fields.u32s()?);
        Ok(Self { op, unique, node, uid, gid })
    }
}

/// An answer, which starts with room for its header.
pub struct Answer(pub Vec<u8>);

impl Answer {
    pub const HEADER: usize = 16;

    pub fn new() -> Self {
        Self(vec![0; Self::HEADER])
    }

    pub fn u32s(&mut self, words: &[u32]) -> &mut Self {
        self.0.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
        self
    }

    pub fn u64s(&mut self, words: &[u64]) -> &mut Self {
        self.0.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
        self
    }

    pub fn init(&mut self, readahead: u32, offered: u32) {
        // ASYNC_READ, BIG_WRITES, AUTO_INVAL_DATA, PARALLEL_DIROPS and MAX_PAGES.
        const WANTED: u32 = 1 << 0 | 1 << 5 | 1 << 12 | 1 << 18 | 1 << 22;
        let (time_step_ns, pages) = (1, (MAX_TRANSFER / 4096) as u16);
        self.u32s(&[7, 31, readahead, offered & WANTED, 0, MAX_TRANSFER as u32, time_step_ns]);
        self.0.extend(pages.to_ne_bytes());
        self.0.resize(Self::HEADER + 64, 0);
    }

    pub fn entry(&mut self, node: u64, file: &Metadata) {
        let name_fresh = if file.is_dir() { FRESH.subsec_nanos() } else { 0 };
        self.u64s(&[node, 0, 0, 0]).u32s(&[name_fresh, FRESH.subsec_nanos()]).file(file);
    }

    pub fn attributes(&mut self, file: &Metadata) {
        self.u64s(&[0]).u32s(&[FRESH.subsec_nanos(), 0]).file(file);
    }

    fn file(&mut self, file: &Metadata) {
        // No device's number is ever passed on. Larger blocks make programs ask less often.
        let (device, block) = (0, 128 << 10);
        self.u64s(&[file.ino(), file.len(), file.blocks()])
            .u64s(&[file.atime(), file.mtime(), file.ctime()].map(i64::cast_unsigned))
            .u32s(&[file.atime_nsec(), file.mtime_nsec(), file.ctime_nsec()].map(|nanos| nanos as u32))
            .u32s(&[file.mode(), file.nlink() as u32, file.uid(), file.gid(), device, block, 0]);
    }

    pub fn finish(mut self, unique: u64, outcome: io::Result<()>) -> Vec<u8> {
        let errno =
            outcome.map_or_else(|error| error.raw_os_error().unwrap_or(Errno::IO.raw_os_error()), |()| 0);
        if errno != 0 {
            self.0.truncate(Self::HEADER);
        }
        let mut header = Self(Vec::new());
        header.u32s(&[self.0.len() as u32, (-errno).cast_unsigned()]).u64s(&[unique]);
        self.0[..Self::HEADER].copy_from_slice(&header.0);
        self.0
    }
}
