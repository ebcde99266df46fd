//! `memory-search`: all of `roost memory search WORD`, against ripgrep only naming the files that have
//! the word. Rounds take turns from the commonest word, which is in every note, to rare ones.

use roost_wire::{Context, Result};
use tokio::process::Command;

use super::{Stage, word};
use crate::bench::rig::{Rig, roost};
use crate::bench::{Sample, ms, time_program};

pub async fn round(rig: &Rig, stage: &Stage, round: usize) -> Result<Sample> {
    let word = word(6_usize.pow(round as u32 % 5));
    let ours = time_program(roost(&rig.home).args(["memory", "search", &word])).await?;
    let mut ripgrep = Command::new("rg");
    ripgrep.args(["--no-config", "--ignore-case", "--word-regexp", "--files-with-matches", &word]);
    let theirs =
        time_program(ripgrep.arg(&stage.clone)).await.context("cannot run rg").hint("install ripgrep")?;
    Ok(Sample { roost: ms(ours), peer: Some(("ripgrep", ms(theirs))) })
}
