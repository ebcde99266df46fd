use roost_db::{query, query_scalar};
use roost_wire::Result;

use super::Db;

impl Db {
    pub async fn memory_store(&self) -> Result<Option<String>> {
        Ok(query_scalar("SELECT setting FROM memory_store").fetch_optional(&self.read).await?)
    }

    pub async fn set_memory_store(&self, setting: &str) -> Result<()> {
        let set = "INSERT INTO memory_store (id, setting) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET setting = $1";
        Ok(query(set).bind(setting).execute(&self.write).await.map(drop)?)
    }
}
