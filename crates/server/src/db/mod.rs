//! The database. Every query is here, and a write is on the disk when its call returns.

mod access;
pub mod assistant;
pub mod browser;
pub mod checkouts;
mod computers;
pub mod connections;
mod conversations;
pub mod egress;
pub mod images;
pub mod memory;
pub mod office;
pub mod operate;
mod origins;
pub mod people;
pub mod sandboxes;
pub mod schedule;
mod settings;
pub mod tools;
pub mod vault;
pub mod voice;
pub mod volumes;

use std::path::Path;

use roost_wire::{Context, Error, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{SqlitePool, query, query_scalar};

pub use self::access::{Credential, Holder};
pub use self::computers::Owned;

/// The database's format is how many of these it has had.
const MIGRATIONS: [&str; 1] = [concat!(
    include_str!("0001/core.sql"),
    include_str!("0001/memory.sql"),
    include_str!("0001/checkouts.sql"),
    include_str!("0001/assistant.sql"),
    include_str!("0001/office.sql"),
    include_str!("0001/connections.sql"),
    include_str!("0001/voice.sql"),
    include_str!("0001/people.sql"),
    include_str!("0001/schedule.sql"),
    include_str!("0001/tools.sql"),
    include_str!("0001/browser.sql"),
    include_str!("0001/vault.sql"),
    include_str!("0001/operate.sql"),
)];

pub struct Db {
    /// One connection, so that writers queue here instead of polling SQLite's lock.
    write: SqlitePool,
    read: SqlitePool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct User(pub String);

impl Db {
    pub async fn open(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("temp_store", "memory")
            .pragma("secure_delete", "fast");
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .test_before_acquire(false)
                .connect_with(options.clone())
        };
        let write = pool(1).await.context("cannot open the database")?;
        migrate(&write).await?;
        Ok(Self { write, read: pool(4).await? })
    }
}

async fn migrate(pool: &SqlitePool) -> Result<()> {
    let mut tx = pool.begin().await?;
    query("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)").execute(&mut *tx).await?;
    let format: i64 = query_scalar("SELECT COUNT(*) FROM migrations").fetch_one(&mut *tx).await?;
    if format as usize > MIGRATIONS.len() {
        let cause =
            format!("the database has format {format}, and this roost reads up to {}", MIGRATIONS.len());
        return Err(Error::failed(cause).hint("run the newer roost that wrote it"));
    }
    for (number, migration) in (1_i64..).zip(MIGRATIONS).skip(format as usize) {
        sqlx::raw_sql(migration).execute(&mut *tx).await.context(format_args!("migration {number}"))?;
        query("INSERT INTO migrations (number) VALUES ($1)").bind(number).execute(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}
