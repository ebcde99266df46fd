//! What a build does to an image's files. Each runs as a command of root's in a builder, so an
//! archive, however hostile, can reach only the image that it is part of.

mod accounts;
mod unpack;

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::fs::lchown;
use std::path::{Path, PathBuf};

use roost_wire::{Context, Error, Result};

use crate::accounts::Account;

pub fn run(args: &[&str]) -> Result<()> {
    let input = || {
        Ok::<_, Error>(BufReader::with_capacity(
            256 << 10,
            File::from(io::stdin().as_fd().try_clone_to_owned()?),
        ))
    };
    match *args {
        ["unpack"] => unpack::layer(input()?, Path::new("/")),
        ["copy", user, cwd, target, owner, mode, root, name] => {
            let given = |text: &'_ str| Some(text.to_owned()).filter(|text| !text.is_empty());
            let copy = unpack::Copy {
                root: given(root).map(PathBuf::from),
                name: name.into(),
                is_into_folder: target.ends_with('/') || target.ends_with("/."),
                target: folder_of(user, cwd)?.join(target),
                owner: given(owner).as_deref().map(owner_of).transpose()?,
                mode: given(mode)
                    .map(|mode| u32::from_str_radix(&mode, 8))
                    .transpose()
                    .context("the mode is not octal")?,
            };
            copy.run(input()?)
        }
        ["folder", user, path] => {
            make_folders(Path::new(path), Some(owner_of(user)?)).context(format_args!("cannot make {path}"))
        }
        ["account", name] => accounts::add(name),
        ["admin", name] => accounts::add(name).and_then(|()| accounts::let_sudo(name)),

        _ => Err(Error::invalid("usage: layer unpack|copy|folder|account|admin ...")),
    }
}

/// Where relative paths start.
fn folder_of(user: &str, cwd: &str) -> Result<PathBuf> {
    Ok(if cwd.is_empty() { Account::find(Some(user))?.home.into() } else { cwd.into() })
}

fn owner_of(name: &str) -> Result<(u32, u32)> {
    let account = Account::find(Some(name))?;
    // As in `COPY --chown`, a bare number is the group's too.
    Ok((account.uid, name.parse().unwrap_or(account.gid)))
}

/// Only the folders that it makes get the owner.
fn make_folders(path: &Path, owner: Option<(u32, u32)>) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|folder| !folder.is_dir()).collect();
    for folder in missing.into_iter().rev() {
        match fs::create_dir(folder) {
            // The path went through `..`.
            Err(_) if folder.is_dir() => {}
            made => {
                made.and_then(|()| owner.map_or(Ok(()), |(uid, gid)| lchown(folder, Some(uid), Some(gid))))?
            }
        }
    }
    Ok(())
}
