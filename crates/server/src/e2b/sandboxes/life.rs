//! Deadlines, pauses and ends. The record says what should be, and is stored before the node is told.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roost_api::computer::{Changes, Computer};
use roost_api::node::{Action, Request};
use roost_wire::{Error, Kind, Result};
use tokio::sync::MutexGuard;
use tokio_util::sync::CancellationToken;

use super::{DEFAULT_TIMEOUT, Keep, Record, Sandbox, missing};
use crate::App;
use crate::db::Owned;
use crate::e2b::time::now_ms;

/// Seconds.
const CENTURY: u64 = 100 * 366 * 24 * 3600;
const RETRY: Duration = Duration::from_secs(10);

pub fn deadline(seconds: u64) -> Result<i64> {
    if seconds > CENTURY {
        return Err(Error::invalid("a timeout is in seconds, and at most 100 years"));
    }
    Ok(now_ms() + seconds as i64 * 1000)
}

pub fn check_retention(seconds: Option<u64>) -> Result<Option<u64>> {
    if seconds.is_some_and(|seconds| !(1..=CENTURY).contains(&seconds)) {
        return Err(Error::invalid("pausedRetentionSeconds is from 1 second to 100 years, or null"));
    }
    Ok(seconds)
}

impl Record {
    /// When something next happens to it by itself.
    pub(super) fn due_ms(&self) -> Option<i64> {
        self.paused.map_or(Some(0), |_| self.retention).map(|seconds| self.ends_ms + seconds as i64 * 1000)
    }
}

impl App {
    pub fn tend_sandboxes(self: &Arc<Self>) {
        self.sandboxes.all().iter().for_each(|sandbox| sandbox.tend(self, true));
    }
}

