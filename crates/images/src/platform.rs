//! roost's own static programs, which the build script compiles and this crate carries.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use roost_wire::Result;
use roost_wire::guest::MOUNTS;

use crate::cache::{Artifact, Cache};

pub static GUEST: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/roost-guest"));
static KEEPER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/roost-keeper"));

impl Cache {
    /// The disk with the guest program, and beside it the host's `keeper`.
    pub fn platform(&self) -> Result<Artifact> {
        self.get("platform", &[GUEST, KEEPER], |build| {
            let tree = build.scratch.join("tree");
            fs::create_dir_all(tree.join("bin"))?;
            install(GUEST, &tree.join("bin/roost-guest"))?;
            install(KEEPER, &build.out.join("keeper"))?;
            build.pack(&tree, Some(&format!("{MOUNTS}/platform")))
        })
    }
}

fn install(program: &[u8], path: &Path) -> Result<()> {
    fs::write(path, program)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
