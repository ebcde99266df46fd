//! `roost chat`: sends messages, and shows the conversation's log as it grows.

mod asking;
mod showing;
mod turn;

use std::collections::VecDeque;
use std::io::{self, BufRead, IsTerminal};

use reqwest::{Method, StatusCode};
use roost_api::conversation::{ASSISTANT, Conversation, Mode, OpenConversation};
use roost_wire::{Kind, Result};
use serde_json::Value;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use self::asking::Open;
use super::terminal;
use crate::client::Client;
use crate::output::Output;

#[derive(clap::Args)]
pub struct Chat {
    /// assistant, claude, codex, opencode, or another that `roost agents` lists [default: the first with a model]
    #[arg(long)]
    pub agent: Option<String>,
    /// Work on this computer. Otherwise a new conversation gets a new one
    #[arg(long, value_name = "NAME")]
    pub computer: Option<String>,
    /// The conversation to start or continue [default: assistant for the assistant, or else the computer's name, or main]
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
    /// Which tools need approval from now on: ask (all that may change something), edits (all but edits of files) or never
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
    /// Whether the next message may be typed while the assistant's task agents work, and the one that was.
    is_conversing: bool,
    typed_ahead: Option<String>,
    interrupts: Signal,
    /// What waits for the user, who is being asked the first. They may answer elsewhere instead.
    open: VecDeque<Open>,
    has_agent_spoken: bool,
    is_mid_line: bool,
}

pub async fn run(client: &Client, chat: Chat, output: Output) -> Result<()> {
    let Chat { agent, computer, name, repository, branch, environment, mode, yes, text } = chat;
    let (text, makes_computer) = (Some(text.join(" ")).filter(|_| !text.is_empty()), computer.is_none());
    let lasting = agent.clone().filter(|agent| agent == ASSISTANT);
    let name = name.or(lasting).or_else(|| computer.clone()).unwrap_or_else(|| "main".into());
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
        is_conversing: text.is_none() && io::stdin().is_terminal(),
        typed_ahead: None,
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
        && session.conversation.name != ASSISTANT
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
            if self.typed_ahead.is_none() {
                if self.is_conversing {
                    eprint!("> ");
                }
                self.typed_ahead = tokio::select! { line = next_line(&mut self.typed) => line, _ = self.interrupts.recv() => None };
            }
            let Some(line) = self.typed_ahead.take() else { return Ok(()) };
            if !line.trim().is_empty() {
                match self.turn(line).await {
                    Err(error) if io::stdin().is_terminal() => self.output.fail(&error),
                    outcome => outcome?,
                }
            }
        }
    }
}
