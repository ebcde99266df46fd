//! One turn from start to end, and storing how far it has come.
//!
//! ```text
//! clone ─ set up ─ deliver attachments ─ prompt ─ follow the harness
//! └──── prepare.rs, where need be ────┘           └─── follow.rs ───┘
//! ```

use std::sync::Arc;
use std::time::Duration;

use roost_api::conversation::{Attachment, Body, Conversation, Entry, Outcome};
use roost_wire::guest::Control;
use roost_wire::{Error, Kind, Result};

use super::Live;
use super::agents::Setting;
use super::dialect::{self, Dialect, Exchange, Prompt, State};
use super::progress::{Batch, Progress, Running, Stage, Turn};
use crate::App;
use crate::db::User;
use crate::operate::TurnWatch;
use crate::process::Address;

/// What a dialect remembers is written with every batch, and a guest has a say in it.
const MAX_PROGRESS: usize = 4 << 20;

pub struct Run<'a> {
    pub app: &'a Arc<App>,
    pub live: &'a Live,
    pub user: User,
    pub conversation: Conversation,
    pub computer: String,
    pub prepared_on: Option<String>,
    pub harness: Running,
    pub turn: Turn,
    /// All that the harness is told in this turn, and how much of that has been stored.
    pub input: String,
    pub input_stored: usize,
    pub batch: Batch,
    watch: TurnWatch,
}

/// What stays the same for all of a turn.
pub struct Brief {
    pub dialect: &'static dyn Dialect,
    pub setting: Setting,
    pub prompt: Prompt,
}

impl Brief {
    pub fn exchange<'a>(&'a self, harness: &'a mut Running, input: &'a mut String) -> Exchange<'a> {
        Exchange {
            setting: &self.setting,
            prompt: &self.prompt,
            state: &mut harness.state,
            input,
            said: Vec::new(),
        }
    }
}

/// Takes up the open turn or starts the next. Returns whether there was one.
pub async fn run_next(app: &Arc<App>, id: &str, live: &Live) -> Result<bool> {
    let (user, conversation) = app.db.conversation_with_id(id).await?;
    if conversation.is_assistants() {
        return crate::assistant::run_next(app, live, user, conversation).await;
    }
    let (answered, progress) = app.db.standing(id).await?;
    let Some(Entry { seq, body: Body::Message { id: message, text, attachments, approve_all, .. }, .. }) =
        app.db.next_message(id, answered).await?
    else {
        return Ok(false);
    };
    let Progress { prepared_on, harness, turn } = Progress::parse(&progress)?;
    let (mut batch, mut input) = (Batch::default(), String::new());
    let turn = if let Some(turn) = turn {
        input = app.db.input(id).await?;
        turn
    } else {
        batch.entries.push(Body::TurnStarted { message: seq });
        let prompt_id = uuid::Uuid::new_v4().to_string();
        Turn { message: seq, prompt_id, approve_all, seen: conversation.last_seq, ..Turn::default() }
    };
    let (computer, input_stored) = (conversation.computer.clone().unwrap_or_default(), input.len());
    let mut run = Run {
        watch: TurnWatch::new(app, &user, &conversation, &message),
        app,
        live,
        user,
        conversation,
        computer,
        prepared_on,
        harness,
        turn,
        input,
        input_stored,
        batch,
    };
    let Err(error) = run.whole(text, &attachments).await else { return Ok(true) };
    if error.kind == Kind::Disconnected {
        return Err(error);
    }
    if run.turn.stage >= Stage::Prompted {
        // Nobody knows what the harness has of this turn, so the next one starts another.
        run.retire_harness().await;
    }
    run.turn.approvals.clear();
    run.batch.outcome = run.turn.ending.take().or(Some(Outcome::Failed { error }));
    run.store().await.map(|()| true)
}

