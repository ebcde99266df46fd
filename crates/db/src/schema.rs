//! Opening a database, and bringing it to the present format.

use std::fmt::Display;
use std::sync::Arc;

use roost_wire::{Context, Error, Result};

use crate::pool::Connections;
use crate::postgres::{self, Writer};
use crate::query::Statement;
use crate::{Executor, Place, Pool, Postgres, Transaction, query, query_scalar, sqlite};

const READERS: u32 = 4;

pub struct Database {
    /// One connection, so that writers queue here instead of polling SQLite's lock.
    pub write: Pool,
    pub read: Pool,
}

/// Refuses what a newer roost has stored.
pub fn check_format(what: impl Display, format: usize, newest: usize) -> Result<()> {
    if format <= newest {
        return Ok(());
    }
    Err(Error::failed(format_args!("{what} has format {format}, and this roost reads up to {newest}"))
        .hint("run the newer roost that wrote it"))
}

impl Database {
    /// A database's format is how many of the `migrations` it has had.
    pub async fn open(place: &Place, migrations: &[&'static str]) -> Result<Self> {
        let opened = async {
            let read = Pool::readers(place).await?;
            check_format("it", read.begin().await?.format().await?, migrations.len())?;
            let write = Pool::writer(place).await?;
            let mut tx = write.begin().await?;
            tx.migrate(migrations).await?;
            tx.commit().await?;
            Ok::<_, Error>(Self { write, read })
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
}

impl Transaction {
    /// In the order in which they were made. The fleet's tables belong to its machines, and are left out.
    pub(crate) async fn tables(&mut self) -> Result<Vec<String>> {
        let list = match self.is_sqlite() {
            true => "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid",
            false => {
                "SELECT relname FROM pg_class JOIN pg_namespace space ON space.oid = relnamespace
                 WHERE relkind = 'r' AND nspname = current_schema() ORDER BY pg_class.oid"
            }
        };
        let mut tables: Vec<String> = query_scalar(list).fetch_all(self).await?;
        tables.retain(|name| name != "writer" && !name.starts_with("fleet_") && !name.starts_with("sqlite_"));
        Ok(tables)
    }

    pub(crate) async fn format(&mut self) -> Result<usize> {
        if !self.tables().await?.iter().any(|table| table == "migrations") {
            return Ok(0);
        }
        Ok(query_scalar::<i64>("SELECT COUNT(*) FROM migrations").fetch_one(self).await? as usize)
    }

    pub(crate) async fn migrate(&mut self, migrations: &[&'static str]) -> Result<()> {
        query("CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY)")
            .execute(&mut *self)
            .await?;
        for (number, &migration) in (1_i64..).zip(migrations).skip(self.format().await?) {
            let script = match self.is_sqlite() {
                true => Statement::new(migration, Vec::new()),
                false => postgres::schema(migration),
            };
            Executor::run(&mut *self, script).await.context(format_args!("migration {number}"))?;
            query("INSERT INTO migrations (number) VALUES ($1)").bind(number).execute(&mut *self).await?;
        }
        Ok(())
    }
}
