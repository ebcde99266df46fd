//! Browser profiles, their computers, and guidance.

use roost_browser::lease::{Outcome, SavedSite, SiteNote, SiteOutcome};
use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use super::{Db, User};

/// Older ones make way.
const OUTCOMES_FOR_SITE: i64 = 10;
const OUTCOMES_FOR_PROFILE: i64 = 1000;

pub struct StoredProfile {
    pub id: String,
    pub name: String,
    pub sealed: String,
}

impl Db {
    /// One by its name, or all.
    pub async fn browser_profiles(&self, user: &User, name: Option<&str>) -> Result<Vec<StoredProfile>> {
        let list = "SELECT id, name, settings FROM browser_profiles
                    WHERE user_id = $1 AND name = COALESCE($2, name) ORDER BY name";
        let rows: Vec<(_, _, _)> = query_as(list).bind(&user.0).bind(name).fetch_all(&self.read).await?;
        Ok(rows.into_iter().map(|(id, name, sealed)| StoredProfile { id, name, sealed }).collect())
    }

    /// Leaves one of that name as it is.
    pub async fn add_browser_profile(&self, user: &User, name: &str, sealed: &str) -> Result<()> {
        let add = "INSERT INTO browser_profiles (id, user_id, name, settings) VALUES ($1, $2, $3, $4)
                   ON CONFLICT DO NOTHING";
        let add = query(add).bind(roost_wire::random_hex::<8>()).bind(&user.0).bind(name).bind(sealed);
        Ok(add.execute(&self.write).await.map(drop)?)
    }

    pub async fn set_browser_settings(&self, profile: &str, sealed: &str) -> Result<()> {
        let set = query("UPDATE browser_profiles SET settings = $2 WHERE id = $1").bind(profile).bind(sealed);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_browser_profile(&self, profile: &str) -> Result<()> {
        let remove = query("DELETE FROM browser_profiles WHERE id = $1").bind(profile);
        Ok(remove.execute(&self.write).await.map(drop)?)
    }

    pub async fn saved_sites(&self, profile: &str) -> Result<Vec<SavedSite>> {
        let list =
            query_as("SELECT domain, saved_at FROM browser_sites WHERE profile_id = $1 ORDER BY domain");
        let rows: Vec<(_, i64)> = list.bind(profile).fetch_all(&self.read).await?;
        Ok(rows.into_iter().map(|(site, at)| SavedSite { site, saved_at: at as u64 }).collect())
    }

    pub async fn add_saved_site(&self, profile: &str, domain: &str) -> Result<()> {
        let add = "INSERT INTO browser_sites (profile_id, domain, saved_at) VALUES ($1, $2, $3)
                   ON CONFLICT (profile_id, domain) DO UPDATE SET saved_at = $3";
        let add = query(add).bind(profile).bind(domain).bind(roost_api::now() as i64);
        Ok(add.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_saved_site(&self, profile: &str, domain: &str) -> Result<()> {
        let remove = query("DELETE FROM browser_sites WHERE profile_id = $1 AND domain = $2");
        Ok(remove.bind(profile).bind(domain).execute(&self.write).await.map(drop)?)
    }

    pub async fn browser_computers(&self) -> Result<Vec<String>> {
        Ok(query_scalar("SELECT id FROM browser_computers").fetch_all(&self.read).await?)
    }

    pub async fn add_browser_computer(&self, id: &str) -> Result<()> {
        Ok(query("INSERT INTO browser_computers (id) VALUES ($1)")
            .bind(id)
            .execute(&self.write)
            .await
            .map(drop)?)
    }

    pub async fn remove_browser_computer(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM browser_computers WHERE id = $1")
            .bind(id)
            .execute(&self.write)
            .await
            .map(drop)?)
    }

    /// That of one domain, or all.
    pub async fn site_notes(&self, domain: Option<&str>) -> Result<Vec<SiteNote>> {
        let list =
            "SELECT domain, text, at FROM browser_notes WHERE domain = COALESCE($1, domain) ORDER BY domain";
        let rows: Vec<(_, _, i64)> = query_as(list).bind(domain).fetch_all(&self.read).await?;
        Ok(rows.into_iter().map(|(site, text, at)| SiteNote { site, text, at: at as u64 }).collect())
    }

    pub async fn set_site_note(&self, domain: &str, text: &str) -> Result<()> {
        let set = "INSERT INTO browser_notes (domain, text, at) VALUES ($1, $2, $3)
                   ON CONFLICT (domain) DO UPDATE SET text = $2, at = $3";
        let set = query(set).bind(domain).bind(text).bind(roost_api::now() as i64);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_site_note(&self, domain: &str) -> Result<bool> {
        let remove = query("DELETE FROM browser_notes WHERE domain = $1").bind(domain);
        Ok(remove.execute(&self.write).await?.rows_affected() > 0)
    }

    /// Those of one domain, or all. The latest first.
    pub async fn site_outcomes(&self, user: &User, domain: Option<&str>) -> Result<Vec<SiteOutcome>> {
        let list = "SELECT o.id, o.domain, p.name, o.outcome, o.note, o.at
                    FROM browser_outcomes o JOIN browser_profiles p ON p.id = o.profile_id
                    WHERE p.user_id = $1 AND o.domain = COALESCE($2, o.domain) ORDER BY o.id DESC";
        let rows: Vec<(_, _, _, String, _, i64)> =
            query_as(list).bind(&user.0).bind(domain).fetch_all(&self.read).await?;
        let outcome = |(id, site, profile, outcome, note, at): (_, _, _, String, _, i64)| {
            let outcome = serde_json::from_str(&outcome)?;
            Ok(SiteOutcome { id, site, profile, outcome, note, at: at as u64 })
        };
        rows.into_iter().map(outcome).collect()
    }

    pub async fn add_site_outcome(
        &self,
        profile: &str,
        domain: &str,
        outcome: Outcome,
        note: &str,
    ) -> Result<()> {
        let (mut tx, now) = (self.write.begin().await?, std::time::UNIX_EPOCH.elapsed()?);
        let id = format!("{:014x}{}", now.as_micros(), roost_wire::random_hex::<3>());
        let add = "INSERT INTO browser_outcomes (id, profile_id, domain, outcome, note, at)
                   VALUES ($1, $2, $3, $4, $5, $6)";
        let add = query(add).bind(id).bind(profile).bind(domain).bind(serde_json::to_string(&outcome)?);
        add.bind(note).bind(now.as_secs() as i64).execute(&mut *tx).await?;
        for (domain, kept) in [(Some(domain), OUTCOMES_FOR_SITE), (None, OUTCOMES_FOR_PROFILE)] {
            let prune = "DELETE FROM browser_outcomes WHERE profile_id = $1 AND domain = COALESCE($2, domain)
                         AND id <= (SELECT id FROM browser_outcomes WHERE profile_id = $1
                                    AND domain = COALESCE($2, domain) ORDER BY id DESC LIMIT 1 OFFSET $3)";
            query(prune).bind(profile).bind(domain).bind(kept).execute(&mut *tx).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn remove_site_outcome(&self, user: &User, id: &str) -> Result<bool> {
        let remove = "DELETE FROM browser_outcomes
                      WHERE id = $2 AND profile_id IN (SELECT id FROM browser_profiles WHERE user_id = $1)";
        Ok(query(remove).bind(&user.0).bind(id).execute(&self.write).await?.rows_affected() > 0)
    }
}
