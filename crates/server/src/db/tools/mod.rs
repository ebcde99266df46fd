//! What agents may do with tools.

mod calls;

use roost_db::{query, query_as, query_scalar};
use roost_tools::Permission;
use roost_wire::Result;
use url::Url;

pub use self::calls::{Recorded, Stage};
use super::{Db, User};

impl Db {
    pub async fn tool_grants(&self, computer: &str) -> Result<Vec<String>> {
        let list = query_scalar("SELECT command FROM tool_grants WHERE computer_id = $1 ORDER BY command");
        Ok(list.bind(computer).fetch_all(&self.read).await?)
    }

    pub async fn set_tool_grants(&self, computer: &str, commands: &[String]) -> Result<()> {
        let mut tx = self.write.begin().await?;
        query("DELETE FROM tool_grants WHERE computer_id = $1").bind(computer).execute(&mut *tx).await?;
        for command in commands {
            let add = query(
                "INSERT INTO tool_grants (computer_id, command) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            );
            add.bind(computer).bind(command).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn permissions(&self, user: &User) -> Result<Vec<Permission>> {
        let list = "SELECT p.id, c.name, p.command, p.scope, p.at FROM permissions p
                    LEFT JOIN computers c ON c.id = p.computer_id WHERE p.user_id = $1 ORDER BY p.command, p.scope NULLS FIRST";
        let rows: Vec<(_, _, _, _, i64)> = query_as(list).bind(&user.0).fetch_all(&self.read).await?;
        let permission =
            |(id, computer, command, scope, at)| Permission { id, computer, command, scope, at: at as u64 };
        Ok(rows.into_iter().map(permission).collect())
    }

    /// Without a computer, for the assistant.
    pub async fn is_permitted(
        &self,
        user: &User,
        computer: Option<&str>,
        command: &str,
        scope: Option<&str>,
    ) -> Result<bool> {
        let find = "SELECT id FROM permissions WHERE user_id = $1 AND command = $2
                    AND computer_id IS NOT DISTINCT FROM $3 AND (scope IS NULL OR scope = $4)";
        let find = query(find).bind(&user.0).bind(command).bind(computer).bind(scope);
        Ok(find.fetch_optional(&self.read).await?.is_some())
    }

    pub async fn permit(
        &self,
        user: &User,
        computer: Option<&str>,
        command: &str,
        scope: Option<&str>,
    ) -> Result<()> {
        if self.is_permitted(user, computer, command, scope).await? {
            return Ok(());
        }
        let add = "INSERT INTO permissions (id, user_id, computer_id, command, scope, at) VALUES ($1, $2, $3, $4, $5, $6)";
        let add = query(add).bind(roost_wire::random_hex::<6>()).bind(&user.0).bind(computer).bind(command);
        Ok(add.bind(scope).bind(roost_api::now() as i64).execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_permission(&self, user: &User, id: &str) -> Result<bool> {
        let remove = query("DELETE FROM permissions WHERE user_id = $1 AND id = $2").bind(&user.0).bind(id);
        Ok(remove.execute(&self.write).await?.rows_affected() > 0)
    }

    /// So that another server, connected under the same name, inherits nothing.
    pub async fn forget_namespace(&self, user: &User, name: &str) -> Result<()> {
        let mut tx = self.write.begin().await?;
        for remove in [
            "DELETE FROM permissions WHERE user_id = $1 AND substr(command || ' ', 1, length($2)) = $2",
            "DELETE FROM tool_grants WHERE substr(command || ' ', 1, length($2)) = $2
             AND computer_id IN (SELECT id FROM computers WHERE user_id = $1)",
        ] {
            query(remove).bind(&user.0).bind(format!("{name} ")).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn search_provider(&self) -> Result<Option<Url>> {
        let url: Option<String> =
            query_scalar("SELECT url FROM search_provider").fetch_optional(&self.read).await?;
        Ok(url.map(|url| url.parse()).transpose()?)
    }

    pub async fn set_search_provider(&self, url: Option<&Url>) -> Result<()> {
        let mut tx = self.write.begin().await?;
        query("DELETE FROM search_provider").execute(&mut *tx).await?;
        if let Some(url) = url {
            query("INSERT INTO search_provider (url) VALUES ($1)")
                .bind(url.as_str())
                .execute(&mut *tx)
                .await?;
        }
        Ok(tx.commit().await?)
    }
}
