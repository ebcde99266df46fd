//! One turn from start to end. Each arrow is a stored step.
//!
//! ```text
//! message ─▶ think ─▶ act, once for each call ─┐
//!            ▲   └──▶ answer ─▶ end            │
//!            └─────────────────────────────────┘
//! ```
//!
//! When its user or its parent writes again, a turn ends before the next thought, and the new
//! message's turn goes on from the same history.

use std::sync::Arc;

use roost_api::conversation::{Body, Conversation, Entry, Outcome};
use roost_model::{Message, Part, Prompt, Speaker};
use roost_wire::{Error, Kind, Result};

use super::Job;
use super::context::{self, QUIET, aside};
use super::log::Log;
use super::progress::{Mind, Progress, Turn};
use crate::App;
use crate::conversation::{Live, one_line};
use crate::db::User;
use crate::db::assistant::Step;
use crate::operate::TurnWatch;

/// Far more than an errand takes. It ends a model that goes round in circles.
const MAX_STEPS: u32 = 200;

pub struct Run<'a> {
    pub app: &'a Arc<App>,
    pub log: Log<'a>,
    pub user: User,
    pub conversation: Conversation,
    pub mind: Mind,
    pub turn: Turn,
    /// Its messages are the history, of which `stored` are in the database.
    pub prompt: Prompt,
    pub stored: usize,
    /// These go with the next step.
    pub entries: Vec<Body>,
    pub backgrounded: Option<Job>,
    /// Gets the computer, and brings its memory up to date. The turn's first call waits for it.
    pub warming: Option<tokio::task::JoinHandle<Result<()>>>,
}

/// Takes up the open turn or starts the next. Returns whether there was one.
pub async fn run_next(app: &Arc<App>, live: &Live, user: User, conversation: Conversation) -> Result<bool> {
    let (answered, progress) = app.db.standing(&conversation.id).await?;
    let Some(Entry { seq, at, body: Body::Message { id, source, text, attachments, approve_all } }) =
        app.db.next_message(&conversation.id, answered).await?
    else {
        return Ok(false);
    };
    let Progress { mind, turn } = Progress::parse(&progress)?;
    let prompt = context::prompt(&conversation, app.db.history(&conversation.id).await?);
    let (is_new, watch) = (turn.is_none(), TurnWatch::new(app, &user, &conversation, &id));
    let mut run = Run {
        app,
        log: Log { app, live, id: conversation.id.clone(), message: seq },
        user,
        conversation,
        mind,
        turn: turn.unwrap_or(Turn { message: seq, approve_all, ..Turn::default() }),
        stored: prompt.messages.len(),
        prompt,
        entries: Vec::from_iter(is_new.then_some(Body::TurnStarted { message: seq })),
        backgrounded: None,
        warming: None,
    };
    let mut worked = Ok(());
    if !run.log.is_stopped(seq).await? {
        run.warm_up();
        if is_new {
            worked = run.take_in(at, source.as_deref(), &text, attachments).await;
        }
        if worked.is_ok() {
            worked = watch.span.around(run.work()).await;
        }
    }
    let outcome = match worked {
        Err(error) if error.kind == Kind::Disconnected => return Err(error),
        _ if run.turn.answer.is_none() && run.log.is_stopped(seq).await? => Outcome::Stopped,
        Err(error) => Outcome::Failed { error },
        Ok(()) => Outcome::Done,
    };
    watch.ended(&outcome);
    run.end(outcome, source.is_some().then_some(&text)).await.map(|()| true)
}

