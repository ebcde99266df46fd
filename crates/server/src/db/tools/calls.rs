//! The record of calls that do more than read.

use roost_db::{Row, query};
use roost_tools::Effect;
use roost_wire::Result;
use serde::{Deserialize, Serialize};

use crate::db::{Db, User};

/// For how many seconds a call is remembered.
const KEPT: i64 = 30 * 24 * 3600;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Asking,
    Approved,
    Refused,
    Started,
    Done,
    Failed,
    /// It was cut short, before or after it took effect.
    Uncertain,
}

impl Stage {
    fn text(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

pub struct Recorded {
    pub call: String,
    pub user: User,
    pub agent: Option<String>,
    pub at: u64,
    pub stage: Stage,
    pub title: String,
    pub effect: Effect,
    pub digest: String,
    pub request: Option<String>,
    pub detail: String,
}

fn recorded(row: Row) -> Result<Recorded> {
    Ok(Recorded {
        call: row.try_get("call")?,
        user: User(row.try_get("user_id")?),
        agent: row.try_get("agent")?,
        at: row.try_get::<i64>("at")? as u64,
        stage: serde_json::from_value(row.try_get::<String>("stage")?.into())?,
        title: row.try_get("title")?,
        effect: row.try_get::<String>("effect")?.parse()?,
        digest: row.try_get("digest")?,
        request: row.try_get("request")?,
        detail: row.try_get("detail")?,
    })
}

impl Db {
    pub async fn tool_call(&self, call: &str) -> Result<Option<Recorded>> {
        let find = query("SELECT * FROM tool_calls WHERE call = $1").bind(call);
        find.fetch_optional(&self.read).await?.map(recorded).transpose()
    }

    pub async fn tool_calls_at(&self, stage: Stage) -> Result<Vec<Recorded>> {
        let list = query("SELECT * FROM tool_calls WHERE stage = $1").bind(stage.text());
        list.fetch_all(&self.read).await?.into_iter().map(recorded).collect()
    }

    /// The latest first.
    pub async fn tool_calls_like(&self, user: &User, digest: &str) -> Result<Vec<Recorded>> {
        let list =
            query("SELECT * FROM tool_calls WHERE user_id = $1 AND digest = $2 ORDER BY at DESC LIMIT 50");
        list.bind(&user.0).bind(digest).fetch_all(&self.read).await?.into_iter().map(recorded).collect()
    }

    pub async fn tool_calls_by(&self, agent: &str, since: u64) -> Result<Vec<Recorded>> {
        let list = query("SELECT * FROM tool_calls WHERE agent = $1 AND at >= $2 ORDER BY at LIMIT 200");
        list.bind(agent).bind(since as i64).fetch_all(&self.read).await?.into_iter().map(recorded).collect()
    }

    pub async fn set_tool_call(&self, call: &Recorded) -> Result<()> {
        let mut tx = self.write.begin().await?;
        let set =
            "INSERT INTO tool_calls (call, user_id, agent, at, stage, title, effect, digest, request, detail)
                   VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
                   ON CONFLICT (call) DO UPDATE SET at = $4, stage = $5, detail = $10";
        let set = query(set).bind(&call.call).bind(&call.user.0).bind(&call.agent).bind(call.at as i64);
        let set = set.bind(call.stage.text()).bind(&call.title).bind(call.effect.to_string());
        set.bind(&call.digest).bind(&call.request).bind(&call.detail).execute(&mut *tx).await?;
        let prune = query("DELETE FROM tool_calls WHERE at < $1 AND stage <> 'asking'");
        prune.bind(roost_api::now() as i64 - KEPT).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// The first answer stands.
    pub async fn answer_tool_call(&self, request: &str, is_approved: bool) -> Result<()> {
        let stage = if is_approved { Stage::Approved } else { Stage::Refused };
        let set = "UPDATE tool_calls SET stage = $2, at = $3, detail = CASE WHEN $2 = 'refused' THEN '' ELSE detail END
                   WHERE stage = 'asking' AND request = $1";
        let set = query(set).bind(request).bind(stage.text()).bind(roost_api::now() as i64);
        Ok(set.execute(&self.write).await.map(drop)?)
    }
}
