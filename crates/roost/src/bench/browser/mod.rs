//! A leased browser, used through `tools` from an agent's computer, against Playwright and agent-browser.

mod peers;
mod site;

use std::time::Duration;

use reqwest::Method;
use roost_api::network::{Answer, Ask, NewAnswer, OpenRequest};
use roost_api::node::Info;
use roost_wire::{Error, Result};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

pub use self::peers::check_installed;
use self::peers::{AGENT_BROWSER, COMPUTER, Playwright};
use super::Sample;
use super::rig::{KEPT, Rig};

const HOST: &str = "shop.example.com";
const SITE: &str = "https://shop.example.com";
const SCHEDULER: &str = "cloud_browser_scheduler";
const OURS: [&str; 3] = ["action", "tools", "cloud_browser"];
const MOMENT: Duration = Duration::from_millis(200);

struct Round {
    ms: f64,
    /// Of the snapshot.
    bytes: f64,
}

impl Round {
    fn parse(printed: &str) -> Result<Self> {
        match printed.split_whitespace().map(str::parse).collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok(&[micros, bytes]) => Ok(Self { ms: micros / 1e3, bytes }),
            _ => Err(Error::failed("a browser's round failed")),
        }
    }

    async fn of_commands(rig: &Rig, computer: &str, words: &[&str]) -> Result<Self> {
        let script = ["bash", "-c", include_str!("commands.sh"), "bash"];
        Self::parse(&rig.output(computer, &[&script, words].concat()).await?)
    }
}

pub async fn sample(rig: &Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let route = json!({ "url": format!("http://{}", listener.local_addr()?) });
    let _site = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, site::router()).into_future()));
    rig.client.call_with::<Value>(Method::PUT, &["routes", HOST], &route).await?;
    rig.client
        .call_with::<Value>(Method::PUT, &["computers", KEPT, "tools"], &[SCHEDULER, "cloud_browser"])
        .await?;
    rig.remove(COMPUTER).await;
    peers::create(rig).await?;
    tokio::select! {
        acquired = rig.output(KEPT, &["tools", SCHEDULER, "acquire", SITE]) => acquired?,
        failed = grant(rig) => failed?,
    };
    let samples =
        if name == "browser-lease" { leases(rig, rounds).await? } else { actions(rig, name, rounds).await? };
    rig.remove(COMPUTER).await;
    Ok(samples)
}

/// Answers "always", for as long as it is awaited.
async fn grant(rig: &Rig) -> Result<String> {
    loop {
        let requests = rig.client.call::<Vec<OpenRequest>>(Method::GET, &["requests"]).await?;
        if let Some(request) = requests.iter().find(|request| matches!(request.ask, Ask::Action(_))) {
            let answer = NewAnswer { answer: Answer::Always };
            rig.client.call_with::<Value>(Method::POST, &["requests", &request.id], &answer).await?;
        }
        tokio::time::sleep(MOMENT).await;
    }
}

/// Waits until no spare browser is starting.
async fn settle(rig: &Rig) -> Result<()> {
    let Info { pool_size, .. } = rig.client.call(Method::GET, &["info"]).await?;
    for _ in 0..3000 {
        let spares: Value = rig.client.call(Method::GET, &["browser", "pool"]).await?;
        if spares["ready"].as_u64() >= Some(pool_size.min(2) as u64) {
            return rig.settle().await;
        }
        tokio::time::sleep(MOMENT).await;
    }
    Err(Error::failed("the pool of browsers does not fill"))
}

async fn open(rig: &Rig, address: &str) -> Result<()> {
    rig.output(KEPT, &["tools", "cloud_browser", "navigate", address]).await.map(drop)
}

async fn release(rig: &Rig) -> Result<()> {
    rig.output(KEPT, &["tools", SCHEDULER, "release"]).await.map(drop)
}

/// From asking for a browser to having read a page that needs both a cookie and local storage.
async fn leases(rig: &Rig, rounds: u32) -> Result<Vec<Sample>> {
    open(rig, &format!("{SITE}/login")).await?;
    release(rig).await?;
    let (mut playwright, mut samples) = (Playwright::start(rig, "lease", SITE)?, Vec::new());
    for _ in 0..=rounds {
        settle(rig).await?;
        let roost = Round::of_commands(rig, KEPT, &["lease", SITE]).await?.ms;
        settle(rig).await?;
        samples.push(Sample { roost, peer: Some(("Playwright's launch", playwright.round().await?.ms)) });
    }
    Ok(samples)
}

/// A whole snapshot, and a click on a button that it names.
async fn actions(rig: &Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    let address = format!("{SITE}/{}", if name.ends_with("-large") { "large" } else { "small" });
    let (is_size, is_agent) = (name.contains("-size"), name.contains("-agent"));
    open(rig, &address).await?;
    let mut playwright = (!is_agent).then(|| Playwright::start(rig, "action", &address)).transpose()?;
    if is_agent || is_size {
        peers::open_agent_browser(rig, &address).await?;
    }
    let mut samples = Vec::new();
    for _ in 0..=rounds {
        settle(rig).await?;
        // Each peer meets the interface that is like its own.
        let ours = match is_agent || is_size || name.ends_with("-cli") {
            true => Round::of_commands(rig, KEPT, &OURS).await?,
            false => {
                Round::parse(&rig.output(KEPT, &["sudo", "python3", "-c", include_str!("mcp.py")]).await?)?
            }
        };
        let mut theirs = Vec::new();
        settle(rig).await?;
        if let Some(playwright) = &mut playwright {
            theirs.push(("Playwright MCP", playwright.round().await?));
        }
        if is_agent || is_size {
            theirs.push((
                "agent-browser",
                Round::of_commands(rig, COMPUTER, &["action", AGENT_BROWSER]).await?,
            ));
        }
        let figure = |round: &Round| if is_size { round.bytes } else { round.ms };
        let best =
            theirs.iter().map(|(peer, round)| (*peer, figure(round))).min_by(|a, b| a.1.total_cmp(&b.1));
        samples.push(Sample { roost: figure(&ours), peer: best });
    }
    release(rig).await.map(|()| samples)
}
