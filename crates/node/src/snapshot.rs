//! Saved memory. With a disk beside it, it is a template, a checkpoint or the source of a fork.
//!
//! A snapshot is a cache, so nobody waits for it to reach the disk. Until it has, it names the
//! host's boot, and it is refused after another.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use roost_api::computer::{Backend, Shape};
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::files;

const MANIFEST: &str = "manifest.json";
const UNSYNCED: &str = "unsynced";

/// Everything that a restore needs to be as it was at the save.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Blueprint {
    pub backend: Backend,
    /// The build of the VMM, and how it runs.
    pub vmm: String,
    pub kernel: Option<String>,
    pub shape: Shape,
    pub has_own_init: bool,
    /// The ids of the read-only disks, the base first.
    pub disks: Vec<String>,
    /// The layers that lie on the base, the lowest first.
    pub layers: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    blueprint: Blueprint,
    lengths: BTreeMap<String, u64>,
}

#[derive(Clone)]
pub struct Snapshot(PathBuf);

pub fn host_boot() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// Memory resumes only on a processor with the same features.
pub fn processor() -> String {
    static KNOWN: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let described = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
        let features =
            described.lines().find(|line| line.starts_with("flags") || line.starts_with("Features"));
        files::short_digest(features.unwrap_or_default().as_bytes())
    });
    KNOWN.clone()
}

impl Snapshot {
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn disk(&self) -> PathBuf {
        self.0.join("disk")
    }

