use roost_db::{query, query_scalar};
use roost_wire::Result;

use crate::db::{Db, User};

macro_rules! deletions {
    ($($table:literal)*) => { [$(concat!("DELETE FROM ", $table, " WHERE user_id = $1")),*] };
}

/// The tables that do not follow a user's row by themselves.
const DELETIONS: [&str; 19] = deletions!(
    "conversations" "computers" "volumes" "images" "build_cache" "seeds" "secrets" "sandbox_secrets" "environments"
    "spending" "connections" "permissions" "tool_calls" "schedules" "forgettings" "feedback" "credentials" "people"
    "invitations"
);

impl Db {
    pub async fn set_leaving(&self, user: &User) -> Result<()> {
        let set =
            query("UPDATE people SET is_suspended = 1, is_leaving = 1 WHERE user_id = $1").bind(&user.0);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn leaving(&self) -> Result<Vec<User>> {
        let list = query_scalar("SELECT user_id FROM people WHERE is_leaving = 1");
        Ok(list.fetch_all(&self.read).await?.into_iter().map(User).collect())
    }

    pub async fn remove_user(&self, user: &User) -> Result<()> {
        let mut tx = self.write.begin().await?;
        for deletion in DELETIONS.into_iter().chain(["DELETE FROM users WHERE id = $1"]) {
            query(deletion).bind(&user.0).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }
}
