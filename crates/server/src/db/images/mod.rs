//! Users' images, with their builds and tags.

mod cache;

use roost_api::image::{Line, Status};
use roost_db::{Transaction, query, query_as, query_scalar};
use roost_wire::{Error, Result};
use serde::{Deserialize, Serialize};

use super::{Db, User};
use crate::e2b::time::now_ms;

/// An image that was looked up for a user, and so is theirs.
pub struct Image {
    pub id: String,
    pub name: String,
    pub is_public: bool,
    pub created_at: i64,
    pub uses: i64,
    pub used_at: Option<i64>,
    /// The newest first.
    pub builds: Vec<Build>,
    pub tags: Vec<Tag>,
}

#[derive(Clone)]
pub struct Build {
    pub id: String,
    pub image: String,
    pub status: Status,
    pub details: Details,
    pub created_at: i64,
    pub updated_at: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Details {
    /// Those that it gets when it is ready.
    pub tags: Vec<String>,
    pub cpus: Option<u32>,
    pub memory: Option<u64>,
    pub size: u64,
    /// The sandbox that it is a snapshot of.
    pub sandbox: Option<String>,
    pub error: Option<Error>,
    /// Where it failed: 0 is its source, and the number after the last step's is its start command.
    pub step: usize,
}

pub struct Tag {
    pub name: String,
    pub build: String,
    pub created_at: i64,
}

impl Db {
    /// All of the user's, or the one with this name or id.
    pub async fn images(&self, user: &User, only: Option<&str>) -> Result<Vec<Image>> {
        let find = "SELECT id, name, is_public, created_at, uses, used_at FROM images
                    WHERE user_id = $1 AND ($2 IS NULL OR id = $2 OR name = $2) ORDER BY name";
        let rows: Vec<(String, _, i64, _, _, _)> =
            query_as(find).bind(&user.0).bind(only).fetch_all(&self.read).await?;
        let mut images = Vec::new();
        for (id, name, is_public, created_at, uses, used_at) in rows {
            let tags = "SELECT tag, build_id, created_at FROM image_tags WHERE image_id = $1 ORDER BY tag";
            let tags = query_as(tags).bind(&id).fetch_all(&self.read).await?.into_iter();
            let tags = tags.map(|(name, build, created_at)| Tag { name, build, created_at }).collect();
            let builds = "SELECT id, image_id, status, details, created_at, updated_at FROM builds
                          WHERE image_id = $1 ORDER BY created_at DESC, id";
            let builds = query_as(builds).bind(&id).fetch_all(&self.read).await?;
            let builds = builds.into_iter().map(build).collect::<Result<_>>()?;
            images.push(Image {
                id,
                name,
                is_public: is_public != 0,
                created_at,
                uses,
                used_at,
                builds,
                tags,
            });
        }
        Ok(images)
    }

    /// Adds the image too, if it is new. Without a name, it is.
    pub async fn add_build(&self, user: &User, name: Option<&str>, details: Details) -> Result<Build> {
        let (mut tx, fresh, now) = (self.write.begin().await?, roost_wire::random_hex::<10>(), now_ms());
        let name = name.unwrap_or(&fresh);
        let find = query_scalar("SELECT id FROM images WHERE user_id = $1 AND (id = $2 OR name = $2)");
        let known: Option<String> = find.bind(&user.0).bind(name).fetch_optional(&mut *tx).await?;
        if known.is_none() {
            let add = query("INSERT INTO images (id, user_id, name, created_at) VALUES ($1, $2, $3, $4)");
            add.bind(&fresh).bind(&user.0).bind(name).bind(now).execute(&mut *tx).await?;
        }
        let (id, image, status) = (uuid::Uuid::new_v4().to_string(), known.unwrap_or(fresh), Status::Waiting);
        let add = "INSERT INTO builds (id, image_id, status, details, created_at, updated_at) VALUES ($1, $2, $3, $4, $5, $5)";
        let add =
            query(add).bind(&id).bind(&image).bind(status.to_string()).bind(serde_json::to_string(&details)?);
        add.bind(now).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(Build { id, image, status, details, created_at: now, updated_at: now })
    }

