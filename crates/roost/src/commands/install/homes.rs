//! The homes that share a cache. Each has a link in it, so that removing one cannot break another.

use std::fs;
use std::path::PathBuf;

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
    fs::create_dir_all(&folder)
        .and_then(|()| std::os::unix::fs::symlink(own, folder.join(roost_wire::random_hex::<8>())))
        .context(format_args!("cannot write to {}", folder.display()))
}

/// Forgets those that are gone.
pub fn all() -> Vec<PathBuf> {
    let follow = |link: PathBuf| link.canonicalize().inspect_err(|_| drop(fs::remove_file(&link))).ok();
    let links = fs::read_dir(cache().join(FOLDER)).into_iter().flatten().flatten();
    links.filter_map(|link| follow(link.path())).collect()
}
