//! Memory at 1,000, 10,000 and 100,000 notes, stored in a MinIO that git-remote-s3 uses too.

mod push;
mod ready;
mod search;

use std::path::PathBuf;
use std::time::Duration;

use reqwest::Method;
use roost_memory::bucket::Minio;
use roost_memory::{NewStore, Status};
use roost_wire::{Error, Result};

use super::rig::{Rig, roost};
use super::{Sample, find_program, is_installed, time_program};

/// The same notes, as git-remote-s3 keeps them.
const PEER: &str = "s3://memories/peer";
const FOLDERS: [(&str, &str); 5] = [
    ("entities/people", "person"),
    ("entities/projects", "project"),
    ("knowledge/facts", "fact"),
    ("knowledge/procedures", "procedure"),
    ("knowledge/decisions", "decision"),
];
const VOCABULARY: f64 = 50_000.0;

pub fn check_installed() -> Result<()> {
    match ["minio", "git-remote-s3"].into_iter().find(|program| !is_installed(program)) {
        Some(missing) => Err(Error::failed(format_args!("the memory benchmarks need {missing} on the PATH"))
            .hint("conda-forge has minio-server, and PyPI has git-remote-s3")),
        None => Ok(()),
    }
}

/// The lower its number, the more often a word is used.
fn word(number: usize) -> String {
    let digits = std::iter::successors(Some(number + 70), |rest| Some(rest / 70).filter(|rest| *rest > 0));
    digits
        .flat_map(|digit| [b"bdfgklmnprstvz"[digit % 14], b"aeiou"[digit % 70 / 14]])
        .map(char::from)
        .collect()
}

fn path(note: usize) -> String {
    format!("{}/note-{note}.md", FOLDERS[note % FOLDERS.len()].0)
}

/// About a kilobyte, with words as unevenly frequent as a language's, and links to earlier notes.
fn text(note: usize) -> String {
    let mut state = note as u64;
    let mut random = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        ((state ^ (state >> 29)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1_u64 << 53) as f64
    };
    let links: Vec<_> = (0..3).map(|_| format!("[[note-{}]]", (random() * note as f64) as usize)).collect();
    let mut words =
        |count| (0..count).map(|_| word(VOCABULARY.powf(random()) as usize)).collect::<Vec<_>>().join(" ");
    let (kind, title) = (FOLDERS[note % FOLDERS.len()].1, words(3));
    let body: String = (0..12).map(|_| format!("- {}\n", words(14))).collect();
    format!(
        "---\nid: note-{note}\ntype: {kind}\naliases: [{title}]\n---\n# {title}\n\n{body}\nSee {}.\n",
        links.join(", ")
    )
}

/// The memory only grows, so the benchmarks come in order of size.
pub struct Stage {
    minio: Minio,
    /// Made by `roost memory clone`.
    clone: PathBuf,
    notes: usize,
}

impl Stage {
    async fn start(rig: &mut Rig) -> Result<Self> {
        // What earlier benchmarks did would reach the timeline, and the clone would fall behind.
        rig.renew().await?;
        let program = find_program("minio").unwrap_or_default();
        let (minio, clone) = (Minio::start(&program, &rig.home.0)?, rig.home.0.join("notes"));
        let endpoint = Some(minio.endpoint.clone());
        let store =
            NewStore { url: format!("s3://{}/roost", Minio::BUCKET), endpoint, role: None, merge: false };
        rig.client.call_with::<Status>(Method::PUT, &["memory", "store"], &store).await?;
        time_program(roost(&rig.home).args(["memory", "clone"]).arg(&clone)).await?;
        Ok(Self { minio, clone, notes: 0 })
    }

    async fn grow(&mut self, rig: &Rig, notes: usize) -> Result<()> {
        if notes <= self.notes {
            return Ok(());
        }
        self.git(&["pull", "-q"]).await?;
        for note in std::mem::replace(&mut self.notes, notes)..notes {
            std::fs::write(self.file(note), text(note))?;
        }
        self.git(&["add", "-A"]).await?;
        self.git(&["commit", "-qm", "Add notes"]).await?;
        self.git(&["repack", "-adq"]).await?;
        self.git(&["push", "-q", "origin", "main"]).await?;
        self.git(&["push", "-q", PEER, "main"]).await?;
        rig.client.call::<Status>(Method::POST, &["memory", "compact"]).await.map(drop)
    }

    fn file(&self, note: usize) -> PathBuf {
        self.clone.join(path(note))
    }

    /// Runs git in the clone, and says how long it took.
    async fn git(&self, args: &[&str]) -> Result<Duration> {
        let mut git = tokio::process::Command::new("git");
        git.env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .envs(self.minio.variables());
        git.args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]);
        time_program(git.args(args).current_dir(&self.clone)).await
    }
}

/// A name ends with its number of notes, unless that is 10,000.
pub async fn sample(rig: &mut Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    let mut stage = match rig.memory.take() {
        Some(stage) => stage,
        None => Stage::start(rig).await?,
    };
    stage.grow(rig, name.rsplit('-').next().and_then(|notes| notes.parse().ok()).unwrap_or(10_000)).await?;
    let mut samples = Vec::new();
    for round in 0..=rounds as usize {
        samples.push(match name.split('-').nth(1) {
            Some("ready") => ready::round(rig, &stage, round).await?,
            Some("search") => search::round(rig, &stage, round).await?,
            _ => push::round(&stage, round).await?,
        });
    }
    rig.memory = Some(stage);
    Ok(samples)
}
