//! PostgreSQL, made to behave as SQLite does. Callers do not see it restart.

mod writer;

use std::time::Duration;

use sqlx::postgres::{PgConnectOptions, PgPoolOptions, PgQueryResult, PgRow};
use sqlx::{AssertSqlSafe, Connection, Error, PgConnection, PgExecutor, PgPool, Result, Row, TypeInfo};
use tokio::time::Instant;

pub use self::writer::{Writer, Writing};
use crate::Value;
use crate::query::{Outcome, Statement, Steps, steps};

/// How long a statement waits for the database to come back.
const PATIENCE: Duration = Duration::from_secs(60);
const ATTEMPT: Duration = Duration::from_secs(30);
const CONNECTING: Duration = Duration::from_secs(5);
const PING: Duration = Duration::from_secs(5);
/// A connection that has rested for longer is tested before it is used.
const RESTED: Duration = Duration::from_secs(5);

/// Fails at once, with the cause, where a pool would go on trying.
pub async fn connect(url: &str) -> Result<(PgConnection, PgConnectOptions)> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(Error::Configuration("its address does not start with postgres://".into()));
    }
    let settings = [("synchronous_commit", "on"), ("client_min_messages", "warning")];
    let options = url.parse::<PgConnectOptions>()?.application_name("roost").options(settings);
    Ok((attempt(PgConnection::connect_with(&options)).await?, options))
}

/// A host that has gone silent closes no connection, so only a deadline ends the wait.
pub async fn attempt<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    within(ATTEMPT, work).await
}

async fn within<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(patience, work).await.map_err(|late| Error::Io(late.into()))?
}

/// For a pool that lets go of its connections to a silent host.
///
/// sqlx pings a released connection with no deadline, and keeps its place meanwhile. Our ping comes
/// first. The host may still fall silent between the two, so a pool needs a place to spare.
pub fn pool_options(connections: u32) -> PgPoolOptions {
    PgPoolOptions::new()
        .max_connections(connections.max(2))
        .test_before_acquire(false)
        .after_release(|connection, _| Box::pin(answers(connection)))
        .before_acquire(|connection, about| {
            Box::pin(async move { Ok(about.idle_for < RESTED || answers(connection).await?) })
        })
}

async fn answers(connection: &mut PgConnection) -> Result<bool> {
    within(PING, connection.ping()).await.map(|()| true)
}

pub fn pool(options: PgConnectOptions, connections: u32) -> PgPool {
    pool_options(connections).acquire_timeout(CONNECTING).connect_lazy_with(options)
}

/// Text sorts by its bytes, whatever the database's locale.
pub fn schema(sql: &str) -> Statement {
    Statement::new(AssertSqlSafe(sql.replace(" TEXT", " TEXT COLLATE \"C\"")), Vec::new())
}

pub async fn read(pool: &PgPool, statement: Statement) -> Result<Outcome> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match attempt(Outcome::gather(run(pool, &statement), statement.enough)).await {
            Ok(outcome) => return Ok(outcome),
            Err(error) => outwait(error, deadline).await?,
        }
    }
}

/// Succeeds if the error was the loss of the connection, and it is worth trying again.
async fn outwait(error: Error, deadline: Instant) -> Result<()> {
    let is_lost = match &error {
        Error::Io(_) | Error::PoolTimedOut => true,
        // A broken connection, a shutdown, or a transaction that was ended for standing still.
        Error::Database(error) => {
            error.code().is_some_and(|code| code.starts_with("57P") || ["08006", "25P03"].contains(&&*code))
        }
        _ => false,
    };
    if !is_lost || Instant::now() > deadline {
        return Err(error);
    }
    tokio::time::sleep(Duration::from_millis(50)).await;
    Ok(())
}

pub fn run<'e>(on: impl PgExecutor<'e> + 'e, Statement { sql, values, .. }: &Statement) -> Steps<'e> {
    let query = values.iter().fold(sqlx::query(sql.clone()), |query, value| match value {
        Value::Truth(held) => query.bind(held),
        Value::Integer(held) => query.bind(held),
        Value::Text(held) => query.bind(held.as_deref().map(escape)),
        Value::Bytes(held) => query.bind(held),
    });
    // Only the simple protocol takes several statements at once, and it takes no values.
    let raw = if values.is_empty() { on.fetch_many(sql.clone()) } else { on.fetch_many(query) };
    steps(raw, PgQueryResult::rows_affected, value)
}

fn value(row: &PgRow, place: usize) -> Result<Value> {
    Ok(match sqlx::Column::type_info(row.try_column(place)?).name() {
        "BOOL" => Value::Truth(row.try_get(place)?),
        "INT4" => Value::Integer(row.try_get::<Option<i32>, _>(place)?.map(i64::from)),
        "INT8" => Value::Integer(row.try_get(place)?),
        "BYTEA" => Value::Bytes(row.try_get(place)?),
        _ => Value::Text(row.try_get::<Option<String>, _>(place)?.map(unescape)),
    })
}

/// PostgreSQL's text cannot hold NUL. This keeps the order of texts.
fn escape(text: &str) -> String {
    text.replace('\x01', "\x01\x03").replace('\0', "\x01\x02")
}

fn unescape(text: String) -> String {
    if text.contains('\x01') { text.replace("\x01\x02", "\0").replace("\x01\x03", "\x01") } else { text }
}