impl Sandbox {
    pub async fn take_turn(&self) -> Result<MutexGuard<'_, ()>> {
        let turn = self.turn.lock().await;
        if self.gone.is_cancelled() { Err(missing(&self.id)) } else { Ok(turn) }
    }

    pub(super) async fn ask(&self, app: &App, action: Action) -> Result<Computer> {
        app.node.call(&Request::Act { id: self.computer.clone(), action }).await
    }

    /// Puts the computer as a paused record has it. The caller has the turn.
    pub async fn rest(&self, app: &App) -> Result<()> {
        match self.record().paused {
            Some(Keep::Memory) => self.ask(app, Action::Pause).await.map(drop),
            Some(Keep::Disk) => self.ask(app, Action::Stop).await.map(drop),
            None => Ok(()),
        }
    }

    /// The caller has the turn.
    pub(super) async fn pause(&self, app: &App, keep: Keep) -> Result<()> {
        let Record { paused: None, ends_ms, .. } = *self.record() else {
            return Err(Error::conflict(format_args!("the sandbox {} is already paused", self.id)));
        };
        self.change(app, |record| (record.paused, record.ends_ms) = (Some(keep), now_ms())).await?;
        self.run().cancel();
        if let Err(error) = self.rest(app).await {
            self.start_run(app, ends_ms).await?;
            // A client takes any conflict to mean that it is paused.
            return Err(if error.kind == Kind::Conflict { Error::failed(error) } else { error });
        }
        self.journal.note(if keep == Keep::Memory { "paused" } else { "paused without its memory" });
        Ok(())
    }

    async fn start_run(&self, app: &App, ends_ms: i64) -> Result<()> {
        self.change(app, |record| (record.paused, record.ends_ms) = (None, ends_ms)).await?;
        *self.run.lock() = self.gone.child_token();
        Ok(())
    }

    /// Never brings the deadline nearer. With `reboot`, a paused one boots from its disk, so changed.
    pub(super) async fn resume(&self, app: &App, timeout: u64, reboot: Option<Changes>) -> Result<()> {
        let (_turn, ends_ms) = (self.take_turn().await?, deadline(timeout)?);
        if self.record().paused.is_none() {
            let is_later = ends_ms > self.record().ends_ms;
            return if is_later { self.change(app, |record| record.ends_ms = ends_ms).await } else { Ok(()) };
        }
        if let Some(changes) = reboot {
            // Before the memory is given up.
            changes.applied_to(&self.ask(app, Action::Show).await?.spec)?;
            self.ask(app, Action::Stop).await?;
            self.ask(app, Action::Change(changes)).await?;
        }
        let woken = self.ask(app, Action::Wake).await?;
        self.start_run(app, deadline(timeout)?).await?;
        self.journal.note(woken.note.map_or_else(|| "resumed".to_owned(), |note| format!("resumed; {note}")));
        Ok(())
    }

    /// The run that a request may use, for which a sandbox that is set to is resumed.
    pub async fn receive(&self, app: &Arc<App>) -> Result<CancellationToken> {
        let record = self.record();
        if self.run().is_cancelled() && record.resumes_on_traffic && record.paused != Some(Keep::Disk) {
            let (app, sandbox) = (Arc::clone(app), self.clone());
            // It is seen through even if the client hangs up.
            tokio::spawn(
                async move { sandbox.resume(&app, record.timeout.max(DEFAULT_TIMEOUT), None).await },
            )
            .await??;
        }
        Some(self.run()).filter(|run| !run.is_cancelled()).ok_or_else(|| self.not_running())
    }

    /// Clients look for the words "was not found".
    pub fn not_running(&self) -> Error {
        let error = Error { kind: Kind::Disconnected, ..missing(&self.id) };
        if self.gone.is_cancelled() || self.record().paused.is_none() {
            error
        } else {
            error.hint("it is paused; connect to resume it")
        }
    }

    pub(super) async fn kill(&self, app: &App) -> Result<()> {
        self.run().cancel();
        let removed =
            app.act(&Owned { id: self.computer.clone(), network: Default::default() }, Action::Remove).await;
        if removed.is_err() && self.record().paused.is_none() {
            *self.run.lock() = self.gone.child_token();
        }
        removed.map(drop)
    }

    /// Shows it to clients, and looks after it until it is gone.
    pub(super) fn tend(&self, app: &Arc<App>, is_recovered: bool) {
        self.is_made.store(true, Ordering::Relaxed);
        let (app, sandbox) = (Arc::clone(app), self.clone());
        tokio::spawn(async move {
            // A crash may have come between a pause's record and the node.
            if is_recovered && let Ok(_turn) = sandbox.take_turn().await {
                let _ = sandbox.rest(&app).await;
            }
            // A kill must finish what it began, so only the sampling is cut short.
            tokio::join!(
                sandbox.keep_time(&app),
                sandbox.gone.run_until_cancelled(sandbox.keep_sampling(&app))
            );
        });
    }

    async fn keep_time(&self, app: &App) {
        let mut records = self.record.subscribe();
        loop {
            let left = records.borrow_and_update().due_ms().map(|due| (due - now_ms()).max(0) as u64);
            let outcome = tokio::select! {
                biased;
                () = self.gone.cancelled() => return,
                _ = records.changed() => Ok(()),
                () = self.woken.notified() => self.resume(app, DEFAULT_TIMEOUT, None).await,
                () = tokio::time::sleep(Duration::from_millis(left.unwrap_or(0))), if left.is_some() => self.time_out(app).await,
            };
            if let Err(error) = outcome
                && !self.gone.is_cancelled()
            {
                self.journal.warn(&error);
                tracing::warn!("a sandbox on {}: {error}", self.computer);
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    async fn time_out(&self, app: &App) -> Result<()> {
        let (_turn, record) = (self.take_turn().await?, self.record());
        match record.pauses.filter(|_| record.paused.is_none()) {
            _ if record.due_ms().is_none_or(|due| due > now_ms()) => Ok(()),
            Some(keep) => match self.pause(app, keep).await {
                // There is no room for its memory, and its time is up all the same.
                Err(error) if error.kind == Kind::Exhausted => self.pause(app, Keep::Disk).await,
                outcome => outcome,
            },
            None => self.kill(app).await,
        }
    }
}
