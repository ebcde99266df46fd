//! The fleet's own tables. Only the leader writes them, and each of its statements is safe to repeat.

mod nodes;
mod placements;
mod skills;

use std::time::{Duration, Instant};

use roost_wire::{Context, Error, Result};
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{PgPool, query, query_as, query_scalar};

pub use self::nodes::Known;
pub use self::placements::Placement;

const FORMAT: i64 = 1;
/// The first half of the key of our advisory locks. The second is a term, or zero for the schema.
const LOCKS: i32 = 7421;
/// How long a statement waits for the database to come back.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Db {
    pub pool: PgPool,
}

fn pool(size: u32) -> PgPoolOptions {
    roost_db::pool_options(size).acquire_timeout(Duration::from_secs(2))
}

impl Db {
    /// For the election.
    pub async fn open(url: &str, authority: &str) -> Result<Self> {
        let options: PgConnectOptions = url.parse().context("the database's URL")?;
        let db = Self { pool: pool(1).connect_lazy_with(options) };
        let prepare = async || {
            let mut tx = db.pool.begin().await?;
            query("SELECT pg_advisory_xact_lock($1, 0)").bind(LOCKS).execute(&mut *tx).await?;
            let is_new = query_scalar("SELECT to_regclass('fleet_leader') IS NULL");
            if is_new.fetch_one(&mut *tx).await? {
                sqlx::raw_sql(include_str!("schema.sql")).execute(&mut *tx).await?;
                let found = query("INSERT INTO fleet_leader (format, authority) VALUES ($1, $2)");
                found.bind(FORMAT).bind(authority).execute(&mut *tx).await?;
            }
            let found = query_as("SELECT format, authority FROM fleet_leader").fetch_one(&mut *tx).await?;
            tx.commit().await.map(|()| found)
        };
        let (format, founder): (i64, String) = patiently(&prepare).await?;
        if format > FORMAT {
            let cause =
                format!("the fleet's tables have format {format}, and this roost reads up to {FORMAT}");
            return Err(Error::failed(cause).hint("run the newer roost that wrote them"));
        }
        if founder != authority {
            return Err(Error::conflict("the database belongs to a fleet with other secrets")
                .hint("copy secrets.json from the home of one of its servers"));
        }
        Ok(db)
    }

    /// For the leader of a term. Once this returns, no earlier leader has a connection, or can get one.
    ///
    /// Each connection takes its term's lock and then checks the term. So one that saw an old term
    /// as current is found here by its lock.
    pub async fn for_term(&self, term: i64) -> Result<Self> {
        let end_earlier = || {
            query(
                "SELECT pg_terminate_backend(pid) FROM pg_locks
                 WHERE locktype = 'advisory' AND classid::bigint = $1 AND objid::bigint BETWEEN 1 AND $2 - 1
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
            )
            .bind(LOCKS)
            .bind(term)
            .fetch_all(&self.pool)
        };
        while !patiently(end_earlier).await?.is_empty() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let fenced = pool(16).after_connect(move |connection, _| {
            Box::pin(async move {
                let lock = query("SELECT pg_advisory_lock_shared($1, $2::integer)").bind(LOCKS).bind(term);
                lock.execute(&mut *connection).await?;
                query("SELECT 1 FROM fleet_leader WHERE term = $1")
                    .bind(term)
                    .fetch_one(connection)
                    .await
                    .map(drop)
            })
        });
        Ok(Self { pool: fenced.connect_lazy_with(PgConnectOptions::clone(&self.pool.connect_options())) })
    }
}

/// Tries again while the database is restarting or out of reach.
async fn patiently<T, F: Future<Output = sqlx::Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let began = Instant::now();
    loop {
        let error = match roost_db::attempt(attempt()).await {
            Ok(done) => return Ok(done),
            Err(error) => error,
        };
        let may_pass = match &error {
            // A lost connection, a shutdown, too many connections, or a deadlock.
            sqlx::Error::Database(error) => error
                .code()
                .is_some_and(|code| ["08", "57P", "53300", "40"].iter().any(|c| code.starts_with(c))),
            other => matches!(other, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut),
        };
        if !may_pass || began.elapsed() > PATIENCE {
            return Err(error)
                .context("the fleet's database")
                .hint("see that PostgreSQL runs, and takes this URL");
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

fn now() -> i64 {
    roost_api::now() as i64
}
