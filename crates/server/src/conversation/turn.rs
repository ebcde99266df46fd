//! One turn: getting the message to the harness, and what the harness says into the log.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use roost_api::conversation::{Body, Entry, Outcome};
use roost_wire::guest::{Control, Killed, Position};
use roost_wire::{Error, Kind, Result};
use tokio::time::{Instant, sleep_until};

use super::lines::Lines;
use super::progress::{Batch, Harness, Progress, Turn};
use super::{Live, claude};
use crate::App;
use crate::process::{Output, Process};

/// How long an interrupted harness has before it is killed.
const STOP_GRACE: Duration = Duration::from_secs(3);
/// After this long with nothing but an approval to wait for, the computer is let go idle.
const APPROVAL_WAIT: Duration = Duration::from_secs(30);

struct Run<'a> {
    app: &'a Arc<App>,
    id: &'a str,
    live: &'a Live,
    computer: String,
    harness: Harness,
    turn: Turn,
    /// When a new harness was spawned, until it has taken the prompt.
    spawned: Option<Instant>,
}

/// Takes up the open turn or starts the next. Returns whether there was one.
pub async fn run_next(app: &Arc<App>, id: &str, live: &Live) -> Result<bool> {
    let (computer, answered, progress) = app.db.standing(id).await?;
    let Some(Entry { seq, body: Body::Message { text, approve_all }, .. }) =
        app.db.next_message(id, answered).await?
    else {
        return Ok(false);
    };
    let Progress { harness, turn } = Progress::parse(&progress)?;
    let is_new = turn.is_none();
    let turn = turn.unwrap_or_else(|| Turn {
        message: seq,
        prompt_id: uuid::Uuid::new_v4().to_string(),
        approve_all,
        ..Turn::default()
    });
    let mut run = Run {
        app,
        id,
        live,
        computer: computer.unwrap_or_default(),
        harness: harness.unwrap_or_default(),
        turn,
        spawned: None,
    };
    let Err(error) = run.whole(&text, is_new).await else { return Ok(true) };
    if error.kind == Kind::Disconnected {
        return Err(error);
    }
    // Nobody knows what the harness has of this turn, so the next one starts another.
    let outcome = run.turn.ending.take().unwrap_or(Outcome::Failed { error });
    run.retire_harness().await;
    run.store(Batch { outcome: Some(outcome), ..Batch::default() }).await.map(|()| true)
}

