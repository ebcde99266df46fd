//! `roost chat`: sends messages, and shows the conversation's log as it grows.

use std::io::{self, BufRead, IsTerminal, Write};
use std::time::Duration;

use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use reqwest::{Method, StatusCode};
use roost_api::conversation::{
    Body, Conversation, Entry, NewDecision, NewMessage, OpenConversation, Outcome, Stored,
};
use roost_wire::{Error, Kind, Result};
use serde_json::Value;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use super::terminal;
use crate::client::Client;
use crate::output::{Output, inert};

/// How many times, a second apart, to try a server that has gone away.
const RETRIES: u32 = 60;

#[derive(clap::Args)]
pub struct Chat {
    /// [default: claude]
    #[arg(long)]
    pub agent: Option<String>,
    /// Work on this computer. Otherwise a new conversation gets a new one
    #[arg(long, value_name = "NAME")]
    pub computer: Option<String>,
    /// The conversation to start or continue [default: the computer's name, or main]
    #[arg(long, value_name = "TITLE")]
    pub name: Option<String>,
    /// Approve whatever the agent asks to do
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
    has_agent_spoken: bool,
    is_mid_line: bool,
}

pub async fn run(client: &Client, chat: Chat, output: Output) -> Result<()> {
    let Chat { agent, computer, name, yes, text } = chat;
    let (text, makes_computer) = (Some(text.join(" ")).filter(|_| !text.is_empty()), computer.is_none());
    let name = name.or_else(|| computer.clone()).unwrap_or_else(|| "main".into());
    let open =
        client.request(Method::POST, &["conversations"])?.json(&OpenConversation { name, agent, computer });
    let opened = output.waiting("getting a computer", client.send(open)).await?;
    let (is_new, conversation) = (opened.status() == StatusCode::CREATED, opened.json().await?);
    let interrupts = signal(SignalKind::interrupt())?;
    let mut session = Session {
        client,
        conversation,
        output,
        approve_all: yes,
        typed: None,
        interrupts,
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

impl Session<'_> {
    async fn converse(&mut self) -> Result<()> {
        while let Some(line) = self.ask("> ").await {
            if line.trim().is_empty() {
                continue;
            }
            match self.turn(line).await {
                Err(error) if io::stdin().is_terminal() => self.output.fail(&error),
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// The next line of stdin, or nothing at its end or at Ctrl-C.
    async fn ask(&mut self, prompt: &str) -> Option<String> {
        if io::stdin().is_terminal() {
            eprint!("{prompt}");
        }
        let typed =
            self.typed.get_or_insert_with(|| terminal::read_stdin(|stdin| stdin.lines().next()?.ok()));
        tokio::select! { line = typed.recv() => line, _ = self.interrupts.recv() => None }
    }

    /// Safe to repeat, so it outlasts a restart of the server.
    async fn post(&self, path: &[&str], body: &impl serde::Serialize) -> Result<Stored> {
        let path = [&["conversations", &self.conversation.id], path].concat();
        for _ in 0..RETRIES {
            match self.client.call_with(Method::POST, &path, body).await {
                Err(error) if error.kind == Kind::Disconnected => {
                    tokio::time::sleep(Duration::from_secs(1)).await
                }
                outcome => return outcome,
            }
        }
        self.client.call_with(Method::POST, &path, body).await
    }

    async fn turn(&mut self, text: String) -> Result<()> {
        let message = NewMessage { id: roost_wire::random_hex::<16>(), text, approve_all: self.approve_all };
        let ours = self.post(&["messages"], &message).await?.seq;
        let (mut cursor, mut failures, mut is_ours, mut is_stopping) = (ours, 0, false, false);
        loop {
            let request =
                self.client.request(Method::GET, &["conversations", &self.conversation.id, "events"])?;
            let mut events = match self.client.send(request.query(&[("after", cursor)])).await {
                Ok(response) => response.bytes_stream().eventsource(),
                Err(error) if error.kind == Kind::Disconnected && failures < RETRIES => {
                    failures += 1;
                    tokio::select! { () = tokio::time::sleep(Duration::from_secs(1)) => continue, _ = self.interrupts.recv() => return Err(error) }
                }
                Err(error) => return Err(error),
            };
            failures = 0;
            loop {
                let event = tokio::select! {
                    event = events.next() => event,
                    _ = self.interrupts.recv() => {
                        if std::mem::replace(&mut is_stopping, true) {
                            return Err(Error::new(Kind::Disconnected, "interrupted"));
                        }
                        self.post(&["stop"], &()).await?;
                        continue;
                    }
                };
                let Some(Ok(event)) = event else { break };
                let entry: Entry = serde_json::from_str(&event.data)?;
                cursor = entry.seq;
                // An earlier message's turn may still be running.
                is_ours |= entry.body == Body::TurnStarted { message: ours }
                    || matches!(entry.body, Body::TurnEnded { message, .. } if message == ours);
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
        let aside = match entry.body {
            Body::TurnEnded { outcome, .. } => return Ok(Some(outcome)),
            Body::Approval { tool, input } => {
                return self.decide(entry.seq, &tool, &input).await.map(|()| None);
            }
            Body::ToolCall { tool, input, .. } => format!("{tool}: {}", first_line(&gist(&input))),
            Body::ToolResult { output, failed: true, .. } => format!("  failed: {}", first_line(&output)),
            Body::Notice { text } => text,
            _ => return Ok(None),
        };
        if !self.output.json {
            eprintln!("· {}", inert(&aside));
        }
        Ok(None)
    }

    async fn decide(&mut self, approval: i64, tool: &str, input: &Value) -> Result<()> {
        let allow = if io::stdin().is_terminal() {
            let whole = input["command"]
                .as_str()
                .filter(|_| tool == "Bash")
                .map_or_else(|| format!("{input:#}"), str::to_owned);
            let answer = self.ask(&inert(&format!("{whole}\nAllow this use of {tool}? [y/N] "))).await;
            answer.is_some_and(|answer| matches!(&*answer.trim().to_lowercase(), "y" | "yes"))
        } else {
            eprintln!(
                "· {} needs approval, and there is no terminal to ask on. `--yes` approves everything.",
                inert(tool)
            );
            false
        };
        match self.post(&["approvals", &approval.to_string()], &NewDecision { allow }).await {
            Err(lapsed) if lapsed.kind == Kind::Conflict => {
                eprintln!("· {lapsed}");
                Ok(())
            }
            decided => decided.map(drop),
        }
    }
}

fn gist(input: &Value) -> String {
    let telling = ["command", "file_path", "pattern", "url", "description"]
        .into_iter()
        .find_map(|field| input[field].as_str());
    telling.map_or_else(|| input.to_string(), str::to_owned)
}

fn first_line(text: &str) -> String {
    text.lines().next().unwrap_or_default().chars().take(120).collect()
}
