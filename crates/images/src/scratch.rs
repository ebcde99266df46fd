//! The empty image.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use roost_wire::Result;

use crate::cache::{Artifact, Cache};

/// What a guest needs in order to boot, each with its mode. Made by the host, they would not be its root's.
const FOLDERS: [(&str, u32); 8] = [
    ("", 0o755),
    ("dev", 0o755),
    ("opt", 0o755),
    ("opt/roost", 0o755),
    ("proc", 0o755),
    ("run", 0o755),
    ("sys", 0o755),
    ("tmp", 0o1777),
];

impl Cache {
    pub fn scratch(&self) -> Result<Artifact> {
        self.get("scratch", &[format!("{FOLDERS:?}").as_bytes()], |build| {
            let tree = build.scratch.join("tree");
            for (name, mode) in FOLDERS {
                fs::create_dir_all(tree.join(name))?;
                fs::set_permissions(tree.join(name), fs::Permissions::from_mode(mode))?;
            }
            build.pack(&tree, None)
        })
    }
}
