//! Commands and terminals. Clients know them by the guest's own pids.

use std::collections::BTreeMap;

use axum::Json;
use axum::response::Response;
use axum::routing::post;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roost_wire::channel::{Lane, Message};
use roost_wire::guest::{Command, Control, Listed, Request, TerminalSize};
use roost_wire::{Error, Kind, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Guest;
use super::connect::{Opened, answer_once};
use super::following::{Followed, follow, pid_of};
use crate::e2b::Routes;
use crate::http::extract::{Answer, Given};
use crate::process::{Address, Process};

pub fn routes() -> Routes {
    Routes::new()
        .route("/process.Process/Start", post(start))
        .route("/process.Process/Connect", post(connect))
        .route("/process.Process/List", post(list))
        .route("/process.Process/SendInput", post(send_input))
        .route("/process.Process/StreamInput", post(stream_input))
        .route("/process.Process/CloseStdin", post(close_stdin))
        .route("/process.Process/SendSignal", post(send_signal))
        .route("/process.Process/Update", post(update))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    cmd: String,
    args: Vec<String>,
    envs: BTreeMap<String, String>,
    cwd: Option<String>,
}

#[derive(Deserialize)]
struct Start {
    process: Config,
    pty: Option<Pty>,
    tag: Option<String>,
    stdin: Option<bool>,
}

#[derive(Deserialize)]
struct Pty {
    #[serde(default)]
    size: Size,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Size {
    cols: u16,
    rows: u16,
}

impl From<Pty> for TerminalSize {
    fn from(Pty { size }: Pty) -> Self {
        Self { columns: size.cols, rows: size.rows }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Selector {
    Pid(i64),
    Tag(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Input {
    Stdin(String),
    Pty(String),
}

/// Each call on a running process has some of these.
#[derive(Deserialize)]
struct About {
    process: Selector,
    input: Option<Input>,
    signal: Option<String>,
    pty: Option<Pty>,
}

/// What roost gives each command, and leaves out when it lists one.
const OWN_VARIABLES: [&str; 3] = ["E2B_SANDBOX", "E2B_SANDBOX_ID", "E2B_TEMPLATE_ID"];

async fn start(guest: Guest, opened: Opened<Start>) -> Response {
    let (Start { process: Config { cmd, args, envs, cwd }, pty, tag, stdin }, pace) = opened.alone().await;
    let own = ["true".to_owned(), guest.sandbox.id.clone(), guest.sandbox.record().template.clone()];
    let mut command = Command {
        argv: [cmd].into_iter().chain(args).collect(),
        env: OWN_VARIABLES.map(str::to_owned).into_iter().zip(own).chain(envs).collect(),
        cwd: cwd
            .filter(|cwd| !cwd.is_empty())
            .map(|cwd| cwd.strip_prefix('~').map_or(cwd.clone(), |rest| format!(".{rest}"))),
        user: guest.user.clone(),
        no_input: stdin == Some(false) && pty.is_none(),
        terminal: pty.map(Into::into),
        timeout_ms: pace.timeout.map(|timeout| timeout.as_millis() as u64),
        detached: true,
        tag,
        ..Command::default()
    };
    follow(pace, async move {
        let mut process = Process::start(&guest.app, &guest.sandbox.computer, command.clone());
        let mut pid = pid_of(&mut process).await;
        // Clients always ask for bash, which an image such as Alpine lacks.
        if command.argv[0] == "/bin/bash" && pid.as_ref().is_err_and(|error| error.kind == Kind::NoCommand) {
            command.argv[0] = "/bin/sh".into();
            process = Process::start(&guest.app, &guest.sandbox.computer, command.clone());
            pid = pid_of(&mut process).await;
        }
        let pid = pid.inspect_err(|error| guest.sandbox.journal.warn(error))?;
        guest.sandbox.journal.note(format_args!("process {pid} started: {:.200}", command.argv.join(" ")));
        let is_terminal = command.terminal.is_some();
        let awaits_prompt = is_terminal && command.argv[1..] == ["-i", "-l"];
        Ok(Followed { process, pid, is_terminal, awaits_prompt, started_in: Some(guest.sandbox) })
    })
}

async fn connect(guest: Guest, opened: Opened<About>) -> Response {
    let (about, pace) = opened.alone().await;
    follow(pace, async move {
        let (address, command) = guest.find(&about.process).await?;
        let mut process = Process::join(&guest.app, address);
        let (pid, is_terminal) = (pid_of(&mut process).await?, command.terminal.is_some());
        Ok(Followed { process, pid, is_terminal, awaits_prompt: false, started_in: None })
    })
}

impl Guest {
    async fn processes(&self) -> Result<Vec<Listed>> {
        self.open(&Request::Detached).await?.rx.reply().await
    }

    async fn find(&self, wanted: &Selector) -> Result<(Address, Command)> {
        let found = self.processes().await?.into_iter().find(|listed| match wanted {
            Selector::Pid(pid) => i64::from(listed.pid) == *pid,
            Selector::Tag(tag) => listed.command.tag.as_ref() == Some(tag),
        });
        let Listed { process, command, .. } = found.ok_or_else(|| match wanted {
            Selector::Pid(pid) => Error::not_found(format_args!("process with pid {pid} not found")),
            Selector::Tag(tag) => Error::not_found(format_args!("process with tag {tag:?} not found")),
        })?;
        Ok((Address { computer: self.sandbox.computer.clone(), process, boot: None }, command))
    }

    async fn feed(&self, address: &Address, input: Option<Input>, ends: bool) -> Result<()> {
        let text = input.map(|(Input::Stdin(text) | Input::Pty(text))| text).unwrap_or_default();
        let bytes = BASE64_STANDARD.decode(text).map_err(|_| Error::invalid("the input is not base64"))?;
        let mut stream = self.open(&Request::Feed { process: address.process.clone() }).await?;
        // A refusal ends the stream, and is what the reply then says.
        let _ = stream.tx.send(Message::Data(Lane::Main, bytes.into())).await;
        let _ = stream.tx.control(&ends).await;
        stream.rx.reply().await.map_err(|error| match error.kind {
            Kind::Conflict => Error::invalid(error).hint("start it with stdin enabled"),
            _ => error,
        })
    }
}

async fn list(guest: Guest) -> Answer<Json<Value>> {
    let mut all = guest.processes().await?;
    all.sort_by_key(|listed| listed.pid);
    let shown = |Listed { pid, command: Command { argv, mut env, cwd, tag, .. }, .. }| {
        env.retain(|name, _| !OWN_VARIABLES.contains(&name.as_str()));
        json!({ "pid": pid, "tag": tag, "config": { "cmd": argv.first(), "args": argv.get(1..), "envs": env, "cwd": cwd } })
    };
    Ok(Json(json!({ "processes": all.into_iter().map(shown).collect::<Vec<_>>() })))
}

fn done(outcome: Result<()>) -> Answer<Json<Value>> {
    Ok(outcome.map(|()| Json(json!({})))?)
}

async fn send_input(guest: Guest, Given(about): Given<About>) -> Answer<Json<Value>> {
    done(guest.feed(&guest.find(&about.process).await?.0, about.input, false).await)
}

async fn close_stdin(guest: Guest, Given(about): Given<About>) -> Answer<Json<Value>> {
    done(guest.feed(&guest.find(&about.process).await?.0, None, true).await)
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Streamed {
    Start(About),
    Data { input: Input },
    Keepalive {},
}

async fn stream_input(guest: Guest, Opened { first, mut rest, .. }: Opened<Streamed>) -> Response {
    let feed = async {
        let Streamed::Start(about) = first else {
            return Err(Error::invalid("the stream must start with its process"));
        };
        let (address, _) = guest.find(&about.process).await?;
        while let Some(message) = rest.next().await? {
            if let Streamed::Data { input } = message {
                guest.feed(&address, Some(input), false).await?;
            }
        }
        Ok(())
    };
    answer_once(feed.await)
}

async fn send_signal(guest: Guest, Given(about): Given<About>) -> Answer<Json<Value>> {
    let control = match about.signal.as_deref() {
        Some("SIGNAL_SIGKILL") => Control::Kill,
        Some("SIGNAL_SIGTERM") => Control::Signal(15),
        _ => Err(Error::invalid("the signal is SIGNAL_SIGKILL or SIGNAL_SIGTERM"))?,
    };
    done(guest.app.control(&guest.find(&about.process).await?.0, control).await)
}

async fn update(guest: Guest, Given(about): Given<About>) -> Answer<Json<Value>> {
    let (address, _) = guest.find(&about.process).await?;
    let Some(pty) = about.pty else { return done(Ok(())) };
    done(guest.app.control(&address, Control::Resize(pty.into())).await)
}
