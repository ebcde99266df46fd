//! From a benchmark's samples to its row, and from the rows to what is printed.

use roost_api::computer::{Backend, Size};
use serde::Serialize;

use super::Sample;
use super::catalogue::Benchmark;
use crate::output::table;

#[derive(Serialize)]
pub struct Row {
    name: String,
    unit: String,
    /// The median, as is `peer_value`.
    roost: Option<f64>,
    /// By nearest rank, so the worst of fewer than 100 rounds.
    roost_p99: Option<f64>,
    peer: Option<&'static str>,
    peer_value: Option<f64>,
    peer_p99: Option<f64>,
    /// Above 1, roost is better.
    ratio: Option<f64>,
    target: Option<f64>,
    rounds: usize,
    timed: String,
    against: String,
    machine: String,
    /// Why it has no figures.
    pub missing: Option<String>,
}

impl Row {
    pub fn new(benchmark: Benchmark, samples: &[Sample], machine: &str) -> Self {
        let Benchmark { name, unit, target, timed, against, .. } = benchmark;
        let unit = unit.unwrap_or("ms".into());
        let is_rate = unit.ends_with("/s");
        let [roost, roost_p99] = percentiles(samples.iter().map(|sample| sample.roost), is_rate);
        let [peer_value, peer_p99] = percentiles(samples.iter().filter_map(|it| Some(it.peer?.1)), is_rate);
        Self {
            ratio: roost
                .zip(peer_value)
                .map(|(ours, theirs)| if is_rate { ours / theirs } else { theirs / ours }),
            peer: samples.iter().find_map(|sample| Some(sample.peer?.0)),
            rounds: samples.len(),
            machine: machine.to_owned(),
            missing: None,
            name,
            unit,
            roost,
            roost_p99,
            peer_value,
            peer_p99,
            target,
            timed,
            against,
        }
    }
}

/// The 50th and the 99th, counted from the best.
fn percentiles(values: impl Iterator<Item = f64>, more_is_better: bool) -> [Option<f64>; 2] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(|a, b| if more_is_better { b.total_cmp(a) } else { a.total_cmp(b) });
    [50, 99].map(|rank| values.get((values.len() * rank).div_ceil(100).checked_sub(1)?).copied())
}

pub fn machine(backend: Backend) -> String {
    let described = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = described.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let (cores, host) =
        (std::thread::available_parallelism().map_or(1, usize::from), rustix::system::sysinfo());
    format!(
        "{backend} on {cores} cores of {} with {}, under Linux {}{}",
        model.map_or(std::env::consts::ARCH, |(_, name)| name),
        Size((host.totalram * u64::from(host.mem_unit)).next_multiple_of(1 << 30)),
        rustix::system::uname().release().to_string_lossy(),
        if cfg!(debug_assertions) { ", from an unoptimised build" } else { "" },
    )
}

pub fn describe(rows: &[Row]) -> String {
    let figures = |row: &Row| {
        let figure =
            |value: Option<f64>, unit: &str| value.map_or("-".into(), |it| format!("{it:.2} {unit}"));
        let [median, p99, theirs] =
            [row.roost, row.roost_p99, row.peer_value].map(|it| figure(it, &row.unit));
        let (peer, [ratio, target]) =
            (row.peer.unwrap_or("none here"), [row.ratio, row.target].map(|it| figure(it, "")));
        [row.name.clone(), median, p99, peer.into(), theirs, ratio, target]
    };
    let method = |row: &Row| match &row.missing {
        Some(why) => format!("{} was not measured: {why}\n", row.name),
        None => format!("{}, {} rounds: {}. Against: {}.\n", row.name, row.rounds, row.timed, row.against),
    };
    format!(
        "{}\n{}\nOn {}.",
        table(["BENCHMARK", "MEDIAN", "P99", "PEER", "PEER'S", "RATIO", "TARGET"], rows.iter().map(figures)),
        rows.iter().map(method).collect::<String>(),
        rows.first().map_or("", |row| &row.machine),
    )
}

#[cfg(test)]
mod tests {
    use super::percentiles;

    #[test]
    fn percentiles_count_from_the_best() {
        assert_eq!(percentiles((1..=200).map(f64::from), false), [Some(100.0), Some(198.0)]);
        assert_eq!(percentiles([5.0, 1.0, 9.0].into_iter(), true), [Some(5.0), Some(1.0)]);
        assert_eq!(percentiles([].into_iter(), false), [None, None]);
    }
}
