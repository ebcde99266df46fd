use roost_api::conversation::{Body, Conversation, Entry};
use roost_wire::{Error, Result};
use sqlx::{SqliteConnection, query, query_as, query_scalar};

use super::{Db, User};

type Row = (String, String, String, Option<String>);

fn conversation((id, name, agent, computer): Row) -> Conversation {
    Conversation { id, name, agent, computer }
}

fn deleted() -> Error {
    Error::not_found("the conversation was deleted")
}

impl Db {
    pub async fn conversation(&self, user: &User, name_or_id: &str) -> Result<Option<Conversation>> {
        let find = "SELECT id, name, agent, computer_id FROM conversations WHERE id = $2 AND user_id = $1
                    UNION ALL SELECT id, name, agent, computer_id FROM conversations WHERE user_id = $1 AND name = $2";
        Ok(query_as(find).bind(&user.0).bind(name_or_id).fetch_optional(&self.read).await?.map(conversation))
    }

    pub async fn conversations(&self, user: &User) -> Result<Vec<Conversation>> {
        let list = query_as(
            "SELECT id, name, agent, computer_id FROM conversations WHERE user_id = $1 ORDER BY name",
        );
        Ok(list.bind(&user.0).fetch_all(&self.read).await?.into_iter().map(conversation).collect())
    }

    pub async fn conversations_on(&self, computer: &str) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT id FROM conversations WHERE computer_id = $1")
            .bind(computer)
            .fetch_all(&self.read)
            .await?)
    }

    pub async fn unfinished_conversations(&self) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT id FROM conversations WHERE last_message > last_answered")
            .fetch_all(&self.read)
            .await?)
    }

    /// Adds the conversation, or moves it to another computer.
    pub async fn set_conversation(&self, user: &User, new: &Conversation) -> Result<()> {
        let set =
            "INSERT INTO conversations (id, user_id, name, agent, computer_id) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (id) DO UPDATE SET computer_id = $5";
        let set = query(set).bind(&new.id).bind(&user.0).bind(&new.name).bind(&new.agent).bind(&new.computer);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_conversation(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM conversations WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }

    /// Its computer, the last message that has been answered, and its progress.
    pub async fn standing(&self, id: &str) -> Result<(Option<String>, i64, String)> {
        let find =
            query_as("SELECT computer_id, last_answered, progress FROM conversations WHERE id = $1").bind(id);
        find.fetch_optional(&self.read).await?.ok_or_else(deleted)
    }

    pub async fn entries(&self, id: &str, after: i64, limit: i64) -> Result<Vec<Entry>> {
        let list =
            "SELECT seq, at, body FROM entries WHERE conversation_id = $1 AND seq > $2 ORDER BY seq LIMIT $3";
        let rows: Vec<(_, i64, String)> =
            query_as(list).bind(id).bind(after).bind(limit).fetch_all(&self.read).await?;
        rows.into_iter()
            .map(|(seq, at, body)| Ok(Entry { seq, at: at as u64, body: serde_json::from_str(&body)? }))
            .collect()
    }

    /// The first message after `after`.
    pub async fn next_message(&self, id: &str, after: i64) -> Result<Option<Entry>> {
        let find =
            "SELECT MIN(seq) FROM entries WHERE conversation_id = $1 AND seq > $2 AND once LIKE 'message %'";
        let seq: Option<i64> = query_scalar(find).bind(id).bind(after).fetch_one(&self.read).await?;
        let Some(seq) = seq else { return Ok(None) };
        Ok(self.entries(id, seq - 1, 1).await?.pop())
    }

    pub async fn find_once(&self, id: &str, once: &str) -> Result<Option<i64>> {
        Ok(query_scalar(FIND_ONCE).bind(id).bind(once).fetch_optional(&self.read).await?)
    }

    /// Appends the entry, unless one with the same `once` is there. Returns the place of either.
    pub async fn append(&self, id: &str, once: Option<&str>, body: &Body) -> Result<i64> {
        let mut tx = self.write.begin().await?;
        let known = query_scalar(FIND_ONCE).bind(id).bind(once).fetch_optional(&mut *tx).await?;
        let seq = if let Some(seq) = known { seq } else { insert(&mut tx, id, once, body).await? };
        Ok(tx.commit().await.map(|()| seq)?)
    }

    /// Appends entries and stores the progress that they lead to, as one step. `progress` is given
    /// their places.
    pub async fn record(
        &self,
        id: &str,
        bodies: &[Body],
        progress: impl FnOnce(&[i64]) -> Result<String>,
    ) -> Result<()> {
        let (mut tx, mut places) = (self.write.begin().await?, Vec::new());
        for body in bodies {
            places.push(insert(&mut tx, id, None, body).await?);
        }
        query("UPDATE conversations SET progress = $2 WHERE id = $1")
            .bind(id)
            .bind(progress(&places)?)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }
}

const FIND_ONCE: &str = "SELECT seq FROM entries WHERE conversation_id = $1 AND once = $2";

async fn insert(tx: &mut SqliteConnection, id: &str, once: Option<&str>, body: &Body) -> Result<i64> {
    let advance = "UPDATE conversations SET last_seq = last_seq + 1,
                       last_message = CASE WHEN $2 THEN last_seq + 1 ELSE last_message END,
                       last_answered = COALESCE($3, last_answered)
                   WHERE id = $1 RETURNING last_seq";
    let answers = if let Body::TurnEnded { message, .. } = body { Some(message) } else { None };
    let advance = query_scalar(advance).bind(id).bind(matches!(body, Body::Message { .. })).bind(answers);
    let seq: i64 = advance.fetch_all(&mut *tx).await?.pop().ok_or_else(deleted)?;
    let add = query("INSERT INTO entries (conversation_id, seq, at, once, body) VALUES ($1, $2, $3, $4, $5)");
    add.bind(id)
        .bind(seq)
        .bind(roost_api::now() as i64)
        .bind(once)
        .bind(serde_json::to_string(body)?)
        .execute(tx)
        .await?;
    Ok(seq)
}
