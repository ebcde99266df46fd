//! The life of task agents: they are spawned, report, hold, and are cleaned up.

use std::sync::Arc;

use roost_api::conversation::{ASSISTANT, Body, Conversation, Outcome, Task};
use roost_api::network::Answer;
use roost_wire::{Error, Result};

use super::messages::Letter;
use super::turn::Run;
use crate::browser::Holder;
use crate::conversation::blank;
use crate::db::User;
use crate::{App, Boxed};

/// For one conversation. Each has a computer.
const MAX_TASKS: i64 = 8;
const MAX_NAME: usize = 32;

pub fn dismissed() -> Error {
    Error::conflict("that task agent has been cleaned up").hint("write to the assistant instead")
}

impl App {
    pub(super) async fn live_task(&self, parent: &str, name: &str) -> Result<Option<Task>> {
        Ok(self.db.live_tasks(parent).await?.into_iter().find(|task| task.task == name))
    }

    /// Returns its conversation, which has no message yet.
    pub(super) async fn add_task(
        &self,
        user: &User,
        parent: &str,
        task: &str,
        image: Option<&str>,
    ) -> Result<Task> {
        let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        if !(1..=MAX_NAME).contains(&task.len()) || !task.chars().all(is_plain) {
            return Err(Error::invalid(format_args!(
                "a task agent's name is 1 to {MAX_NAME} of a-z, 0-9 and `-`"
            )));
        }
        let name = format!("{task} ({})", roost_wire::random_hex::<4>());
        let conversation = Conversation { parent: Some(parent.to_owned()), ..blank(name, ASSISTANT) };
        let new = Task { task: task.to_owned(), is_dismissed: false, conversation };
        self.db.add_task(user, &new, image, MAX_TASKS).await?;
        self.changed(parent);
        Ok(new)
    }

    /// Ends all that goes on for the conversation besides its own turn. Nobody is woken to hear of it.
    pub async fn stop_helpers(self: &Arc<Self>, conversation: &Conversation) -> Result<()> {
        for Task { conversation: task, .. } in self.db.live_tasks(&conversation.id).await? {
            self.stop_turns(&task.id).await?;
            self.stop_jobs(&task).await?;
        }
        self.stop_jobs(conversation).await
    }

    /// The last goes first, so that none starts meanwhile.
    async fn stop_turns(&self, id: &str) -> Result<()> {
        let mut places = vec![self.db.standing(id).await?.0];
        while let Some(next) = self.db.next_message(id, places[places.len() - 1]).await? {
            places.push(next.seq);
        }
        for message in places.into_iter().skip(1).rev() {
            self.append(id, Some(&format!("stop {message}")), &Body::Stop { message }).await?;
        }
        Ok(())
    }

    async fn stop_jobs(self: &Arc<Self>, conversation: &Conversation) -> Result<()> {
        for job in self.db.jobs(Some(&conversation.id)).await? {
            self.db.end_job(&job, None).await?;
            job.kill(self).await?;
        }
        if let Some(computer) = &conversation.computer {
            self.close_requests(computer, Answer::No, |_| true).await?;
        }
        self.changed(conversation.family());
        Ok(())
    }

    /// Ends a task agent's work and removes its computer. Its log stays. Safe to repeat.
    pub(super) async fn dismiss(self: &Arc<Self>, task: &Conversation) -> Result<()> {
        self.db.dismiss_task(&task.id).await?;
        self.halt(task).await?;
        self.db.remove_history(&task.id).await
    }

    fn halt<'a>(self: &'a Arc<Self>, conversation: &'a Conversation) -> Boxed<'a, ()> {
        Box::pin(async move {
            self.stop_jobs(conversation).await?;
            self.stop_turns(&conversation.id).await?;
            let live = self.conversations.live(&conversation.id);
            let _working = live.working.lock().await;
            self.end_leases_of(Holder::Agent(conversation.id.clone())).await;
            self.unseat(&conversation.id).await
        })
    }

    /// Comes before the conversation is deleted.
    pub async fn remove_assistant(self: &Arc<Self>, conversation: &Conversation) -> Result<()> {
        self.stop_turns(&conversation.id).await?;
        for task in self.db.live_tasks(&conversation.id).await? {
            self.dismiss(&task.conversation).await?;
        }
        self.halt(conversation).await
    }

    /// The parent reads the memory that the task agent has written by then.
    pub(super) async fn report(self: &Arc<Self>, task: &Task, letter: Letter<'_>) -> Result<()> {
        let Task { task: name, conversation, .. } = task;
        let mut text = letter.text.to_owned();
        if let Some(computer) = &conversation.computer
            && let Err(error) = self.refresh_memory(computer).await
        {
            text += &format!("\n\n[Its changes to memory have not been saved yet: {error}]");
        }
        let source = &format!("task {name}");
        self.send_letter(conversation.family(), Letter { source, text: &text, ..letter }).await.map(drop)
    }
}

impl Run<'_> {
    /// A task agent's last reply is its report, unless its last command was one.
    pub async fn report(&self, outcome: &Outcome) -> Result<()> {
        let (id, turn) = (&self.conversation.id, &self.turn);
        let reported = self.app.db.reported_at(id).await?;
        let (how, text) = match (outcome, &turn.answer) {
            (Outcome::Failed { error }, _) => {
                ("failed", format!("This task agent failed, and holds: {error}"))
            }
            (Outcome::Done, Some(answer)) if turn.last_call.is_none_or(|call| reported <= call) => {
                ("done", answer.clone())
            }
            _ => return Ok(()),
        };
        let once = &format!("{id} {} {how}", turn.message);
        let letter = Letter { once, text: &text, approve_all: turn.approve_all, ..Letter::default() };
        self.app.report(&self.app.db.task(id).await?, letter).await
    }
}
