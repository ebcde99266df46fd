//! Describing files.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use roost_wire::Result;
use roost_wire::channel::Sender;
use roost_wire::filesystem::Entry;

use super::{failed, metadata, say_all};
use crate::accounts::{self, GROUPS, USERS};

/// Reads the names of users and groups once.
#[derive(Default)]
pub struct Describer(OnceCell<[HashMap<u32, String>; 2]>);

impl Describer {
    pub fn entry(&self, path: &Path) -> io::Result<Entry> {
        let own = path.symlink_metadata()?;
        let target =
            own.is_symlink().then(|| path.canonicalize().or_else(|_| path.read_link())).transpose()?;
        let file = if own.is_symlink() { path.metadata().unwrap_or(own) } else { own };
        let [users, groups] = self.0.get_or_init(|| [USERS, GROUPS].map(accounts::names));
        let name =
            |names: &HashMap<u32, String>, id| names.get(&id).cloned().unwrap_or_else(|| id.to_string());
        Ok(Entry {
            path: path.display().to_string(),
            is_folder: file.is_dir(),
            size: file.len(),
            mode: file.mode(),
            owner: name(users, file.uid()),
            group: name(groups, file.gid()),
            modified: (file.mtime(), file.mtime_nsec() as u32),
            target: target.map(|target| target.display().to_string()),
            metadata: if file.is_file() { metadata::get(path) } else { Default::default() },
        })
    }
}

/// The last name first.
pub fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut all = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    all.sort_unstable_by(|one, other| other.as_os_str().cmp(one.as_os_str()));
    Ok(all)
}

/// Follows no link below the folder, and leaves out what goes away meanwhile.
pub fn list(folder: &Path, depth: u32, tx: &Sender) -> Result<()> {
    let mut levels = vec![children(folder).map_err(failed("list", folder))?];
    let describer = Describer::default();
    let next = || loop {
        let Some(path) = levels.last_mut()?.pop() else {
            levels.pop();
            continue;
        };
        let Ok(entry) = describer.entry(&path) else { continue };
        if entry.is_folder && entry.target.is_none() && levels.len() < depth as usize {
            levels.push(children(&path).unwrap_or_default());
        }
        return Some(entry);
    };
    say_all(tx, std::iter::from_fn(next))
}
