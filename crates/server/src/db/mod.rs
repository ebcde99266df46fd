//! The database. Every query is here, and a write is on the disk when its call returns.

mod computers;
mod conversations;
pub mod egress;
mod settings;

use std::path::Path;

use roost_wire::{Context, Error, Result};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{SqlitePool, query, query_scalar};

pub use self::computers::Owned;

/// The database's format is how many of these it has had.
const MIGRATIONS: [&str; 3] = [include_str!("0001.sql"), include_str!("0002.sql"), include_str!("0003.sql")];

pub struct Db {
    /// One connection, so that writers queue here instead of polling SQLite's lock.
    write: SqlitePool,
    read: SqlitePool,
}

#[derive(Clone)]
pub struct User(pub String);

/// A key may be spelled `roost_…` or, for E2B's clients, `e2b_…`.
fn hash(key: &str) -> String {
    let random_part = key.strip_prefix("roost_").or(key.strip_prefix("e2b_")).unwrap_or(key);
    hex::encode(aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, random_part.as_bytes()))
}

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

    pub async fn set_owner_key(&self, key: &str) -> Result<()> {
        let mut tx = self.write.begin().await?;
        let add_owner = "INSERT INTO users (id, name) VALUES ($1, 'owner') ON CONFLICT (name) DO NOTHING";
        query(add_owner).bind(roost_wire::random_hex::<8>()).execute(&mut *tx).await?;
        query("DELETE FROM api_keys WHERE label = 'home'").execute(&mut *tx).await?;
        let add_key = "INSERT INTO api_keys (hash, user_id, label) SELECT $1, id, 'home' FROM users WHERE name = 'owner'";
        query(add_key).bind(hash(key)).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn user_with_key(&self, key: &str) -> Result<Option<User>> {
        let found = query_scalar("SELECT user_id FROM api_keys WHERE hash = $1").bind(hash(key));
        Ok(found.fetch_optional(&self.read).await?.map(User))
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
