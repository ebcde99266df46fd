//! Following a harness: what it says goes into the log, and what the user decides goes to it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use roost_api::conversation::{Body, NewDecision, Outcome};
use roost_wire::guest::{Exit, Killed, Position};
use roost_wire::{Error, Result};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::lines::Lines;
use super::progress::Stage;
use super::turn::{Brief, Run};
use super::workspace::Workspace;
use crate::process::{Output, Process};

/// How long an interrupted harness has before it is killed.
const STOP_GRACE: Duration = Duration::from_secs(3);
/// After this long with nothing but an approval to wait for, the computer is let go idle.
const APPROVAL_WAIT: Duration = Duration::from_secs(30);
/// Text that comes faster than this is stored in fewer, longer entries.
const TEXT_PACE: Duration = Duration::from_millis(50);
/// The harness has the processors to itself for this long, to get its request to the model.
const SNAPSHOT_DELAY: Duration = Duration::from_millis(400);
/// The longest that the turn's first tool waits for the snapshot.
const SNAPSHOT_WAIT: Duration = Duration::from_secs(10);

/// Takes the snapshot for undoing the turn while the model thinks. A late one is of no use for
/// that, but is left to finish, since the next then has only the changes to read.
async fn snapshot(workspace: Workspace, is_awaited: &Notify) -> Option<String> {
    let is_urgent = timeout(SNAPSHOT_DELAY, is_awaited.notified()).await.is_ok();
    let overdue = async {
        if !is_urgent {
            is_awaited.notified().await;
        }
        sleep(SNAPSHOT_WAIT).await;
    };
    tokio::select! {
        taken = tokio::spawn(async move { workspace.snapshot().await }) => taken.ok()?.ok(),
        () = overdue => None,
    }
}

