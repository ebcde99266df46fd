use std::sync::Arc;

use roost_db::{query, query_as, query_scalar};
use roost_vault::VaultRequest;
use roost_wire::{Error, Result};

use super::{Db, User};

/// Takes a name and what is kept under it, and returns that under the new key.
pub type Reseal = Arc<dyn Fn(&str, Vec<u8>) -> Result<Vec<u8>> + Send + Sync>;

pub struct Requested {
    pub user: User,
    pub agent: Option<String>,
    pub request: VaultRequest,
    pub outcome: Option<String>,
}

impl Db {
    pub async fn user_key(&self, user: &User) -> Result<Option<String>> {
        let find = query_scalar("SELECT sealed FROM user_keys WHERE user_id = $1").bind(&user.0);
        Ok(find.fetch_optional(&self.read).await?)
    }

    pub async fn add_user_key(&self, user: &User, key: &str) -> Result<()> {
        let add = query("INSERT INTO user_keys (user_id, sealed) VALUES ($1, $2)").bind(&user.0).bind(key);
        Ok(add.execute(&self.write).await.map(drop)?)
    }

    /// With its key, in one query, so that no rotation can come between them.
    pub async fn sealed(&self, user: &User, name: &str) -> Result<Option<(String, Vec<u8>)>> {
        let find = "SELECT k.sealed, s.bytes FROM sealed s JOIN user_keys k ON k.user_id = s.user_id
                    WHERE s.user_id = $1 AND s.name = $2";
        Ok(query_as(find).bind(&user.0).bind(name).fetch_optional(&self.read).await?)
    }

    pub async fn set_sealed(&self, user: &User, key: &str, name: &str, bytes: Vec<u8>) -> Result<()> {
        let set = "INSERT INTO sealed (user_id, name, bytes)
                   SELECT user_id, $3, $4 FROM user_keys WHERE user_id = $1 AND sealed = $2
                   ON CONFLICT (user_id, name) DO UPDATE SET bytes = excluded.bytes";
        match query(set)
            .bind(&user.0)
            .bind(key)
            .bind(name)
            .bind(bytes)
            .execute(&self.write)
            .await?
            .rows_affected()
        {
            0 => Err(Error::conflict("the vault's key changed meanwhile").hint("try again")),
            _ => Ok(()),
        }
    }

    pub async fn remove_sealed(&self, user: &User, name: &str) -> Result<()> {
        let remove = query("DELETE FROM sealed WHERE user_id = $1 AND name = $2").bind(&user.0).bind(name);
        Ok(remove.execute(&self.write).await.map(drop)?)
    }

    pub async fn replace_user_key(&self, user: &User, key: &str, reseal: Reseal) -> Result<()> {
        let mut tx = self.write.begin().await?;
        let list = query_scalar("SELECT name FROM sealed WHERE user_id = $1").bind(&user.0);
        let names: Vec<String> = list.fetch_all(&mut *tx).await?;
        for name in names {
            let find = query_scalar("SELECT bytes FROM sealed WHERE user_id = $1 AND name = $2");
            let old: Vec<u8> = find.bind(&user.0).bind(&name).fetch_one(&mut *tx).await?;
            let (reseal, purpose) = (Arc::clone(&reseal), name.clone());
            let new = tokio::task::spawn_blocking(move || reseal(&purpose, old)).await??;
            let set = query("UPDATE sealed SET bytes = $3 WHERE user_id = $1 AND name = $2");
            set.bind(&user.0).bind(name).bind(new).execute(&mut *tx).await?;
        }
        query("UPDATE user_keys SET sealed = $2 WHERE user_id = $1")
            .bind(&user.0)
            .bind(key)
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    /// One user's, or everyone's.
    pub async fn vault_requests(&self, of: Option<&User>) -> Result<Vec<Requested>> {
        let list = "SELECT user_id, agent, request, outcome FROM vault_requests WHERE $1 IN ('', user_id)";
        let rows: Vec<(String, Option<String>, String, Option<String>)> =
            query_as(list).bind(of.map_or("", |user| &user.0)).fetch_all(&self.read).await?;
        let read = |(user, agent, request, outcome): (_, _, String, _)| {
            Ok(Requested { user: User(user), agent, request: serde_json::from_str(&request)?, outcome })
        };
        rows.into_iter().map(read).collect()
    }

    pub async fn set_vault_request(
        &self,
        Requested { user, agent, request, outcome }: &Requested,
    ) -> Result<()> {
        let set =
            "INSERT INTO vault_requests (id, user_id, agent, request, outcome) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT (id) DO UPDATE SET outcome = $5";
        let set =
            query(set).bind(&request.id).bind(&user.0).bind(agent).bind(serde_json::to_string(request)?);
        Ok(set.bind(outcome).execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_vault_request(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM vault_requests WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }
}
