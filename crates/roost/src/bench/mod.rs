//! `roost bench`. Each round times roost and then its peer, so that both meet the same machine.

mod message;
mod rig;

use roost_wire::{Error, Result};
use serde::Serialize;

use self::rig::Rig;
use crate::cli::Choice;
use crate::output::{Output, table};

#[derive(clap::Args)]
pub struct Options {
    /// The benchmarks to run [default: all]
    names: Vec<String>,
    /// auto, firecracker, qemu or gvisor [default: auto]
    #[arg(long)]
    backend: Option<Choice>,
    /// How many times to time each
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: u32,
}

/// Each benchmark, with the least ratio that it should reach.
const BENCHMARKS: [(&str, f64); 12] = [
    ("create", 3.0),
    ("create-cli", 3.0),
    ("exec", 2.0),
    ("exec-cli", 2.0),
    ("create-unpooled", 1.0 / 1.2),
    ("wake", 1.0 / 1.2),
    ("sleep", 1.0 / 1.2),
    ("fork", 1.0 / 1.2),
    ("cold-boot", 1.0 / 1.2),
    ("message-wake", 5.0),
    ("idle-memory", 1.0 / 1.2),
    ("idle-overhead", 1.0),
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
    if let Some(unknown) = options.names.iter().find(|name| BENCHMARKS.iter().all(|(known, _)| known != name))
    {
        let known = BENCHMARKS.map(|(name, _)| name).join(", ");
        return Err(Error::invalid(format_args!("there is no benchmark {unknown:?}"))
            .hint(format_args!("there are: {known}")));
    }
    crate::home::require_root("bench")?;
    crate::start_logging();
    let interrupted = crate::termination()?;
    let mut rig = Rig::start(options.backend).await?;
    let measure = async {
        let mut rows = Vec::new();
        for (name, target) in BENCHMARKS
            .into_iter()
            .filter(|(name, _)| options.names.is_empty() || options.names.iter().any(|n| n == name))
        {
            tracing::info!("timing {name} on {}", rig.backend);
            let mut samples = Vec::new();
            let mut message =
                if name == "message-wake" { Some(message::Bench::start(&rig).await?) } else { None };
            for _ in 0..=if name.starts_with("idle") { 1 } else { options.rounds } {
                samples.push(match &mut message {
                    Some(bench) => bench.round(&rig).await?,
                    None => rig.round(name).await?,
                });
            }
            // The first round builds templates and fills caches.
            rows.push(summarize(name, target, &samples[1..]));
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

fn summarize(name: &'static str, target: f64, samples: &[Sample]) -> Row {
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        values.get(values.len() / 2).copied()
    };
    let roost = median(samples.iter().map(|sample| sample.roost).collect()).unwrap_or(f64::NAN);
    let peer_value = median(samples.iter().filter_map(|sample| Some(sample.peer?.1)).collect());
    Row {
        name,
        unit: if name.starts_with("idle") { "MiB" } else { "ms" },
        roost,
        roost_worst: samples.iter().map(|sample| sample.roost).fold(0.0, f64::max),
        peer: samples.iter().find_map(|sample| Some(sample.peer?.0)),
        peer_value,
        ratio: peer_value.map(|peer| peer / roost),
        target,
    }
}
