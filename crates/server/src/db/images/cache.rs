//! The results of steps, and what is no longer worth keeping.

use roost_api::computer::GIB;
use roost_api::image::Stack;
use roost_db::{query, query_scalar};
use roost_wire::Result;

use crate::db::{Db, User};
use crate::e2b::time::now_ms;

const DAY: i64 = 24 * 3600 * 1000;
/// How long a build without a tag is kept, and a step's result that is not used.
const UNTAGGED: i64 = DAY;
const UNUSED: i64 = 7 * DAY;
/// For each user.
const BUDGET: u64 = 20 * GIB;

impl Db {
    pub async fn cached_step(&self, hash: &str) -> Result<Option<String>> {
        let find = query_scalar("UPDATE build_cache SET used_at = $2 WHERE hash = $1 RETURNING stored_as");
        Ok(find.bind(hash).bind(now_ms()).fetch_all(&self.write).await?.pop())
    }

    pub async fn cache_step(&self, user: &User, hash: &str, stored_as: &str, stack: &Stack) -> Result<()> {
        let add =
            "INSERT INTO build_cache (hash, user_id, stored_as, size, used_at, lowest) VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (hash) DO UPDATE SET stored_as = $3, size = $4, used_at = $5, lowest = $6";
        let add = query(add)
            .bind(hash)
            .bind(&user.0)
            .bind(stored_as)
            .bind(stack.top_size as i64)
            .bind(now_ms())
            .bind(stack.layers.first());
        Ok(add.execute(&self.write).await.map(drop)?)
    }

    pub async fn clear_cached_steps(&self, user: &User) -> Result<()> {
        Ok(query("DELETE FROM build_cache WHERE user_id = $1")
            .bind(&user.0)
            .execute(&self.write)
            .await
            .map(drop)?)
    }

    /// Drops what has expired, and returns the ids of all that the node must keep.
    pub async fn expire_builds(&self) -> Result<Vec<String>> {
        let mut tx = self.write.begin().await?;
        let builds = "DELETE FROM builds WHERE updated_at < $1 AND status <> 'building'
                      AND id NOT IN (SELECT build_id FROM image_tags)";
        query(builds).bind(now_ms() - UNTAGGED).execute(&mut *tx).await?;
        query("DELETE FROM images WHERE id NOT IN (SELECT image_id FROM builds)").execute(&mut *tx).await?;
        let steps = "DELETE FROM build_cache WHERE used_at < $1 OR hash IN (SELECT hash FROM (
                         SELECT hash, SUM(size) OVER (PARTITION BY user_id ORDER BY used_at DESC, hash) AS total FROM build_cache
                     ) AS newest_first WHERE total > $2) RETURNING stored_as";
        let dropped: Vec<String> =
            query_scalar(steps).bind(now_ms() - UNUSED).bind(BUDGET as i64).fetch_all(&mut *tx).await?;
        for layer in dropped {
            query("DELETE FROM build_cache WHERE lowest = $1").bind(layer).execute(&mut *tx).await?;
        }
        let kept =
            "SELECT id FROM builds WHERE status <> 'error' UNION ALL SELECT stored_as FROM build_cache";
        let kept = query_scalar(kept).fetch_all(&mut *tx).await?;
        Ok(tx.commit().await.map(|()| kept)?)
    }
}
