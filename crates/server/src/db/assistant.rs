//! Queries for the assistant's histories, task agents and background commands.

use roost_api::conversation::{ASSISTANT, Body, Conversation, Task};
use roost_db::{query, query_as, query_scalar};
use roost_model::Message;
use roost_wire::{Error, Result};

use super::conversations::{insert, now_ms, set_progress};
use super::{Db, User};
use crate::assistant::Job;

/// What one step of an agent changes. All of it is stored, or none.
pub struct Step<'a> {
    pub entries: &'a [Body],
    pub preview: Option<String>,
    pub progress: String,
    /// These replace the history from that place on.
    pub history: (usize, &'a [Message]),
    pub backgrounded: Option<Job>,
}

impl Db {
    pub async fn history(&self, id: &str) -> Result<Vec<Message>> {
        let list = query_scalar("SELECT message FROM history WHERE conversation_id = $1 ORDER BY number");
        let rows: Vec<String> = list.bind(id).fetch_all(&self.read).await?;
        rows.iter().map(|message| Ok(serde_json::from_str(message)?)).collect()
    }

    pub async fn step(&self, conversation: &Conversation, step: Step<'_>) -> Result<()> {
        let Step { entries, preview, progress, history: (start, messages), backgrounded } = step;
        let (id, mut tx) = (&conversation.id, self.write.begin().await?);
        set_progress(&mut tx, id, entries, preview, |_| progress).await?;
        if start == 0 {
            query("DELETE FROM history WHERE conversation_id = $1").bind(id).execute(&mut *tx).await?;
        }
        for (number, message) in (start as i64..).zip(messages) {
            let add = query("INSERT INTO history (conversation_id, number, message) VALUES ($1, $2, $3)");
            add.bind(id).bind(number).bind(serde_json::to_string(message)?).execute(&mut *tx).await?;
        }
        if let Some(job) = backgrounded {
            let add =
                query("INSERT INTO jobs (process, conversation_id, family_id, job) VALUES ($1, $2, $3, $4)");
            let add = add.bind(&job.process).bind(id).bind(conversation.family());
            add.bind(serde_json::to_string(&job)?).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// Those of one conversation, or of all.
    pub async fn jobs(&self, conversation: Option<&str>) -> Result<Vec<Job>> {
        let list = query_scalar("SELECT job FROM jobs WHERE $1 IS NULL OR conversation_id = $1");
        let rows: Vec<String> = list.bind(conversation).fetch_all(&self.read).await?;
        rows.iter().map(|job| Ok(serde_json::from_str(job)?)).collect()
    }

    /// Returns whether it was still there. Only then is the message appended.
    pub async fn end_job(&self, job: &Job, message: Option<&Body>) -> Result<bool> {
        let mut tx = self.write.begin().await?;
        let removed =
            query("DELETE FROM jobs WHERE process = $1").bind(&job.process).execute(&mut *tx).await?;
        if let Some(message) = message.filter(|_| removed.rows_affected() > 0) {
            insert(&mut tx, &job.agent, Some(&format!("message {}", job.process)), message).await?;
        }
        Ok(tx.commit().await.map(|()| removed.rows_affected() > 0)?)
    }

    /// The id, parent and progress of the assistant's conversation that has the computer.
    pub async fn assistant_on(&self, computer: &str) -> Result<Option<(String, Option<String>, String)>> {
        let find = query_as(
            "SELECT id, parent_id, progress FROM conversations WHERE computer_id = $1 AND agent = $2",
        );
        Ok(find.bind(computer).bind(ASSISTANT).fetch_optional(&self.read).await?)
    }

    pub async fn set_assistants_computer(&self, id: &str, computer: &str) -> Result<()> {
        let set = query("UPDATE conversations SET computer_id = $2 WHERE id = $1").bind(id).bind(computer);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    /// Adds the task with its entry in the parent's log, unless the parent has `most` of them.
    pub async fn add_task(&self, user: &User, new: &Task, image: Option<&str>, most: i64) -> Result<()> {
        let (Task { task, conversation, .. }, mut tx) = (new, self.write.begin().await?);
        let (id, parent) = (&conversation.id, conversation.family());
        let count = query_scalar("SELECT COUNT(*) FROM tasks WHERE parent_id = $1 AND dismissed_at IS NULL");
        if most <= count.bind(parent).fetch_one(&mut *tx).await? {
            return Err(Error::conflict(format_args!("there are already {most} task agents"))
                .hint("clean up those that hold; `tools agent_message list` shows them"));
        }
        let add = "INSERT INTO conversations (id, user_id, name, agent, parent_id, folder, updated_ms)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let add = query(add).bind(id).bind(&user.0).bind(&conversation.name).bind(ASSISTANT).bind(parent);
        add.bind(&conversation.folder).bind(now_ms()).execute(&mut *tx).await?;
        let add =
            query("INSERT INTO tasks (conversation_id, parent_id, name, image) VALUES ($1, $2, $3, $4)");
        add.bind(id).bind(parent).bind(task).bind(image).execute(&mut *tx).await?;
        insert(&mut tx, parent, None, &Body::Task { task: task.clone(), conversation: id.clone() }).await?;
        Ok(tx.commit().await?)
    }

    pub async fn task(&self, id: &str) -> Result<Task> {
        let conversation = self.conversation_with_id(id).await?.1;
        let find = query_as("SELECT name, dismissed_at FROM tasks WHERE conversation_id = $1").bind(id);
        let (task, dismissed_at): (_, Option<i64>) = find.fetch_one(&self.read).await?;
        Ok(Task { task, is_dismissed: dismissed_at.is_some(), conversation })
    }

    /// Those that have not been cleaned up.
    pub async fn live_tasks(&self, parent: &str) -> Result<Vec<Task>> {
        let list =
            "SELECT conversation_id FROM tasks WHERE parent_id = $1 AND dismissed_at IS NULL ORDER BY name";
        self.tasks_with(query_scalar(list).bind(parent).fetch_all(&self.read).await?).await
    }

    /// The newest first.
    pub async fn recent_tasks(&self, parent: &str, limit: i64) -> Result<Vec<Task>> {
        let list = "SELECT id FROM conversations WHERE parent_id = $1 ORDER BY updated_ms DESC LIMIT $2";
        self.tasks_with(query_scalar(list).bind(parent).bind(limit).fetch_all(&self.read).await?).await
    }

    /// Those whose clean-up was cut short.
    pub async fn half_dismissed_tasks(&self) -> Result<Vec<Task>> {
        let list = "SELECT id FROM conversations JOIN tasks ON conversation_id = id
                    WHERE computer_id IS NOT NULL AND dismissed_at IS NOT NULL";
        self.tasks_with(query_scalar(list).fetch_all(&self.read).await?).await
    }

    async fn tasks_with(&self, ids: Vec<String>) -> Result<Vec<Task>> {
        futures_util::future::try_join_all(ids.iter().map(|id| self.task(id))).await
    }

    pub async fn task_image(&self, id: &str) -> Result<Option<String>> {
        let find = query_scalar("SELECT image FROM tasks WHERE conversation_id = $1").bind(id);
        Ok(find.fetch_optional(&self.read).await?.flatten())
    }

    pub async fn dismiss_task(&self, id: &str) -> Result<()> {
        let set = query("UPDATE tasks SET dismissed_at = $2 WHERE conversation_id = $1").bind(id);
        Ok(set.bind(roost_api::now() as i64).execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_history(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM history WHERE conversation_id = $1")
            .bind(id)
            .execute(&self.write)
            .await
            .map(drop)?)
    }

    pub async fn forgettings(&self, user: &User) -> Result<i64> {
        let count = query_scalar("SELECT COUNT(*) FROM forgettings WHERE user_id = $1").bind(&user.0);
        Ok(count.fetch_one(&self.read).await?)
    }

    pub async fn add_forgetting(&self, user: &User) -> Result<()> {
        let add = query("INSERT INTO forgettings (user_id) VALUES ($1)").bind(&user.0);
        Ok(add.execute(&self.write).await.map(drop)?)
    }

    pub async fn reported_at(&self, id: &str) -> Result<i64> {
        let find = query_scalar("SELECT reported_at FROM tasks WHERE conversation_id = $1").bind(id);
        Ok(find.fetch_one(&self.read).await?)
    }

    pub async fn set_reported(&self, id: &str, seq: i64) -> Result<()> {
        let set = query("UPDATE tasks SET reported_at = $2 WHERE conversation_id = $1").bind(id).bind(seq);
        Ok(set.execute(&self.write).await.map(drop)?)
    }
}
