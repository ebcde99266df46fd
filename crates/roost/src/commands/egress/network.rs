//! `roost network`, `allow`, `deny`, `forget`, `requests` and `answer`.

use reqwest::Method;
use roost_api::network::{
    Answer, Level, Network, NetworkChanges, NewAnswer, NewRule, OpenRequest, Rule, Verb,
};
use roost_wire::{Error, Result};

use crate::client::Client;
use crate::commands::computers::list;
use crate::output::{Output, table};

#[derive(clap::Args)]
pub struct Settings {
    /// Without one, the defaults of all your computers
    name: Option<String>,
    /// none, model, trusted or open
    #[arg(long)]
    level: Option<Level>,
    /// What it may spend on models in a day before you are asked
    #[arg(long, value_name = "DOLLARS", value_parser = dollars)]
    cap: Option<f64>,
    /// Go back to the default level and cap
    #[arg(long)]
    inherit: bool,
    /// Forget every rule
    #[arg(long)]
    reset: bool,
}

pub fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount.filter(|amount: &f64| amount.is_finite()).ok_or("write it as in `25` or `0.50`")
}

#[derive(clap::Args)]
#[command(after_help = "\
Hosts:
  example.com   '*.example.com'   example.com:22   example.com/v1   172.32.0.0/16:8000-8100
Before them, one of these narrows or changes the rule:
  GET,POST      only these methods
  fetch         downloads and git fetches, without the computer's own credentials
  push          git pushes to the repository, as in `push github.com/owner/repo`
  uninspected   the client's own TLS session, for one that pins certificates")]
pub struct Rules {
    /// The computer, and then the hosts
    #[arg(required = true, value_name = "NAME> <HOST")]
    words: Vec<String>,
    /// Change the defaults of all your computers, and name none
    #[arg(long)]
    default: bool,
}

fn path<'a>(computer: Option<&'a str>, last: &'a str) -> Vec<&'a str> {
    match computer {
        Some(name) => vec!["computers", name, last],
        None if last == "network" => vec![last],
        None => vec!["network", last],
    }
}

pub fn describe(Network { level, cap, allow, deny }: &Network) -> String {
    let or_default = |text: Option<String>| text.unwrap_or_else(|| "the default".into());
    let fields = [
        ("network", or_default(level.map(|level| level.to_string()))),
        ("daily cap", or_default(cap.map(|cap| format!("${cap:.2}")))),
        ("allowed", list(allow)),
        ("denied", list(deny)),
    ];
    fields.map(|(name, value)| format!("{name:13}{value}\n")).concat()
}

pub async fn settings(
    client: &Client,
    Settings { name, level, cap, inherit, reset }: Settings,
    output: Output,
) -> Result<()> {
    let path = path(name.as_deref(), "network");
    let network = match level.is_some() || cap.is_some() || inherit || reset {
        true => {
            client.call_with(Method::PATCH, &path, &NetworkChanges { level, cap, inherit, reset }).await?
        }
        false => client.call(Method::GET, &path).await?,
    };
    output.show(&network, describe)
}

pub async fn rules(
    client: &Client,
    verb: Verb,
    Rules { mut words, default }: Rules,
    output: Output,
) -> Result<()> {
    let computer = (!default).then(|| words.remove(0));
    let is_scope = |word: &&String| {
        format!("{word} host/path").parse::<Rule>().or(format!("{word} host").parse()).is_ok()
    };
    let (scope, hosts) = words.split_at(words.iter().take_while(is_scope).count());
    // All are read before any is sent.
    let rules = hosts
        .iter()
        .map(|host| format!("{} {host}", scope.join(" ")).trim().parse())
        .collect::<Result<Vec<Rule>>>()?;
    let (verb, mut network) = (verb.to_string(), None);
    for rule in rules {
        network = Some(
            client
                .call_with(Method::POST, &path(computer.as_deref(), &verb), &NewRule { host: rule.into() })
                .await?,
        );
    }
    let no_host = || {
        Error::invalid("no host was named")
            .hint(format_args!("write `roost {verb} NAME HOST`, or `roost {verb} --default HOST`"))
    };
    output.show(&network.ok_or_else(no_host)?, describe)
}

pub async fn requests(client: &Client, answer: Option<(&str, Answer)>, output: Output) -> Result<()> {
    let open: Vec<OpenRequest> = match answer {
        Some((id, answer)) => {
            client.call_with(Method::POST, &["requests", id], &NewAnswer { answer }).await?
        }
        None => client.call(Method::GET, &["requests"]).await?,
    };
    output.show(&open, |open| {
        let row = |request: &OpenRequest| {
            [request.id.clone(), request.computer_name.clone(), request.ask.to_string()]
        };
        match open.is_empty() {
            true => "no request is open".into(),
            false => {
                table(["ID", "COMPUTER", "REQUEST"], open.iter().map(row))
                    + "\nanswer with `roost answer ID once|always|no`"
            }
        }
    })
}
