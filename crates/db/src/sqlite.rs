use std::path::Path;

use sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteQueryResult, SqliteRow,
    SqliteSynchronous,
};
use sqlx::{Result, Row, SqliteExecutor, SqlitePool, TypeInfo, ValueRef};

use crate::Value;
use crate::query::{Statement, Steps, steps};

pub async fn connect(path: &Path, connections: u32) -> Result<SqlitePool> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full)
        .pragma("temp_store", "memory")
        .pragma("secure_delete", "fast");
    SqlitePoolOptions::new()
        .max_connections(connections)
        .test_before_acquire(false)
        .connect_with(options)
        .await
}

pub fn run<'e>(on: impl SqliteExecutor<'e> + 'e, Statement { sql, values, .. }: Statement) -> Steps<'e> {
    let query = values.into_iter().fold(sqlx::query(sql), |query, value| match value {
        Value::Truth(held) => query.bind(held),
        Value::Integer(held) => query.bind(held),
        Value::Text(held) => query.bind(held),
        Value::Bytes(held) => query.bind(held),
    });
    steps(on.fetch_many(query), SqliteQueryResult::rows_affected, value)
}

fn value(row: &SqliteRow, place: usize) -> Result<Value> {
    Ok(match row.try_get_raw(place)?.type_info().name() {
        "TEXT" => Value::Text(row.try_get(place)?),
        "BLOB" => Value::Bytes(row.try_get(place)?),
        _ => Value::Integer(row.try_get(place)?),
    })
}