impl Run<'_> {
    async fn whole(&mut self, text: &str, is_new: bool) -> Result<()> {
        let (model, prompt) =
            (self.app.model_for(claude::API).await?.model, claude::prompt(&self.turn.prompt_id, text));
        let message = self.turn.message;
        let fresh = || Harness {
            process: roost_wire::random_hex::<8>(),
            model: model.clone(),
            started_for: message,
            input: prompt.clone(),
            ..Harness::default()
        };
        if is_new {
            if self.harness.boot.is_some() && self.harness.model == model {
                self.harness.begin_turn(prompt.clone());
            } else {
                self.retire_harness().await;
                self.harness = fresh();
            }
            self.store(Batch { entries: vec![Body::TurnStarted { message }], ..Batch::default() }).await?;
        }
        match self.follow().await {
            // The last turn's harness is gone, and never saw the prompt. A new one resumes from the disk.
            Err(gone)
                if gone.kind == Kind::NotFound
                    && !self.turn.is_accepted
                    && self.harness.started_for != message
                    && self.turn.ending.is_none() =>
            {
                self.harness = fresh();
                self.store(Batch::default()).await?;
                self.follow().await
            }
            followed => followed,
        }
    }

    async fn retire_harness(&mut self) {
        let harness = std::mem::take(&mut self.harness);
        if harness.boot.is_some() {
            let (app, address) = (Arc::clone(self.app), harness.address(&self.computer));
            let kill = tokio::spawn(async move { app.control(&address, Control::Kill).await });
            let _ = tokio::time::timeout(Duration::from_secs(1), kill).await;
        }
    }

    /// Follows the harness until the turn has ended.
    async fn follow(&mut self) -> Result<()> {
        let mut appended = self.live.appended.subscribe();
        while !self.attend(&mut appended).await? {
            while !self.read_log().await? {
                appended.changed().await?;
            }
        }
        Ok(())
    }

    /// Stays attached until the turn ends, which returns true, or until it only waits for the user.
    async fn attend(&mut self, appended: &mut tokio::sync::watch::Receiver<()>) -> Result<bool> {
        let Harness { boot, model, output, input_start, .. } = &self.harness;
        let command = boot.is_none().then(|| claude::command(self.id, model.as_deref()));
        let from = Position { output: *output, input: *input_start };
        let mut process =
            Process::attach(self.app, self.harness.address(&self.computer), command, Some(from));
        let (input, mut lines, mut sent) = (process.input.clone(), Lines::starting_at(from.output), 0);
        let (mut last_heard, mut ending_since) = (Instant::now(), None);
        appended.mark_changed();
        loop {
            if self.turn.ending.is_some() {
                ending_since.get_or_insert_with(Instant::now);
            }
            tokio::select! {
                biased;
                Ok(slot) = input.reserve(), if sent < self.harness.input.len() => {
                    slot.send(Bytes::copy_from_slice(&self.harness.input.as_bytes()[sent..]));
                    sent = self.harness.input.len();
                }
                () = sleep_until(ending_since.unwrap_or(last_heard) + STOP_GRACE), if ending_since.is_some() => {
                    return Err(Error::failed("the agent would not stop"));
                }
                changed = appended.changed() => drop((changed?, self.read_log().await?)),
                output = process.next() => {
                    last_heard = Instant::now();
                    if self.take(output?, &mut lines).await? {
                        return Ok(true);
                    }
                }
                () = sleep_until(last_heard + APPROVAL_WAIT), if !self.turn.approvals.is_empty() => return Ok(false),
            }
        }
    }

    /// Returns whether the turn has ended.
    async fn take(&mut self, output: Output, lines: &mut Lines) -> Result<bool> {
        let (mut batch, queued) = (Batch::default(), self.harness.input.len());
        let was_accepted = self.turn.is_accepted;
        match output {
            Output::Attached { .. } if self.harness.boot.is_some() => return Ok(false),
            Output::Attached { boot, .. } => {
                (self.harness.boot, self.spawned) = (Some(boot), Some(Instant::now()))
            }
            Output::Exited(exit) => {
                let why = if exit.killed == Some(Killed::OutOfMemory) {
                    "out of memory".into()
                } else {
                    String::from_utf8_lossy(&lines.stderr)
                };
                return Err(Error::not_found(format_args!(
                    "the agent ended with status {}: {}",
                    exit.code,
                    why.trim()
                )));
            }
            Output::Data(lane, bytes) => {
                for (line, end) in lines.add(lane, &bytes) {
                    claude::parse(&line)
                        .into_iter()
                        .for_each(|said| self.turn.hear(said, &mut self.harness.input, &mut batch));
                    self.harness.output = end;
                    if batch.outcome.is_some() {
                        break;
                    }
                }
                if let Some(spawned) = self.spawned.take_if(|_| self.turn.is_accepted) {
                    self.app.harness_starts.lock().insert(self.computer.clone(), spawned.elapsed());
                }
                let is_news = self.harness.input.len() > queued || was_accepted != self.turn.is_accepted;
                if batch.entries.is_empty() && batch.outcome.is_none() && !is_news && !lines.is_far_behind() {
                    return Ok(false);
                }
            }
        }
        let has_ended = batch.outcome.is_some();
        if has_ended {
            // What was queued along with the end is never sent.
            self.harness.input.truncate(queued);
        }
        self.turn.logged += std::mem::take(&mut lines.unstored);
        self.turn.check_limits(&self.harness.input, &batch)?;
        self.store(batch).await.map(|()| has_ended)
    }

    /// Looks for decisions and stops. Returns whether there is now more to tell the harness.
    async fn read_log(&mut self) -> Result<bool> {
        let queued = self.harness.input.len();
        loop {
            let entries = self.app.db.entries(self.id, self.turn.seen, 256).await?;
            let Some(last) = entries.last() else { break };
            self.turn.seen = last.seq;
            entries.iter().for_each(|entry| self.turn.read(&entry.body, &mut self.harness.input));
        }
        let is_news = self.harness.input.len() > queued;
        if is_news { self.store(Batch::default()).await.map(|()| true) } else { Ok(false) }
    }

    async fn store(&mut self, Batch { mut entries, requests, outcome }: Batch) -> Result<()> {
        let has_ended = outcome.is_some();
        entries.extend(outcome.map(|outcome| Body::TurnEnded { message: self.turn.message, outcome }));
        let (harness, turn) = (&self.harness, &mut self.turn);
        let progress = |places: &[i64]| {
            if turn.seen == 0 {
                turn.seen = places.first().copied().unwrap_or(turn.message);
            }
            turn.approvals.extend(requests.into_iter().map(|(index, request)| (places[index], request)));
            Ok(serde_json::json!({ "harness": harness, "turn": Some(turn).filter(|_| !has_ended) })
                .to_string())
        };
        self.app.db.record(self.id, &entries, progress).await?;
        self.live.appended.send_replace(());
        Ok(())
    }
}
