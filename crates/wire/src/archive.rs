//! The tar streams that `roost cp` moves, packed and unpacked the same way on both sides.
//!
//! A folder's archive starts with the entry `.`, and a single file's has one entry. So the name
//! of the copy is always chosen by whoever unpacks it, never by the archive.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{Timespec, Timestamps};
use tar::EntryType;

use crate::{Context, Error, Result};

/// `tar` alone would move 8 KiB at a time, and on gVisor each call counts.
const BUFFER: u64 = 256 << 10;

/// Where a copy of something called `name` goes: into `destination` if that is a folder.
pub fn target(destination: &Path, name: &Path) -> PathBuf {
    let into = destination.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/");
    let contents_only = name.as_os_str().as_encoded_bytes().ends_with(b"/.");
    match name.file_name() {
        Some(name) if into && !contents_only => destination.join(name),
        _ => destination.to_owned(),
    }
}

/// Links inside a folder are stored as links. Sockets, pipes and devices are left out.
pub fn pack(source: &Path, to: impl Write) -> Result<()> {
    let unreadable = |path: &Path| format!("cannot read {}", path.display());
    // First, because even an archive that fails gets its ending written.
    let opened = File::open(source).context(unreadable(source))?;
    let mut archive = tar::Builder::new(to);
    archive.follow_symlinks(false);
    archive.sparse(false);
    if opened.metadata()?.is_dir() {
        archive.append_dir(".", source.join("."))?;
        let mut folders = vec![PathBuf::new()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(source.join(&folder)).context(unreadable(&source.join(&folder)))? {
                let entry = entry?;
                let (kind, name) = (entry.file_type()?, folder.join(entry.file_name()));
                if kind.is_file() {
                    let packed = File::open(entry.path()).and_then(|file| append(&mut archive, &name, file));
                    packed.context(unreadable(&entry.path()))?;
                } else if kind.is_dir() || kind.is_symlink() {
                    archive.append_path_with_name(entry.path(), &name).context(unreadable(&entry.path()))?;
                }
                if kind.is_dir() {
                    folders.push(name);
                }
            }
        }
    } else {
        append(&mut archive, Path::new("file"), opened)?;
    }
    Ok(archive.into_inner()?.flush()?)
}

fn append(archive: &mut tar::Builder<impl Write>, name: &Path, file: File) -> io::Result<()> {
    let (about, mut header) = (file.metadata()?, tar::Header::new_gnu());
    header.set_metadata(&about);
    let mut content = BufReader::with_capacity(about.len().min(BUFFER) as usize, file.take(about.len()));
    archive.append_data(&mut header, name, &mut content)?;
    if content.get_ref().limit() == 0 { Ok(()) } else { Err(io::Error::other("it shrank while it was read")) }
}

/// Writes nothing outside `target`, and makes no device or setuid file, whatever the archive says.
pub fn unpack(from: impl Read, target: &Path) -> Result<()> {
    let unwritable = format!("cannot write {}", target.display());
    let mut archive = tar::Archive::new(from);
    let mut entries = archive.entries()?;
    let mut first = entries.next().ok_or_else(|| Error::invalid("the archive is empty"))??;
    let mode = first.header().mode()? & 0o777;
    match first.header().entry_type() {
        EntryType::Regular => return replace(target, Some(mode), |file| fill(file, &mut first)),
        EntryType::Directory if target.is_symlink() => {
            return Err(Error::conflict(format_args!("{unwritable}: it is a symbolic link")));
        }
        EntryType::Directory => fs::create_dir_all(target).context(&unwritable)?,
        other => return Err(Error::invalid(format_args!("the archive starts with a {other:?}"))),
    }
    // Folders get their modes last, because one may be read-only.
    let mut folders = Vec::new();
    // `unpack_in` resolves the whole path for each file. A folder that was found to lie inside stays
    // so while only files are written, since no file can make a path lead elsewhere.
    let (root, mut checked) = (target.canonicalize().context(&unwritable)?, None);
    let is_inside = |folder: &Path| folder.canonicalize().is_ok_and(|folder| folder.starts_with(&root));
    for entry in entries {
        let mut entry = entry.context("the archive is damaged")?;
        let (kind, mode) = (entry.header().entry_type(), entry.header().mode()? & 0o777);
        let (name, mut path) = (entry.path()?, target.to_owned());
        path.extend(name.components().filter(|part| matches!(part, Component::Normal(_))));
        // Old archives mark a folder only by its slash.
        let is_plain = kind.is_file() && !entry.path_bytes().ends_with(b"/");
        let is_below = path != target && name.components().all(|part| part != Component::ParentDir);
        checked = (path.parent().filter(|_| is_plain && is_below))
            .filter(|folder| checked.as_deref() == Some(*folder) || is_inside(folder))
            .map(Path::to_owned);
        if checked.is_some() {
            extract(&mut entry, &path, mode).context(format_args!("cannot write {}", path.display()))?;
        } else if kind.is_dir() {
            if path.is_symlink() {
                return Err(Error::conflict(format_args!("{} is a symbolic link", path.display())));
            }
            if entry.unpack_in(target).context(&unwritable)? && mode & 0o700 != 0o700 {
                let folder = File::open(&path)?;
                folder.set_permissions(fs::Permissions::from_mode(0o700))?;
                folders.push((folder, mode));
            }
        } else if kind.is_file() || kind.is_symlink() || kind.is_hard_link() {
            entry.unpack_in(target).context(&unwritable)?;
        }
    }
    for (folder, mode) in folders {
        folder.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    Ok(())
}

/// Replaces what is at `path`, and never writes through it.
fn extract(entry: &mut tar::Entry<impl Read>, path: &Path, mode: u32) -> Result<()> {
    let mut file = File::create_new(path).or_else(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => fs::remove_file(path).and_then(|()| File::create_new(path)),
        _ => Err(error),
    })?;
    fill(&mut file, entry)?;
    if let Ok(seconds) = entry.header().mtime() {
        // As `tar` does, since some programs take 0 for no time.
        let time = Timespec { tv_sec: seconds.max(1) as i64, tv_nsec: 0 };
        rustix::fs::futimens(&file, &Timestamps { last_access: time, last_modification: time })?;
    }
    Ok(file.set_permissions(fs::Permissions::from_mode(mode))?)
}

