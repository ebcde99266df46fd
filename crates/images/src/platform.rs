//! roost's own programs, which the build script gathers and this crate carries.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use roost_wire::Result;
use roost_wire::guest::MOUNTS;

use crate::cache::{Artifact, Cache};

pub static GUEST: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/roost-guest"));
static KEEPER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/roost-keeper"));
/// What the stock images run. Kept out of them, it is upgraded with roost and costs no new build of theirs.
static STOCK: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/stock.rs"));

impl Cache {
    /// The disk with all that runs in a guest, and beside it the host's `keeper`.
    pub fn platform(&self) -> Result<Artifact> {
        let stock = STOCK.iter().flat_map(|(name, bytes)| [name.as_bytes(), bytes]);
        self.get("platform", &stock.chain([GUEST, KEEPER]).collect::<Vec<_>>(), |build| {
            let tree = build.scratch.join("tree");
            for (name, bytes) in STOCK {
                install(bytes, &tree.join(name))?;
            }
            install(GUEST, &tree.join("bin/roost-guest"))?;
            install(KEEPER, &build.out.join("keeper"))?;
            build.pack(&tree, Some(&format!("{MOUNTS}/platform")))
        })
    }
}

fn install(program: &[u8], path: &Path) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(path, program)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}
