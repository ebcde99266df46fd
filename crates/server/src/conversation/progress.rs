//! Where a conversation's turn and harness stand. No I/O.
//!
//! This is stored together with each batch of entries. A server that starts again reads the
//! harness's output from `output` on and sends `input` again, of which the guest takes only what
//! it lacks. So nothing is logged twice, and nothing is done twice.

use std::collections::BTreeMap;

use roost_api::conversation::{Body, Outcome};
use roost_wire::{Error, Result};
use serde::{Deserialize, Serialize};

use super::claude::{self, Said};
use crate::process::Address;

const MAX_OPEN_APPROVALS: usize = 256;
/// Far more than real turns write. It keeps a guest from filling the server's disk.
const MAX_LOGGED: usize = 1 << 30;

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    pub harness: Option<Harness>,
    pub turn: Option<Turn>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Harness {
    pub process: String,
    pub boot: Option<String>,
    pub model: Option<String>,
    /// The message that it was started for.
    pub started_for: i64,
    /// The start of the first line that has not been logged.
    pub output: u64,
    /// Where this turn's input starts, and all of it so far.
    pub input_start: u64,
    pub input: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Turn {
    pub message: i64,
    pub prompt_id: String,
    pub approve_all: bool,
    /// The last entry that has been looked at for decisions and stops.
    pub seen: i64,
    pub is_accepted: bool,
    pub streaming: String,
    /// How many bytes the harness has written.
    pub logged: usize,
    /// The harness's id for each open approval, by its place in the log.
    pub approvals: BTreeMap<i64, String>,
    /// Set once the harness has been interrupted.
    pub ending: Option<Outcome>,
}

/// What is to be stored next.
#[derive(Default)]
pub struct Batch {
    pub entries: Vec<Body>,
    /// The harness's id for those of the entries that are approvals.
    pub requests: Vec<(usize, String)>,
    pub outcome: Option<Outcome>,
}

impl Progress {
    pub fn parse(json: &str) -> Result<Self> {
        Ok(serde_json::from_str(json)?)
    }

    pub fn awaits(&self, approval: i64) -> bool {
        self.turn.as_ref().is_some_and(|turn| turn.approvals.contains_key(&approval))
    }
}

impl Harness {
    pub fn address(&self, computer: &str) -> Address {
        Address { computer: computer.to_owned(), process: self.process.clone(), boot: self.boot.clone() }
    }

    pub fn begin_turn(&mut self, prompt: String) {
        self.input_start += std::mem::replace(&mut self.input, prompt).len() as u64;
    }
}

impl Turn {
    pub fn hear(&mut self, said: Said, input: &mut String, batch: &mut Batch) {
        match said {
            Said::Entry(Body::Text { text }) => batch.add_text(&text),
            Said::Entry(entry) => batch.entries.push(entry),
            Said::Accepted(id) => self.is_accepted |= id == self.prompt_id,
            Said::Streaming(reply) => self.streaming = reply,
            Said::Whole { reply, text } if reply != self.streaming => batch.add_text(&text),
            Said::Whole { .. } => {}
            Said::Asks { request, .. } if self.approve_all => *input += &claude::decision(&request, true),
            Said::Asks { request, tool, input } => {
                batch.requests.push((batch.entries.len(), request));
                batch.entries.push(Body::Approval { tool, input });
            }
            Said::Unsupported { request } => *input += &claude::unsupported(&request),
            Said::KeyRefused(status) => {
                let error =
                    Error::failed(format_args!("the model refused its API key, with HTTP status {status}"));
                let error = error.hint(
                    "give it the right key with `roost model set`; `roost model ls` shows which is in use",
                );
                self.end(Outcome::Failed { error }, input);
            }
            // It may finish work of its own, such as a background task, before it reads the prompt.
            Said::Finished(Ok(())) if !self.is_accepted => {}
            Said::Finished(result) => {
                let failed =
                    |why| Outcome::Failed { error: Error::failed(format_args!("the agent failed: {why}")) };
                batch.outcome = self.ending.take().or(Some(result.map_or_else(failed, |()| Outcome::Done)));
            }
        }
    }

    pub fn check_limits(&self, input: &str, batch: &Batch) -> Result<()> {
        if self.approvals.len() + batch.requests.len() > MAX_OPEN_APPROVALS || input.len() > 16 << 20 {
            return Err(Error::failed("the agent asked for too many approvals"));
        }
        if self.logged > MAX_LOGGED {
            return Err(Error::failed(format_args!(
                "the agent wrote more than {} MiB in one turn",
                MAX_LOGGED >> 20
            )));
        }
        Ok(())
    }

    /// Takes in an entry that someone else appended.
    pub fn read(&mut self, entry: &Body, input: &mut String) {
        match entry {
            Body::Decision { approval, allow } => {
                input.extend(
                    self.approvals.remove(approval).map(|request| claude::decision(&request, *allow)),
                );
            }
            Body::Stop => self.end(Outcome::Stopped, input),
            _ => {}
        }
    }

    fn end(&mut self, outcome: Outcome, input: &mut String) {
        if self.ending.is_none() {
            self.ending = Some(outcome);
            *input += &claude::interrupt();
        }
    }
}

impl Batch {
    fn add_text(&mut self, more: &str) {
        match self.entries.last_mut() {
            Some(Body::Text { text }) => text.push_str(more),
            _ => self.entries.push(Body::Text { text: more.to_owned() }),
        }
    }
}
