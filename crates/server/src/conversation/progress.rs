//! Where a conversation's turn and harness stand. No I/O.
//!
//! This is stored together with each batch of entries, as is whatever the harness is to be told.
//! A server that starts again reads the harness's output from `output` on and sends the turn's
//! input again, of which the guest takes only what it lacks. So nothing is logged twice, and
//! nothing is done twice.

use std::collections::BTreeMap;

use roost_api::conversation::{Body, Mode, Outcome};
use roost_wire::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::dialect::{Dialect, Exchange, Said, State, one_line};
use crate::process::Address;

const MAX_OPEN_APPROVALS: usize = 256;
const MAX_INPUT: usize = 64 << 20;
/// Far more than real turns write. It keeps a guest from filling the server's disk.
const MAX_LOGGED: usize = 1 << 30;

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// The computer on which the folder has been cloned and set up.
    pub prepared_on: Option<String>,
    #[serde(default)]
    pub harness: Running,
    pub turn: Option<Turn>,
}

/// A harness's process.
#[derive(Default, Serialize, Deserialize)]
pub struct Running {
    pub process: String,
    pub boot: Option<String>,
    pub fingerprint: String,
    /// The message that it was started for.
    pub started_for: i64,
    /// The start of the first line that has not been logged.
    pub output: u64,
    /// Where this turn's input starts.
    pub input_start: u64,
    pub state: State,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Stage {
    #[default]
    Cloning,
    SettingUp,
    Delivering,
    /// The prompt is part of the stored input.
    Prompted,
    Accepted,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Turn {
    pub message: i64,
    pub prompt_id: String,
    pub approve_all: bool,
    pub stage: Stage,
    /// The process that does the stage's work, once its call has been logged.
    pub chore: Option<String>,
    /// What the agent is told before the message.
    pub notes: Vec<String>,
    /// The last entry that has been looked at for decisions and stops.
    pub seen: i64,
    /// How many bytes the harness has written.
    pub logged: usize,
    /// The start of the last reply, and whether that is the last thing logged.
    pub reply: String,
    pub is_replying: bool,
    pub is_between_replies: bool,
    /// By their places in the log.
    pub approvals: BTreeMap<i64, Open>,
    pub snapshot: Option<String>,
    /// Set once the snapshot has been taken or given up. Until then no tool is let run.
    pub may_act: bool,
    /// Set once the harness has been interrupted.
    pub ending: Option<Outcome>,
}

/// An approval or a question.
#[derive(Serialize, Deserialize)]
pub struct Open {
    pub ticket: Value,
    /// The strictest mode that needs no decision on it.
    pub waived_by: Option<Mode>,
}

impl Open {
    pub fn is_waived(&self, mode: Mode) -> bool {
        self.waived_by.is_some_and(|strictest| mode == strictest || mode == Mode::Never)
    }
}

/// What is to be stored next.
#[derive(Default)]
pub struct Batch {
    pub entries: Vec<Body>,
    /// Which of the entries wait for the user.
    pub opened: Vec<(usize, Open)>,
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

impl Running {
    pub fn address(&self, computer: &str) -> Address {
        Address { computer: computer.to_owned(), process: self.process.clone(), boot: self.boot.clone() }
    }
}

impl Turn {
    /// Takes in all that the harness has said in the exchange.
    pub fn hear(&mut self, dialect: &dyn Dialect, exchange: &mut Exchange, mode: Mode, batch: &mut Batch) {
        let mode = if self.approve_all { Mode::Never } else { mode };
        for said in std::mem::take(&mut exchange.said) {
            match said {
                Said::Entry(Body::Text { text }) => self.add_text(text, batch),
                Said::Entry(entry) => self.add(entry, batch),
                Said::Paragraph => self.is_between_replies = true,
                Said::Accepted => self.stage = Stage::Accepted,
                Said::Asks { ticket, .. } if self.ending.is_some() => {
                    dialect.decide(exchange, &ticket, false, &[])
                }
                Said::Asks { ticket, call } => {
                    let open = Open {
                        ticket,
                        waived_by: Some(if call.is_edit() { Mode::Edits } else { Mode::Never }),
                    };
                    if open.is_waived(mode) {
                        dialect.decide(exchange, &open.ticket, true, &[]);
                    } else {
                        batch.opened.push((batch.entries.len(), open));
                        self.add(call.approval(&exchange.setting.folder), batch);
                    }
                }
                Said::Questions { ticket, questions } => {
                    batch.opened.push((batch.entries.len(), Open { ticket, waived_by: None }));
                    self.add(Body::Question { questions }, batch);
                }
                Said::KeyRefused => {
                    let error = Error::failed("the model refused its API key, with HTTP status 401").hint(
                        "give it the right key with `roost model set`; `roost model ls` shows which is in use",
                    );
                    self.end(Outcome::Failed { error }, dialect, exchange);
                }
                // It may finish work of its own, such as a background task, before it reads the prompt.
                Said::Finished(Ok(())) if self.stage != Stage::Accepted => {}
                Said::Finished(result) => {
                    let failed = |why| Outcome::Failed {
                        error: Error::failed(format_args!("the agent failed: {why}")),
                    };
                    batch.outcome =
                        self.ending.take().or(Some(result.map_or_else(failed, |()| Outcome::Done)));
                }
            }
        }
    }

    fn add(&mut self, entry: Body, batch: &mut Batch) {
        self.is_replying = false;
        batch.entries.push(entry);
    }

    fn add_text(&mut self, mut more: String, batch: &mut Batch) {
        if more.is_empty() {
            return;
        }
        match (std::mem::replace(&mut self.is_replying, true), std::mem::take(&mut self.is_between_replies)) {
            (true, true) => more.insert_str(0, "\n\n"),
            (true, false) => {}
            (false, _) => self.reply.clear(),
        }
        self.reply.extend(more.chars().take(400_usize.saturating_sub(self.reply.len())));
        match batch.entries.last_mut() {
            Some(Body::Text { text }) => text.push_str(&more),
            _ => batch.entries.push(Body::Text { text: more }),
        }
    }

    pub fn check_limits(&self, input: &str, batch: &Batch) -> Result<()> {
        if self.approvals.len() + batch.opened.len() > MAX_OPEN_APPROVALS || input.len() > MAX_INPUT {
            return Err(Error::failed("the agent asked for too many approvals"));
        }
        if self.logged > MAX_LOGGED {
            let most = MAX_LOGGED >> 20;
            return Err(Error::failed(format_args!("the agent wrote more than {most} MiB in one turn")));
        }
        Ok(())
    }

    /// Takes in an entry that someone else appended. Returns false if the harness must be killed.
    pub fn read(&mut self, entry: &Body, dialect: &dyn Dialect, exchange: &mut Exchange) -> bool {
        match entry {
            Body::Decision { approval, allow, answers } => {
                if let Some(open) = self.approvals.remove(approval) {
                    dialect.decide(exchange, &open.ticket, *allow, answers);
                }
            }
            Body::Stop { message } if *message == self.message => {
                return self.end(Outcome::Stopped, dialect, exchange);
            }
            _ => {}
        }
        true
    }

    fn end(&mut self, outcome: Outcome, dialect: &dyn Dialect, exchange: &mut Exchange) -> bool {
        if self.ending.is_some() {
            return true;
        }
        self.ending = Some(outcome);
        let open = std::mem::take(&mut self.approvals);
        self.stage >= Stage::Prompted
            && dialect.interrupt(exchange, &open.values().map(|open| &open.ticket).collect::<Vec<_>>())
    }

    /// The line that a list or a notification shows for an entry.
    pub fn preview(&self, entry: &Body) -> Option<String> {
        Some(one_line(match entry {
            Body::ToolCall { title, .. } | Body::Approval { title, .. } => title,
            Body::Question { questions } => &questions.first()?.text,
            Body::TurnEnded { outcome: Outcome::Failed { error }, .. } => &error.message,
            Body::TurnEnded { outcome: Outcome::Stopped, .. } => "Stopped",
            Body::TurnEnded { .. } if self.reply.trim().is_empty() => "Done",
            Body::TurnEnded { .. } | Body::Text { .. } => &self.reply,
            _ => return None,
        }))
    }
}
