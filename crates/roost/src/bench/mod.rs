//! `roost bench`. Each round times roost and then its peer, so that both meet the same machine.

mod browser;
mod catalogue;
mod e2b;
mod everyday;
mod gateway;
mod idle;
mod lifecycle;
mod memory;
mod message;
mod placement;
mod podman;
mod report;
mod rig;
mod scale;
mod sizes;
mod tools;
mod workload;

use std::process::Stdio;
use std::time::{Duration, Instant};

use roost_wire::{Error, Result};

use self::catalogue::{Benchmark, Family};
use self::report::Row;
use self::rig::Rig;
use crate::cli::Choice;
use crate::output::Output;

const ROUNDS: u32 = 15;

#[derive(clap::Args)]
pub struct Options {
    /// Benchmarks, or the first words of their names [default: all but `scale` and `placement`, which take long]
    names: Vec<String>,
    /// auto, firecracker, qemu or gvisor [default: auto]
    #[arg(long)]
    backend: Option<Choice>,
    /// How many times to time each [default: from 1 to 30, by how long it takes]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: Option<u32>,
}

/// One round: roost's figure, and the peer's if it has one here.
struct Sample {
    roost: f64,
    peer: Option<(&'static str, f64)>,
}

pub async fn run(options: Options, output: Output) -> Result<()> {
    let chosen = catalogue::choose(&options.names)?;
    crate::home::require_root("bench")?;
    if !options.names.is_empty() {
        chosen.iter().try_for_each(|benchmark| check_installed(benchmark.family))?;
    }
    crate::start_logging();
    crate::service::raise_file_limit()?;
    let interrupted = crate::termination()?;
    let mut rig = Rig::start(options.backend).await?;
    let (mut rows, mut failed) = (Vec::new(), Vec::new());
    let measure_all = async {
        for benchmark in chosen {
            let name = benchmark.name.clone();
            let (row, has_failed) = measure(&mut rig, benchmark, options.rounds).await;
            rows.push(row);
            failed.extend(has_failed.then_some(name));
        }
    };
    let ended =
        tokio::select! { () = measure_all => Ok(()), () = interrupted => Err(Error::failed("interrupted")) };
    let stopped = rig.stop().await;
    output.show(&rows, |rows| report::describe(rows))?;
    if failed.is_empty() {
        ended.and(stopped)
    } else {
        Err(Error::failed(format_args!("{} failed", failed.join(", "))))
    }
}

/// One that lacks its peer, or fails, gets a row that says so. Also returns whether it failed.
async fn measure(rig: &mut Rig, benchmark: Benchmark, rounds: Option<u32>) -> (Row, bool) {
    let (Benchmark { name, family, .. }, rounds) =
        (&benchmark, rounds.or(benchmark.rounds).unwrap_or(ROUNDS));
    tracing::info!("timing {name}");
    let installed = check_installed(*family);
    let samples = match &installed {
        Ok(()) => sample(rig, *family, name, rounds).await,
        Err(missing) => Err(missing.clone()),
    };
    let has_failed = installed.is_ok() && samples.is_err();
    // The first round builds templates and fills caches.
    let mut row =
        Row::new(benchmark, samples.as_ref().map_or(&[], |all| &all[1..]), &report::machine(rig.backend));
    row.missing = samples.err().map(|Error { message, hint, .. }| match hint {
        Some(hint) => format!("{message}; {hint}"),
        None => message,
    });
    (row, has_failed)
}

fn check_installed(family: Family) -> Result<()> {
    match family {
        Family::Browser => browser::check_installed(),
        Family::E2b => e2b::check_installed(),
        Family::Gateway => gateway::check_installed(),
        Family::Memory => memory::check_installed(),
        Family::Placement => placement::check_installed(),
        Family::Workload => workload::check_installed(),
        _ => Ok(()),
    }
}

async fn sample(rig: &mut Rig, family: Family, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    match family {
        Family::Browser => browser::sample(rig, name, rounds).await,
        Family::E2b => {
            let mut bench = e2b::Bench::start(rig, name).await?;
            let samples = repeat(rounds, async || bench.round(rig, name).await).await?;
            bench.end().await.map(|()| samples)
        }
        Family::Everyday => everyday::sample(rig, name, rounds).await,
        Family::Gateway => {
            let bench = gateway::Bench::start(rig, name).await?;
            repeat(rounds, async || bench.round(rig, name).await).await
        }
        Family::Idle => repeat(rounds, async || idle::round(rig, name).await).await,
        Family::Lifecycle => lifecycle::sample(rig, name, rounds).await,
        Family::Memory => memory::sample(rig, name, rounds).await,
        Family::Message => {
            let mut bench = message::Bench::start(rig).await?;
            repeat(rounds, async || bench.round(rig).await).await
        }
        Family::Placement => placement::sample(rig, name, rounds).await,
        Family::Scale => scale::sample(rig, name, rounds).await,
        Family::Sizes => sizes::sample(rig, name, rounds).await,
        Family::Tools => {
            let command = tools::prepare(rig, name).await?;
            repeat(rounds, async || tools::round(rig, command).await).await
        }
        Family::Workload => workload::sample(rig, name, rounds).await,
    }
}

/// With one more round, to be thrown away.
async fn repeat(rounds: u32, mut round: impl AsyncFnMut() -> Result<Sample>) -> Result<Vec<Sample>> {
    let mut samples = Vec::new();
    for _ in 0..=rounds {
        samples.push(round().await?);
    }
    Ok(samples)
}

/// Runs a program that must succeed, and says how long it took.
async fn time_program(command: &mut tokio::process::Command) -> Result<Duration> {
    let started = Instant::now();
    let ran = command.stdin(Stdio::null()).output().await?;
    match ran.status.success() {
        true => Ok(started.elapsed()),
        false => Err(Error::failed(String::from_utf8_lossy(&ran.stderr))),
    }
}

fn ms(took: Duration) -> f64 {
    took.as_secs_f64() * 1e3
}

fn find_program(program: &str) -> Option<std::path::PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.exists())
}

fn is_installed(program: &str) -> bool {
    find_program(program).is_some()
}
