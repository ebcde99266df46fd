//! Files as runs of blocks, of which those that hold only zeros are left out.

use std::fs::{self, File, Metadata};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path};

use roost_wire::{Context, Error, Result};
use rustix::fs::SeekFrom;
use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use crate::Part;

pub const BLOCK: u64 = 256 << 10;
const PAGE: usize = 4096;

/// Differs once a file has been written to or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    pub(crate) length: u64,
    inode: u64,
    modified: (i64, i64),
}

impl Stamp {
    pub fn of(file: &Metadata) -> Self {
        Self { length: file.len(), inode: file.ino(), modified: (file.mtime(), file.mtime_nsec()) }
    }
}

fn is_zero(page: &[u8]) -> bool {
    *page == [0; PAGE][..page.len()]
}

/// How many bytes the block of this number has, in a file of this length.
pub fn size_of(number: u64, length: u64) -> usize {
    length.saturating_sub(number.saturating_mul(BLOCK)).min(BLOCK) as usize
}

/// Reads a part's blocks in order.
pub struct Blocks {
    file: std::sync::Arc<File>,
    stamp: Stamp,
    next: u64,
}

impl Blocks {
    pub fn of(part: &Part) -> Self {
        Self { file: part.file.clone(), stamp: part.stamp, next: 0 }
    }

    /// The next block's number and bytes. It fails if they might be of a later time than the others.
    pub fn read(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        let found = self.find();
        match Stamp::of(&self.file.metadata()?) == self.stamp {
            true => found,
            false => Err(Error::conflict("it changed while it was being read")),
        }
    }

    fn find(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        loop {
            let number = match rustix::fs::seek(&*self.file, SeekFrom::Data(self.next * BLOCK)) {
                Err(Errno::NXIO) => return Ok(None),
                found => found? / BLOCK,
            };
            let mut bytes = vec![0; size_of(number, self.stamp.length)];
            self.file.read_exact_at(&mut bytes, number * BLOCK)?;
            self.next = number + 1;
            if !bytes.chunks(PAGE).all(is_zero) {
                return Ok(Some((number, bytes)));
            }
        }
    }
}

/// Makes a file of zeros inside `folder`. A VMM must be able to read it.
pub fn create(folder: &Path, name: &str, length: u64) -> Result<File> {
    if !Path::new(name).components().all(|step| matches!(step, Component::Normal(_))) {
        return Err(Error::invalid(format_args!("{name:.200?} leads out of its folder")));
    }
    let (path, create) = (folder.join(name), |path: &Path| {
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        let file = File::create(path)?;
        file.set_permissions(fs::Permissions::from_mode(0o644))?;
        file.set_len(length).map(|()| file)
    });
    create(&path).context(format_args!("cannot write {}", path.display()))
}

/// Leaves a hole for each page of zeros.
pub fn write(file: &File, number: u64, bytes: &[u8]) -> Result<()> {
    let (pages, mut at) = (bytes.chunks(PAGE).map(is_zero).collect::<Vec<_>>(), 0);
    for run in pages.chunk_by(bool::eq) {
        let end = bytes.len().min(at + run.len() * PAGE);
        if !run[0] {
            file.write_all_at(&bytes[at..end], number * BLOCK + at as u64)?;
        }
        at = end;
    }
    Ok(())
}

/// Returns once all that is in the folder is on the disk.
pub fn make_durable(path: &Path) -> Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| make_durable(&entry?.path()))?;
    }
    Ok(File::open(path)?.sync_all()?)
}
