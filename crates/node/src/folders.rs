//! Read-only disks made from the host's folders: the skills, and the operator's own harnesses.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context as Digest, SHA256};
use roost_images::Tool;
use roost_wire::{Context, Result};

use crate::files;
use crate::host::Host;

impl Host {
    /// Returns the id of a disk that holds each folder under its name, or at its top for an empty
    /// name. It is packed again only if something in them has changed.
    pub fn pack_folders(
        &self,
        label: &str,
        mountpoint: &str,
        folders: &[(String, PathBuf)],
    ) -> Result<String> {
        let _packing = self.packing.lock();
        let mut digest = Digest::new(&SHA256);
        for (name, folder) in folders {
            digest.update(format!("{mountpoint}/{name}\0").as_bytes());
            describe(folder, &mut digest).context(format_args!("cannot read {}", folder.display()))?;
        }
        let id = format!("{label}-{}", hex::encode(&digest.finish().as_ref()[..6]));
        self.pinned.lock().insert(id.clone());
        if !self.disk_path(&id).exists() {
            let scratch = self.config.root.join("packing");
            files::remove(&scratch)?;
            let packed = pack(&scratch, mountpoint, folders, &self.disk_path(&id));
            files::remove(&scratch)
                .and(packed)
                .context(format_args!("cannot make the disk for {mountpoint}"))?;
        }
        Ok(id)
    }
}

/// Follows no link but the first.
fn describe(folder: &Path, digest: &mut Digest) -> Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let file = entry.metadata()?;
        digest
            .update(format!("{:?}", (entry.path(), file.ino(), file.ctime(), file.ctime_nsec())).as_bytes());
        if file.is_dir() {
            describe(&entry.path(), digest)?;
        }
    }
    Ok(())
}

fn pack(scratch: &Path, mountpoint: &str, folders: &[(String, PathBuf)], disk: &Path) -> Result<()> {
    let (tree, draft) = (scratch.join("tree"), scratch.join("disk"));
    fs::create_dir_all(&tree)?;
    for (name, folder) in folders {
        Tool::new("cp")
            .args(["-RPT", "--reflink=auto", "--preserve=links"])
            .arg(folder.join("."))
            .arg(tree.join(name))
            .run()?;
    }
    files::remove(&tree.join(".mountpoint"))?;
    fs::write(tree.join(".mountpoint"), mountpoint)?;
    Tool::new("chmod").args(["-R", "u=rwX,go=rX,a-s"]).arg(&tree).run()?;
    Tool::new("mkfs.erofs").args(["--quiet", "--all-root"]).arg(&draft).arg(&tree).run()?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o644))?;
    fs::File::open(&draft)?.sync_all()?;
    fs::rename(draft, disk)?;
    Ok(files::sync_parent(disk)?)
}
