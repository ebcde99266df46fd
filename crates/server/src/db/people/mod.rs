//! Users, and what each may take of the server.

mod feedback;
mod invitations;
mod leaving;

use roost_api::people::{Person, Quota, Terms};
use roost_db::{query, query_as, query_scalar};
use roost_wire::Result;

use super::egress::MICROS;
use super::{Db, User};

type Row = (
    String,
    String,
    Option<String>,
    Option<String>,
    Option<String>,
    Option<i64>,
    i64,
    i64,
    i64,
    i64,
    i64,
    String,
);

fn quota(json: Option<String>) -> Result<Option<Quota>> {
    Ok(json.as_deref().map(serde_json::from_str).transpose()?)
}

impl Db {
    pub async fn users(&self) -> Result<Vec<User>> {
        let ids: Vec<String> = query_scalar("SELECT id FROM users ORDER BY id").fetch_all(&self.read).await?;
        Ok(ids.into_iter().map(User).collect())
    }

    pub async fn owner(&self) -> Result<User> {
        Ok(User(query_scalar("SELECT user_id FROM people WHERE quota IS NULL").fetch_one(&self.read).await?))
    }

    /// All, or the one with this id or name, with what they spent on `day`. Their zones are left empty.
    pub async fn people(&self, only: Option<&str>, day: i64) -> Result<Vec<Person>> {
        let list = "SELECT u.id, u.name, p.chosen_zone, p.quota, inviter.name, p.joined_at, p.is_suspended, p.allowance,
                (SELECT COUNT(*) FROM people q JOIN invitations j ON j.id = q.invitation_id WHERE j.user_id = u.id),
                (SELECT COUNT(*) FROM computers WHERE user_id = u.id),
                (SELECT CAST(COALESCE(SUM(micros), 0) AS BIGINT) FROM spending WHERE user_id = u.id AND day = $2),
                p.role
            FROM users u JOIN people p ON p.user_id = u.id
            LEFT JOIN invitations i ON i.id = p.invitation_id LEFT JOIN users inviter ON inviter.id = i.user_id
            WHERE $1 IS NULL OR u.id = $1 OR u.name = $1 ORDER BY u.id = $1 DESC, COALESCE(p.joined_at, 0), u.name";
        let rows: Vec<Row> = query_as(list).bind(only).bind(day).fetch_all(&self.read).await?;
        let person = |row: Row| {
            let (
                id,
                name,
                chosen,
                limits,
                invited_by,
                joined,
                suspended,
                allowance,
                invited,
                computers,
                micros,
                role,
            ) = row;
            Ok(Person {
                id,
                name,
                role: role.parse()?,
                is_owner: limits.is_none(),
                zone: String::new(),
                zone_follows_device: chosen.is_none(),
                invited_by,
                joined_at: joined.map(i64::unsigned_abs),
                is_suspended: suspended != 0,
                allowance: allowance as u32,
                invited: invited as u32,
                quota: quota(limits)?,
                computers: computers as u32,
                spent: micros as f64 / MICROS,
            })
        };
        rows.into_iter().map(person).collect()
    }

    /// The owner has none.
    pub async fn quota(&self, user: &User) -> Result<Option<Quota>> {
        let find = query_scalar("SELECT quota FROM people WHERE user_id = $1").bind(&user.0);
        quota(find.fetch_one(&self.read).await?)
    }

    /// One that has lost its last build is listed nowhere, and waits to be swept.
    pub async fn count_images(&self, user: &User) -> Result<i64> {
        Ok(query_scalar(
            "SELECT COUNT(DISTINCT image_id) FROM builds JOIN images i ON i.id = image_id WHERE user_id = $1",
        )
        .bind(&user.0)
        .fetch_one(&self.read)
        .await?)
    }

    pub async fn set_person(&self, person: &Person) -> Result<()> {
        let set = query(
            "UPDATE people SET allowance = $2, is_suspended = $3, quota = $4, role = $5 WHERE user_id = $1",
        );
        let set = set.bind(&person.id).bind(i64::from(person.allowance)).bind(i64::from(person.is_suspended));
        let quota = person.quota.as_ref().map(serde_json::to_string).transpose()?;
        Ok(set.bind(quota).bind(person.role.to_string()).execute(&self.write).await.map(drop)?)
    }

    pub async fn zone(&self, user: &User) -> Result<Option<String>> {
        let find = query_scalar("SELECT COALESCE(chosen_zone, device_zone) FROM people WHERE user_id = $1");
        Ok(find.bind(&user.0).fetch_one(&self.read).await?)
    }

    pub async fn set_device_zone(&self, user: &User, zone: &str) -> Result<()> {
        let set = query("UPDATE people SET device_zone = $2 WHERE user_id = $1").bind(&user.0).bind(zone);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn set_chosen_zone(&self, user: &User, zone: Option<&str>) -> Result<()> {
        let set = query("UPDATE people SET chosen_zone = $2 WHERE user_id = $1").bind(&user.0).bind(zone);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn terms(&self) -> Result<Terms> {
        let json: Option<String> = query_scalar("SELECT terms FROM terms").fetch_optional(&self.read).await?;
        Ok(json.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default())
    }

    pub async fn set_terms(&self, terms: &Terms) -> Result<()> {
        let set =
            query("INSERT INTO terms (id, terms) VALUES (1, $1) ON CONFLICT (id) DO UPDATE SET terms = $1");
        Ok(set.bind(serde_json::to_string(terms)?).execute(&self.write).await.map(drop)?)
    }
}
