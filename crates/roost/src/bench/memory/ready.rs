//! From asking for a new computer to its having the current memory, against a clone on the host.

use std::time::{Duration, Instant};

use reqwest::Method;
use roost_api::computer::{Checkouts, NewComputer};
use roost_memory::Status;
use roost_wire::{Error, Result};
use serde::de::IgnoredAny;

use super::{PEER, Stage, path};
use crate::bench::rig::Rig;
use crate::bench::{Sample, ms};

const NAME: &str = "remembering";
/// The notes that change before each round. The prepared image lacks those of all rounds so far.
const CHANGED: usize = 5;

pub async fn round(rig: &Rig, stage: &Stage, round: usize) -> Result<Sample> {
    let (notes, mark) = (round * CHANGED..(round + 1) * CHANGED, roost_wire::random_hex::<8>());
    for note in notes.clone().map(|note| note % stage.notes) {
        std::fs::write(stage.file(note), super::text(note) + &mark)?;
    }
    stage.git(&["commit", "-qam", "Change notes"]).await?;
    stage.git(&["push", "-q", "origin", "main"]).await?;
    rig.client.call::<Status>(Method::POST, &["memory", "compact"]).await?;
    rig.settle().await?;

    let (new, started) =
        (NewComputer { name: NAME.into(), image: None, changes: Default::default() }, Instant::now());
    rig.client.call_with::<IgnoredAny>(Method::POST, &["memory", "computers"], &new).await?;
    let ours = started.elapsed();
    let changed = format!("/memory/{}", path(notes.start % stage.notes));
    if !rig.output(NAME, &["cat", &changed]).await?.ends_with(&mark) {
        return Err(Error::failed("the new computer lacks the last commit"));
    }
    rig.client.call::<()>(Method::DELETE, &["memory", "computers", NAME]).await?;
    rig.client.call::<IgnoredAny>(Method::DELETE, &["computers", NAME]).await?;
    // The first computer after many changes has a new image prepared for the next.
    while rig.client.call::<Checkouts>(Method::GET, &["memory", "computers"]).await?.is_preparing {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    rig.settle().await?;

    let clone = rig.home.0.join("peer");
    let theirs = stage.git(&["clone", "-q", PEER, &clone.to_string_lossy()]).await?;
    std::fs::remove_dir_all(clone)?;
    Ok(Sample { roost: ms(ours), peer: Some(("git-remote-s3", ms(theirs))) })
}