fn fill(file: &mut File, entry: &mut tar::Entry<impl Read>) -> Result<()> {
    let mut file = BufWriter::with_capacity(entry.size().min(BUFFER) as usize, file);
    if io::copy(entry, &mut file)? != entry.size() {
        return Err(Error::failed("the archive was cut short"));
    }
    Ok(file.flush()?)
}

/// Puts a whole new file at `target`, or leaves what was there. It keeps its mode unless given one.
pub fn replace(target: &Path, mode: Option<u32>, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let unwritable = format!("cannot write {}", target.display());
    if let Some(parent) = target.parent() {
        fs::create_dir_all(parent).context(&unwritable)?;
    }
    let existing = target.symlink_metadata().ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file() && !existing.is_symlink()) {
        return Err(Error::conflict(format_args!("{unwritable}: it is not a regular file")));
    }
    let kept = existing.filter(fs::Metadata::is_file).map(|existing| existing.permissions());
    let draft = target.with_file_name(format!(".roost-{}", crate::random_hex::<8>()));
    let written = File::create_new(&draft).map_err(Error::from).and_then(|mut file| {
        if let Some(permissions) = mode.map(fs::Permissions::from_mode).or(kept) {
            file.set_permissions(permissions)?;
        }
        write(&mut file)?;
        Ok(fs::rename(&draft, target)?)
    });
    written.inspect_err(|_| drop(fs::remove_file(&draft))).context(unwritable)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Bypasses the builder's own checks, as a hostile guest would.
    fn archive(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (path, kind, link) in [(".", EntryType::Directory, "")].iter().chain(entries) {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(*kind);
            header.set_mode(0o4577);
            header.set_size(0);
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn a_hostile_archive_changes_nothing_outside_its_target() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside");
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("kept"), "kept").unwrap();
        let mode = outside.metadata().unwrap().permissions();
        let link = ("link", EntryType::Symlink, "../outside");
        let file = |path| (path, EntryType::Regular, "");
        let attempts: [&[_]; 7] = [
            &[file("../outside/new")],
            &[link, file("link/new")],
            &[("link", EntryType::Symlink, "."), file("link/first"), link, file("link/new")],
            &[link, ("link", EntryType::Directory, "")],
            &[link, ("link/.", EntryType::Directory, "")],
            &[("f", EntryType::Symlink, "../outside/kept"), file("f")],
            &[("f", EntryType::Link, "../outside/kept"), file("f")],
        ];
        for (number, entries) in attempts.into_iter().enumerate() {
            let _ = unpack(&archive(entries)[..], &root.path().join(number.to_string()));
            assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
            assert_eq!(fs::read(outside.join("kept")).unwrap(), b"kept");
            assert_eq!(outside.metadata().unwrap().permissions(), mode);
        }
    }

    #[test]
    fn setuid_bits_and_devices_are_dropped() {
        let root = tempfile::tempdir().unwrap();
        unpack(&archive(&[("f", EntryType::Regular, ""), ("d", EntryType::Block, "")])[..], root.path())
            .unwrap();
        assert_eq!(root.path().join("f").metadata().unwrap().permissions().mode() & 0o7000, 0);
        assert!(!root.path().join("d").exists());
    }

    #[test]
    fn files_keep_their_content_modes_and_times_over_old_ones() {
        let root = tempfile::tempdir().unwrap();
        let (source, target) = (root.path().join("source"), root.path().join("target"));
        let names = ["empty".to_owned(), "deep/small".into(), format!("deep/{}", "large".repeat(40))];
        let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000);
        fs::create_dir_all(source.join("deep")).unwrap();
        for (name, size) in names.iter().zip([0, 5, BUFFER as usize * 2 + 1]) {
            let mut file = File::create(source.join(name)).unwrap();
            file.write_all(&vec![1; size]).unwrap();
            file.set_modified(time).unwrap();
            file.set_permissions(fs::Permissions::from_mode(0o461)).unwrap();
        }
        let mut packed = Vec::new();
        pack(&source, &mut packed).unwrap();
        let seen = |path: PathBuf| {
            let about = path.metadata().unwrap();
            (fs::read(path).unwrap(), about.permissions(), about.modified().unwrap())
        };
        for _ in 0..2 {
            unpack(&packed[..], &target).unwrap();
            assert!(names.iter().all(|name| seen(target.join(name)) == seen(source.join(name))));
        }
    }

    #[test]
    fn a_cut_file_leaves_the_old_one() {
        let root = tempfile::tempdir().unwrap();
        let (source, target) = (root.path().join("source"), root.path().join("target"));
        fs::write(&source, [1; 5000]).unwrap();
        fs::write(&target, "old").unwrap();
        let mut packed = Vec::new();
        pack(&source, &mut packed).unwrap();
        assert!(unpack(&packed[..3000], &target).unwrap_err().message.contains("cut short"));
        assert_eq!(fs::read(&target).unwrap(), b"old");
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 2);
    }
}