    /// With its log, once it has ended.
    pub async fn build(&self, user: &User, id: &str) -> Result<(Build, Vec<Line>)> {
        let find = "SELECT b.image_id, b.status, b.details, b.created_at, b.updated_at, b.log
                    FROM builds b JOIN images i ON i.id = b.image_id WHERE b.id = $2 AND i.user_id = $1";
        let found: Option<(_, _, _, _, _, String)> =
            query_as(find).bind(&user.0).bind(id).fetch_optional(&self.read).await?;
        let (image, status, details, created_at, updated_at, log) =
            found.ok_or_else(|| Error::not_found(format_args!("there is no build {id:?}")))?;
        Ok((
            build((id.to_owned(), image, status, details, created_at, updated_at))?,
            serde_json::from_str(&log)?,
        ))
    }

    /// Succeeds once for each.
    pub async fn begin_build(&self, id: &str) -> Result<()> {
        let begin = query(
            "UPDATE builds SET status = 'building', updated_at = $2 WHERE id = $1 AND status = 'waiting'",
        );
        match begin.bind(id).bind(now_ms()).execute(&self.write).await?.rows_affected() {
            0 => Err(Error::invalid("the build has already been started")),
            _ => Ok(()),
        }
    }

    /// One without an error is ready, and takes its tags.
    pub async fn end_build(&self, build: &Build, log: &[Line]) -> Result<()> {
        let status = if build.details.error.is_none() { Status::Ready } else { Status::Error };
        let mut tx = self.write.begin().await?;
        let end =
            query("UPDATE builds SET status = $2, details = $3, log = $4, updated_at = $5 WHERE id = $1");
        let end = end.bind(&build.id).bind(status.to_string()).bind(serde_json::to_string(&build.details)?);
        let ended = end.bind(serde_json::to_string(log)?).bind(now_ms()).execute(&mut *tx).await?;
        if ended.rows_affected() == 1 && status == Status::Ready {
            retag(&mut tx, &build.image, &build.details.tags, Some(&build.id)).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn unfinished_builds(&self) -> Result<Vec<Build>> {
        let find = "SELECT id, image_id, status, details, created_at, updated_at FROM builds WHERE status = 'building'";
        query_as(find).fetch_all(&self.read).await?.into_iter().map(build).collect()
    }

    /// Without a build, takes the tags away.
    pub async fn set_tags(&self, image: &Image, tags: &[String], build: Option<&str>) -> Result<()> {
        let mut tx = self.write.begin().await?;
        retag(&mut tx, &image.id, tags, build).await?;
        Ok(tx.commit().await?)
    }

    pub async fn set_public(&self, image: &Image, is_public: bool) -> Result<()> {
        let set = query("UPDATE images SET is_public = $2 WHERE id = $1")
            .bind(&image.id)
            .bind(i64::from(is_public));
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn count_use(&self, image: &str) -> Result<()> {
        let count =
            query("UPDATE images SET uses = uses + 1, used_at = $2 WHERE id = $1").bind(image).bind(now_ms());
        Ok(count.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_image(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM images WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_build(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM builds WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }
}

fn build(
    (id, image, status, details, created_at, updated_at): (String, String, String, String, i64, i64),
) -> Result<Build> {
    Ok(Build {
        id,
        image,
        status: status.parse()?,
        details: serde_json::from_str(&details)?,
        created_at,
        updated_at,
    })
}

async fn retag(tx: &mut Transaction, image: &str, tags: &[String], build: Option<&str>) -> Result<()> {
    for tag in tags {
        let loses = "UPDATE builds SET updated_at = $3 WHERE id IN (SELECT build_id FROM image_tags WHERE image_id = $1 AND tag = $2)";
        query(loses).bind(image).bind(tag).bind(now_ms()).execute(&mut *tx).await?;
        query("DELETE FROM image_tags WHERE image_id = $1 AND tag = $2")
            .bind(image)
            .bind(tag)
            .execute(&mut *tx)
            .await?;
        if let Some(build) = build {
            let add =
                query("INSERT INTO image_tags (image_id, tag, build_id, created_at) VALUES ($1, $2, $3, $4)");
            add.bind(image).bind(tag).bind(build).bind(now_ms()).execute(&mut *tx).await?;
        }
    }
    Ok(())
}
