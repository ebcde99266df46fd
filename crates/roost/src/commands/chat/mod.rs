//! `roost chat`: sends messages, and shows the conversation's log as it grows.

mod asking;

use std::collections::VecDeque;
use std::io::{self, BufRead, IsTerminal, Write};
use std::time::Duration;

use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use reqwest::{Method, StatusCode};
use roost_api::conversation::{
    Body, Conversation, Entry, Mode, NewMessage, OpenConversation, Outcome, StepStatus, Stored,
};
use roost_wire::{Error, Kind, Result};
use serde_json::Value;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use self::asking::Open;
use super::terminal;
use crate::client::Client;
use crate::output::{Output, inert};

/// How many times, a second apart, to try a server that has gone away.
const RETRIES: u32 = 60;
/// The server pings every 10 seconds, so a stream that is silent for this long has died.
const SILENCE: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
pub struct Chat {
    /// claude, codex, opencode, or another that `roost agents` lists [default: the first with a model]
    #[arg(long)]
    pub agent: Option<String>,
    /// Work on this computer. Otherwise a new conversation gets a new one
    #[arg(long, value_name = "NAME")]
    pub computer: Option<String>,
    /// The conversation to start or continue [default: the computer's name, or main]
    #[arg(long, value_name = "TITLE")]
    pub name: Option<String>,
    /// Clone this repository first: an HTTPS URL, or GitHub's OWNER/NAME
    #[arg(long, value_name = "URL")]
    pub repository: Option<String>,
    /// The repository's branch to start from
    #[arg(long, requires = "repository")]
    pub branch: Option<String>,
    /// A saved set-up script and variables
    #[arg(long, value_name = "NAME")]
    pub environment: Option<String>,
    /// Which tools need approval from now on: ask (all), edits (all but edits of files) or never
    #[arg(long)]
    pub mode: Option<Mode>,
    /// Approve every tool for this message. Hosts and spending are still asked about
    #[arg(long, short)]
    pub yes: bool,
    /// One message. Without it, each line of stdin is one
    pub text: Vec<String>,
}

struct Session<'a> {
    client: &'a Client,
    conversation: Conversation,
    output: Output,
    approve_all: bool,
    typed: Option<mpsc::Receiver<String>>,
    interrupts: Signal,
    /// What waits for the user, who is being asked the first. They may answer elsewhere instead.
    open: VecDeque<Open>,
    has_agent_spoken: bool,
    is_mid_line: bool,
}

pub async fn run(client: &Client, chat: Chat, output: Output) -> Result<()> {
    let Chat { agent, computer, name, repository, branch, environment, mode, yes, text } = chat;
    let (text, makes_computer) = (Some(text.join(" ")).filter(|_| !text.is_empty()), computer.is_none());
    let name = name.or_else(|| computer.clone()).unwrap_or_else(|| "main".into());
    let open =
        OpenConversation { name, agent, computer, mode, repository, branch, environment, folder: None };
    let open = client.request(Method::POST, &["conversations"])?.json(&open);
    let opened = output.waiting("getting a computer", client.send(open)).await?;
    let (is_new, conversation) =
        (opened.status() == StatusCode::CREATED, opened.json::<Conversation>().await?);
    if mode.is_some_and(|mode| mode != conversation.mode) {
        let change = serde_json::json!({ "mode": mode });
        client.call_with::<Value>(Method::PATCH, &["conversations", &conversation.id], &change).await?;
    }
    let mut session = Session {
        client,
        conversation,
        output,
        approve_all: yes,
        typed: None,
        interrupts: signal(SignalKind::interrupt())?,
        open: VecDeque::new(),
        has_agent_spoken: false,
        is_mid_line: false,
    };
    let outcome = match text {
        Some(text) => session.turn(text).await,
        None => session.converse().await,
    };
    // What was made for an agent that never got going is of no use to anyone.
    if is_new
        && !session.has_agent_spoken
        && !matches!(&outcome, Err(error) if error.kind == Kind::Disconnected)
        && (outcome.is_err() || session.typed.is_some())
    {
        let Conversation { id, computer, .. } = session.conversation;
        client.call::<Value>(Method::DELETE, &["conversations", &id]).await?;
        if let Some(computer) = computer.filter(|_| makes_computer) {
            client.call::<Value>(Method::DELETE, &["computers", &computer]).await?;
        }
    }
    outcome
}

/// The next line of stdin, or nothing at its end.
async fn next_line(typed: &mut Option<mpsc::Receiver<String>>) -> Option<String> {
    typed.get_or_insert_with(|| terminal::read_stdin(|stdin| stdin.lines().next()?.ok())).recv().await
}

