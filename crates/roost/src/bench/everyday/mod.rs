//! Everyday work at ten times its usual size, against the same at that size.
//!
//! Each subject gets an empty server for each size, and one pass takes the figures of all its benchmarks.

mod build;
mod conversation;
mod crowd;
mod lists;
mod tree;

use std::path::Path;

use reqwest::RequestBuilder;
use roost_api::computer::MIB;
use roost_wire::{Error, Result};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::rig::{Rig, roost};
use super::{Sample, ms, time_program};

#[derive(Clone, Copy)]
enum Subject {
    Crowd,
    Lists,
    Tree,
    Conversation,
    Build,
}

/// The names are in the order of a round's figures, and then of the peak memory.
const SUBJECTS: [(Subject, &[&str]); 5] = [
    (Subject::Crowd, &["up", "list-sandboxes"]),
    (Subject::Lists, &["list-conversations", "list-notes"]),
    (Subject::Tree, &["cp-in", "cp-out", "cp-memory"]),
    (Subject::Conversation, &["conversation-open", "conversation-turn", "conversation-memory"]),
    (Subject::Build, &["build-cold", "build-cached"]),
];

/// Milliseconds.
type Round = [f64; 2];

struct Pass {
    rounds: Vec<Round>,
    mebibytes: f64,
}

pub async fn sample(rig: &mut Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    static PASSES: [OnceCell<[Pass; 2]>; SUBJECTS.len()] = [const { OnceCell::const_new() }; SUBJECTS.len()];
    let find = |&(subject, names): &(Subject, &[&str])| {
        Some((subject, names.iter().position(|known| name.strip_prefix("everyday-") == Some(known))?))
    };
    let (subject, which) =
        SUBJECTS.iter().find_map(find).ok_or_else(|| Error::failed("it has no subject"))?;
    let both = async {
        Ok::<_, Error>([pass(rig, subject, 1, rounds).await?, pass(rig, subject, 10, rounds).await?])
    };
    let [usual, large] = PASSES[subject as usize].get_or_try_init(|| both).await?;
    let figure = |pass: &Pass, round: usize| *pass.rounds[round].get(which).unwrap_or(&pass.mebibytes);
    let sample =
        |round| Sample { roost: figure(large, round), peer: Some(("a tenth", figure(usual, round))) };
    Ok((0..large.rounds.len()).map(sample).collect())
}

/// At so many times the usual size.
async fn pass(rig: &mut Rig, subject: Subject, times: usize, rounds: u32) -> Result<Pass> {
    rig.renew().await?;
    let rounds = match subject {
        Subject::Crowd => crowd::measure(rig, 10 * times, rounds).await,
        Subject::Lists => lists::measure(rig, 100 * times, 1000 * times, rounds).await,
        Subject::Tree => tree::measure(rig, 2000 * times, rounds).await,
        Subject::Conversation => conversation::measure(rig, 75 * times, rounds).await,
        Subject::Build => build::measure(rig, 2000 * times, rounds).await,
    }?;
    Ok(Pass { rounds, mebibytes: rig.peak_memory()? as f64 / MIB as f64 })
}

/// All of a command, which runs in that folder.
async fn time_command(rig: &Rig, folder: &Path, args: &[&str]) -> Result<f64> {
    Ok(ms(rig.time(time_program(roost(&rig.home).args(args).current_dir(folder))).await?.0))
}

/// To the last byte. The rows are counted, since an answer that lacks some would pass for a quick one.
async fn time_list(rig: &Rig, request: RequestBuilder, expected: usize) -> Result<f64> {
    let (took, body) = rig.time(async { Ok(rig.client.send(request).await?.bytes().await?) }).await?;
    let answer: Value = serde_json::from_slice(&body)?;
    match answer.get("entries").unwrap_or(&answer).as_array().map_or(0, Vec::len) {
        rows if rows == expected => Ok(ms(took)),
        rows => Err(Error::failed(format_args!("the list has {rows} rows, and not {expected}"))),
    }
}
