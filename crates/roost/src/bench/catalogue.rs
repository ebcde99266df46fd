//! Which benchmarks there are, and which of them a command line asks for.

use roost_wire::{Context, Error, Result};
use serde::Deserialize;

/// These names also stand for all that start with them, as does any other that is no benchmark's.
const GROUPS: [&str; 8] = [
    "browser-action",
    "e2b-create",
    "e2b-files",
    "gateway",
    "memory-push",
    "memory-ready",
    "memory-search",
    "workload",
];

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Browser,
    E2b,
    Everyday,
    Gateway,
    Idle,
    Lifecycle,
    Memory,
    Message,
    Placement,
    Scale,
    Sizes,
    Tools,
    Workload,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Benchmark {
    pub name: String,
    pub family: Family,
    pub unit: Option<String>,
    pub target: Option<f64>,
    pub rounds: Option<u32>,
    #[serde(default)]
    long: bool,
    pub timed: String,
    pub against: String,
}

pub fn choose(names: &[String]) -> Result<Vec<Benchmark>> {
    #[derive(Deserialize)]
    struct Catalogue {
        benchmarks: Vec<Benchmark>,
    }
    let Catalogue { mut benchmarks } =
        toml::from_str(include_str!("catalogue.toml")).context("the catalogue")?;
    let known: Vec<_> = benchmarks.iter().map(|benchmark| benchmark.name.clone()).collect();
    let picks = |asked: &String, name: &String| {
        let is_group = GROUPS.contains(&asked.as_str()) || !known.contains(asked);
        asked == name || is_group && name.starts_with(&format!("{asked}-"))
    };
    if let Some(unknown) = names.iter().find(|asked| !known.iter().any(|name| picks(asked, name))) {
        return Err(Error::invalid(format_args!("there is no benchmark {unknown:?}"))
            .hint(format_args!("there are: {}", known.join(", "))));
    }
    benchmarks.retain(|it| names.is_empty() && !it.long || names.iter().any(|asked| picks(asked, &it.name)));
    Ok(benchmarks)
}
