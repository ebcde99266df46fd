//! The harnesses' disks. Each machine makes its own from npm, since Claude Code is proprietary.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;

use roost_wire::guest::MOUNTS;
use roost_wire::{Error, Result};

use crate::cache::{Artifact, Build, Cache};
use crate::debian::IS_ARM;
use crate::tool::Tool;

/// For x86-64 and then for ARM: the package, and the SHA-512 of its archive.
type Pins = [(&'static str, &'static str); 2];

const CLAUDE: Pins = [
    (
        "@anthropic-ai/claude-code-linux-x64@2.1.358",
        "849ceaecafa85b02d901ee95969080be4d961376502b26f34af7811376bef550f920240792873e279c2ed5a89a6c9b9369f308987112f62f4241823a2df17528",
    ),
    (
        "@anthropic-ai/claude-code-linux-arm64@2.1.358",
        "620a7a730050aee0e000124c1ae36a53dbf30647b4e936365e74ba4d6afeecb8107e2292070aabad3166282202755411648c35f99f0e4e8c4032abd4abe71a12",
    ),
];

const CODEX: Pins = [
    (
        "@openai/codex@0.177.4-linux-x64",
        "0d1bc20aa46de24ac3013cb17046151c79e20ac846912943380c995e9d003ded72f45dd91650e734a6529c656d41550f86347f879b7819e4fc8c2a7f9149df17",
    ),
    (
        "@openai/codex@0.177.4-linux-arm64",
        "be39e4a4f7b466c4118094a29f782343ba719305f08cd2a5e890959dad5a013bab7a5cfbe9ece4b511af8e191963e4fc18afdb1ac8c588181502d397b759ccd5",
    ),
];

/// The baseline build needs no AVX2, which small hosts may lack.
const OPENCODE: Pins = [
    (
        "opencode-linux-x64-baseline@1.19.5",
        "f6403eb2ddd75ed09730fc797f72ddd6ed7dba81d33b6bb606db7c6b672a849e0622a55b0f59972debe3dcb1c5126b6e42814693e52cb469e5dfcb02a978f9b1",
    ),
    (
        "opencode-linux-arm64@1.19.5",
        "bb61c5448eafd6734c54a895df8027f17ac607125e67e442836b58bb74aa9463832aa2acaf946811b697d6d9ec7c66feac44e1f402555fd912f1d4995cfb9fb0",
    ),
];

impl Cache {
    /// `skills` is where computers have those.
    pub fn claude(&self, skills: &str) -> Result<Artifact> {
        self.harness("claude", CLAUDE, skills, |tree| {
            fs::create_dir(tree.join("bin"))?;
            fs::rename(tree.join("claude"), tree.join("bin/claude"))?;
            // It looks for skills only at this path, in each folder that it is given.
            fs::create_dir_all(tree.join("roost/.claude"))?;
            std::os::unix::fs::symlink(skills, tree.join("roost/.claude/skills"))?;
            Ok(tree)
        })
    }

    pub fn codex(&self) -> Result<Artifact> {
        self.harness("codex", CODEX, "", |tree| {
            Ok(tree.join(format!("vendor/{}-unknown-linux-musl", std::env::consts::ARCH)))
        })
    }

    pub fn opencode(&self) -> Result<Artifact> {
        let plugin = include_str!("opencode.js");
        self.harness("opencode", OPENCODE, plugin, |tree| {
            fs::write(tree.join("roost.js"), plugin)?;
            Ok(tree)
        })
    }

    /// `arrange` is given the unpacked package, and returns the folder that becomes the disk.
    /// `recipe` is whatever else that depends on.
    fn harness(
        &self,
        name: &str,
        pins: Pins,
        recipe: &str,
        arrange: impl FnOnce(PathBuf) -> Result<PathBuf>,
    ) -> Result<Artifact> {
        let (package, checksum) = pins[usize::from(IS_ARM)];
        self.get(name, &[checksum.as_bytes(), recipe.as_bytes()], |build| {
            build.pack(&arrange(unpack(build, package, checksum)?)?, Some(&format!("{MOUNTS}/{name}")))
        })
    }
}

fn unpack(build: &Build, package: &str, checksum: &str) -> Result<PathBuf> {
    let mut download = Tool::new("npm");
    download.args(["pack", "--ignore-scripts", package, "--pack-destination"]).arg(&build.scratch);
    build.run(download.arg("--cache").arg(build.scratch.join("npm")))?;
    let archive = build.scratch.join(package.trim_start_matches('@').replace(['/', '@'], "-") + ".tgz");
    if sha512(File::open(&archive)?)? != checksum {
        return Err(Error::failed(format_args!("{package} does not have its pinned checksum")));
    }
    let tree = build.scratch.join("tree");
    fs::create_dir(&tree)?;
    // Codex brings 50 MB for talking aloud.
    let mut tar = Tool::new("tar");
    tar.args(["--strip-components=1", "--exclude=*/codex-resources/voice/*", "-xf"]).arg(archive);
    build.run(tar.arg("-C").arg(&tree)).map(|()| tree)
}

fn sha512(mut file: File) -> Result<String> {
    let (mut hash, mut buffer) =
        (aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA512), vec![0; 1 << 20]);
    while let length @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..length]);
    }
    Ok(hex::encode(hash.finish()))
}
