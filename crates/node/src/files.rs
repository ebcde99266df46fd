//! Records that survive a crash, and copies that cost only what a file holds.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::num::NonZero;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use roost_wire::{Context, Result};
use rustix::fs::{Advice, OFlags, SeekFrom};
use rustix::io::Errno;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Replaces `path` in one step, and returns once the change is on the disk.
pub fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    let write = || {
        let draft = path.with_extension("draft");
        let mut file = File::create(&draft)?;
        file.write_all(&serde_json::to_vec_pretty(value)?)?;
        file.sync_data()?;
        fs::rename(draft, path)?;
        sync_parent(path)
    };
    write().context(format_args!("cannot write {}", path.display()))
}

pub fn sync_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let unreadable = format!("cannot read {}", path.display());
    serde_json::from_slice(&fs::read(path).context(&unreadable)?).context(unreadable)
}

/// Reads a record that has a `format`, unless that is another.
pub fn load_format<T: DeserializeOwned>(path: &Path, known: u32) -> Result<T> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    match load::<Versioned>(path)?.format {
        format if format == known => load(path),
        newer => Err(roost_wire::Error::failed(format_args!(
            "{} has format {newer}, and this roost reads {known}",
            path.display()
        ))
        .hint("run the newer roost that wrote it")),
    }
}

/// Names a program by its bytes, which are the same on every host that has that build.
pub fn fingerprint(path: &Path) -> Result<String> {
    let bytes = fs::read(path).context(format_args!("cannot read {}", path.display()))?;
    Ok(short_digest(&bytes))
}

pub fn short_digest(bytes: &[u8]) -> String {
    format!("{:.16}", roost_wire::sha256(bytes))
}

/// Removes a file or a folder, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|found| found.is_dir());
    match if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).context(format_args!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// The names in a folder, in order. A missing folder has none.
pub fn list(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

/// The disk space that a file takes.
pub fn allocated(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.blocks() * 512)
}

/// Opens something that a VMM could have replaced, and so follows no link.
pub fn open_regular(path: &Path) -> Result<File> {
    let file = File::options()
        .read(true)
        .custom_flags((OFlags::NOFOLLOW | OFlags::NONBLOCK).bits() as i32)
        .open(path);
    let file = file.context(format_args!("cannot open {}", path.display()))?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(roost_wire::Error::failed(format_args!("{} is not a file", path.display()))),
    }
}

/// Copies to a new file: by sharing blocks where the filesystem can, and else only allocated ones.
pub fn copy_sparse(from: &Path, to: &Path) -> Result<File> {
    let copy = || -> Result<File> {
        let (source, copy) = (open_regular(from)?, File::create_new(to)?);
        if rustix::fs::ioctl_ficlone(&copy, &source).is_ok() {
            return Ok(copy);
        }
        copy.set_len(source.metadata()?.len())?;
        for_each_extent(&source, |mut start, end| {
            while start < end {
                let (mut at, length) = (start, (end - start) as usize);
                if rustix::fs::copy_file_range(&source, Some(&mut start), &copy, Some(&mut at), length)? == 0
                {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
            }
            Ok(())
        })?;
        Ok(copy)
    };
    copy().context(format_args!("cannot copy {}", from.display()))
}

/// Has the host read into its cache all that a file holds, and none of its holes.
pub fn read_ahead(file: &File) -> io::Result<()> {
    /// The kernel reads no more than the device's read-ahead for one call, and this is the usual one.
    const STEP: usize = 128 << 10;
    for_each_extent(file, |start, end| {
        let advise = |at: u64| {
            rustix::fs::fadvise(file, at, NonZero::new((end - at).min(STEP as u64)), Advice::WillNeed)
        };
        Ok((start..end).step_by(STEP).try_for_each(advise)?)
    })
}

/// Gives `work` the start and the end of each part that is not a hole.
fn for_each_extent(file: &File, mut work: impl FnMut(u64, u64) -> io::Result<()>) -> io::Result<()> {
    let mut end = 0;
    loop {
        let start = match rustix::fs::seek(file, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return Ok(()),
            found => found?,
        };
        end = rustix::fs::seek(file, SeekFrom::Hole(start))?;
        work(start, end)?;
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::FileExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn reading_ahead_caches_the_data_and_no_hole() -> Result<()> {
        // /tmp may be in memory.
        let saved = tempfile::NamedTempFile::new_in("/var/tmp")?;
        let (file, data) = (saved.as_file(), vec![1; 4 << 20]);
        [0, 1 << 30].into_iter().try_for_each(|at| file.write_all_at(&data, at))?;
        file.sync_all()?;
        let cached = || -> Result<usize> {
            let said = Command::new("fincore").args(["-bno", "RES"]).arg(saved.path()).output()?.stdout;
            String::from_utf8(said)?.trim().parse().context("fincore")
        };
        rustix::fs::fadvise(file, 0, None, Advice::DontNeed)?;
        assert_eq!(cached()?, 0);
        read_ahead(file)?;
        let has_arrived = |_: &u32| {
            std::thread::sleep(std::time::Duration::from_millis(20));
            cached().is_ok_and(|bytes| bytes >= 2 * data.len())
        };
        assert!((0..3000).find(has_arrived).is_some());
        assert_eq!(cached()?, 2 * data.len());
        Ok(())
    }
}
