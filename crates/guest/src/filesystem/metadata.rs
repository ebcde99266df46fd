//! A caller's notes on a file, as extended attributes.
//!
//! gVisor's disk has none. There the notes lie in a tree that mirrors the files' paths, each with its
//! file's time of change. So they are never taken for another file's, and are lost if a command changes it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use roost_wire::filesystem::Metadata;
use rustix::fs::{XattrFlags, getxattr, listxattr, removexattr, setxattr};
use rustix::io::Errno;

const PREFIX: &str = "user.e2b.";
const MIRROR: &str = "/var/lib/roost/metadata";
/// The most that ext4 stores with one file.
const ROOM: usize = 4096;

fn attributes(path: &Path) -> Vec<String> {
    let mut list = [0; ROOM];
    let length = listxattr(path, &mut list).unwrap_or(0);
    let names = list[..length].split(|byte| *byte == 0).filter_map(|name| str::from_utf8(name).ok());
    names.filter(|name| name.starts_with(PREFIX)).map(str::to_owned).collect()
}

pub fn get(path: &Path) -> Metadata {
    let read = |name: String| {
        let mut value = [0; ROOM];
        let length = getxattr(path, &name, &mut value).ok()?;
        Some((name[PREFIX.len()..].to_owned(), String::from_utf8_lossy(&value[..length]).into_owned()))
    };
    let mirrored = || {
        let (then, notes) = serde_json::from_slice(&fs::read(in_mirror(path)?).ok()?).ok()?;
        (modified(path) == then).then_some(notes)
    };
    mirrored().unwrap_or_else(|| attributes(path).into_iter().filter_map(read).collect())
}

/// Replaces all of a file's notes.
pub fn set(path: &Path, notes: &Metadata) -> io::Result<()> {
    attributes(path).iter().try_for_each(|name| removexattr(path, name))?;
    forget(path);
    let set = |(key, value): (&String, &String)| {
        setxattr(path, format!("{PREFIX}{key}"), value.as_bytes(), XattrFlags::empty())
    };
    match notes.iter().try_for_each(set) {
        Err(Errno::OPNOTSUPP) => {
            fs::create_dir_all(MIRROR)?;
            let kept = in_mirror(path).ok_or(io::ErrorKind::NotFound)?;
            make_room(&kept)?;
            // Or gVisor and the host would each have their own idea of it.
            fs::File::open(path)?.set_modified(SystemTime::now())?;
            fs::write(kept, serde_json::to_vec(&(modified(path), notes))?)
        }
        outcome => Ok(outcome?),
    }
}

pub fn forget(path: &Path) {
    let _ = in_mirror(path).map(|kept| super::tree::remove_any(&kept));
}

pub fn moved(from: &Path, to: &Path) {
    if from != to {
        forget(to);
    }
    if let Some((from, to)) = in_mirror(from).filter(|kept| kept.exists()).zip(in_mirror(to)) {
        let _ = make_room(&to).and_then(|()| fs::rename(from, to));
    }
}

/// A command may have put a folder where a file with notes was.
fn make_room(kept: &Path) -> io::Result<()> {
    kept.ancestors().skip(1).filter(|stale| stale.is_file()).try_for_each(fs::remove_file)?;
    kept.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Nothing, until some file has had notes there.
fn in_mirror(path: &Path) -> Option<PathBuf> {
    let mirror = Some(Path::new(MIRROR)).filter(|mirror| mirror.exists())?;
    Some(mirror.join(path.parent()?.canonicalize().ok()?.strip_prefix("/").ok()?).join(path.file_name()?))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}
