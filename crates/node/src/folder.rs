//! The folder that holds everything of one machine. Whatever runs for it can be found from there.

use std::fs;
use std::path::{Path, PathBuf};

use roost_wire::{Context, Result};

use crate::files;
use crate::jail::Jail;
use crate::snapshot::Snapshot;

pub const RECORD: &str = "computer.json";
pub const MOUNTS: &str = "volumes.json";

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    /// Until it has a record the folder is nobody's, and the next start removes it.
    pub fn create(node_root: &Path) -> Result<Self> {
        let path = node_root.join("machines").join(roost_wire::random_hex::<8>());
        fs::create_dir_all(&path).context("cannot make the computer's folder")?;
        Ok(Self(path))
    }

    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn all(node_root: &Path) -> Vec<Self> {
        let machines = node_root.join("machines");
        files::list(&machines).into_iter().map(|name| Self(machines.join(name))).collect()
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn record(&self) -> PathBuf {
        self.0.join(RECORD)
    }

    pub fn disk(&self) -> PathBuf {
        self.0.join("disk")
    }

    pub fn console(&self) -> PathBuf {
        self.0.join("console.log")
    }

    /// The memory that the machine sleeps in, or was restored from.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::at(self.0.join("snapshot"))
    }

    /// The one folder that the VMM can write to.
    pub fn outbox(&self) -> PathBuf {
        self.0.join("outbox")
    }

    pub fn checkpoints(&self) -> PathBuf {
        self.0.join("checkpoints")
    }

    /// A new name for work in progress, which [`Folder::sweep`] removes after a crash.
    pub fn scratch(&self) -> PathBuf {
        self.0.join(format!("scratch-{}", roost_wire::random_hex::<4>()))
    }

    pub fn sweep(&self) -> Result<()> {
        let leftovers = files::list(&self.0).into_iter().filter(|name| name.starts_with("scratch-"));
        leftovers.into_iter().try_for_each(|name| files::remove(&self.0.join(name)))
    }

    /// Ends whatever runs for this folder, and waits until it is gone. Safe to repeat.
    pub fn evict(&self) -> Result<()> {
        Jail::evict(&self.0)?;
        files::remove(&self.outbox())
    }

    pub fn delete(&self) -> Result<()> {
        self.evict()?;
        // First, so that a crash leaves garbage and not half a computer.
        files::remove(&self.record())?;
        files::remove(&self.0)
    }

    /// The end of the console, which is where a VMM says why it gave up.
    pub fn last_words(&self) -> String {
        let console = fs::read(self.console()).unwrap_or_default();
        let console = String::from_utf8_lossy(&console);
        // A kernel's panic buries its cause under a stack trace.
        let before_panic = console.split("Kernel panic").next().unwrap_or_default();
        let mut lines: Vec<_> =
            before_panic.lines().rev().map(str::trim).filter(|line| !line.is_empty()).take(3).collect();
        lines.reverse();
        lines.join("; ").chars().filter(|c| !c.is_control()).take(600).collect()
    }
}
