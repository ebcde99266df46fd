use roost_api::network::{Answer, Ask, OpenRequest};
use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use crate::db::{Db, User};

pub struct Asked {
    pub id: String,
    /// When it was raised, or else answered.
    pub at: u64,
    pub ask: Ask,
    pub answer: Option<Answer>,
    /// Those whose logs show it as open.
    pub conversations: Vec<String>,
}

impl Db {
    pub async fn requests_of(&self, computer: &str) -> Result<Vec<Asked>> {
        let list = query_as("SELECT id, at, ask, answer, conversations FROM requests WHERE computer_id = $1");
        let asked = |(id, at, ask, answer, conversations): (_, i64, String, Option<String>, String)| {
            let (ask, conversations) = (serde_json::from_str(&ask)?, serde_json::from_str(&conversations)?);
            Ok(Asked {
                id,
                at: at as u64,
                ask,
                answer: answer.map(|answer| answer.parse()).transpose()?,
                conversations,
            })
        };
        list.bind(computer).fetch_all(&self.read).await?.into_iter().map(asked).collect()
    }

    pub async fn open_requests(&self, user: &User) -> Result<Vec<OpenRequest>> {
        let list =
            "SELECT r.id, c.id, c.name, r.at, r.ask FROM requests r JOIN computers c ON c.id = r.computer_id
                    WHERE c.user_id = $1 AND r.answer IS NULL ORDER BY r.at, r.ask";
        let request = |(id, computer, computer_name, at, ask): (_, _, _, i64, String)| {
            Ok(OpenRequest { id, computer, computer_name, at: at as u64, ask: serde_json::from_str(&ask)? })
        };
        query_as(list).bind(&user.0).fetch_all(&self.read).await?.into_iter().map(request).collect()
    }

    pub async fn set_request(&self, computer: &str, asked: &Asked) -> Result<()> {
        let set = "INSERT INTO requests (id, computer_id, at, ask, answer, conversations) VALUES ($1, $2, $3, $4, $5, $6)
                   ON CONFLICT (id) DO UPDATE SET at = $3, answer = $5, conversations = $6 WHERE requests.computer_id = $2";
        let set = query(set)
            .bind(&asked.id)
            .bind(computer)
            .bind(asked.at as i64)
            .bind(serde_json::to_string(&asked.ask)?);
        let set = set
            .bind(asked.answer.map(|answer| answer.to_string()))
            .bind(serde_json::to_string(&asked.conversations)?);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_request(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM requests WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }

    /// Those on the computer that have a turn running.
    pub async fn working_conversations(&self, computer: &str) -> Result<Vec<String>> {
        let list = query_scalar(
            "SELECT id FROM conversations WHERE computer_id = $1 AND last_message > last_answered",
        );
        Ok(list.bind(computer).fetch_all(&self.read).await?)
    }
}
