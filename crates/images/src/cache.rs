//! The cache. An artifact is a folder that appears whole or not at all, and then never changes.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use indicatif::{ProgressBar, WeakProgressBar};
use roost_wire::{Context, Result};

use crate::tool::Tool;

/// How long an artifact that no release on this machine asks for is kept.
const KEPT_UNUSED: Duration = Duration::from_secs(14 * 24 * 3600);

#[derive(Clone)]
pub struct Cache {
    root: PathBuf,
    /// Each ends with the build that it is about.
    under_way: Arc<Mutex<Vec<WeakProgressBar>>>,
}

pub struct Artifact {
    /// Differs between two builds, even of one recipe.
    pub id: String,
    folder: PathBuf,
    /// A shared lock, which keeps the artifact from being collected.
    _in_use: File,
}

impl Artifact {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// Keeps the artifact for good, for a home that can only refer to it by a symbolic link.
    pub fn keep(&self) -> Result<()> {
        Ok(fs::write(self.path("kept"), "")?)
    }
}

/// A build in progress. `out` becomes the artifact, and `scratch` is thrown away.
pub(crate) struct Build {
    pub out: PathBuf,
    pub scratch: PathBuf,
    progress: ProgressBar,
}

impl Build {
    pub fn run(&self, tool: &mut Tool) -> Result<()> {
        tool.follow(|line| self.progress.set_message(line.to_owned()))
    }

    /// Packs `tree` as the artifact's disk. A disk that is not a base says where it is mounted.
    pub fn pack(&self, tree: &Path, mountpoint: Option<&str>) -> Result<()> {
        if let Some(mountpoint) = mountpoint {
            fs::write(tree.join(".mountpoint"), mountpoint)?;
            self.run(Tool::new("chmod").args(["-R", "u=rwX,go=rX"]).arg(tree))?;
        }
        self.progress.set_message("packing the disk");
        let mut pack = Tool::new("mkfs.erofs");
        self.run(
            pack.arg("--quiet")
                .args(mountpoint.map(|_| "--all-root"))
                .arg(self.out.join(crate::DISK))
                .arg(tree),
        )
    }
}

