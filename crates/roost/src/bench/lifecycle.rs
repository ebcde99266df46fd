//! Creating, running a command, sleeping, waking and forking, beside the bare backend.

use std::time::{Duration, Instant};

use roost_api::computer::{Backend, Changes, Computer};
use roost_wire::{Context, Result};
use tokio::io::AsyncReadExt;

use super::podman::Podman;
use super::rig::{ECHO, KEPT, NEW, Rig, roost};
use super::{Sample, ms, repeat};

/// For all that roost does before and after the backend's own work.
const BUDGET: Duration = Duration::from_millis(5);
/// Prints the seconds that a program which is already running needs, after the same rest.
const SPAWN: &str = "import os, time
ours, theirs = os.pipe()
time.sleep(0.2)
started = time.perf_counter()
os.posix_spawn('/bin/echo', ['echo', 'hello'], {}, file_actions=[(os.POSIX_SPAWN_DUP2, theirs, 1)])
os.read(ours, 1)
print(time.perf_counter() - started)";

pub async fn sample(rig: &mut Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    let podman = if name == "create-podman" { Podman::prepare(rig).await? } else { None };
    let round = async || {
        let roost = ms(ours(rig, name).await?);
        rig.remove(NEW).await;
        rig.settle().await?;
        let peer = theirs(rig, name, podman.as_ref()).await?;
        Ok(Sample { roost, peer: peer.map(|(peer, took)| (peer, ms(took))) })
    };
    repeat(rounds, round).await
}

async fn ours(rig: &Rig, name: &str) -> Result<Duration> {
    let exec = |computer| [&["exec", computer, "--"], &ECHO[..]].concat();
    let overhead = |(took, Computer { timeline, .. }): (Duration, _)| {
        let backend: f64 = timeline.iter().filter(|step| step.name == "vmm").map(|step| step.ms).sum();
        took.saturating_sub(Duration::from_secs_f64(backend / 1e3))
    };
    Ok(match name {
        "create" | "create-podman" => {
            let create = async { rig.create(NEW, Changes::default()).await.and(rig.first_output(NEW).await) };
            rig.time(create).await?.0
        }
        "create-cli" => {
            rig.settle().await?;
            first_byte(rig, &["create", NEW]).await? + first_byte(rig, &exec(NEW)).await?
        }
        "exec" | "exec-overhead" => rig.time(rig.first_output(KEPT)).await?.0,
        "exec-cli" => rig.time(first_byte(rig, &exec(KEPT))).await?.1,
        "create-unpooled" => rig.time_unpooled(None).await?.0,
        "create-overhead" => overhead(rig.time_unpooled(None).await?),
        "fork" => rig.time_fork(KEPT).await?,
        "sleep" => rig.there_and_back(KEPT, "sleep").await?.0,
        "wake" => rig.there_and_back(KEPT, "sleep").await?.1.0,
        "wake-overhead" => overhead(rig.there_and_back(KEPT, "sleep").await?.1),
        _ => rig.there_and_back(KEPT, "stop").await?.1.0,
    })
}

async fn theirs(
    rig: &mut Rig,
    name: &str,
    podman: Option<&Podman>,
) -> Result<Option<(&'static str, Duration)>> {
    let (bare, is_gvisor) = (&mut rig.bare, rig.backend == Backend::Gvisor);
    Ok(Some(match (name, podman) {
        ("create-podman", Some(podman)) => ("podman run", podman.run(1).await?),
        ("create" | "create-cli", _) if is_gvisor => ("runsc run", bare.runsc(&ECHO, true).await?),
        ("exec" | "exec-cli", _) if is_gvisor => ("runsc exec", bare.runsc(&ECHO, false).await?),
        ("create-podman" | "exec" | "exec-cli", _) => return Ok(None),
        ("exec-overhead", _) => {
            let printed = rig.output(KEPT, &["python3", "-c", SPAWN]).await?;
            let own = printed.trim().parse().context("the guest printed no time")?;
            ("the guest's own, and 1 ms", Duration::from_secs_f64(own) + Duration::from_millis(1))
        }
        ("create-overhead" | "wake-overhead", _) => ("its budget", BUDGET),
        ("create-unpooled", _) => ("bare restore", bare.restore_template().await?),
        ("fork", _) => ("bare save and restore", bare.fork().await?),
        ("sleep" | "wake", _) => {
            let (saved, restored) = (bare.save().await?, bare.restore().await?);
            if name == "sleep" { ("bare save", saved) } else { ("bare restore", restored) }
        }
        _ => ("bare boot", bare.boot().await?),
    }))
}

/// From starting `roost` to the first byte that it prints.
async fn first_byte(rig: &Rig, args: &[&str]) -> Result<Duration> {
    let started = Instant::now();
    let mut child = roost(&rig.home).args(args).spawn()?;
    if let Some(stdout) = &mut child.stdout {
        stdout.read_u8().await?;
    }
    let took = started.elapsed();
    Ok(child.wait().await.map(|_| took)?)
}
