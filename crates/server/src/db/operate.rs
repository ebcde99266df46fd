//! The history of load, who spent what, and the counts and pages that keep work bounded.

use roost_db::{query, query_as, query_scalar};
use roost_telemetry::overview::Spender;
use roost_wire::Result;

use super::egress::MICROS;
use super::{Db, User};

/// A row of `load_samples`, or the sum and peaks of several.
#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub at: u64,
    pub cpu_ms: u64,
    pub micros: u64,
    pub memory: u64,
    pub running: u64,
    pub asleep: u64,
}

fn sample((at, cpu_ms, micros, memory, running, asleep): (i64, i64, i64, i64, i64, i64)) -> Sample {
    let [at, cpu_ms, micros, memory, running, asleep] =
        [at, cpu_ms, micros, memory, running, asleep].map(i64::unsigned_abs);
    Sample { at, cpu_ms, micros, memory, running, asleep }
}

impl Db {
    /// Drops those from before `kept_from`.
    pub async fn add_sample(&self, new: Sample, kept_from: u64) -> Result<()> {
        let mut tx = self.write.begin().await?;
        let add = "INSERT INTO load_samples AS s (at, cpu_ms, micros, memory, running, asleep)
                   VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (at) DO UPDATE
                   SET cpu_ms = s.cpu_ms + $2, micros = s.micros + $3, memory = $4, running = $5, asleep = $6";
        let values = [new.at, new.cpu_ms, new.micros, new.memory, new.running, new.asleep];
        values.into_iter().fold(query(add), |add, value| add.bind(value as i64)).execute(&mut *tx).await?;
        query("DELETE FROM load_samples WHERE at < $1").bind(kept_from as i64).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// One for each step that has any, the oldest first. It is `at` its last sample, whose `asleep` it has.
    pub async fn samples(&self, from: u64, step: u64) -> Result<Vec<Sample>> {
        let list = "SELECT s.at, g.cpu_ms, g.micros, g.memory, g.running, s.asleep FROM load_samples s JOIN
                    (SELECT MAX(at) AS at, CAST(SUM(cpu_ms) AS BIGINT) AS cpu_ms, CAST(SUM(micros) AS BIGINT) AS micros,
                            MAX(memory) AS memory, MAX(running) AS running
                     FROM load_samples WHERE at >= $1 GROUP BY at / $2) g ON g.at = s.at ORDER BY s.at";
        let rows = query_as(list).bind(from as i64).bind(step as i64).fetch_all(&self.read).await?;
        Ok(rows.into_iter().map(sample).collect())
    }

    pub async fn asleep_before(&self, at: u64) -> Result<u64> {
        let find = query_scalar("SELECT asleep FROM load_samples WHERE at < $1 ORDER BY at DESC LIMIT 1");
        Ok(find.bind(at as i64).fetch_optional(&self.read).await?.map_or(0, i64::unsigned_abs))
    }

    pub async fn spenders(&self, since_day: i64) -> Result<Vec<Spender>> {
        let list =
            "SELECT u.id, u.name, CAST(SUM(micros) AS BIGINT) FROM spending JOIN users u ON u.id = user_id
                    WHERE day >= $1 GROUP BY u.id, u.name ORDER BY 3 DESC, 2";
        let rows: Vec<(_, _, i64)> = query_as(list).bind(since_day).fetch_all(&self.read).await?;
        Ok(rows
            .into_iter()
            .map(|(id, name, micros)| Spender { id, name, cost: micros as f64 / MICROS })
            .collect())
    }

    pub async fn count_conversations(&self, user: &User) -> Result<i64> {
        let count =
            query_scalar("SELECT COUNT(*) FROM conversations WHERE user_id = $1 AND parent_id IS NULL");
        Ok(count.bind(&user.0).fetch_one(&self.read).await?)
    }

    pub async fn count_unanswered(&self, conversation: &str) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM conversations c JOIN entries ON conversation_id = c.id
                     WHERE c.id = $1 AND seq > last_answered AND seq <= last_message AND once LIKE 'message %'";
        Ok(query_scalar(count).bind(conversation).fetch_one(&self.read).await?)
    }

    /// The ids of the user's computers whose names follow `after`, in that order.
    pub async fn page_of_computers(&self, user: &User, after: &str, limit: u32) -> Result<Vec<String>> {
        // As one row, since each costs the driver a microsecond.
        let list = "SELECT string_agg(id, ' ' ORDER BY name) FROM
                    (SELECT id, name FROM computers WHERE user_id = $1 AND name > $2 ORDER BY name LIMIT $3) AS page";
        let list = query_scalar(list).bind(&user.0).bind(after).bind(i64::from(limit));
        let ids: Option<String> = list.fetch_one(&self.read).await?;
        Ok(ids.unwrap_or_default().split_whitespace().map(str::to_owned).collect())
    }
}
