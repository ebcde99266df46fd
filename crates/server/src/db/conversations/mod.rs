//! Queries for conversations, and for what belongs to them.

mod belongings;
mod entries;

use roost_api::conversation::{ASSISTANT, Conversation, ConversationChanges, Status};
use roost_db::{Row, query, query_as, query_scalar};
use roost_wire::{Error, Result};

pub(super) use self::entries::{insert, set_progress};
use super::{Db, User};
use crate::Boxed;

macro_rules! select {
    ($rest:literal) => {
        query(concat!(
            "SELECT id, user_id, name, agent, parent_id, computer_id, mode, folder, repository, branch, environment,
                 preview, updated_ms, last_seq, settled, waiting,
                 last_message > last_answered
                     OR EXISTS (SELECT 1 FROM conversations child
                                WHERE child.parent_id = conversations.id AND child.last_message > child.last_answered)
                     OR EXISTS (SELECT 1 FROM jobs WHERE conversations.id IN (conversation_id, family_id)) AS is_working,
                 (SELECT CAST(COALESCE(SUM(micros), 0) AS BIGINT) FROM spending
                  WHERE conversation_id = conversations.id) AS micros
             FROM conversations WHERE ",
            $rest
        ))
    };
}

fn conversation(row: &Row) -> Result<Conversation> {
    let agent: String = row.try_get("agent")?;
    Ok(Conversation {
        id: row.try_get("id")?,
        name: row.try_get("name")?,
        parent: row.try_get("parent_id")?,
        computer: row.try_get("computer_id")?,
        mode: row.try_get::<String>("mode")?.parse()?,
        status: match (row.try_get("is_working")?, row.try_get::<i64>("waiting")?) {
            (true, 1..) => Status::NeedsYou,
            (false, 1..) if agent == ASSISTANT => Status::NeedsYou,
            (true, _) => Status::Working,
            (false, _) => row.try_get::<String>("settled")?.parse()?,
        },
        preview: row.try_get("preview")?,
        updated_at: row.try_get::<i64>("updated_ms")? as u64 / 1000,
        last_seq: row.try_get("last_seq")?,
        cost: row.try_get::<i64>("micros")? as f64 / 1e6,
        folder: row.try_get("folder")?,
        repository: row.try_get("repository")?,
        branch: row.try_get("branch")?,
        environment: row.try_get("environment")?,
        agent,
    })
}

fn deleted() -> Error {
    Error::not_found("the conversation was deleted")
}

pub(super) fn now_ms() -> i64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64
}

impl Db {
    pub async fn conversation(&self, user: &User, name_or_id: &str) -> Result<Option<Conversation>> {
        let find = select!("user_id = $1 AND (id = $2 OR name = $2) ORDER BY id = $2 DESC");
        find.bind(&user.0)
            .bind(name_or_id)
            .fetch_optional(&self.read)
            .await?
            .as_ref()
            .map(conversation)
            .transpose()
    }

    /// For the server's own use. It says whose the conversation is.
    pub fn conversation_with_id<'a>(&'a self, id: &'a str) -> Boxed<'a, (User, Conversation)> {
        Box::pin(async move {
            let row = select!("id = $1").bind(id).fetch_optional(&self.read).await?.ok_or_else(deleted)?;
            Ok((User(row.try_get("user_id")?), conversation(&row)?))
        })
    }

    /// The newest first.
    pub async fn conversations(&self, user: &User) -> Result<Vec<Conversation>> {
        let list = select!("user_id = $1 AND parent_id IS NULL ORDER BY updated_ms DESC").bind(&user.0);
        list.fetch_all(&self.read).await?.iter().map(conversation).collect()
    }

    pub async fn conversations_on(&self, computer: &str) -> Result<Vec<String>> {
        let list = query_scalar("SELECT id FROM conversations WHERE computer_id = $1").bind(computer);
        Ok(list.fetch_all(&self.read).await?)
    }

    /// Those that have had a turn and are in none, the newest first.
    pub async fn idle_conversations_on(&self, computer: &str) -> Result<Vec<String>> {
        let list = "SELECT id FROM conversations
                    WHERE computer_id = $1 AND last_answered > 0 AND last_answered = last_message ORDER BY updated_ms DESC";
        Ok(query_scalar(list).bind(computer).fetch_all(&self.read).await?)
    }

    pub async fn folders_on(&self, computer: Option<&str>) -> Result<Vec<String>> {
        let list = query_scalar("SELECT folder FROM conversations WHERE computer_id = $1").bind(computer);
        Ok(list.fetch_all(&self.read).await?)
    }

    pub async fn unfinished_conversations(&self) -> Result<Vec<String>> {
        let list = query_scalar("SELECT id FROM conversations WHERE last_message > last_answered");
        Ok(list.fetch_all(&self.read).await?)
    }

    /// Adds the conversation, or moves it to another computer.
    pub async fn set_conversation(&self, user: &User, new: &Conversation) -> Result<()> {
        let set = "INSERT INTO conversations
                       (id, user_id, name, agent, computer_id, mode, folder, repository, branch, environment, updated_ms)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)
                   ON CONFLICT (id) DO UPDATE SET computer_id = $5";
        let set = query(set).bind(&new.id).bind(&user.0).bind(&new.name).bind(&new.agent).bind(&new.computer);
        let set = set.bind(new.mode.to_string()).bind(&new.folder).bind(&new.repository).bind(&new.branch);
        Ok(set.bind(&new.environment).bind(now_ms()).execute(&self.write).await.map(drop)?)
    }

    pub async fn change_conversation(&self, id: &str, changes: &ConversationChanges) -> Result<()> {
        let change =
            "UPDATE conversations SET name = COALESCE($2, name), mode = COALESCE($3, mode) WHERE id = $1";
        let change =
            query(change).bind(id).bind(&changes.name).bind(changes.mode.map(|mode| mode.to_string()));
        match change.execute(&self.write).await {
            Err(roost_db::Error::Database(taken)) if taken.is_unique_violation() => {
                Err(Error::conflict("another conversation has that name"))
            }
            changed => Ok(changed.map(drop)?),
        }
    }

    pub async fn remove_conversation(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM conversations WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }

    /// The last message that has been answered, and the progress.
    pub async fn standing(&self, id: &str) -> Result<(i64, String)> {
        let find = query_as("SELECT last_answered, progress FROM conversations WHERE id = $1").bind(id);
        find.fetch_optional(&self.read).await?.ok_or_else(deleted)
    }
}