impl Run<'_> {
    async fn whole(&mut self, text: String, attachments: &[Attachment]) -> Result<()> {
        if self.turn.stage < Stage::Prompted {
            self.check_wanted().await?;
        }
        let setting = self.app.setting(&self.user, &self.conversation).await?;
        self.prepare(&setting, attachments).await?;
        let prompt = self.compose(text, attachments).await?;
        let brief = Brief { dialect: dialect::of(&setting.harness), setting, prompt };
        if self.turn.stage < Stage::Prompted {
            self.turn.stage = Stage::Prompted;
            if self.harness.boot.is_some() && self.harness.fingerprint == brief.setting.fingerprint()? {
                brief.dialect.prompt(&mut brief.exchange(&mut self.harness, &mut self.input));
                self.store().await?;
            } else {
                self.retire_harness().await;
                self.greet(&brief).await?;
            }
        }
        match self.follow(&brief).await {
            // The last turn's harness is gone, and never saw the prompt. A new one resumes from the disk.
            Err(gone)
                if gone.kind == Kind::NotFound
                    && self.turn.stage != Stage::Accepted
                    && self.harness.started_for != self.turn.message
                    && self.turn.ending.is_none() =>
            {
                self.greet(&brief).await?;
                self.follow(&brief).await
            }
            followed => followed,
        }
    }

    /// For the stages in which there is no harness to interrupt.
    pub async fn check_wanted(&mut self) -> Result<()> {
        let stop = format!("stop {}", self.turn.message);
        if self.app.db.find_once(&self.conversation.id, &stop).await?.is_none() {
            return Ok(());
        }
        self.turn.ending = Some(Outcome::Stopped);
        Err(Error::failed("the turn was stopped"))
    }

    async fn greet(&mut self, brief: &Brief) -> Result<()> {
        self.harness = Running {
            process: roost_wire::random_hex::<8>(),
            fingerprint: brief.setting.fingerprint()?,
            started_for: self.turn.message,
            state: State::resuming(self.harness.state.session.take()),
            ..Running::default()
        };
        (self.input, self.input_stored) = Default::default();
        tokio::spawn(Arc::clone(self.app).retire_idle_harnesses(self.computer.clone()));
        brief.dialect.greet(&mut brief.exchange(&mut self.harness, &mut self.input));
        self.store().await
    }

    async fn retire_harness(&mut self) {
        let state = State::resuming(self.harness.state.session.take());
        let harness = std::mem::replace(&mut self.harness, Running { state, ..Running::default() });
        if !harness.process.is_empty() {
            self.kill(harness.address(&self.computer)).await;
        }
    }

    /// Does not wait long for a computer that is not answering.
    pub async fn kill(&self, address: Address) {
        let app = Arc::clone(self.app);
        let kill = tokio::spawn(async move { app.control(&address, Control::Kill).await });
        let _ = tokio::time::timeout(Duration::from_secs(1), kill).await;
    }

    /// Stores the batch, the new input and the progress that they lead to, as one step.
    pub async fn store(&mut self) -> Result<()> {
        if serde_json::to_vec(&(&self.harness, &self.turn))?.len() > MAX_PROGRESS {
            return Err(Error::failed("the agent has too many tools and questions open at once"));
        }
        let Batch { mut entries, opened, outcome } = std::mem::take(&mut self.batch);
        let (turn, has_ended) = (&mut self.turn, outcome.is_some());
        if let Some(outcome) = outcome {
            self.watch.ended(&outcome);
            entries.push(Body::TurnEnded { message: turn.message, snapshot: turn.snapshot.take(), outcome });
            self.harness.input_start += self.input.len() as u64;
            self.harness.state.turn = Default::default();
        }
        let preview = entries.iter().rev().find_map(|entry| turn.preview(entry));
        let news = entries.iter().rev().find_map(|entry| Some((headline(entry)?, turn.preview(entry)?)));
        let progress = |places: &[i64]| {
            // Its own entries need not be read back.
            if places.first() == Some(&(turn.seen + 1)) {
                turn.seen += places.len() as i64;
            }
            turn.approvals.extend(opened.into_iter().map(|(index, open)| (places[index], open)));
            let turn = Some(turn).filter(|_| !has_ended);
            serde_json::json!({ "prepared_on": self.prepared_on, "harness": self.harness, "turn": turn })
                .to_string()
        };
        let input = if has_ended { (0, "") } else { (self.input_stored, &self.input[self.input_stored..]) };
        self.app.db.record(&self.conversation.id, &entries, preview, input, progress).await?;
        self.input_stored = self.input.len();
        if !entries.is_empty() {
            self.app.changed(&self.conversation.id);
        }
        if let Some((headline, line)) = news {
            self.app.tell(&self.user, &self.conversation, format!("{headline}{line}"));
        }
        Ok(())
    }
}

/// How a notification starts, for the entries that deserve one.
fn headline(entry: &Body) -> Option<&'static str> {
    match entry {
        Body::Approval { .. } => Some("Approve? "),
        Body::TurnEnded { outcome: Outcome::Failed { .. }, .. } => Some("Failed: "),
        Body::Question { .. } | Body::TurnEnded { outcome: Outcome::Done, .. } => Some(""),
        _ => None,
    }
}
