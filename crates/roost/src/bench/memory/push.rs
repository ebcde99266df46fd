//! `memory-push`: from the start of `git push` until one changed note is in the bucket.

use std::io::Write;

use roost_wire::Result;

use super::{PEER, Stage};
use crate::bench::{Sample, ms};

pub async fn round(stage: &Stage, round: usize) -> Result<Sample> {
    let file = stage.file(round * 37 % stage.notes);
    writeln!(std::fs::File::options().append(true).open(&file)?, "- Learned in round {round}.")?;
    stage.git(&["commit", "-qm", "Change a note", "--", &file.to_string_lossy()]).await?;
    let push = async |remote| stage.git(&["push", "-q", remote, "main"]).await.map(ms);
    Ok(Sample { roost: push("origin").await?, peer: Some(("git-remote-s3", push(PEER).await?)) })
}
