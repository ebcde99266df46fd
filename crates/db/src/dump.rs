//! All of a database at one moment, as lines of JSON that either kind can take in.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use sqlx::{AssertSqlSafe, Either};

use crate::query::Statement;
use crate::{Executor, Place, Pool, Transaction, Value, check_format, query, query_as};

/// What one INSERT takes.
const MAX_VALUES: usize = 500;
const MAX_BYTES: usize = 1 << 20;

pub type Lines<'a> = BoxStream<'a, Result<Vec<u8>>>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Format(usize),
    /// The rows that follow are its own.
    Table {
        name: String,
        columns: Vec<String>,
    },
    Row(Vec<Option<Cell>>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Cell {
    Integer(i64),
    Text(String),
    Bytes { base64: String },
}

fn cell(value: Value) -> Option<Cell> {
    match value {
        Value::Truth(held) => held.map(|truth| Cell::Integer(truth.into())),
        Value::Integer(held) => held.map(Cell::Integer),
        Value::Text(held) => held.map(Cell::Text),
        Value::Bytes(held) => held.map(|bytes| Cell::Bytes { base64: BASE64_STANDARD.encode(bytes) }),
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

fn plain(sql: String) -> Statement {
    Statement::new(AssertSqlSafe(sql), Vec::new())
}

/// Writers go on meanwhile. No line holds a line break. `without` names tables whose rows are left out.
pub fn read<'a>(readers: &'a Pool, without: &'a [&str]) -> Lines<'a> {
    let lines = async_stream::try_stream! {
        let mut tx = readers.begin().await?;
        yield Line::Format(tx.format().await?);
        for name in tx.tables().await? {
            if name == "migrations" || without.contains(&name.as_str()) {
                continue;
            }
            let mut steps = tx.steps(plain(format!("SELECT * FROM {}", quoted(&name))));
            let mut unannounced = Some(name);
            while let Some(step) = steps.try_next().await? {
                let Either::Right(row) = step else { continue };
                if let Some(name) = unannounced.take() {
                    yield Line::Table { name, columns: row.names.to_vec() };
                }
                yield Line::Row(row.values.into_iter().map(cell).collect());
            }
        }
    };
    lines.map(|line: Result<Line>| Ok(serde_json::to_vec(&line?)?)).boxed()
}

/// Gathers the `id` of each row of some tables, from a dump's lines as they go by.
pub struct Ids<'a> {
    tables: &'a [&'a str],
    column: Option<usize>,
    pub found: HashSet<String>,
}

impl<'a> Ids<'a> {
    pub fn of(tables: &'a [&'a str]) -> Self {
        Self { tables, column: None, found: HashSet::new() }
    }

    pub fn read(&mut self, line: &[u8]) -> Result<()> {
        match serde_json::from_slice(line)? {
            Line::Table { name, columns } => {
                self.column =
                    columns.iter().position(|column| column == "id" && self.tables.contains(&&*name));
            }
            Line::Row(cells) => {
                if let Some(Some(Cell::Text(id))) = self.column.and_then(|at| cells.into_iter().nth(at)) {
                    self.found.insert(id);
                }
            }
            Line::Format(_) => {}
        }
        Ok(())
    }
}

/// One value from a database that is neither migrated nor written to.
pub async fn peek(place: &Place, sql: &'static str) -> Result<String> {
    let pool = Pool::readers(place).await.context("cannot open the database")?;
    let value = crate::query_scalar(sql).fetch_one(&pool).await;
    pool.close().await;
    Ok(value?)
}

pub async fn check_empty(place: &Place) -> Result<()> {
    let pool = Pool::readers(place).await.context("cannot open the database")?;
    let tables = pool.begin().await?.tables().await?;
    pool.close().await;
    let Some(table) = tables.first() else { return Ok(()) };
    Err(Error::conflict(format_args!("the database is not empty: it has the table {table}"))
        .hint("make a new one with `createdb`"))
}