impl Session<'_> {
    async fn converse(&mut self) -> Result<()> {
        loop {
            if io::stdin().is_terminal() {
                eprint!("> ");
            }
            let line = tokio::select! { line = next_line(&mut self.typed) => line, _ = self.interrupts.recv() => None };
            let Some(line) = line else { return Ok(()) };
            if !line.trim().is_empty() {
                match self.turn(line).await {
                    Err(error) if io::stdin().is_terminal() => self.output.fail(&error),
                    outcome => outcome?,
                }
            }
        }
    }

    /// Safe to repeat, so it outlasts a restart of the server.
    async fn post(
        &self,
        path: &[&str],
        query: &[(&str, i64)],
        body: &impl serde::Serialize,
    ) -> Result<Value> {
        let mut tries = 0..RETRIES;
        loop {
            match self.client.send(self.client.request(Method::POST, path)?.query(query).json(body)).await {
                Err(error) if error.kind == Kind::Disconnected && tries.next().is_some() => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                answered => return Ok(answered?.json().await?),
            }
        }
    }

    async fn turn(&mut self, text: String) -> Result<()> {
        let (id, approve_all) = (self.conversation.id.clone(), self.approve_all);
        let message =
            NewMessage { id: roost_wire::random_hex::<16>(), text, attachments: Vec::new(), approve_all };
        let Stored { seq: ours } =
            serde_json::from_value(self.post(&["conversations", &id, "messages"], &[], &message).await?)?;
        let (mut cursor, mut failures, mut is_ours, mut is_stopping) = (ours, 0, false, false);
        loop {
            let request = self.client.request(Method::GET, &["conversations", &id, "events"])?;
            let mut events = match self.client.send(request.query(&[("after", cursor)])).await {
                Ok(response) => response.bytes_stream().eventsource(),
                Err(error) if error.kind == Kind::Disconnected && failures < RETRIES => {
                    failures += 1;
                    tokio::select! {
                        () = tokio::time::sleep(Duration::from_secs(1)) => continue,
                        _ = self.interrupts.recv() => return Err(error),
                    }
                }
                Err(error) => return Err(error),
            };
            failures = 0;
            loop {
                let event = tokio::select! {
                    event = tokio::time::timeout(SILENCE, events.next()) => event,
                    line = next_line(&mut self.typed), if !self.open.is_empty() => {
                        self.hear(line).await?;
                        continue;
                    }
                    _ = self.interrupts.recv() => {
                        if std::mem::replace(&mut is_stopping, true) {
                            return Err(Error::new(Kind::Disconnected, "interrupted"));
                        }
                        self.post(&["conversations", &id, "stop"], &[("message", ours)], &()).await?;
                        continue;
                    }
                };
                let Ok(Some(Ok(event))) = event else { break };
                if event.event == "ping" {
                    continue;
                }
                let entry: Entry = serde_json::from_str(&event.data)?;
                cursor = entry.seq;
                // An earlier message's turn may still be running.
                is_ours |= entry.body == Body::TurnStarted { message: ours };
                if is_ours && let Some(outcome) = self.show(entry).await? {
                    return match outcome {
                        Outcome::Done => Ok(()),
                        Outcome::Stopped => Err(Error::failed("the turn was stopped")),
                        Outcome::Failed { error } => Err(error),
                    };
                }
            }
        }
    }

    /// The reply goes to stdout, and what the agent does goes to stderr.
    async fn show(&mut self, entry: Entry) -> Result<Option<Outcome>> {
        self.has_agent_spoken |= matches!(entry.body, Body::Text { .. } | Body::ToolCall { .. });
        let mut stdout = io::stdout();
        if self.output.json {
            writeln!(stdout, "{}", serde_json::to_string(&entry)?)?;
        } else if let Body::Text { text } = &entry.body {
            self.is_mid_line = !text.ends_with('\n');
            write!(stdout, "{}", inert(text)).and_then(|()| stdout.flush())?;
        } else if std::mem::take(&mut self.is_mid_line) {
            writeln!(stdout)?;
        }
        self.attend(&entry).await?;
        let aside = match entry.body {
            Body::TurnEnded { outcome, .. } => return Ok(Some(outcome)),
            Body::ToolCall { tool, title, .. } if tool == "Bash" => format!("$ {title}"),
            Body::ToolCall { title, .. } => title,
            Body::ToolResult { output, failed: true, .. } => {
                format!("  failed: {:.120}", output.lines().next().unwrap_or_default())
            }
            Body::Plan { steps } => steps.iter().fold("Plan".to_owned(), |plan, step| {
                let mark = match step.status {
                    StepStatus::Pending => ' ',
                    StepStatus::Active => '>',
                    StepStatus::Done => 'x',
                };
                format!("{plan}\n  [{mark}] {}", step.text)
            }),
            Body::Notice { text } => text,
            _ => return Ok(None),
        };
        if !self.output.json {
            eprintln!("· {}", inert(&aside));
        }
        Ok(None)
    }
}
