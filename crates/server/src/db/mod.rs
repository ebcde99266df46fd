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

use roost_db::{Database, Place, Pool, dump};
use roost_wire::{Context, Error, Result};

pub use self::access::{Credential, HOME_KEY, Holder};
pub use self::computers::Owned;
use crate::Config;
use crate::sealing::Sealer;

/// The database's format is how many of these it has had. A table comes after those that it refers to.
pub const MIGRATIONS: [&str; 1] = [concat!(
    include_str!("0001/core.sql"),
    include_str!("0001/memory.sql"),
    include_str!("0001/checkouts.sql"),
    include_str!("0001/assistant.sql"),
    include_str!("0001/connections.sql"),
    include_str!("0001/office.sql"),
    include_str!("0001/voice.sql"),
    include_str!("0001/people.sql"),
    include_str!("0001/schedule.sql"),
    include_str!("0001/tools.sql"),
    include_str!("0001/browser.sql"),
    include_str!("0001/vault.sql"),
    include_str!("0001/operate.sql"),
)];

pub struct Db {
    write: Pool,
    read: Pool,
}

#[derive(Clone, PartialEq, Eq)]
pub struct User(pub String);

/// Its name in the server's folder, unless it is in PostgreSQL.
pub const FILE: &str = "roost.db";
/// An empty file that stands in the folder if it is.
pub const ELSEWHERE: &str = "uses-postgres";

/// Refuses a database that no server with this key has opened, and writes nothing to it.
pub async fn check_home(place: &Place, sealing_key: &[u8; 32]) -> Result<()> {
    let mark = dump::peek(place, "SELECT sealed_key FROM signing_keys WHERE name = 'home'").await?;
    Sealer::new(sealing_key)?.open("home", &mark).map(drop).context("the database belongs to another home")
}

impl Db {
    pub async fn open(config: &Config) -> Result<Self> {
        let place = place(config)?;
        let Database { write, read } = Database::open(&place, &MIGRATIONS).await?;
        let (db, sealer) = (Self { write, read }, Sealer::new(&config.sealing_key)?);
        // A server with other keys would take the owner's place, and forget every computer that its node lacks.
        let mark = db.signing_key("home", &sealer.seal("home", "")?).await?;
        sealer.open("home", &mark).context("the database belongs to another home")?;
        if config.postgres.is_some() {
            std::fs::write(config.folder.join(ELSEWHERE), "")?;
        }
        Ok(db)
    }

    /// A backup holds the memories themselves, and a copy of this server must not write to its bucket.
    pub fn dump(&self) -> dump::Lines<'_> {
        dump::read(&self.read, &["memory_store"])
    }
}

/// With an empty database in place of its own, a server would delete every image and volume.
fn place(config: &Config) -> Result<Place> {
    let file = config.folder.join(FILE);
    match config.postgres.clone() {
        Some(_) if file.exists() => Err(Error::conflict("this home has a database of its own, in SQLite")
            .hint("move it with `roost migrate`, or unset `database` in roost.toml and ROOST_DATABASE")),
        Some(postgres) => Ok(Place::Postgres(postgres)),
        None if config.folder.join(ELSEWHERE).exists() => {
            Err(Error::conflict("this home's database is in PostgreSQL")
                .hint("give its address as `database` in roost.toml, or as ROOST_DATABASE"))
        }
        None => Ok(Place::Sqlite(file)),
    }
}
