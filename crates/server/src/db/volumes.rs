use roost_db::{query, query_as};
use roost_wire::{Error, Result};

use super::{Db, User};

pub struct Volume {
    pub id: String,
    pub user: User,
    pub name: String,
    pub sealed_token: String,
}

fn volume((id, user, name, sealed_token): (String, String, String, String)) -> Volume {
    Volume { id, user: User(user), name, sealed_token }
}

impl Db {
    pub async fn add_volume(&self, Volume { id, user, name, sealed_token }: &Volume) -> Result<()> {
        let add = "INSERT INTO volumes (id, user_id, name, sealed_token) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let add = query(add).bind(id).bind(&user.0).bind(name).bind(sealed_token);
        if add.execute(&self.write).await?.rows_affected() == 0 {
            return Err(Error::invalid(format_args!("a volume named {name} already exists"))
                .hint("connect to it, or choose another name"));
        }
        Ok(())
    }

    /// Anyone's: the caller checks who is asking.
    pub async fn volume(&self, id: &str) -> Result<Option<Volume>> {
        let find = query_as("SELECT id, user_id, name, sealed_token FROM volumes WHERE id = $1");
        Ok(find.bind(id).fetch_optional(&self.read).await?.map(volume))
    }

    /// Those of one user, or of all, in the order of their names.
    pub async fn volumes(&self, user: Option<&User>) -> Result<Vec<Volume>> {
        let list = "SELECT id, user_id, name, sealed_token FROM volumes WHERE $1 IS NULL OR user_id = $1 ORDER BY name";
        let rows = query_as(list).bind(user.map(|user| &user.0)).fetch_all(&self.read).await?;
        Ok(rows.into_iter().map(volume).collect())
    }

    pub async fn remove_volume(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM volumes WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }
}
