//! A statement with its values, and the ways to take its result.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use sqlx::{Either, Error, Result, SqlSafeStr, SqlStr};

use crate::{Bind, Column, Executor, FromRow, Row, Value};

#[derive(Clone)]
pub struct Statement {
    pub(crate) sql: SqlStr,
    pub(crate) values: Vec<Value>,
    /// No more rows are taken once they hold this many bytes.
    pub(crate) enough: usize,
}

impl Statement {
    pub(crate) fn new(sql: impl SqlSafeStr, values: Vec<Value>) -> Self {
        Self { sql: sql.into_sql_str(), values, enough: usize::MAX }
    }
}

/// The rows that a statement gives, and how many it changed.
pub(crate) type Steps<'a> = BoxStream<'a, Result<Either<u64, Row>>>;

pub(crate) fn steps<'a, Done: 'a, R: sqlx::Row>(
    raw: BoxStream<'a, Result<Either<Done, R>>>,
    affected: fn(&Done) -> u64,
    value: fn(&R, usize) -> Result<Value>,
) -> Steps<'a> {
    let mut shared: Option<Arc<[String]>> = None;
    let convert = move |step: Result<Either<Done, R>>| match step? {
        Either::Left(done) => Ok(Either::Left(affected(&done))),
        Either::Right(row) => {
            let names = || row.columns().iter().map(|column| sqlx::Column::name(column).to_owned()).collect();
            let values = (0..row.len()).map(|place| value(&row, place)).collect::<Result<_>>()?;
            Ok(Either::Right(Row { names: Arc::clone(shared.get_or_insert_with(names)), values }))
        }
    };
    raw.map(convert).boxed()
}

#[derive(Default)]
pub struct Outcome {
    rows: Vec<Row>,
    affected: u64,
}

impl Outcome {
    pub(crate) async fn gather(mut steps: Steps<'_>, enough: usize) -> Result<Self> {
        let (mut outcome, mut size) = (Self::default(), 0);
        while size < enough
            && let Some(step) = steps.try_next().await?
        {
            match step {
                Either::Left(affected) => outcome.affected += affected,
                Either::Right(row) => {
                    size += row.values.iter().map(Value::size).sum::<usize>();
                    outcome.rows.push(row);
                }
            }
        }
        Ok(outcome)
    }

    pub(crate) fn into_steps<'a>(self) -> Steps<'a> {
        let steps = self.rows.into_iter().map(Either::Right).chain([Either::Left(self.affected)]);
        futures_util::stream::iter(steps.map(Ok)).boxed()
    }

    pub fn rows_affected(&self) -> u64 {
        self.affected
    }
}

#[must_use]
pub struct Query<T> {
    statement: Statement,
    read: fn(Row) -> Result<T>,
}

pub fn query(sql: &'static str) -> Query<Row> {
    Query { statement: Statement::new(sql, Vec::new()), read: Ok }
}

pub fn query_as<T: FromRow>(sql: &'static str) -> Query<T> {
    Query { statement: query(sql).statement, read: T::from_row }
}

pub fn query_scalar<T: Column>(sql: &'static str) -> Query<T> {
    Query { statement: query(sql).statement, read: |row| <(T,)>::from_row(row).map(|(first,)| first) }
}

impl<T: Send + 'static> Query<T> {
    pub fn bind<V: Bind>(mut self, value: V) -> Self {
        self.statement.values.push(V::value(Some(&value)));
        self
    }

    /// Leaves out the rows after those that add up to `bytes`.
    pub fn up_to(mut self, bytes: usize) -> Self {
        self.statement.enough = bytes;
        self
    }

    pub fn execute<'e>(self, on: impl Executor<'e>) -> BoxFuture<'e, Result<Outcome>> {
        on.run(self.statement)
    }

    pub fn fetch_all<'e>(self, on: impl Executor<'e>) -> BoxFuture<'e, Result<Vec<T>>> {
        let Self { statement, read } = self;
        on.run(statement).map(move |outcome| outcome?.rows.into_iter().map(read).collect()).boxed()
    }

    pub fn fetch_optional<'e>(self, on: impl Executor<'e>) -> BoxFuture<'e, Result<Option<T>>> {
        let Self { statement, read } = self;
        on.run(statement).map(move |outcome| outcome?.rows.into_iter().next().map(read).transpose()).boxed()
    }

    pub fn fetch_one<'e>(self, on: impl Executor<'e>) -> BoxFuture<'e, Result<T>> {
        self.fetch_optional(on).map(|found| found?.ok_or(Error::RowNotFound)).boxed()
    }
}
