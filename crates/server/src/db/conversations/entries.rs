//! The log. Every read is a range of its key, so a long log is as quick as a short one.

use roost_api::conversation::{Body, Entry, Outcome, Status};
use roost_db::{Transaction, query, query_as, query_scalar};
use roost_wire::Result;

use super::{Db, deleted, now_ms};
use crate::conversation::one_line;

/// A page ends early once it is this large.
const MAX_PAGE: usize = 4 << 20;
const FIND_ONCE: &str = "SELECT seq FROM entries WHERE conversation_id = $1 AND once = $2";

impl Db {
    pub async fn entries(&self, id: &str, after: i64, limit: i64) -> Result<Vec<Entry>> {
        let list =
            "SELECT seq, at, body FROM entries WHERE conversation_id = $1 AND seq > $2 ORDER BY seq LIMIT $3";
        self.page(list, id, after, limit).await
    }

    /// The last ones before `before`, the oldest first.
    pub async fn entries_before(&self, id: &str, before: i64, limit: i64) -> Result<Vec<Entry>> {
        let list = "SELECT seq, at, body FROM entries WHERE conversation_id = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3";
        Ok(self.page(list, id, before, limit).await?.into_iter().rev().collect())
    }

    async fn page(&self, list: &'static str, id: &str, from: i64, limit: i64) -> Result<Vec<Entry>> {
        let rows =
            query_as(list).bind(id).bind(from).bind(limit).up_to(MAX_PAGE).fetch_all(&self.read).await?;
        let entry = |(seq, at, body): (_, i64, String)| {
            Ok(Entry { seq, at: at as u64, body: serde_json::from_str(&body)? })
        };
        rows.into_iter().map(entry).collect()
    }

    /// The first message after `after`.
    pub async fn next_message(&self, id: &str, after: i64) -> Result<Option<Entry>> {
        let find = "SELECT seq, at, body FROM entries
                    WHERE conversation_id = $1 AND seq > $2 AND once LIKE 'message %' ORDER BY seq LIMIT $3";
        Ok(self.page(find, id, after, 1).await?.pop())
    }

    /// The entry that ended a message's turn.
    pub async fn end_of(&self, id: &str, message: i64) -> Result<Option<Body>> {
        let Some(seq) = self.find_once(id, &format!("end {message}")).await? else { return Ok(None) };
        Ok(self.entries(id, seq - 1, 1).await?.pop().map(|entry| entry.body))
    }

    /// Whether something was undone between the last turn and this message's.
    pub async fn follows_undo(&self, id: &str, message: i64) -> Result<bool> {
        let near = self.entries_before(id, message + 2, 8).await?;
        let mut since = near.iter().rev().take_while(|entry| !matches!(entry.body, Body::TurnEnded { .. }));
        Ok(since.any(|entry| matches!(entry.body, Body::Undone { .. })))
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

    /// Appends entries, replaces the turn's input from a position on, and stores the progress that
    /// they lead to, as one step. `progress` is given the entries' places.
    pub async fn record(
        &self,
        id: &str,
        bodies: &[Body],
        preview: Option<String>,
        (start, input): (usize, &str),
        progress: impl FnOnce(&[i64]) -> String,
    ) -> Result<()> {
        let mut tx = self.write.begin().await?;
        set_progress(&mut tx, id, bodies, preview, progress).await?;
        if start == 0 {
            query("DELETE FROM turn_input WHERE conversation_id = $1").bind(id).execute(&mut *tx).await?;
        }
        if !input.is_empty() {
            let add = query("INSERT INTO turn_input (conversation_id, start, text) VALUES ($1, $2, $3)");
            add.bind(id).bind(start as i64).bind(input).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn input(&self, id: &str) -> Result<String> {
        let list =
            query_scalar::<String>("SELECT text FROM turn_input WHERE conversation_id = $1 ORDER BY start");
        Ok(list.bind(id).fetch_all(&self.read).await?.concat())
    }
}

/// Appends the entries, and stores the progress that they lead to.
pub(in crate::db) async fn set_progress(
    tx: &mut Transaction,
    id: &str,
    bodies: &[Body],
    preview: Option<String>,
    progress: impl FnOnce(&[i64]) -> String,
) -> Result<()> {
    let mut places = Vec::new();
    for body in bodies {
        let once =
            if let Body::TurnEnded { message, .. } = body { Some(format!("end {message}")) } else { None };
        places.push(insert(tx, id, once.as_deref(), body).await?);
    }
    let update =
        query("UPDATE conversations SET progress = $2, preview = COALESCE($3, preview) WHERE id = $1");
    match update.bind(id).bind(progress(&places)).bind(preview).execute(tx).await?.rows_affected() {
        0 => Err(deleted()),
        _ => Ok(()),
    }
}

pub(in crate::db) async fn insert(
    tx: &mut Transaction,
    id: &str,
    once: Option<&str>,
    body: &Body,
) -> Result<i64> {
    let (opened, preview) = match body {
        Body::Message { text, .. } => (0, Some(one_line(text))),
        Body::Request { ask, .. } => (1, Some(one_line(&ask.to_string()))),
        Body::Approval { .. } | Body::Question { .. } => (1, None),
        Body::Decision { .. } | Body::Answer { .. } => (-1_i64, None),
        _ => (0, None),
    };
    let (answered, settled) = match body {
        Body::TurnEnded { message, outcome, .. } => Some(match outcome {
            Outcome::Done => (message, Status::Done),
            Outcome::Stopped => (message, Status::Idle),
            Outcome::Failed { .. } => (message, Status::Failed),
        }),
        _ => None,
    }
    .unzip();
    // What the assistant asks stays open from one turn to the next.
    let advance = "UPDATE conversations SET last_seq = last_seq + 1, updated_ms = $2,
                       last_message = CASE WHEN $3 THEN last_seq + 1 ELSE last_message END,
                       last_answered = COALESCE($4, last_answered),
                       settled = COALESCE($5, settled),
                       waiting = CASE WHEN ($6 AND agent <> 'assistant') OR waiting + $7 < 0 THEN 0 ELSE waiting + $7 END,
                       preview = COALESCE($8, preview)
                   WHERE id = $1 RETURNING last_seq";
    let advance = query_scalar(advance).bind(id).bind(now_ms()).bind(matches!(body, Body::Message { .. }));
    let advance = advance.bind(answered).bind(settled.map(|status| status.to_string()));
    let is_boundary = matches!(body, Body::TurnStarted { .. } | Body::TurnEnded { .. });
    let seq: i64 = advance
        .bind(is_boundary)
        .bind(opened)
        .bind(preview)
        .fetch_all(&mut *tx)
        .await?
        .pop()
        .ok_or_else(deleted)?;
    let add = query("INSERT INTO entries (conversation_id, seq, at, once, body) VALUES ($1, $2, $3, $4, $5)");
    let add =
        add.bind(id).bind(seq).bind(roost_api::now() as i64).bind(once).bind(serde_json::to_string(body)?);
    Ok(add.execute(tx).await.map(|_| seq)?)
}