    pub fn take_disk(&self, original: &Path) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        files::copy_sparse(original, &self.disk()).map(drop)
    }

    /// Moves in the files that a paused VMM has written, and takes them away from its user.
    pub fn fill(&self, outbox: &Path, names: &[&str], blueprint: &Blueprint) -> Result<()> {
        files::remove(&self.0)?;
        fs::create_dir_all(&self.0)?;
        fs::write(self.0.join(UNSYNCED), host_boot())?;
        let mut lengths = BTreeMap::new();
        for name in names {
            fs::rename(outbox.join(name), self.0.join(name))
                .context(format_args!("the save has no {name}"))?;
            let file = files::open_regular(&self.0.join(name))?;
            std::os::unix::fs::fchown(&file, Some(0), Some(0))?;
            file.set_permissions(fs::Permissions::from_mode(0o644))?;
            lengths.insert((*name).to_owned(), file.metadata()?.len());
        }
        let manifest = Manifest { blueprint: blueprint.clone(), lengths };
        Ok(fs::write(self.0.join(MANIFEST), serde_json::to_vec_pretty(&manifest)?)?)
    }

    pub fn make_durable(&self) -> Result<()> {
        // By descriptor, since the path may soon name a newer snapshot.
        let folder = File::open(&self.0)?;
        let pinned = crate::jail::path_of(&folder);
        // Another caller may remove the mark meanwhile.
        for name in files::list(&pinned).into_iter().filter(|name| name != UNSYNCED) {
            File::open(pinned.join(name))?.sync_all()?;
        }
        files::remove(&pinned.join(UNSYNCED))?;
        Ok(folder.sync_all()?)
    }

    pub fn blueprint(&self) -> Result<Blueprint> {
        Ok(self.manifest()?.blueprint)
    }

    fn manifest(&self) -> Result<Manifest> {
        files::load(&self.0.join(MANIFEST))
    }

    fn trusted_manifest(&self) -> Result<Manifest> {
        if fs::read_to_string(self.0.join(UNSYNCED)).is_ok_and(|boot| boot != host_boot()) {
            return Err(Error::failed("the host went down before the saved memory was on its disk"));
        }
        self.manifest().map_err(|_| Error::failed("the saved memory is gone"))
    }

    /// The names of what a copy of the memory needs.
    pub fn files(&self) -> Result<Vec<String>> {
        let stored = |name: String| {
            Some(format!("{name}.zst")).filter(|packed| self.0.join(packed).exists()).unwrap_or(name)
        };
        Ok(self.trusted_manifest()?.lengths.into_keys().map(stored).chain([MANIFEST.to_owned()]).collect())
    }

    /// Checks that the snapshot is whole, and unpacks it if it was compressed.
    pub fn ready(&self) -> Result<Blueprint> {
        let Manifest { blueprint, lengths } = self.trusted_manifest()?;
        for (name, length) in lengths {
            let (plain, packed) = (self.0.join(&name), self.0.join(format!("{name}.zst")));
            if packed.exists() {
                files::remove(&plain)?;
                unpack(&packed, &plain).context("cannot unpack the saved memory")?;
            }
            if plain.metadata().map(|file| file.len()).ok() != Some(length) {
                return Err(Error::failed("the saved memory is damaged"));
            }
        }
        Ok(blueprint)
    }

    /// Makes `other` the same memory. Its files are never written again, so they are shared.
    pub fn share(&self, other: &Self) -> Result<()> {
        files::remove(&other.0)?;
        fs::create_dir_all(&other.0)?;
        // The mark is linked before anything that it speaks for.
        let _ = fs::hard_link(self.0.join(UNSYNCED), other.0.join(UNSYNCED));
        for name in self.manifest()?.lengths.into_keys().chain([MANIFEST.to_owned()]) {
            fs::hard_link(self.0.join(&name), other.0.join(&name)).context("the saved memory is damaged")?;
        }
        Ok(())
    }

    pub fn allocated(&self) -> u64 {
        files::list(&self.0).iter().map(|name| files::allocated(&self.0.join(name))).sum()
    }

    pub fn is_compressed(&self) -> bool {
        files::list(&self.0).iter().any(|name| name.ends_with(".zst"))
    }

    /// Marks a template as in use.
    pub fn touch(&self) {
        let _ = File::open(self.0.join(MANIFEST))
            .and_then(|file| file.set_modified(std::time::SystemTime::now()));
    }

    /// The time since it was saved or touched.
    pub fn age(&self) -> Option<std::time::Duration> {
        self.0.join(MANIFEST).metadata().ok()?.modified().ok()?.elapsed().ok()
    }

    /// Compresses each file beside itself, and returns the step that removes the originals.
    ///
    /// Only that step needs the computer to stay asleep. It does nothing to a newer snapshot.
    pub fn compress(&self) -> Result<impl FnOnce() -> Result<()> + Send + use<>> {
        let folder = File::open(&self.0)?;
        let pinned = Self(crate::jail::path_of(&folder));
        let names: Vec<_> =
            pinned.manifest()?.lengths.into_keys().filter(|name| pinned.0.join(name).exists()).collect();
        for name in &names {
            let mut packer = zstd::Encoder::new(File::create(pinned.0.join(format!("{name}.draft")))?, 3)?;
            packer.include_checksum(true)?;
            std::io::copy(&mut File::open(pinned.0.join(name))?, &mut packer)?;
            packer.finish()?.sync_all()?;
        }
        Ok(move || {
            for name in names {
                fs::rename(pinned.0.join(format!("{name}.draft")), pinned.0.join(format!("{name}.zst")))?;
                fs::remove_file(pinned.0.join(name))?;
            }
            Ok(folder.sync_all()?)
        })
    }
}

/// Leaves holes where the memory was zero.
fn unpack(packed: &Path, plain: &Path) -> Result<()> {
    let (mut from, to) = (zstd::Decoder::new(File::open(packed)?)?, File::create(plain)?);
    to.set_permissions(fs::Permissions::from_mode(0o644))?;
    let (mut block, zeros, mut at) = (Vec::new(), vec![0; 64 << 10], 0);
    while let length @ 1.. = from.by_ref().take(zeros.len() as u64).read_to_end(&mut block)? {
        if block != zeros {
            to.write_all_at(&block, at)?;
        }
        at += length as u64;
        block.clear();
    }
    Ok(to.set_len(at)?)
}