impl Run<'_> {
    async fn work(&mut self) -> Result<()> {
        loop {
            if let Some(call) = self.turn.calls.front().cloned() {
                let span = self.app.watch.traces.step("execute_tool");
                span.text("gen_ai.operation.name", "execute_tool");
                span.text("gen_ai.tool.name", &format!("{:.64}", call.name));
                self.act(&call).await?;
            } else if self.turn.answer.is_some() || self.log.waiting().await?.takes_over {
                return Ok(());
            } else if self.turn.steps < MAX_STEPS {
                self.think().await?;
            } else {
                return Err(Error::failed(format_args!(
                    "the assistant took {MAX_STEPS} steps, and was not done"
                ))
                .hint("tell it to go on, or how to do better"));
            }
        }
    }

    /// `event` is what woke the agent, if that was not its user.
    async fn end(&mut self, outcome: Outcome, event: Option<&String>) -> Result<()> {
        let answer = self.turn.answer.clone().unwrap_or_default();
        let (preview, news) = match &outcome {
            Outcome::Done => {
                (answer.trim(), Some(answer.clone()).filter(|news| !["", QUIET].contains(&news.trim())))
            }
            Outcome::Stopped => ("Stopped", None),
            // A reminder must reach the user even when the model cannot.
            Outcome::Failed { error } => {
                (&*error.message, Some(format!("Failed: {error}\n{}", event.map_or("", |event| event))))
            }
        };
        let preview = Some(one_line(preview)).filter(|line| !line.is_empty());
        if outcome != Outcome::Done {
            self.abandon(if outcome == Outcome::Stopped { "was stopped" } else { "failed" }).await?;
        }
        if self.conversation.parent.is_some() {
            self.report(&outcome).await?;
        }
        self.entries.push(Body::TurnEnded { message: self.turn.message, snapshot: None, outcome });
        self.commit(preview, true).await?;
        match (&self.conversation.parent, news) {
            (Some(parent), _) => self.app.changed(parent),
            (None, Some(news)) => self.app.tell(&self.user, &self.conversation, news),
            (None, None) => {}
        }
        Ok(())
    }

    /// Leaves a history from which the next turn can go on.
    async fn abandon(&mut self, how: &str) -> Result<()> {
        if let Some(job) = self.turn.job.clone() {
            job.kill(self.app).await?;
            let effects = job.account(self.app).await?;
            self.settle(format!("The command was ended, since the turn {how}.{effects}"), true);
        }
        self.skip_calls(&format!("Not run, since the turn {how}."));
        if self.turn.is_taken_in {
            self.remember(vec![aside(&format!("That turn {how}. Take up its work again only if asked to."))]);
        }
        Ok(())
    }

    /// Has the computer ready by the time that the model wants it.
    fn warm_up(&mut self) {
        let (app, id) = (Arc::clone(self.app), self.conversation.id.clone());
        self.warming =
            Some(tokio::spawn(async move { app.refresh_memory(&app.seat(&id).await?.computer).await }));
    }

    /// Adds to the history, on the user's side.
    pub fn remember(&mut self, parts: Vec<Part>) {
        let message = Message { speaker: Speaker::User, parts };
        self.mind.tokens += message.guess_tokens();
        self.prompt.messages.push(message);
    }

    pub fn notice(&mut self, text: impl Into<String>) {
        self.entries.push(Body::Notice { text: text.into() });
    }

    pub async fn store(&mut self) -> Result<()> {
        let preview = self.entries.iter().rev().find_map(|entry| match entry {
            Body::ToolCall { title, .. } => Some(title.clone()),
            _ => None,
        });
        self.commit(preview, false).await
    }

    async fn commit(&mut self, preview: Option<String>, has_ended: bool) -> Result<()> {
        let turn = Some(&self.turn).filter(|_| !has_ended);
        let step = Step {
            entries: &self.entries,
            preview,
            progress: serde_json::json!({ "mind": self.mind, "turn": turn }).to_string(),
            history: (self.stored, &self.prompt.messages[self.stored..]),
            backgrounded: self.backgrounded.clone(),
        };
        self.app.db.step(&self.conversation, step).await?;
        self.stored = self.prompt.messages.len();
        self.backgrounded.take().into_iter().for_each(|job| job.watch(self.app));
        if !std::mem::take(&mut self.entries).is_empty() {
            self.app.changed(&self.conversation.id);
        }
        Ok(())
    }
}
