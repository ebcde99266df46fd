//! Every transaction begins by stamping the one row of `writer`, and holds that row until it ends.
//!
//! The row names the term that may write, so nothing of a deposed leader's lands after its successor has
//! opened the database. And since nobody else writes, a transaction whose connection is lost can be played
//! again with the same results. The stamp tells whether one that was lost while committing needs that.

use std::sync::Arc;

use sqlx::postgres::PgConnectOptions;
use sqlx::{Error, PgConnection, PgPool, Postgres, Result, Transaction};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio::time::Instant;

use super::{PATIENCE, attempt, outwait, pool, run};
use crate::query::{Outcome, Statement};

/// How long a leader that has frozen or been cut off can keep the row from its successor.
const STANDING_STILL: (&str, &str) = ("idle_in_transaction_session_timeout", "5s");

pub struct Writer {
    pool: PgPool,
    term: i64,
    turn: Arc<Mutex<()>>,
}

pub struct Writing {
    writer: Arc<Writer>,
    stamp: String,
    done: Vec<Statement>,
    /// None before the first statement, and after any failure.
    open: Option<Transaction<'static, Postgres>>,
    _turn: OwnedMutexGuard<()>,
}

fn deposed() -> Error {
    Error::InvalidArgument("another server leads now, and only it may write to the database".to_owned())
}

impl Writer {
    pub async fn take_over(first: &mut PgConnection, options: PgConnectOptions, term: i64) -> Result<Self> {
        let table = "CREATE TABLE IF NOT EXISTS writer
                     (id BIGINT PRIMARY KEY, term BIGINT NOT NULL, stamp TEXT NOT NULL)";
        sqlx::query(table).execute(&mut *first).await?;
        let take = "INSERT INTO writer VALUES (1, $1, '')
                    ON CONFLICT (id) DO UPDATE SET term = $1 WHERE writer.term <= $1";
        match sqlx::query(take).bind(term).execute(first).await?.rows_affected() {
            0 => Err(deposed()),
            _ => Ok(Self { pool: pool(options.options([STANDING_STILL]), 1), term, turn: Arc::default() }),
        }
    }

    pub async fn begin(self: &Arc<Self>) -> Writing {
        let (_turn, stamp) = (Arc::clone(&self.turn).lock_owned().await, roost_wire::random_hex::<8>());
        Writing { writer: Arc::clone(self), stamp, done: Vec::new(), open: None, _turn }
    }
}

impl Writing {
    pub async fn run(&mut self, statement: Statement) -> Result<Outcome> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match attempt(self.try_run(&statement)).await {
                Ok(outcome) => {
                    self.done.push(statement);
                    return Ok(outcome);
                }
                Err(error) => outwait(error, deadline).await?,
            }
        }
    }

    async fn try_run(&mut self, statement: &Statement) -> Result<Outcome> {
        let mut tx = self.resume().await?;
        let outcome = Outcome::gather(run(&mut *tx, statement), statement.enough).await?;
        self.open = Some(tx);
        Ok(outcome)
    }

    pub async fn commit(mut self) -> Result<()> {
        let (deadline, mut is_in_doubt) = (Instant::now() + PATIENCE, false);
        while let Err(error) = attempt(self.try_commit(is_in_doubt)).await {
            outwait(error, deadline).await?;
            is_in_doubt = true;
        }
        Ok(())
    }

    async fn try_commit(&mut self, is_in_doubt: bool) -> Result<()> {
        if is_in_doubt {
            // The lock waits for the lost transaction to end, one way or the other.
            let last = sqlx::query_scalar::<_, String>("SELECT stamp FROM writer FOR UPDATE");
            if last.fetch_one(&self.writer.pool).await? == self.stamp {
                return Ok(());
            }
        }
        self.resume().await?.commit().await
    }

    async fn resume(&mut self) -> Result<Transaction<'static, Postgres>> {
        if let Some(tx) = self.open.take() {
            return Ok(tx);
        }
        let mut tx = self.writer.pool.begin().await?;
        let stamp = sqlx::query("UPDATE writer SET stamp = $1 WHERE term = $2").bind(&self.stamp);
        if stamp.bind(self.writer.term).execute(&mut *tx).await?.rows_affected() == 0 {
            return Err(deposed());
        }
        for statement in &self.done {
            Outcome::gather(run(&mut *tx, statement), usize::MAX).await?;
        }
        Ok(tx)
    }
}
