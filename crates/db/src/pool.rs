//! What statements run on.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sqlx::{Error, PgPool, Result, Sqlite, SqlitePool};

use crate::postgres::{self, Writer, Writing};
use crate::query::{Outcome, Statement};
use crate::sqlite;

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
    Postgres(Writing),
}

impl Pool {
    pub fn begin(&self) -> BoxFuture<'_, Result<Box<Transaction>>> {
        Box::pin(async move {
            Ok(Box::new(Transaction(match &self.0 {
                Connections::Sqlite(pool) => Open::Sqlite(pool.begin().await?),
                Connections::Writer(writer) => Open::Postgres(writer.begin().await),
                Connections::Readers(_) => return Err(Error::BeginFailed),
            })))
        })
    }
}

impl Transaction {
    #[expect(clippy::boxed_local, reason = "it is handed out boxed, which keeps its holders' futures small")]
    pub fn commit(self: Box<Self>) -> BoxFuture<'static, Result<()>> {
        match self.0 {
            Open::Sqlite(tx) => Box::pin(tx.commit()),
            Open::Postgres(writing) => Box::pin(writing.commit()),
        }
    }

    /// Several statements, which take no values.
    pub(crate) async fn script(&mut self, sql: &'static str) -> Result<()> {
        match &mut self.0 {
            Open::Sqlite(tx) => sqlx::raw_sql(sql).execute(&mut **tx).await.map(drop),
            Open::Postgres(writing) => writing.run(postgres::schema(sql)).await.map(drop),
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
        match &mut self.0 {
            Open::Sqlite(tx) => Box::pin(Outcome::gather(sqlite::run(&mut **tx, statement), enough)),
            Open::Postgres(writing) => Box::pin(writing.run(statement)),
        }
    }
}
