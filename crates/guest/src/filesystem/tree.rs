//! Making, moving and removing.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use roost_wire::{Error, Result};

use super::{failed, metadata};
use crate::accounts::Account;

/// Each folder that it makes is the account's.
pub fn make_all(path: &Path, account: &Account) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        match fs::create_dir(folder) {
            // Another call has just made it.
            Err(_) if folder.is_dir() => {}
            made => {
                made.and_then(|()| std::os::unix::fs::lchown(folder, Some(account.uid), Some(account.gid)))?
            }
        }
    }
    Ok(())
}

pub fn make_folder(path: &Path, account: &Account) -> Result<()> {
    if path.is_dir() {
        return Err(Error::conflict(format_args!("{} already exists", path.display())));
    }
    make_all(path, account).map_err(failed("make", path))
}

pub fn rename(from: &Path, to: &Path, account: &Account) -> Result<()> {
    from.symlink_metadata().map_err(failed("move", from))?;
    to.parent().map_or(Ok(()), |parent| make_all(parent, account)).map_err(failed("move to", to))?;
    let notes = metadata::get(from);
    match fs::rename(from, to) {
        // As between `/tmp` and a home, which a program may take for one disk.
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let moved = std::process::Command::new("mv").arg("-fT").args([from, to]).output()?;
            if !moved.status.success() {
                return Err(Error::failed(String::from_utf8_lossy(&moved.stderr).trim()));
            }
            metadata::moved(from, to);
            if notes.is_empty() { Ok(()) } else { metadata::set(to, &notes).map_err(failed("move to", to)) }
        }
        moved => moved.map(|()| metadata::moved(from, to)).map_err(failed("move to", to)),
    }
}

pub fn remove(path: &Path) -> Result<()> {
    match remove_any(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(failed("remove", path)(error)),
        _ => {
            metadata::forget(path);
            Ok(())
        }
    }
}

pub fn remove_any(path: &Path) -> io::Result<()> {
    if path.symlink_metadata()?.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
}
