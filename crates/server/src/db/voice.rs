use roost_api::speech::{Faculty, SpeechService};
use roost_db::{query, query_as};
use roost_wire::Result;

use super::Db;

impl Db {
    /// With its sealed key.
    pub async fn speech_service(&self, faculty: Faculty) -> Result<Option<(SpeechService, String)>> {
        let find =
            query_as("SELECT service, sealed_key FROM speech WHERE faculty = $1").bind(faculty.to_string());
        let found: Option<(String, String)> = find.fetch_optional(&self.read).await?;
        found.map(|(service, key)| Ok((serde_json::from_str(&service)?, key))).transpose()
    }

    pub async fn set_speech_service(
        &self,
        faculty: Faculty,
        service: &SpeechService,
        sealed: &str,
    ) -> Result<()> {
        let set = "INSERT INTO speech (faculty, service, sealed_key) VALUES ($1, $2, $3)
                   ON CONFLICT (faculty) DO UPDATE SET service = $2, sealed_key = $3";
        let set = query(set).bind(faculty.to_string()).bind(serde_json::to_string(service)?).bind(sealed);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_speech_services(&self) -> Result<()> {
        Ok(query("DELETE FROM speech").execute(&self.write).await.map(drop)?)
    }
}
