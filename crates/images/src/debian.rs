//! Trees of Debian packages, and the backends that are nothing more.

use std::path::Path;

use roost_wire::{Context, Result};

use crate::cache::{Artifact, Build, Cache};
use crate::tool::Tool;

pub const SUITE: &str = "trixie";
pub const IS_ARM: bool = cfg!(target_arch = "aarch64");

impl Build {
    /// The variant `extract` only unpacks the packages and what they depend on.
    pub fn debian(&self, variant: &str, packages: &str, options: &[&str], tree: &Path) -> Result<()> {
        let mut tool = Tool::new("mmdebstrap");
        tool.args([
            "--verbose",
            "--mode=root",
            "--format=directory",
            "--variant",
            variant,
            "--include",
            packages,
        ]);
        tool.args(options).arg(SUITE).arg(tree).args(std::env::var_os("ROOST_DEBIAN_MIRROR"));
        self.run(&mut tool).hint("check the network, or name a mirror in ROOST_DEBIAN_MIRROR")
    }
}

impl Cache {
    /// gVisor, as `tree/usr/bin/runsc`.
    pub fn runsc(&self) -> Result<Artifact> {
        self.unpacked("runsc", "runsc")
    }

    /// QEMU with its libraries and firmware, under `tree/usr`.
    pub fn qemu(&self) -> Result<Artifact> {
        self.unpacked("qemu", if IS_ARM { "qemu-system-arm" } else { "qemu-system-x86" })
    }

    fn unpacked(&self, name: &str, package: &str) -> Result<Artifact> {
        self.get(name, &[SUITE.as_bytes(), package.as_bytes()], |build| {
            build.debian("extract", package, &[], &build.out.join("tree"))
        })
    }
}
