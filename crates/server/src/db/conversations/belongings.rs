//! Attachments, saved set-ups, and who commits are by.

use roost_api::conversation::{Attachment, Author, Environment};
use roost_db::{query, query_as, query_scalar};
use roost_wire::{Error, Result};

use super::{Db, User};

fn no_attachment() -> Error {
    Error::not_found("the conversation has no such attachment").hint("upload it first")
}

impl Db {
    pub async fn add_attachment(&self, conversation: &str, new: &Attachment, bytes: &[u8]) -> Result<()> {
        let add = "INSERT INTO attachments (conversation_id, id, name, media_type, size, bytes) VALUES ($1, $2, $3, $4, $5, $6)";
        let add = query(add).bind(conversation).bind(&new.id).bind(&new.name).bind(&new.media_type);
        Ok(add.bind(new.size as i64).bind(bytes).execute(&self.write).await.map(drop)?)
    }

    pub async fn attachments(&self, conversation: &str, ids: &[String]) -> Result<Vec<Attachment>> {
        let mut all = Vec::new();
        for id in ids {
            let find = query_as(
                "SELECT name, media_type, size FROM attachments WHERE conversation_id = $1 AND id = $2",
            );
            let found = find.bind(conversation).bind(id).fetch_optional(&self.read).await?;
            let (name, media_type, size): (_, _, i64) = found.ok_or_else(no_attachment)?;
            all.push(Attachment { id: id.clone(), name, media_type, size: size as u64 });
        }
        Ok(all)
    }

    pub async fn attachment(&self, conversation: &str, id: &str) -> Result<Vec<u8>> {
        let find = query_scalar("SELECT bytes FROM attachments WHERE conversation_id = $1 AND id = $2");
        find.bind(conversation).bind(id).fetch_optional(&self.read).await?.ok_or_else(no_attachment)
    }

    pub async fn attached_size(&self, conversation: &str) -> Result<i64> {
        let sum = "SELECT CAST(COALESCE(SUM(size), 0) AS BIGINT) FROM attachments WHERE conversation_id = $1";
        Ok(query_scalar(sum).bind(conversation).fetch_one(&self.read).await?)
    }

    pub async fn environments(&self, user: &User) -> Result<Vec<Environment>> {
        let list =
            query_as("SELECT name, script, variables FROM environments WHERE user_id = $1 ORDER BY name");
        let rows: Vec<(_, _, String)> = list.bind(&user.0).fetch_all(&self.read).await?;
        let convert = |(name, script, variables): (_, _, String)| {
            Ok(Environment { name, script, variables: serde_json::from_str(&variables)? })
        };
        rows.into_iter().map(convert).collect()
    }

    pub async fn set_environment(&self, user: &User, new: &Environment) -> Result<()> {
        let set = "INSERT INTO environments (user_id, name, script, variables) VALUES ($1, $2, $3, $4)
                   ON CONFLICT (user_id, name) DO UPDATE SET script = $3, variables = $4";
        let set = query(set).bind(&user.0).bind(&new.name).bind(&new.script);
        Ok(set.bind(serde_json::to_string(&new.variables)?).execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_environment(&self, user: &User, name: &str) -> Result<()> {
        let remove =
            query("DELETE FROM environments WHERE user_id = $1 AND name = $2").bind(&user.0).bind(name);
        Ok(remove.execute(&self.write).await.map(drop)?)
    }

    pub async fn author(&self, user: &User) -> Result<Author> {
        let find = query_as("SELECT git_name, git_email FROM users WHERE id = $1").bind(&user.0);
        Ok(find.fetch_one(&self.read).await.map(|(name, email)| Author { name, email })?)
    }

    pub async fn set_author(&self, user: &User, author: &Author) -> Result<()> {
        let set = query("UPDATE users SET git_name = $2, git_email = $3 WHERE id = $1").bind(&user.0);
        Ok(set.bind(&author.name).bind(&author.email).execute(&self.write).await.map(drop)?)
    }

    pub async fn github_login(&self, user: &User) -> Result<Option<String>> {
        Ok(query_scalar("SELECT github_login FROM users WHERE id = $1")
            .bind(&user.0)
            .fetch_one(&self.read)
            .await?)
    }

    pub async fn set_github_login(&self, user: &User, login: &str) -> Result<()> {
        let set = query("UPDATE users SET github_login = $2 WHERE id = $1").bind(&user.0).bind(login);
        Ok(set.execute(&self.write).await.map(drop)?)
    }
}