impl Run<'_> {
    /// Follows the harness until the turn has ended.
    pub async fn follow(&mut self, brief: &Brief) -> Result<()> {
        let mut appended = self.live.appended.subscribe();
        while !self.attend(brief, &mut appended).await? {
            while !self.read_log(brief).await? {
                appended.changed().await?;
            }
        }
        Ok(())
    }

    /// Stays attached until the turn ends, which returns true, or until it only waits for the user.
    async fn attend(&mut self, brief: &Brief, appended: &mut watch::Receiver<()>) -> Result<bool> {
        let command = self.harness.boot.is_none().then(|| brief.setting.command());
        let from = Position { output: self.harness.output, input: self.harness.input_start };
        let mut process =
            Process::attach(self.app, self.harness.address(&self.computer), command, Some(from));
        let (input, mut lines, mut sent) = (process.input.clone(), Lines::starting_at(from.output), 0);
        let (mut last_heard, mut last_stored) = (Instant::now(), Instant::now());
        let (mut ending_since, mut spawned) = (None, None);
        let is_awaited = Notify::new();
        let workspace = Workspace::new(Arc::clone(self.app), &self.conversation)?;
        let mut snapshot = std::pin::pin!(snapshot(workspace, &is_awaited));
        appended.mark_changed();
        loop {
            if self.turn.ending.is_some() {
                ending_since.get_or_insert_with(Instant::now);
            }
            let needs_snapshot =
                self.turn.stage == Stage::Accepted && !self.turn.may_act && ending_since.is_none();
            if needs_snapshot && sent < self.input_stored {
                is_awaited.notify_one();
            }
            tokio::select! {
                biased;
                Ok(slot) = input.reserve(), if sent < self.input_stored && !needs_snapshot => {
                    slot.send(Bytes::copy_from_slice(&self.input.as_bytes()[sent..self.input_stored]));
                    sent = self.input_stored;
                }
                () = sleep_until(ending_since.unwrap_or(last_heard) + STOP_GRACE), if ending_since.is_some() => {
                    return Err(Error::failed("the agent would not stop"));
                }
                taken = &mut snapshot, if needs_snapshot => {
                    (self.turn.snapshot, self.turn.may_act) = (taken, true);
                    self.store().await?;
                }
                changed = appended.changed() => drop((changed?, self.read_log(brief).await?)),
                () = sleep_until(last_stored + TEXT_PACE), if !self.batch.entries.is_empty() => {
                    self.store().await?;
                    last_stored = Instant::now();
                }
                output = process.next() => {
                    last_heard = Instant::now();
                    match output.map_err(|error| self.notice_lost_folder(error))? {
                        Output::Attached { .. } if self.harness.boot.is_some() => {}
                        Output::Attached { boot, .. } => {
                            (self.harness.boot, spawned) = (Some(boot), Some(last_heard));
                            self.store().await?;
                        }
                        Output::Exited(exit) => return Err(ended(exit, &lines.stderr)),
                        Output::Data(lane, bytes) => {
                            let whole = lines.add(lane, &bytes);
                            if self.take(brief, whole, &mut lines).await? {
                                return Ok(true);
                            }
                        }
                    }
                    if let Some(spawned) = spawned.take_if(|_| self.turn.stage == Stage::Accepted) {
                        self.app.harness_starts.lock().insert(self.computer.clone(), spawned.elapsed());
                    }
                }
                () = sleep_until(last_heard + APPROVAL_WAIT), if !self.turn.approvals.is_empty() && !needs_snapshot => {
                    return Ok(false);
                }
            }
        }
    }

    /// A rollback can take the folder away. The next message then makes it again.
    fn notice_lost_folder(&mut self, error: Error) -> Error {
        match self.prepared_on.take_if(|_| error.message.starts_with("cannot enter")) {
            Some(_) => error.hint("send the message again, and the folder is made anew"),
            None => error,
        }
    }

    /// Returns whether the turn has ended. Mere text is left in the batch, for its pace.
    async fn take(&mut self, brief: &Brief, whole: Vec<(Vec<u8>, u64)>, lines: &mut Lines) -> Result<bool> {
        let stage = self.turn.stage;
        for (line, end) in whole {
            let mut exchange = brief.exchange(&mut self.harness, &mut self.input);
            if let Ok(line) = serde_json::from_slice(&line) {
                brief.dialect.hear(&mut exchange, &line);
            }
            self.turn.hear(brief.dialect, &mut exchange, self.conversation.mode, &mut self.batch);
            self.harness.output = end;
            match &self.batch.outcome {
                // A harness that failed before it had a session cannot take the next prompt.
                Some(Outcome::Failed { error }) if self.turn.stage != Stage::Accepted => {
                    return Err(error.clone());
                }
                Some(_) => break,
                None => {}
            }
        }
        let has_ended = self.batch.outcome.is_some();
        let is_text = self.batch.entries.iter().all(|entry| matches!(entry, Body::Text { .. }));
        let is_news =
            has_ended || !is_text || self.input.len() > self.input_stored || stage != self.turn.stage;
        if !is_news && !lines.is_far_behind() {
            return Ok(false);
        }
        self.turn.logged += std::mem::take(&mut lines.unstored);
        self.turn.check_limits(&self.input, &self.batch)?;
        self.store().await.map(|()| has_ended)
    }

    /// Looks for decisions, stops and a new mode. Returns whether the harness needs attention.
    async fn read_log(&mut self, brief: &Brief) -> Result<bool> {
        let (id, mut is_news) = (self.conversation.id.clone(), false);
        self.conversation = self.app.db.conversation_with_id(&id).await?.1;
        let waived = self.turn.approvals.iter().filter(|(_, open)| open.is_waived(self.conversation.mode));
        for approval in waived.map(|(approval, _)| *approval).collect::<Vec<_>>() {
            self.app.decide(&id, approval, NewDecision { allow: true, answers: Vec::new() }).await?;
        }
        while self.turn.seen < self.conversation.last_seq {
            let page = self.app.db.entries(&id, self.turn.seen, 256).await?;
            if page.is_empty() {
                return Err(Error::not_found("the conversation was deleted"));
            }
            for entry in page {
                self.turn.seen = entry.seq;
                // A rollback leaves a notice, and attaching shows whether the harness is still there.
                is_news |= matches!(entry.body, Body::Notice { .. });
                if !self.turn.read(
                    &entry.body,
                    brief.dialect,
                    &mut brief.exchange(&mut self.harness, &mut self.input),
                ) {
                    return Err(Error::failed("the agent could not be interrupted"));
                }
            }
        }
        if self.input.len() > self.input_stored { self.store().await.map(|()| true) } else { Ok(is_news) }
    }
}

fn ended(exit: Exit, stderr: &[u8]) -> Error {
    let why = match exit.killed {
        Some(Killed::OutOfMemory) => "out of memory".into(),
        _ => String::from_utf8_lossy(stderr),
    };
    let error = Error::not_found(format_args!("the agent ended with status {}: {}", exit.code, why.trim()));
    match exit.code {
        127 => error.hint("a computer gets the server's harnesses when it boots, so stop it and try again"),
        _ => error,
    }
}
