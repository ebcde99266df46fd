//! `roost overview`.

use reqwest::Method;
use roost_api::computer::Size;
use roost_telemetry::overview::{LoadPoint, Overview, Spender};
use roost_wire::Result;

use crate::client::Client;
use crate::output::{Output, table};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Sum up the server's load, and what each user has spent
    Overview {
        #[arg(long, default_value_t = 24)]
        hours: u64,
    },
}

pub async fn run(Command::Overview { hours }: Command, output: Output) -> Result<()> {
    let client = Client::from_env()?;
    let request = client.request(Method::GET, &["overview"])?.query(&[("hours", hours)]);
    output.show(&client.send(request).await?.json().await?, summary)
}

fn summary(Overview { points, spenders, .. }: &Overview) -> String {
    let peak = points.iter().fold(LoadPoint::default(), |peak, point| LoadPoint {
        cpus: peak.cpus.max(point.cpus),
        memory: peak.memory.max(point.memory),
        running: peak.running.max(point.running),
        asleep: peak.asleep.max(point.asleep),
        ..peak
    });
    let load = |(when, point): (&str, LoadPoint)| {
        let LoadPoint { cpus, memory, running, asleep, .. } = point;
        [when.into(), running.to_string(), asleep.to_string(), format!("{cpus:.2}"), Size(memory).to_string()]
    };
    let rows = [("latest", points.last().copied().unwrap_or_default()), ("peak", peak)].map(load);
    let spent = |Spender { name, cost, .. }: &Spender| [name.clone(), format!("${cost:.2}")];
    let tables = [
        table(["", "RUNNING", "ASLEEP", "CPUS", "MEMORY"], rows),
        table(["USER", "SPENT"], spenders.iter().map(spent)),
    ];
    tables.join("\n")
}
