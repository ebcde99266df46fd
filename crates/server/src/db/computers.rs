use roost_api::network::Network;
use roost_api::node::Named;
use roost_db::{query, query_as, query_scalar};
use roost_wire::{Error, Result};

use super::{Db, User};

/// A computer that was looked up for a user, and so is theirs.
#[derive(Clone)]
pub struct Owned {
    pub id: String,
    pub network: Network,
}

fn owned((id, network): (String, String)) -> Result<Owned> {
    Ok(Owned { id, network: serde_json::from_str(&network)? })
}

impl Db {
    /// Takes all of the names, or none. Sandboxes come with their sealed records.
    pub async fn add_computers(
        &self,
        user: &User,
        new: &[Named],
        network: &Network,
        sandboxes: &[String],
    ) -> Result<()> {
        let mut tx = self.write.begin().await?;
        for Named { id, name } in new {
            let add = "INSERT INTO computers (id, user_id, name, network) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
            let add = query(add).bind(id).bind(&user.0).bind(name).bind(serde_json::to_string(network)?);
            if add.execute(&mut *tx).await?.rows_affected() == 0 {
                return Err(Error::conflict(format_args!("there is already a computer named {name}"))
                    .hint(format_args!("choose another name, or remove it with `roost rm {name}`")));
            }
        }
        for (Named { id, .. }, sealed) in new.iter().zip(sandboxes) {
            query("INSERT INTO sandboxes (computer_id, sealed) VALUES ($1, $2)")
                .bind(id)
                .bind(sealed)
                .execute(&mut *tx)
                .await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn computer(&self, user: &User, name_or_id: &str) -> Result<Owned> {
        let find = "SELECT id, network FROM computers WHERE id = $2 AND user_id = $1
                    UNION ALL SELECT id, network FROM computers WHERE user_id = $1 AND name = $2";
        let found = query_as(find).bind(&user.0).bind(name_or_id).fetch_optional(&self.read).await?;
        let missing = || {
            Error::not_found(format_args!("there is no computer named {name_or_id:?}"))
                .hint("`roost ls` lists them")
        };
        owned(found.ok_or_else(missing)?)
    }

    /// Those of one user, or of all, in the order of their names.
    pub async fn computer_ids(&self, user: Option<&User>) -> Result<Vec<String>> {
        let list = query_scalar("SELECT id FROM computers WHERE $1 IS NULL OR user_id = $1 ORDER BY name");
        Ok(list.bind(user.map(|user| &user.0)).fetch_all(&self.read).await?)
    }

    pub async fn remove_computer(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM computers WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }
}
