//! `roost traffic` and `roost spending`.

use std::io::Write;
use std::time::{Duration, UNIX_EPOCH};

use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use reqwest::Method;
use roost_api::computer::Size;
use roost_api::network::{Activity, Traffic};
use roost_api::spending::{Spending, Spent};
use roost_wire::{Error, Result};

use crate::client::Client;
use crate::output::{Output, inert, table};

#[derive(clap::Args)]
pub struct Options {
    name: String,
    /// Go on printing as more happens. With --json, each is a line
    #[arg(long, short)]
    follow: bool,
    /// How many of the last to show [default: all that are kept, or 20 with --follow]
    #[arg(long, short = 'n', value_parser = clap::value_parser!(u16).range(1..=1000))]
    lines: Option<u16>,
}

pub async fn show(client: &Client, Options { name, follow, lines }: Options, output: Output) -> Result<()> {
    if follow {
        return self::follow(client, &name, lines.unwrap_or(20), output).await;
    }
    let mut all = Vec::<Traffic>::new();
    loop {
        let from = lines
            .map_or(("after", all.last().map_or(0, |last| last.cursor)), |lines| ("limit", lines.into()));
        let request = client.request(Method::GET, &["computers", &name, "traffic"])?.query(&[from]);
        let page: Vec<_> = client.send(request).await?.json().await?;
        let is_last = lines.is_some() || page.len() < 1000;
        all.extend(page);
        if is_last {
            return output.show(&all, |all| all.iter().map(describe).collect());
        }
    }
}

async fn follow(client: &Client, name: &str, lines: u16, output: Output) -> Result<()> {
    let request =
        client.request(Method::GET, &["computers", name, "traffic", "events"])?.query(&[("limit", lines)]);
    let mut events = client.send(request).await?.bytes_stream().eventsource();
    while let Some(Ok(event)) = events.next().await {
        let text = match &*event.event {
            "ping" => continue,
            _ if output.json => event.data + "\n",
            _ => inert(&describe(&serde_json::from_str(&event.data)?)),
        };
        // A reader that has gone, such as `head`, is no failure.
        if std::io::stdout().write_all(text.as_bytes()).is_err() {
            return Ok(());
        }
    }
    Err(Error::failed(format_args!("{name} was removed, or the server went away")))
}

fn describe(line: &Traffic) -> String {
    let Traffic { computer, decision, host, sent, received, ms, .. } = line;
    let (method, path) = (line.method.as_deref().unwrap_or("TCP"), line.path.as_deref().unwrap_or_default());
    let port = line.port.filter(|port| *port != 443).map(|port| format!(":{port}")).unwrap_or_default();
    let mut parts = vec![
        humantime::format_rfc3339(UNIX_EPOCH + Duration::from_secs(line.at)).to_string(),
        computer.clone(),
        decision.to_string(),
    ];
    if line.kind == Activity::Lookup {
        parts.push(format!("lookup {host} {method}"));
    } else {
        parts.push(format!("{method} {host}{port}{path}"));
        parts.extend(line.status.map(|status| status.to_string()));
        parts.push(format!(
            "{} out, {} in, {ms} ms{}",
            Size(*sent),
            Size(*received),
            if line.open { " so far" } else { "" }
        ));
    }
    parts.extend(line.note.clone());
    parts.join("  ") + "\n"
}

pub async fn spending(client: &Client, days: u32, output: Output) -> Result<()> {
    let request = client.request(Method::GET, &["spending"])?.query(&[("days", days)]);
    output.show(&client.send(request).await?.json().await?, |Spending { cost, computers, conversations }| {
        let row = |Spent { id, name, requests, tokens, cost }: &Spent| {
            let counts = [*requests, tokens.input + tokens.cache_write, tokens.cache_read, tokens.output]
                .map(|count| count.to_string());
            let [requests, input, cached, output] = counts;
            [
                name.clone().unwrap_or_else(|| format!("{id} (removed)")),
                requests,
                input,
                cached,
                output,
                format!("${cost:.2}"),
            ]
        };
        let tables = [("COMPUTER", computers), ("CONVERSATION", conversations)]
            .into_iter()
            .filter(|(_, all)| !all.is_empty());
        let tables = tables.map(|(what, all)| {
            table([what, "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST"], all.iter().map(row)) + "\n"
        });
        format!("{}${cost:.2} in {days} days", tables.collect::<String>())
    })
}
