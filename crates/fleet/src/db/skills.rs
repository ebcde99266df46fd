//! The skills that users have added, which every node must have.

use roost_wire::Result;
use sqlx::{query, query_as};

use super::{Db, patiently};

impl Db {
    /// Without an archive, it is removed.
    pub async fn set_skill(&self, name: &str, archive: Option<&[u8]>) -> Result<()> {
        let sql = "INSERT INTO fleet_skills SELECT $1, $2, COALESCE(MAX(version), 0) + 1 FROM fleet_skills
                   ON CONFLICT (name) DO UPDATE SET archive = $2, version = excluded.version";
        patiently(|| query(sql).bind(name).bind(archive).execute(&self.pool)).await.map(drop)
    }

    /// The first change that the node has not had.
    pub async fn next_skill(&self, node: &str) -> Result<Option<(String, Option<Vec<u8>>, i64)>> {
        let sql = "SELECT name, archive, version FROM fleet_skills
                   WHERE version > (SELECT skills FROM fleet_nodes WHERE id = $1) ORDER BY version LIMIT 1";
        patiently(|| query_as(sql).bind(node).fetch_optional(&self.pool)).await
    }

    pub async fn note_skill(&self, node: &str, version: i64) -> Result<()> {
        let sql = "UPDATE fleet_nodes SET skills = GREATEST(skills, $2) WHERE id = $1";
        patiently(|| query(sql).bind(node).bind(version).execute(&self.pool)).await.map(drop)
    }
}
