//! What statements run on.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::{StreamExt, TryFutureExt};
use sqlx::{PgPool, Postgres, Result, Sqlite, SqlitePool};

use crate::postgres::{self, Writer, Writing};
use crate::query::{Outcome, Statement, Steps};
use crate::sqlite;

/// As in SQLite, a reader sees the database as it was at one moment.
const SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ";

pub trait Executor<'e> {
    fn run(self, statement: Statement) -> BoxFuture<'e, Result<Outcome>>;
}

pub struct Pool(pub(crate) Connections);

pub(crate) enum Connections {
    Sqlite(SqlitePool),
    Readers(PgPool),
    Writer(Arc<Writer>),
}

/// Dropped, it changes nothing. A statement that fails leaves the others standing.
pub struct Transaction(Open);

enum Open {
    Sqlite(sqlx::Transaction<'static, Sqlite>),
    Postgres(sqlx::Transaction<'static, Postgres>),
    Fenced(Writing),
}

impl Pool {
    pub fn begin(&self) -> BoxFuture<'_, Result<Box<Transaction>>> {
        Box::pin(async move {
            Ok(Box::new(Transaction(match &self.0 {
                Connections::Sqlite(pool) => Open::Sqlite(pool.begin().await?),
                Connections::Writer(writer) => Open::Fenced(writer.begin().await),
                Connections::Readers(pool) => {
                    Open::Postgres(postgres::attempt(pool.begin_with(SNAPSHOT)).await?)
                }
            })))
        })
    }

    pub(crate) async fn close(self) {
        match self.0 {
            Connections::Sqlite(pool) => pool.close().await,
            Connections::Readers(pool) => pool.close().await,
            Connections::Writer(_) => {}
        }
    }
}

impl Transaction {
    #[expect(clippy::boxed_local, reason = "it is handed out boxed, which keeps its holders' futures small")]
    pub fn commit(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        match self.0 {
            Open::Sqlite(tx) => Box::pin(tx.commit()),
            Open::Postgres(tx) => Box::pin(tx.commit()),
            Open::Fenced(writing) => Box::pin(writing.commit()),
        }
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        matches!(self.0, Open::Sqlite(_))
    }

    /// Rows come as they are read, unless it is the fenced writer's.
    pub(crate) fn steps(&mut self, statement: Statement) -> Steps<'_> {
        match &mut self.0 {
            Open::Sqlite(tx) => sqlite::run(&mut **tx, statement),
            Open::Postgres(tx) => postgres::run(&mut **tx, &statement),
            Open::Fenced(writing) => {
                writing.run(statement).map_ok(Outcome::into_steps).try_flatten_stream().boxed()
            }
        }
    }
}

impl<'e> Executor<'e> for &'e Pool {
    fn run(self, statement: Statement) -> BoxFuture<'e, Result<Outcome>> {
        let enough = statement.enough;
        match &self.0 {
            Connections::Sqlite(pool) => Box::pin(Outcome::gather(sqlite::run(pool, statement), enough)),
            Connections::Readers(pool) => Box::pin(postgres::read(pool, statement)),
            Connections::Writer(writer) => Box::pin(async move {
                let mut writing = writer.begin().await;
                let outcome = writing.run(statement).await?;
                writing.commit().await.map(|()| outcome)
            }),
        }
    }
}

impl<'e> Executor<'e> for &'e mut Transaction {
    fn run(self, statement: Statement) -> BoxFuture<'e, Result<Outcome>> {
        let enough = statement.enough;
        Box::pin(Outcome::gather(self.steps(statement), enough))
    }
}
