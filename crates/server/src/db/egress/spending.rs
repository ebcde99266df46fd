use roost_api::spending::{Spending, Spent, Tokens};
use roost_db::{query, query_as};
use roost_wire::Result;

use crate::db::{Db, User};

/// In a dollar.
pub const MICROS: f64 = 1e6;

/// Sums a user's spending since a day, by one of its columns, with each one's name from its table.
macro_rules! sums_by {
    ($column:literal, $table:literal) => {
        concat!(
            "SELECT s.", $column, ", MAX(t.name), CAST(SUM(requests) AS BIGINT), CAST(SUM(input) AS BIGINT), CAST(SUM(output) AS BIGINT),
                 CAST(SUM(cache_read) AS BIGINT), CAST(SUM(cache_write) AS BIGINT), CAST(SUM(s.micros) AS BIGINT)
             FROM spending s LEFT JOIN ", $table, " t ON t.id = s.", $column, "
             WHERE s.user_id = $1 AND day >= $2 AND s.", $column, " <> '' GROUP BY 1 ORDER BY 8 DESC"
        )
    };
}

impl Db {
    pub async fn add_spending(
        &self,
        user: &User,
        computer: &str,
        day: i64,
        conversation: Option<&str>,
        tokens: Tokens,
        micros: i64,
    ) -> Result<()> {
        let add = "INSERT INTO spending AS s (user_id, computer_id, day, conversation_id, requests, input, output, cache_read, cache_write, micros)
                   VALUES ($1, $2, $3, $4, 1, $5, $6, $7, $8, $9) ON CONFLICT (computer_id, day, conversation_id) DO UPDATE
                   SET requests = s.requests + 1, input = s.input + $5, output = s.output + $6,
                       cache_read = s.cache_read + $7, cache_write = s.cache_write + $8, micros = s.micros + $9";
        let add = query(add).bind(&user.0).bind(computer).bind(day).bind(conversation.unwrap_or_default());
        let counts = [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write];
        let add = counts.into_iter().fold(add, |add, count| add.bind(count as i64));
        Ok(add.bind(micros).execute(&self.write).await.map(drop)?)
    }

    /// The dollars that a computer has spent on a day, and those that it may spend then above its cap.
    pub async fn spent_and_extra(&self, computer: &str, day: i64) -> Result<(f64, f64)> {
        let find = "SELECT (SELECT CAST(COALESCE(SUM(micros), 0) AS BIGINT) FROM spending WHERE computer_id = $1 AND day = $2),
                           COALESCE((SELECT extra_micros FROM allowances WHERE computer_id = $1 AND day = $2), 0)";
        let (spent, extra): (i64, i64) =
            query_as(find).bind(computer).bind(day).fetch_one(&self.read).await?;
        Ok((spent as f64 / MICROS, extra as f64 / MICROS))
    }

    pub async fn set_extra(&self, computer: &str, day: i64, dollars: f64) -> Result<()> {
        let set = query(
            "INSERT INTO allowances (computer_id, day, extra_micros) VALUES ($1, $2, $3)
                         ON CONFLICT (computer_id) DO UPDATE SET day = $2, extra_micros = $3",
        )
        .bind(computer)
        .bind(day);
        Ok(set.bind((dollars * MICROS) as i64).execute(&self.write).await.map(drop)?)
    }

    pub async fn spending(&self, user: &User, since: i64) -> Result<Spending> {
        let spent = |(id, name, requests, input, output, cache_read, cache_write, micros): (
            _,
            _,
            i64,
            i64,
            i64,
            i64,
            i64,
            i64,
        )| {
            let [requests, input, output, cache_read, cache_write] =
                [requests, input, output, cache_read, cache_write].map(i64::unsigned_abs);
            Spent {
                id,
                name,
                requests,
                tokens: Tokens { input, output, cache_read, cache_write },
                cost: micros as f64 / MICROS,
            }
        };
        let sums = |sql: &'static str| query_as(sql).bind(&user.0).bind(since).fetch_all(&self.read);
        let computers: Vec<_> =
            sums(sums_by!("computer_id", "computers")).await?.into_iter().map(spent).collect();
        let conversations =
            sums(sums_by!("conversation_id", "conversations")).await?.into_iter().map(spent).collect();
        Ok(Spending {
            cost: computers.iter().fold(0.0, |sum, spent| sum + spent.cost),
            computers,
            conversations,
        })
    }
}
