//! One way to query SQLite and PostgreSQL, so that each query is written once and means the same on both.
//!
//! A schema has BIGINT, TEXT and BYTEA columns. Text may hold any character, and sorts by its bytes.
//! There is one writer at a time, and a write is on the disk when its call returns.

pub mod dump;
mod pool;
mod postgres;
mod query;
mod row;
mod schema;
mod sqlite;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
pub use sqlx::Error;

pub use crate::pool::{Executor, Pool, Transaction};
pub use crate::postgres::{attempt, pool_options};
pub use crate::query::{Outcome, Query, query, query_as, query_scalar};
pub use crate::row::{Bind, Column, FromRow, Row, Value};
pub use crate::schema::{Database, check_format};

#[derive(Clone, Serialize, Deserialize)]
pub struct Postgres {
    pub url: String,
    /// That of the fleet's leader, or 0 on a single machine. Once the database has been opened in a later
    /// term, writes fail.
    pub term: i64,
}

#[derive(Clone)]
pub enum Place {
    Sqlite(PathBuf),
    Postgres(Postgres),
}
