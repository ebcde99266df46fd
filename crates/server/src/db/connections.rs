use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use super::{Db, User};

pub struct Row {
    pub id: String,
    pub user: User,
    pub name: String,
    pub sealed: String,
}

impl Db {
    pub async fn connections(&self) -> Result<Vec<Row>> {
        let rows: Vec<_> =
            query_as("SELECT id, user_id, name, sealed FROM connections").fetch_all(&self.read).await?;
        Ok(rows
            .into_iter()
            .map(|(id, user, name, sealed)| Row { id, user: User(user), name, sealed })
            .collect())
    }

    /// Returns whether the name was free.
    pub async fn add_connection(&self, row: &Row, listing: Option<String>) -> Result<bool> {
        let add = "INSERT INTO connections (id, user_id, name, sealed, listing) VALUES ($1, $2, $3, $4, $5)
                   ON CONFLICT DO NOTHING";
        let add = query(add).bind(&row.id).bind(&row.user.0).bind(&row.name).bind(&row.sealed).bind(listing);
        Ok(add.execute(&self.write).await?.rows_affected() > 0)
    }

    pub async fn set_connection(&self, id: &str, sealed: &str) -> Result<()> {
        let set = query("UPDATE connections SET sealed = $2 WHERE id = $1").bind(id).bind(sealed);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn connection_listing(&self, id: &str) -> Result<Option<String>> {
        let find = query_scalar("SELECT listing FROM connections WHERE id = $1").bind(id);
        Ok(find.fetch_optional(&self.read).await?.flatten())
    }

    pub async fn set_connection_listing(&self, id: &str, listing: String) -> Result<()> {
        let set = query("UPDATE connections SET listing = $2 WHERE id = $1").bind(id).bind(listing);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_connection(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM connections WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }
}
