//! The homes that share a cache. Each has a link in it, so that removing one cannot break another.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use roost_wire::{Context, Result};

use crate::config::EXAMPLE;
use crate::home::{Home, cache};

pub const FOLDER: &str = "homes";

/// For a home that this process has taken: gives it a `roost.toml` to edit, and its link.
pub fn settle(home: &Home) -> Result<()> {
    let settings = home.0.join("roost.toml");
    if settings.symlink_metadata().is_err() {
        fs::write(&settings, EXAMPLE).context(format_args!("cannot write {}", settings.display()))?;
    }
    let (folder, own) = (cache().join(FOLDER), home.0.canonicalize()?);
    if all().contains(&own) {
        return Ok(());
    }
    let name = format!("{}-{}", filesystem_of(&own).unwrap_or_default(), roost_wire::random_hex::<8>());
    fs::create_dir_all(&folder)
        .and_then(|()| std::os::unix::fs::symlink(own, folder.join(name)))
        .context(format_args!("cannot write to {}", folder.display()))
}

/// Forgets those that were deleted. One that is only out of reach still counts.
pub fn all() -> Vec<PathBuf> {
    let follow = |link: PathBuf| {
        let home = fs::read_link(&link).ok()?;
        match home.canonicalize() {
            Err(error) if error.kind() == ErrorKind::NotFound && is_mounted(&link, &home) => {
                let _ = fs::remove_file(link);
                None
            }
            found => Some(found.unwrap_or(home)),
        }
    };
    links().filter_map(follow).collect()
}

pub fn forget(home: &Path) -> Result<()> {
    Ok(links().filter(|link| fs::read_link(link).is_ok_and(|to| to == home)).try_for_each(fs::remove_file)?)
}

fn links() -> impl Iterator<Item = PathBuf> {
    fs::read_dir(cache().join(FOLDER)).into_iter().flatten().flatten().map(|link| link.path())
}

/// A link's name starts with the filesystem that its home was on.
fn is_mounted(link: &Path, home: &Path) -> bool {
    let name = link.file_name().unwrap_or_default().to_string_lossy();
    name.split('-').next() == filesystem_of(home).as_deref()
}

/// That of the nearest folder that exists.
fn filesystem_of(path: &Path) -> Option<String> {
    path.ancestors()
        .find_map(|path| rustix::fs::statvfs(path).ok())
        .map(|found| format!("{:x}", found.f_fsid))
}
