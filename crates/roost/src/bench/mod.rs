//! `roost bench`. Each round times roost and then its peer, so that both meet the same machine.

mod browser;
mod e2b;
mod gateway;
mod memory;
mod message;
mod placement;
mod rig;
mod scale;
mod tools;

use roost_wire::{Error, Result};
use serde::Serialize;

use self::rig::Rig;
use crate::cli::Choice;
use crate::output::{Output, table};

#[derive(clap::Args)]
pub struct Options {
    /// The benchmarks to run [default: all but `scale` and `placement`, which take long]
    names: Vec<String>,
    /// auto, firecracker, qemu or gvisor [default: auto]
    #[arg(long)]
    backend: Option<Choice>,
    /// How many times to time each
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
}

/// Each benchmark, with its unit and the least ratio that it should reach.
const BENCHMARKS: [(&str, &str, f64); 53] = [
    ("create", "ms", 3.0),
    ("create-cli", "ms", 3.0),
    ("exec", "ms", 2.0),
    ("exec-cli", "ms", 2.0),
    ("create-unpooled", "ms", 1.0 / 1.2),
    ("wake", "ms", 1.0 / 1.2),
    ("sleep", "ms", 1.0 / 1.2),
    ("fork", "ms", 1.0 / 1.2),
    ("cold-boot", "ms", 1.0 / 1.2),
    ("message-wake", "ms", 5.0),
    ("idle-memory", "MiB", 1.0 / 1.2),
    ("idle-overhead", "MiB", 1.0),
    ("e2b-create", "ms", 5.0),
    ("e2b-create-burst", "ms", 1.0),
    ("e2b-exec", "ms", 2.0),
    ("e2b-files", "MiB/s", 0.7),
    ("e2b-files-down", "MiB/s", 0.7),
    ("e2b-files-memory", "MiB", 1.0),
    ("e2b-files-small", "files/s", 0.7),
    ("e2b-files-call", "ms", 2.0),
    ("desktop", "ms", 3.0),
    ("gateway-streams", "MiB", 1.0),
    ("gateway", "requests/s", 1.0),
    ("gateway-http2", "requests/s", 1.0),
    ("gateway-mitmproxy", "requests/s", 10.0),
    ("gateway-large", "MiB/s", 1.0),
    ("gateway-guest", "MiB/s", 1.0 / 1.2),
    ("gateway-event", "ms", 1.0),
    ("gateway-flooded", "ms", 1.0 / 1.2),
    ("memory-ready-1000", "ms", 2.0),
    ("memory-push-1000", "ms", 1.0),
    ("memory-search-1000", "ms", 1.0),
    ("memory-ready", "ms", 2.0),
    ("memory-push", "ms", 5.0),
    ("memory-search", "ms", 2.0),
    ("memory-ready-100000", "ms", 2.0),
    ("memory-push-100000", "ms", 5.0),
    ("memory-search-100000", "ms", 2.0),
    // After memory's, whose clone would fall behind when these calls reach the timeline.
    ("tools-call", "ms", 0.5),
    ("tools-help", "ms", 0.5),
    ("placement", "computers/s", 0.5),
    // A thousand times the computers may take a thousand times as long.
    ("placement-takeover", "s", 0.001),
    ("browser-lease", "ms", 5.0),
    ("browser-action", "ms", 2.0),
    ("browser-action-large", "ms", 2.0),
    ("browser-action-agent", "ms", 1.0),
    ("browser-action-agent-large", "ms", 1.0),
    ("browser-action-size", "bytes", 1.0),
    ("browser-action-size-large", "bytes", 1.0),
    // Last, since they leave their computers.
    ("scale-list", "ms", 0.5),
    ("scale-list-page", "ms", 0.5),
    ("scale-create", "ms", 0.5),
    ("scale-wake", "ms", 0.5),
];

/// These names also stand for all that start with them.
const GROUPS: [&str; 8] = [
    "browser-action",
    "scale",
    "e2b-create",
    "e2b-files",
    "gateway",
    "memory-ready",
    "memory-push",
    "memory-search",
];

