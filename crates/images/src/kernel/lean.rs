//! A kernel with only what a computer uses, compiled from Debian's source.

use std::fs;

use roost_wire::Result;

use crate::cache::{Artifact, Cache};
use crate::debian::SUITE;

const NAME: &str = "lean-kernel";
const PACKAGES: &str = "bc,bison,build-essential,flex,libelf-dev,libssl-dev,linux-source,lz4,xz-utils";
const SCRIPT: &str = include_str!("lean.sh");
const CONFIG: &str = include_str!("lean.config");
const RECIPE: [&[u8]; 3] = [SUITE.as_bytes(), SCRIPT.as_bytes(), CONFIG.as_bytes()];

impl Cache {
    pub(super) fn built_lean_kernel(&self) -> Option<Artifact> {
        self.find(NAME, &RECIPE)
    }

    pub fn lean_kernel(&self) -> Result<Artifact> {
        self.get(NAME, &RECIPE, |build| {
            let tree = build.scratch.join("tree");
            let hook = format!("--customize-hook=options='{CONFIG}'\n{SCRIPT}");
            build.debian("apt", PACKAGES, &["--dpkgopt=force-unsafe-io", &hook], &tree)?;
            fs::rename(tree.join("vmlinux"), build.out.join("vmlinux"))?;
            Ok(fs::create_dir(build.out.join("modules"))?)
        })
    }
}
