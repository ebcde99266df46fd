use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use super::{Db, User};
use crate::schedule::Timing;

pub struct Scheduled {
    pub id: String,
    pub user: User,
    pub text: String,
    pub timing: Timing,
    pub next_at: i64,
}

fn scheduled((id, user, text, timing, next_at): (String, String, String, String, i64)) -> Result<Scheduled> {
    Ok(Scheduled { id, user: User(user), text, timing: serde_json::from_str(&timing)?, next_at })
}

impl Db {
    /// Says whether the user had fewer than `most`. One that is there already stays as it is.
    pub async fn add_schedule(&self, new: &Scheduled, most: i64) -> Result<bool> {
        let add = "INSERT INTO schedules (id, user_id, text, timing, next_at) SELECT $1, $2, $3, $4, $5
                   WHERE (SELECT COUNT(*) FROM schedules WHERE user_id = $2 AND id <> $1) < $6
                   ON CONFLICT (id) DO UPDATE SET id = $1";
        let add = query(add).bind(&new.id).bind(&new.user.0).bind(&new.text);
        let add = add.bind(serde_json::to_string(&new.timing)?).bind(new.next_at).bind(most);
        Ok(add.execute(&self.write).await?.rows_affected() > 0)
    }

    /// The soonest first.
    pub async fn schedules(&self, user: &User) -> Result<Vec<Scheduled>> {
        let list = "SELECT id, user_id, text, timing, next_at FROM schedules WHERE user_id = $1 ORDER BY next_at, id";
        query_as(list).bind(&user.0).fetch_all(&self.read).await?.into_iter().map(scheduled).collect()
    }

    /// Those of a suspended user wait.
    pub async fn due_schedules(&self, now: i64) -> Result<Vec<Scheduled>> {
        let list = "SELECT id, user_id, text, timing, next_at FROM schedules JOIN people USING (user_id)
                    WHERE next_at <= $1 AND is_suspended = 0 ORDER BY next_at, id";
        query_as(list).bind(now).fetch_all(&self.read).await?.into_iter().map(scheduled).collect()
    }

    pub async fn first_schedule_after(&self, now: i64) -> Result<Option<i64>> {
        let find = query_scalar("SELECT MIN(next_at) FROM schedules WHERE next_at > $1").bind(now);
        Ok(find.fetch_one(&self.read).await?)
    }

    pub async fn move_schedule(&self, id: &str, to: i64) -> Result<()> {
        let set = query("UPDATE schedules SET next_at = $2 WHERE id = $1").bind(id).bind(to);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_schedule(&self, user: &User, id: &str) -> Result<bool> {
        let remove = query("DELETE FROM schedules WHERE user_id = $1 AND id = $2").bind(&user.0).bind(id);
        Ok(remove.execute(&self.write).await?.rows_affected() > 0)
    }
}
