//! Queries for E2B's sandboxes and their secrets.

use roost_db::{query, query_as};
use roost_wire::Result;

use super::{Db, User};

pub struct SandboxSecret {
    pub id: String,
    pub name: String,
    pub reference: String,
    pub version: i64,
    pub metadata: String,
    pub created_ms: i64,
    pub updated_ms: i64,
    pub sealed: String,
}

impl Db {
    /// The id, computer, user and sealed record of each.
    pub async fn sandboxes(&self) -> Result<Vec<(String, String, String, String)>> {
        let all = "SELECT c.name, c.id, c.user_id, s.sealed FROM sandboxes s JOIN computers c ON c.id = s.computer_id";
        Ok(query_as(all).fetch_all(&self.read).await?)
    }

    pub async fn set_sandbox(&self, computer: &str, sealed: &str) -> Result<()> {
        let set =
            query("UPDATE sandboxes SET sealed = $2 WHERE computer_id = $1").bind(computer).bind(sealed);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn sandbox_secrets(&self, user: &User) -> Result<Vec<SandboxSecret>> {
        let all = "SELECT id, name, reference, version, metadata, created_ms, updated_ms, sealed
            FROM sandbox_secrets WHERE user_id = $1";
        let secret = |(id, name, reference, version, metadata, created_ms, updated_ms, sealed)| {
            SandboxSecret { id, name, reference, version, metadata, created_ms, updated_ms, sealed }
        };
        Ok(query_as(all).bind(&user.0).fetch_all(&self.read).await?.into_iter().map(secret).collect())
    }

    pub async fn set_sandbox_secret(&self, user: &User, secret: &SandboxSecret) -> Result<()> {
        let set = "INSERT INTO sandbox_secrets (id, user_id, name, reference, version, metadata, created_ms, updated_ms, sealed)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
            ON CONFLICT (id) DO UPDATE SET version = $5, metadata = $6, updated_ms = $8, sealed = $9";
        let set = query(set).bind(&secret.id).bind(&user.0).bind(&secret.name).bind(&secret.reference);
        let set =
            set.bind(secret.version).bind(&secret.metadata).bind(secret.created_ms).bind(secret.updated_ms);
        Ok(set.bind(&secret.sealed).execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_sandbox_secret(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM sandbox_secrets WHERE id = $1")
            .bind(id)
            .execute(&self.write)
            .await
            .map(drop)?)
    }
}
