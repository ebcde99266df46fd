use roost_db::{query, query_as};
use roost_office::Cursor;
use roost_wire::Result;

use super::Db;

impl Db {
    pub async fn inbox(&self, connection: &str) -> Result<Option<Cursor>> {
        let find = query_as("SELECT validity, next_uid FROM inboxes WHERE connection_id = $1");
        let row: Option<(i64, i64)> = find.bind(connection).fetch_optional(&self.read).await?;
        Ok(row.map(|(validity, next_uid)| Cursor { validity: validity as u32, next_uid: next_uid as u32 }))
    }

    pub async fn set_inbox(&self, connection: &str, cursor: Cursor) -> Result<()> {
        let set = "INSERT INTO inboxes (connection_id, validity, next_uid) VALUES ($1, $2, $3)
                   ON CONFLICT (connection_id) DO UPDATE SET validity = $2, next_uid = $3";
        let set = query(set).bind(connection).bind(i64::from(cursor.validity));
        Ok(set.bind(i64::from(cursor.next_uid)).execute(&self.write).await.map(drop)?)
    }
}
