//! The tar streams that `roost cp` moves, packed and unpacked the same way on both sides.
//!
//! A folder's archive starts with the entry `.`, and a single file's has one entry. So the name
//! of the copy is always chosen by whoever unpacks it, never by the archive.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use tar::EntryType;

use crate::{Context, Error, Result};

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
    let mut opened = File::open(source).context(unreadable(source))?;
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
                if kind.is_dir() || kind.is_file() || kind.is_symlink() {
                    archive.append_path_with_name(entry.path(), &name).context(unreadable(&entry.path()))?;
                }
                if kind.is_dir() {
                    folders.push(name);
                }
            }
        }
    } else {
        archive.append_file("file", &mut opened)?;
    }
    Ok(archive.into_inner()?.flush()?)
}

/// Writes nothing outside `target`, and makes no device or setuid file, whatever the archive says.
pub fn unpack(from: impl Read, target: &Path) -> Result<()> {
    let unwritable = format!("cannot write {}", target.display());
    let mut archive = tar::Archive::new(from);
    let mut entries = archive.entries()?;
    let mut first = entries.next().ok_or_else(|| Error::invalid("the archive is empty"))??;
    let mode = first.header().mode()? & 0o777;
    match first.header().entry_type() {
        EntryType::Regular => {
            let size = first.size();
            return replace(target, Some(mode), |file| match io::copy(&mut first, file)? {
                copied if copied == size => Ok(()),
                _ => Err(Error::failed("the archive was cut short")),
            });
        }
        EntryType::Directory if target.is_symlink() => {
            return Err(Error::conflict(format_args!("{unwritable}: it is a symbolic link")));
        }
        EntryType::Directory => fs::create_dir_all(target).context(&unwritable)?,
        other => return Err(Error::invalid(format_args!("the archive starts with a {other:?}"))),
    }
    // Folders get their modes last, because one may be read-only.
    let mut folders = Vec::new();
    for entry in entries {
        let mut entry = entry.context("the archive is damaged")?;
        let (kind, mode) = (entry.header().entry_type(), entry.header().mode()? & 0o777);
        if kind.is_dir() {
            let mut path = target.to_owned();
            path.extend(entry.path()?.components().filter(|part| matches!(part, Component::Normal(_))));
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
        let attempts: [&[_]; 6] = [
            &[("../outside/new", EntryType::Regular, "")],
            &[link, ("link/new", EntryType::Regular, "")],
            &[link, ("link", EntryType::Directory, "")],
            &[link, ("link/.", EntryType::Directory, "")],
            &[("f", EntryType::Symlink, "../outside/kept"), ("f", EntryType::Regular, "")],
            &[("f", EntryType::Link, "../outside/kept"), ("f", EntryType::Regular, "")],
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
