use roost_api::network::Rule;
use roost_api::secret::Grant;
use roost_db::{Transaction, query, query_as};
use roost_wire::Result;

use crate::db::{Db, User};

pub struct Sealed {
    pub name: String,
    pub binding: String,
    pub value: String,
}

fn sealed((name, binding, value): (String, String, String)) -> Sealed {
    Sealed { name, binding, value }
}

fn narrowed(to: &str) -> Result<Option<Rule>> {
    (!to.is_empty()).then(|| to.parse()).transpose()
}

impl Db {
    pub async fn secrets(&self, user: &User) -> Result<Vec<Sealed>> {
        let list = query_as("SELECT name, binding, sealed FROM secrets WHERE user_id = $1 ORDER BY name");
        Ok(list.bind(&user.0).fetch_all(&self.read).await?.into_iter().map(sealed).collect())
    }

    pub async fn secret(&self, user: &User, name: &str) -> Result<Option<Sealed>> {
        let find = query_as("SELECT name, binding, sealed FROM secrets WHERE user_id = $1 AND name = $2");
        Ok(find.bind(&user.0).bind(name).fetch_optional(&self.read).await?.map(sealed))
    }

    /// Grants it to `computers` too.
    pub async fn set_secret(&self, user: &User, secret: &Sealed, computers: &[String]) -> Result<()> {
        let mut tx = self.write.begin().await?;
        let set = "INSERT INTO secrets (user_id, name, binding, sealed) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (user_id, name) DO UPDATE SET binding = $3, sealed = $4";
        query(set)
            .bind(&user.0)
            .bind(&secret.name)
            .bind(&secret.binding)
            .bind(&secret.value)
            .execute(&mut *tx)
            .await?;
        for computer in computers {
            grant(&mut tx, user, &secret.name, computer, "").await?;
        }
        Ok(tx.commit().await?)
    }

    /// Does nothing if the user has set another meanwhile.
    pub async fn renew_secret(&self, user: &User, old: &Sealed, new: &Sealed) -> Result<()> {
        let set = query("UPDATE secrets SET sealed = $4 WHERE user_id = $1 AND name = $2 AND sealed = $3");
        Ok(set
            .bind(&user.0)
            .bind(&old.name)
            .bind(&old.value)
            .bind(&new.value)
            .execute(&self.write)
            .await
            .map(drop)?)
    }

    pub async fn remove_secret(&self, user: &User, name: &str) -> Result<bool> {
        let remove = query("DELETE FROM secrets WHERE user_id = $1 AND name = $2").bind(&user.0).bind(name);
        Ok(remove.execute(&self.write).await?.rows_affected() > 0)
    }

    /// Returns whether the secret exists, as does `revoke`.
    pub async fn grant(&self, user: &User, name: &str, computer: &str, only: Option<Rule>) -> Result<bool> {
        if self.secret(user, name).await?.is_none() {
            return Ok(false);
        }
        let mut tx = self.write.begin().await?;
        grant(&mut tx, user, name, computer, &only.map(String::from).unwrap_or_default()).await?;
        Ok(tx.commit().await.map(|()| true)?)
    }

    pub async fn revoke(&self, user: &User, name: &str, computer: &str) -> Result<bool> {
        query(REVOKE).bind(computer).bind(name).execute(&self.write).await?;
        Ok(self.secret(user, name).await?.is_some())
    }

    pub async fn grants(&self, user: &User, name: &str) -> Result<Vec<Grant>> {
        let list = "SELECT c.id, c.name, g.narrowed FROM grants g JOIN computers c ON c.id = g.computer_id
                    WHERE g.user_id = $1 AND g.secret = $2 ORDER BY c.name, g.narrowed";
        let rows: Vec<(_, _, String)> = query_as(list).bind(&user.0).bind(name).fetch_all(&self.read).await?;
        rows.into_iter()
            .map(|(computer, name, only)| Ok(Grant { computer, name, only: narrowed(&only)? }))
            .collect()
    }

    /// A secret comes once for each of its grants.
    pub async fn granted(&self, computer: &str) -> Result<Vec<(Sealed, Option<Rule>)>> {
        let list = "SELECT s.name, s.binding, s.sealed, g.narrowed FROM grants g
                    JOIN secrets s ON s.user_id = g.user_id AND s.name = g.secret WHERE g.computer_id = $1 ORDER BY s.name";
        let rows: Vec<(_, _, _, String)> = query_as(list).bind(computer).fetch_all(&self.read).await?;
        rows.into_iter()
            .map(|(name, binding, value, only)| Ok((Sealed { name, binding, value }, narrowed(&only)?)))
            .collect()
    }
}

const REVOKE: &str = "DELETE FROM grants WHERE computer_id = $1 AND secret = $2";

async fn grant(tx: &mut Transaction, user: &User, name: &str, computer: &str, narrowed: &str) -> Result<()> {
    if narrowed.is_empty() {
        query(REVOKE).bind(computer).bind(name).execute(&mut *tx).await?;
    }
    let add = "INSERT INTO grants (user_id, secret, computer_id, narrowed) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
    Ok(query(add).bind(&user.0).bind(name).bind(computer).bind(narrowed).execute(tx).await.map(drop)?)
}
