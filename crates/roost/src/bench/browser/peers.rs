//! Playwright and agent-browser, in a computer with the same disk and size as a leased browser's.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use reqwest::Method;
use roost_api::computer::{Changes, NewComputer};
use roost_api::network::NewRule;
use roost_wire::{Error, Result};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};

use super::{HOST, Round};
use crate::bench::rig::{Rig, roost};
use crate::bench::{find_program, time_program};

pub const COMPUTER: &str = "peers";
const FOLDER: &str = "/home/user/peers";
/// Its own program, without the wrapper that would start Node for each command.
pub const AGENT_BROWSER: &str = "/home/user/peers/agent-browser";

/// What is copied to the computer, and its name there.
fn files() -> Option<Vec<(PathBuf, String)>> {
    let real = |program| find_program(program)?.canonicalize().ok();
    let (mcp, agent) = (real("playwright-mcp")?, real("agent-browser")?);
    let modules = mcp.ancestors().find(|folder| folder.ends_with("node_modules"))?;
    let machine = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let agent = agent.with_file_name(format!("agent-browser-linux-{machine}"));
    let module = |name: &str| (modules.join(name), format!("node_modules/{name}"));
    let programs = [(real("node")?, "node".into()), (agent, "agent-browser".into())];
    let all: Vec<_> =
        ["@playwright", "playwright", "playwright-core"].map(module).into_iter().chain(programs).collect();
    all.iter().all(|(path, _)| path.exists()).then_some(all)
}

pub fn check_installed() -> Result<()> {
    files().map(drop).ok_or_else(|| {
        Error::not_found("the browser's benchmarks need Node, Playwright MCP and agent-browser")
            .hint("run `npm install @playwright/mcp agent-browser`, and put node_modules/.bin on PATH")
    })
}

async fn copy(rig: &Rig, from: &Path, name: &str) -> Result<()> {
    time_program(roost(&rig.home).arg("cp").arg(from).arg(format!("{COMPUTER}:{FOLDER}/{name}")))
        .await
        .map(drop)
}

pub async fn create(rig: &Rig) -> Result<()> {
    let changes = Changes { idle_seconds: Some(0), ..Changes::default() };
    let new = NewComputer { name: COMPUTER.into(), image: Some("desktop".into()), changes };
    rig.client.call_with::<Value>(Method::POST, &["computers"], &new).await?;
    let rule = NewRule { host: HOST.into() };
    rig.client.call_with::<Value>(Method::POST, &["computers", COMPUTER, "allow"], &rule).await?;
    rig.output(COMPUTER, &["mkdir", "-p", &format!("{FOLDER}/node_modules")]).await?;
    let script = rig.home.0.join("playwright.mjs");
    std::fs::write(&script, include_str!("playwright.mjs"))?;
    for (from, name) in files().into_iter().flatten().chain([(script, "playwright.mjs".into())]) {
        copy(rig, &from, &name).await?;
    }
    rig.output(COMPUTER, &["chmod", "+x", AGENT_BROWSER]).await.map(drop)
}

pub async fn open_agent_browser(rig: &Rig, address: &str) -> Result<()> {
    let options = ["--executable-path", "/usr/lib/chromium/chromium", "--args", "--no-sandbox,--disable-gpu"];
    rig.output(COMPUTER, &[&[AGENT_BROWSER], &options[..], &["open", address]].concat()).await.map(drop)
}

/// `playwright.mjs`, which stays running between rounds.
pub struct Playwright {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Playwright {
    pub fn start(rig: &Rig, task: &str, address: &str) -> Result<Self> {
        let (mut command, [node, script]) =
            (roost(&rig.home), ["node", "playwright.mjs"].map(|name| format!("{FOLDER}/{name}")));
        command.args(["exec", COMPUTER, "--", &node, &script, task, address]);
        let mut child = command.stdin(Stdio::piped()).kill_on_drop(true).spawn()?;
        let answers = child.stdout.take().ok_or_else(|| Error::failed("no pipe"))?;
        Ok(Self { child, answers: BufReader::new(answers).lines() })
    }

    pub async fn round(&mut self) -> Result<Round> {
        if let Some(tasks) = &mut self.child.stdin {
            tasks.write_all(b"\n").await?;
        }
        Round::parse(&self.answers.next_line().await?.unwrap_or_default())
    }
}
