use roost_api::node::Named;
use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use super::{Db, User};

#[derive(Clone, Copy, Default)]
pub struct Holding {
    pub is_assistants: bool,
    pub rollbacks: u32,
}

pub struct Seed {
    pub id: String,
    pub image: String,
    pub base: String,
    pub head: String,
}

impl Db {
    /// Leaves one that is there as it is.
    pub async fn add_checkout(&self, computer: &str, holding: Holding) -> Result<()> {
        let add = "INSERT INTO checkouts (computer_id, is_assistants, rollbacks) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
        let add = query(add).bind(computer).bind(i64::from(holding.is_assistants));
        Ok(add.bind(i64::from(holding.rollbacks)).execute(&self.write).await.map(drop)?)
    }

    pub async fn checkout(&self, computer: &str) -> Result<Option<Holding>> {
        let find = query_as("SELECT is_assistants, rollbacks FROM checkouts WHERE computer_id = $1");
        let row: Option<(i64, i64)> = find.bind(computer).fetch_optional(&self.read).await?;
        Ok(row.map(|(is_assistants, count)| Holding {
            is_assistants: is_assistants != 0,
            rollbacks: count as u32,
        }))
    }

    /// Each with whether it is the assistant's.
    pub async fn checkouts(&self, user: &User) -> Result<Vec<(Named, bool)>> {
        let list = "SELECT id, name, is_assistants FROM checkouts JOIN computers ON id = computer_id
                    WHERE user_id = $1 ORDER BY name";
        let rows: Vec<(_, _, i64)> = query_as(list).bind(&user.0).fetch_all(&self.read).await?;
        Ok(rows
            .into_iter()
            .map(|(id, name, is_assistants)| (Named { id, name }, is_assistants != 0))
            .collect())
    }

    pub async fn count_rollback(&self, computer: &str) -> Result<()> {
        let count = query("UPDATE checkouts SET rollbacks = rollbacks + 1 WHERE computer_id = $1");
        Ok(count.bind(computer).execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_checkout(&self, computer: &str) -> Result<()> {
        let remove = query("DELETE FROM checkouts WHERE computer_id = $1");
        Ok(remove.bind(computer).execute(&self.write).await.map(drop)?)
    }

    /// Those that are whole.
    pub async fn seeds(&self, user: &User) -> Result<Vec<Seed>> {
        let list =
            query_as("SELECT id, image, base, head FROM seeds WHERE user_id = $1 AND head IS NOT NULL");
        let rows = list.bind(&user.0).fetch_all(&self.read).await?;
        Ok(rows.into_iter().map(|(id, image, base, head)| Seed { id, image, base, head }).collect())
    }

    pub async fn seed_ids(&self) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT id FROM seeds").fetch_all(&self.read).await?)
    }

    pub async fn begin_seed(&self, user: &User, Seed { id, image, base, .. }: &Seed) -> Result<()> {
        let add = query("INSERT INTO seeds (id, user_id, image, base) VALUES ($1, $2, $3, $4)");
        Ok(add.bind(id).bind(&user.0).bind(image).bind(base).execute(&self.write).await.map(drop)?)
    }

    /// It takes the place of the user's last one for that image, unless it has been removed meanwhile.
    pub async fn finish_seed(&self, user: &User, Seed { id, image, head, .. }: &Seed) -> Result<()> {
        let mut tx = self.write.begin().await?;
        query("UPDATE seeds SET head = $2 WHERE id = $1").bind(id).bind(head).execute(&mut *tx).await?;
        let others = query("DELETE FROM seeds WHERE user_id = $1 AND image = $2 AND id <> $3");
        others.bind(&user.0).bind(image).bind(id).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn remove_unfinished_seeds(&self) -> Result<()> {
        Ok(query("DELETE FROM seeds WHERE head IS NULL").execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_seeds(&self, user: &User) -> Result<()> {
        Ok(query("DELETE FROM seeds WHERE user_id = $1")
            .bind(&user.0)
            .execute(&self.write)
            .await
            .map(drop)?)
    }
}
