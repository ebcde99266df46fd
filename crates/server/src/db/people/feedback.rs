use roost_api::people::{Feedback, Remark, Remarker};
use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use crate::db::{Db, User};

impl Db {
    /// Up to a hundred threads of one user or of all, the open ones and then the latest first.
    pub async fn feedback(&self, of: Option<&User>, only: Option<&str>) -> Result<Vec<(User, Feedback)>> {
        let list = "SELECT f.id, f.user_id, u.name, f.is_open, r.at, r.remarker, r.text
            FROM (SELECT * FROM feedback WHERE ($1 IS NULL OR user_id = $1) AND ($2 IS NULL OR id = $2)
                  ORDER BY is_open DESC, updated_at DESC LIMIT 100) f
            JOIN users u ON u.id = f.user_id JOIN remarks r ON r.feedback_id = f.id
            ORDER BY f.is_open DESC, f.updated_at DESC, f.id, r.number";
        let rows: Vec<(String, String, String, i64, i64, String, String)> =
            query_as(list).bind(of.map(|user| &user.0)).bind(only).fetch_all(&self.read).await?;
        let mut threads: Vec<(User, Feedback)> = Vec::new();
        for (id, user, from, is_open, at, by, text) in rows {
            let remark = Remark { at: at as u64, by: by.parse()?, text };
            match threads.last_mut() {
                Some((_, thread)) if thread.id == id => thread.remarks.push(remark),
                _ => threads
                    .push((User(user), Feedback { id, from, is_open: is_open != 0, remarks: vec![remark] })),
            }
        }
        Ok(threads)
    }

    /// Begins the thread if it is new. An empty text only opens or closes it.
    pub async fn add_remark(
        &self,
        user: &User,
        id: &str,
        by: Remarker,
        text: &str,
        is_open: bool,
    ) -> Result<()> {
        let (mut tx, now) = (self.write.begin().await?, roost_api::now() as i64);
        let set = "INSERT INTO feedback (id, user_id, is_open, updated_at) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (id) DO UPDATE SET is_open = $3, updated_at = $4";
        query(set).bind(id).bind(&user.0).bind(i64::from(is_open)).bind(now).execute(&mut *tx).await?;
        if !text.is_empty() {
            let add = "INSERT INTO remarks (feedback_id, number, at, remarker, text)
                       SELECT $1, COUNT(*), $2, $3, $4 FROM remarks WHERE feedback_id = $1";
            query(add).bind(id).bind(now).bind(by.to_string()).bind(text).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    /// How many the user and their agents have made.
    pub async fn remarks_since(&self, user: &User, since: u64) -> Result<i64> {
        let count = "SELECT COUNT(*) FROM feedback JOIN remarks ON feedback_id = id
                     WHERE user_id = $1 AND at >= $2 AND remarker <> 'owner'";
        Ok(query_scalar(count).bind(&user.0).bind(since as i64).fetch_one(&self.read).await?)
    }
}