/// One round: roost's figure, and the peer's if it has one here.
struct Sample {
    roost: f64,
    peer: Option<(&'static str, f64)>,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    unit: &'static str,
    /// The median, as is `peer_value`.
    roost: f64,
    roost_worst: f64,
    peer: Option<&'static str>,
    peer_value: Option<f64>,
    /// Above 1, roost is better.
    ratio: Option<f64>,
    target: f64,
}

pub async fn run(options: Options, output: Output) -> Result<()> {
    let known = BENCHMARKS.map(|(name, ..)| name);
    if let Some(unknown) =
        options.names.iter().find(|name| !known.iter().chain(&GROUPS).any(|known| known == name))
    {
        return Err(Error::invalid(format_args!("there is no benchmark {unknown:?}"))
            .hint(format_args!("there are: {}", known.join(", "))));
    }
    crate::home::require_root("bench")?;
    crate::start_logging();
    crate::service::raise_file_limit()?;
    let is_named = |name: &str| {
        options
            .names
            .iter()
            .any(|named| named == name || (GROUPS.contains(&named.as_str()) && name.starts_with(named)))
    };
    let is_chosen = |name| {
        if options.names.is_empty() {
            !scale::is_ours(name) && !placement::is_ours(name)
        } else {
            is_named(name)
        }
    };
    let mut chosen: Vec<_> = BENCHMARKS.into_iter().filter(|(name, ..)| is_chosen(name)).collect();
    let is_gateway: fn(&str) -> bool = |name| name.starts_with("gateway");
    let needs = [
        (is_gateway, gateway::check_installed as fn() -> _),
        (e2b::is_ours, e2b::check_installed),
        (browser::is_ours, browser::check_installed),
        (memory::is_ours, memory::check_installed),
        (placement::is_ours, placement::check_installed),
    ];
    for (is_in_need, check) in needs {
        match chosen.iter().any(|(name, ..)| is_in_need(name)).then(check) {
            Some(Err(missing)) if options.names.is_empty() => {
                output.fail(&missing);
                chosen.retain(|(name, ..)| !is_in_need(name));
            }
            outcome => outcome.unwrap_or(Ok(()))?,
        }
    }
    let interrupted = crate::termination()?;
    let mut rig = Rig::start(options.backend).await?;
    let measure = async {
        let mut rows = Vec::new();
        for (name, unit, target) in chosen {
            tracing::info!("timing {name} on {}", rig.backend);
            let samples = sample(&mut rig, name, if unit == "MiB" { 1 } else { options.rounds }).await?;
            // The first round builds templates and fills caches.
            rows.push(summarize(name, unit, target, &samples[1..]));
        }
        Ok(rows)
    };
    let rows =
        tokio::select! { rows = measure => rows, () = interrupted => Err(Error::failed("interrupted")) };
    let rows = rig.stop().await.and(rows)?;
    output.show(&rows, |rows| {
        let row = |row: &Row| {
            let figure =
                |value: Option<f64>, unit| value.map_or("-".into(), |value| format!("{value:.2}{unit}"));
            let unit = format!(" {}", row.unit);
            let [roost, worst, peer] =
                [Some(row.roost), Some(row.roost_worst), row.peer_value].map(|value| figure(value, &*unit));
            [
                row.name.into(),
                roost,
                worst,
                row.peer.unwrap_or("none here").into(),
                peer,
                figure(row.ratio, ""),
                figure(Some(row.target), ""),
            ]
        };
        table(["BENCHMARK", "ROOST", "WORST", "PEER", "PEER'S", "RATIO", "TARGET"], rows.iter().map(row))
    })
}

async fn sample(rig: &mut Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    async fn repeat(rounds: u32, mut round: impl AsyncFnMut() -> Result<Sample>) -> Result<Vec<Sample>> {
        let mut samples = Vec::new();
        for _ in 0..=rounds {
            samples.push(round().await?);
        }
        Ok(samples)
    }
    if name == "message-wake" {
        let mut bench = message::Bench::start(rig).await?;
        repeat(rounds, async || bench.round(rig).await).await
    } else if name.starts_with("tools-") {
        let command = tools::prepare(rig, name).await?;
        repeat(rounds, async || tools::round(rig, command).await).await
    } else if scale::is_ours(name) {
        scale::sample(rig, name, rounds).await
    } else if placement::is_ours(name) {
        placement::sample(rig, name, rounds).await
    } else if browser::is_ours(name) {
        browser::sample(rig, name, rounds).await
    } else if memory::is_ours(name) {
        memory::sample(rig, name, rounds).await
    } else if e2b::is_ours(name) {
        let mut bench = e2b::Bench::start(rig, name).await?;
        let samples = repeat(rounds, async || bench.round(rig, name).await).await?;
        e2b::Bench::end(bench).await.map(|()| samples)
    } else if name.starts_with("gateway") {
        let bench = gateway::Bench::start(rig, name).await?;
        repeat(rounds, async || bench.round(rig, name).await).await
    } else {
        repeat(rounds, async || rig.round(name).await).await
    }
}

fn find_program(program: &str) -> Option<std::path::PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.exists())
}

fn is_installed(program: &str) -> bool {
    find_program(program).is_some()
}

fn summarize(name: &'static str, unit: &'static str, target: f64, samples: &[Sample]) -> Row {
    let is_rate = unit.ends_with("/s");
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied()
    };
    let roost = median(samples.iter().map(|sample| sample.roost).collect()).unwrap_or(f64::NAN);
    let peer_value = median(samples.iter().filter_map(|sample| Some(sample.peer?.1)).collect());
    Row {
        name,
        unit,
        roost,
        roost_worst: samples
            .iter()
            .map(|sample| sample.roost)
            .fold(f64::NAN, if is_rate { f64::min } else { f64::max }),
        peer: samples.iter().find_map(|sample| Some(sample.peer?.0)),
        peer_value,
        ratio: peer_value.map(|peer| if is_rate { roost / peer } else { peer / roost }),
        target,
    }
}
