//! Claude Code's disk. The program is proprietary, so each machine makes its own from npm.

use std::fs::{self, File};
use std::io::Read;

use roost_wire::guest::MOUNTS;
use roost_wire::{Error, Result};

use crate::cache::{Artifact, Cache};
use crate::debian::IS_ARM;
use crate::tool::Tool;

pub const CLAUDE_VERSION: &str = "2.1.358";

/// The package's suffix, and the SHA-512 of its archive.
const PACKAGE: (&str, &str) = if IS_ARM {
    (
        "linux-arm64",
        "620a7a730050aee0e000124c1ae36a53dbf30647b4e936365e74ba4d6afeecb8107e2292070aabad3166282202755411648c35f99f0e4e8c4032abd4abe71a12",
    )
} else {
    (
        "linux-x64",
        "849ceaecafa85b02d901ee95969080be4d961376502b26f34af7811376bef550f920240792873e279c2ed5a89a6c9b9369f308987112f62f4241823a2df17528",
    )
};

impl Cache {
    pub fn claude(&self) -> Result<Artifact> {
        let (platform, checksum) = PACKAGE;
        self.get("claude", &[checksum.as_bytes()], |build| {
            let package = format!("@anthropic-ai/claude-code-{platform}@{CLAUDE_VERSION}");
            let mut download = Tool::new("npm");
            download.args(["pack", "--ignore-scripts", &package, "--pack-destination"]).arg(&build.scratch);
            build.run(download.arg("--cache").arg(build.scratch.join("npm")))?;
            let archive =
                build.scratch.join(format!("anthropic-ai-claude-code-{platform}-{CLAUDE_VERSION}.tgz"));
            if sha512(File::open(&archive)?)? != checksum {
                return Err(Error::failed(format_args!("{package} does not have its pinned checksum")));
            }
            let tree = build.scratch.join("tree");
            fs::create_dir_all(tree.join("bin"))?;
            build.run(
                Tool::new("tar").args(["--strip-components=1", "-xf"]).arg(archive).arg("-C").arg(&tree),
            )?;
            fs::rename(tree.join("claude"), tree.join("bin/claude"))?;
            build.pack(&tree, Some(&format!("{MOUNTS}/claude")))
        })
    }
}

fn sha512(mut file: File) -> Result<String> {
    let (mut hash, mut buffer) =
        (aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA512), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    Ok(hex::encode(hash.finish()))
}