/// Fills an empty database, or leaves it empty. It gets the dump's format, and is migrated when it is opened.
pub async fn write(place: &Place, migrations: &[&'static str], mut lines: Lines<'_>) -> Result<()> {
    check_empty(place).await?;
    let mut next = async || -> Result<Option<Line>> {
        Ok(lines.try_next().await?.map(|line| serde_json::from_slice(&line)).transpose()?)
    };
    let malformed = || Error::invalid("the dump is malformed");
    let Some(Line::Format(format)) = next().await? else { return Err(malformed()) };
    check_format("the database", format, migrations.len())?;
    let pool = Pool::readers(place).await?;
    let mut tx = pool.begin().await?;
    tx.migrate(&migrations[..format]).await?;
    let (references, mut batch) = (put_off_references(&mut tx).await?, Batch::default());
    while let Some(line) = next().await? {
        match line {
            Line::Format(_) => return Err(malformed()),
            Line::Table { name, columns } => {
                batch.insert(&mut tx).await?;
                // A migration may have put rows in it.
                tx.run(plain(format!("DELETE FROM {}", quoted(&name)))).await?;
                let columns: Vec<_> = columns.iter().map(|column| quoted(column)).collect();
                batch.start = format!("INSERT INTO {} ({}) VALUES ", quoted(&name), columns.join(", "));
            }
            Line::Row(cells) => batch.add(cells, &mut tx).await?,
        }
    }
    batch.insert(&mut tx).await?;
    for sql in references {
        tx.run(plain(sql)).await?;
    }
    tx.commit().await?;
    pool.close().await;
    Ok(())
}

pub async fn copy(from: &Place, to: &Place, migrations: &[&'static str]) -> Result<()> {
    let source = Pool::readers(from).await?;
    let copied = write(to, migrations, read(&source, &[])).await;
    source.close().await;
    copied
}

/// A row may come before the one that it refers to. Returns the statements that bring the checks back.
async fn put_off_references(tx: &mut Transaction) -> Result<Vec<String>> {
    if tx.is_sqlite() {
        query("PRAGMA defer_foreign_keys = ON").execute(tx).await?;
        return Ok(Vec::new());
    }
    let list =
        "SELECT CAST(CAST(conrelid AS regclass) AS TEXT), quote_ident(conname), pg_get_constraintdef(c.oid)
                FROM pg_constraint c JOIN pg_namespace space ON space.oid = connamespace
                WHERE contype = 'f' AND nspname = current_schema()";
    let mut again = Vec::new();
    for (table, name, check) in query_as::<(String, String, String)>(list).fetch_all(&mut *tx).await? {
        tx.run(plain(format!("ALTER TABLE {table} DROP CONSTRAINT {name}"))).await?;
        again.push(format!("ALTER TABLE {table} ADD CONSTRAINT {name} {check}"));
    }
    Ok(again)
}

#[derive(Default)]
struct Batch {
    start: String,
    rows: Vec<String>,
    values: Vec<Value>,
    bytes: usize,
}

impl Batch {
    async fn add(&mut self, cells: Vec<Option<Cell>>, tx: &mut Transaction) -> Result<()> {
        let mut places = Vec::new();
        for cell in cells {
            let value = match cell {
                // A bound null would need the column's type.
                None => {
                    places.push("NULL".to_owned());
                    continue;
                }
                Some(Cell::Integer(number)) => Value::Integer(Some(number)),
                Some(Cell::Text(text)) => Value::Text(Some(text)),
                Some(Cell::Bytes { base64 }) => Value::Bytes(Some(BASE64_STANDARD.decode(base64)?)),
            };
            self.bytes += value.size();
            self.values.push(value);
            places.push(format!("${}", self.values.len()));
        }
        self.rows.push(format!("({})", places.join(", ")));
        if self.values.len() < MAX_VALUES && self.bytes < MAX_BYTES { Ok(()) } else { self.insert(tx).await }
    }

    async fn insert(&mut self, tx: &mut Transaction) -> Result<()> {
        if !self.rows.is_empty() {
            let sql = AssertSqlSafe(self.start.clone() + &std::mem::take(&mut self.rows).join(", "));
            tx.run(Statement::new(sql, std::mem::take(&mut self.values))).await?;
        }
        self.bytes = 0;
        Ok(())
    }
}