impl Cache {
    pub fn open(root: &Path) -> Result<Self> {
        fs::create_dir_all(root).context(format_args!("cannot make the cache {}", root.display()))?;
        Ok(Self { root: root.canonicalize()?, under_way: Arc::default() })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    /// The latest word from a build that this process is making or waiting for.
    pub fn progress(&self) -> Option<String> {
        let latest = self.under_way.lock().ok()?.iter().rev().find_map(WeakProgressBar::upgrade)?;
        Some(format!("{}: {}", latest.prefix(), latest.message()))
    }

    fn announce(&self, name: &str, progress: ProgressBar) -> ProgressBar {
        progress.set_prefix(name.to_owned());
        if let Ok(mut all) = self.under_way.lock() {
            all.retain(|other| other.upgrade().is_some());
            all.push(progress.downgrade());
        }
        progress
    }

    /// The artifact that `recipe` describes, if it has been built.
    pub(crate) fn find(&self, name: &str, recipe: &[&[u8]]) -> Option<Artifact> {
        open(&self.folder(name, recipe)).ok()
    }

    /// Finds or builds an artifact. `recipe` must hold everything that the build depends on.
    pub(crate) fn get(
        &self,
        name: &str,
        recipe: &[&[u8]],
        build: impl FnOnce(&Build) -> Result<()>,
    ) -> Result<Artifact> {
        let folder = self.folder(name, recipe);
        if let Ok(artifact) = open(&folder) {
            return Ok(artifact);
        }
        let turn = File::create(self.path(&format!("{name}.lock")))?;
        if turn.try_lock().is_err() {
            tracing::info!("waiting for another build of {name}");
            let _shown = self.announce(name, ProgressBar::hidden().with_message("waiting for another build"));
            turn.lock()?;
        }
        if !folder.exists() {
            self.build(name, &folder, build).context(format_args!("cannot build {name}"))?;
        }
        open(&folder)
            .context(format_args!("{} is damaged", folder.display()))
            .hint("delete it to have it rebuilt")
    }

    fn build(&self, name: &str, folder: &Path, build: impl FnOnce(&Build) -> Result<()>) -> Result<()> {
        let (started, partial) = (Instant::now(), self.path(&format!("{name}.partial")));
        if partial.exists() {
            fs::remove_dir_all(&partial).context("cannot remove an interrupted build")?;
        }
        tracing::info!("building {name}, once");
        let style = indicatif::ProgressStyle::with_template("{spinner} {elapsed} {wide_msg}")?;
        let progress =
            self.announce(name, ProgressBar::new_spinner().with_style(style).with_message("starting"));
        progress.enable_steady_tick(Duration::from_millis(100));
        let site = Build { out: partial.join("out"), scratch: partial.join("scratch"), progress };
        fs::create_dir_all(&site.out)?;
        fs::create_dir_all(&site.scratch)?;
        let built = build(&site).and_then(|()| {
            fs::write(site.out.join("id"), format!("{name}-{}", roost_wire::random_hex::<6>()))?;
            fs::remove_dir_all(&site.scratch)?;
            rustix::fs::syncfs(File::open(&site.out)?)?;
            Ok(fs::rename(&site.out, folder)?)
        });
        site.progress.finish_and_clear();
        fs::remove_dir_all(&partial)?;
        built.inspect(|()| tracing::info!("built {name} in {:.0?}", started.elapsed()))
    }

    fn folder(&self, name: &str, recipe: &[&[u8]]) -> PathBuf {
        let mut hash = aws_lc_rs::digest::Context::new(&aws_lc_rs::digest::SHA256);
        for part in recipe {
            hash.update(&part.len().to_le_bytes());
            hash.update(part);
        }
        self.path(&format!("{name}-{}", hex::encode(&hash.finish().as_ref()[..6])))
    }

    /// Removes artifacts that have long gone unused. Homes hold their own links to the disks they need.
    pub fn collect(&self) -> Result<()> {
        for entry in fs::read_dir(&self.root)? {
            let folder = entry?.path();
            let Ok(id) = File::open(folder.join("id")) else { continue };
            let unused = id.metadata()?.modified()?.elapsed().unwrap_or_default();
            if id.try_lock().is_err() {
                id.set_modified(SystemTime::now())?;
            } else if unused > KEPT_UNUSED && !folder.join("kept").exists() {
                let doomed = self.path("collected.partial");
                let _ = fs::remove_dir_all(&doomed);
                fs::rename(folder, &doomed)?;
                fs::remove_dir_all(doomed)?;
            }
        }
        Ok(())
    }
}

fn open(folder: &Path) -> Result<Artifact> {
    let in_use = File::open(folder.join("id"))?;
    in_use.lock_shared()?;
    let _ = in_use.set_modified(SystemTime::now());
    Ok(Artifact { id: fs::read_to_string(folder.join("id"))?, folder: folder.to_owned(), _in_use: in_use })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn write(text: &str) -> impl FnOnce(&Build) -> Result<()> {
        move |build| Ok(fs::write(build.out.join("file"), text)?)
    }

    #[test]
    fn an_interrupted_or_failed_build_is_redone_and_a_finished_one_is_not() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(root.path()).unwrap();
        fs::create_dir_all(cache.path("thing.partial/out/stale")).unwrap();
        let failed =
            cache.get("thing", &[b"1"], |build| build.run(Tool::new("sh").args(["-c", "echo why; exit 1"])));
        assert!(failed.err().unwrap().message.contains("why"));

        let built = cache.get("thing", &[b"1"], write("first")).unwrap();
        assert!(!built.path("stale").exists());
        assert_eq!(cache.get("thing", &[b"1"], write("again")).unwrap().id, built.id);
        assert_ne!(cache.get("thing", &[b"2"], write("second")).unwrap().id, built.id);
        assert_eq!(fs::read(built.path("file")).unwrap(), b"first");
    }

    #[test]
    fn a_build_tells_how_far_it_is_until_it_ends() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(root.path()).unwrap();
        let built = cache.get("thing", &[], |build| {
            build.run(Tool::new("echo").arg("halfway"))?;
            assert_eq!(cache.progress().as_deref(), Some("thing: halfway"));
            Ok(())
        });
        assert!(built.is_ok() && cache.progress().is_none());
    }

    #[test]
    fn only_what_is_old_and_unused_is_collected() {
        let root = tempfile::tempdir().unwrap();
        let cache = Cache::open(root.path()).unwrap();
        let [used, unused, recent] =
            ["used", "unused", "recent"].map(|name| cache.get(name, &[], write("")).unwrap());
        for old in [&used, &unused] {
            File::open(old.path("id")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        drop((unused, recent));
        // A child that another test is starting holds a copy of each lock until it executes.
        while cache.folder("unused", &[]).exists() {
            File::open(cache.folder("unused", &[]).join("id"))
                .unwrap()
                .set_modified(SystemTime::UNIX_EPOCH)
                .unwrap();
            cache.collect().unwrap();
        }
        assert!(cache.find("used", &[]).is_some() && cache.find("recent", &[]).is_some());
    }
}
