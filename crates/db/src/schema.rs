//! Opening a database, and bringing it to the present format.

use std::sync::Arc;

use roost_wire::{Context, Error, Result};

use crate::pool::Connections;
use crate::postgres::{self, Writer};
use crate::{Place, Pool, Postgres, query, query_scalar, sqlite};

const READERS: u32 = 4;

pub struct Database {
    /// One connection, so that writers queue here instead of polling SQLite's lock.
    pub write: Pool,
    pub read: Pool,
}

impl Database {
    /// A database's format is how many of the `migrations` it has had.
    pub async fn open(place: &Place, migrations: &[&'static str]) -> Result<Self> {
        let opened = async {
            let read = Pool::readers(place).await?;
            let format = read.format().await?;
            if format > migrations.len() {
                let cause =
                    format!("it has format {format}, and this roost reads up to {}", migrations.len());
                return Err(Error::failed(cause).hint("run the newer roost that wrote it"));
            }
            let write = Pool::writer(place).await?;
            migrate(&write, migrations).await?;
            Ok(Self { write, read })
        };
        opened.await.context("cannot open the database")
    }
}

impl Pool {
    pub(crate) async fn readers(place: &Place) -> Result<Self> {
        Ok(Self(match place {
            Place::Sqlite(path) => Connections::Sqlite(sqlite::connect(path, READERS).await?),
            Place::Postgres(Postgres { url, .. }) => {
                let hint = "see that PostgreSQL is up, and that `psql` connects with the same address";
                let (first, options) = postgres::connect(url).await.hint(hint)?;
                sqlx::Connection::close(first).await?;
                Connections::Readers(postgres::pool(options, READERS))
            }
        }))
    }

    async fn writer(place: &Place) -> Result<Self> {
        Ok(Self(match place {
            Place::Sqlite(path) => Connections::Sqlite(sqlite::connect(path, 1).await?),
            Place::Postgres(Postgres { url, term }) => {
                let (mut first, options) = postgres::connect(url).await?;
                let writer = Writer::take_over(&mut first, options, *term).await?;
                sqlx::Connection::close(first).await?;
                Connections::Writer(Arc::new(writer))
            }
        }))
    }

    pub(crate) async fn tables(&self) -> Result<Vec<String>> {
        let list = match self.0 {
            Connections::Sqlite(_) => "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1",
            _ => "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1",
        };
        Ok(query_scalar(list).fetch_all(self).await?)
    }

    pub(crate) async fn format(&self) -> Result<usize> {
        if !self.tables().await?.iter().any(|table| table == "migrations") {
            return Ok(0);
        }
        Ok(query_scalar::<i64>("SELECT COUNT(*) FROM migrations").fetch_one(self).await? as usize)
    }
}

async fn migrate(write: &Pool, migrations: &[&'static str]) -> Result<()> {
    let mut tx = write.begin().await?;
    query("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)").execute(&mut *tx).await?;
    let format: i64 = query_scalar("SELECT COUNT(*) FROM migrations").fetch_one(&mut *tx).await?;
    for (number, migration) in (1_i64..).zip(migrations).skip(format as usize) {
        tx.script(migration).await.context(format_args!("migration {number}"))?;
        query("INSERT INTO migrations (number) VALUES ($1)").bind(number).execute(&mut *tx).await?;
    }
    Ok(tx.commit().await?)
}
