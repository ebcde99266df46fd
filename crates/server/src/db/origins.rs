//! What the server's public addresses need kept: its keys, its certificates, and the previews' ports.

use std::ops::RangeInclusive;

use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use super::Db;

/// A host, its sealed PEM, when to renew it, and when it expires.
pub type StoredCertificate = (String, String, i64, i64);

impl Db {
    /// The key of this name, which is `fresh` if there was none.
    pub async fn signing_key(&self, name: &str, fresh: &str) -> Result<String> {
        let add = "INSERT INTO signing_keys (name, sealed_key) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING";
        query(add).bind(name).bind(fresh).execute(&self.write).await?;
        let kept = query_scalar("SELECT sealed_key FROM signing_keys WHERE name = $1").bind(name);
        Ok(kept.fetch_one(&self.read).await?)
    }

    /// Forgets those that have expired.
    pub async fn certificates(&self, issuer: &str) -> Result<Vec<StoredCertificate>> {
        let expired = query("DELETE FROM certificates WHERE expires_at < $1").bind(roost_api::now() as i64);
        expired.execute(&self.write).await?;
        let all = "SELECT host, sealed_pem, renew_at, expires_at FROM certificates WHERE issuer = $1";
        Ok(query_as(all).bind(issuer).fetch_all(&self.read).await?)
    }

    pub async fn set_certificate(&self, issuer: &str, certificate: &StoredCertificate) -> Result<()> {
        let (host, sealed, renew_at, expires_at) = certificate;
        let set = "INSERT INTO certificates (issuer, host, sealed_pem, renew_at, expires_at)
            VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (issuer, host) DO UPDATE SET sealed_pem = $3, renew_at = $4, expires_at = $5";
        let set = query(set).bind(issuer).bind(host).bind(sealed).bind(renew_at).bind(expires_at);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    /// The public port that this preview has, or else the next that none has ever had.
    pub async fn claim_preview_port(
        &self,
        computer: &str,
        port: u16,
        among: &RangeInclusive<u16>,
    ) -> Result<Option<u16>> {
        let (first, last) = (i64::from(*among.start()), i64::from(*among.end()));
        let mut tx = self.write.begin().await?;
        let own = "SELECT number FROM preview_ports
            WHERE computer_id = $1 AND port = $2 AND number BETWEEN $3 AND $4";
        let own = query_scalar::<i64>(own).bind(computer).bind(i64::from(port)).bind(first).bind(last);
        if let Some(number) = own.fetch_optional(&mut *tx).await? {
            return Ok(Some(number as u16));
        }
        let next = "SELECT COALESCE(MAX(number) + 1, $1) FROM preview_ports WHERE number BETWEEN $1 AND $2";
        let number: i64 = query_scalar(next).bind(first).bind(last).fetch_one(&mut *tx).await?;
        if number > last {
            return Ok(None);
        }
        let add = query("INSERT INTO preview_ports (number, computer_id, port) VALUES ($1, $2, $3)");
        add.bind(number).bind(computer).bind(i64::from(port)).execute(&mut *tx).await?;
        tx.commit().await?;
        Ok(Some(number as u16))
    }

    pub async fn retire_preview_port(&self, number: u16) -> Result<()> {
        let retire = query("UPDATE preview_ports SET computer_id = NULL WHERE number = $1");
        Ok(retire.bind(i64::from(number)).execute(&self.write).await.map(drop)?)
    }

    /// The computer, and its port, that a public port serves.
    pub async fn preview_at(&self, number: u16) -> Result<Option<(String, u16)>> {
        let find =
            "SELECT computer_id, port FROM preview_ports WHERE number = $1 AND computer_id IS NOT NULL";
        let found: Option<(String, i64)> =
            query_as(find).bind(i64::from(number)).fetch_optional(&self.read).await?;
        Ok(found.map(|(computer, port)| (computer, port as u16)))
    }

    pub async fn preview_ports(&self) -> Result<Vec<u16>> {
        let live = query_scalar::<i64>("SELECT number FROM preview_ports WHERE computer_id IS NOT NULL");
        Ok(live.fetch_all(&self.read).await?.into_iter().map(|number| number as u16).collect())
    }
}
