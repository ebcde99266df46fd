//! `ROOST_TEST_DATABASE=postgres` gives every server a database in PostgreSQL. Some tests always ask for one.

use std::process::{Command, Stdio};
use std::sync::LazyLock;

use roost_db::testing::Cluster;

use super::{Ran, Roost, host};

pub static POSTGRES: LazyLock<Cluster> = LazyLock::new(|| Cluster::start().unwrap());

pub fn chosen() -> Option<String> {
    match std::env::var("ROOST_TEST_DATABASE").as_deref() {
        Ok("postgres") => Some(POSTGRES.database().unwrap()),
        Ok("sqlite") | Err(_) => None,
        Ok(other) => panic!("ROOST_TEST_DATABASE is {other}, which is neither sqlite nor postgres"),
    }
}

impl Roost {
    /// As `start`, whichever database the other tests use.
    pub fn start_on_postgres(backend: &'static str) -> Self {
        let mut roost = Self::new(backend);
        roost.database.get_or_insert_with(|| POSTGRES.database().unwrap());
        roost.configure("pool = 0");
        roost.up();
        roost
    }

    /// Runs a statement behind the server's back.
    pub fn sql(&self, statement: &str) -> String {
        if let Some(url) = &self.database {
            return POSTGRES.psql(url, statement).unwrap();
        }
        let mut sqlite = Command::new("sqlite3");
        sqlite.args(["-cmd", ".timeout 60000"]).arg(self.home.join("server/roost.db")).arg(statement);
        Ran::of(sqlite.stdout(Stdio::piped()).spawn().unwrap()).ok()
    }

    pub fn database_holds(&self, needle: &str) -> bool {
        if self.database.is_none() {
            return host::holds(&self.home.join("server/roost.db"), needle);
        }
        self.sql("SELECT schema_to_xml('public', false, false, '')").contains(needle)
    }
}
