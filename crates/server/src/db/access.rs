//! Keys and devices.

use roost_api::access::KeyLimits;
use roost_api::people::Role;
use roost_db::{Executor, query, query_as, query_scalar};
use roost_wire::Result;

use super::{Db, User};

/// The id of the key in the home's `secrets.json`, which is neither listed nor revoked.
pub const HOME_KEY: &str = "home";
/// How many people the owner may invite, until they say otherwise.
const OWNERS_ALLOWANCE: i64 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holder {
    Key,
    Device,
}

impl Holder {
    pub fn noun(self) -> &'static str {
        if self == Self::Key { "key" } else { "device" }
    }
}

pub struct Credential {
    pub id: String,
    pub user: User,
    pub holder: Holder,
    pub role: Role,
    pub limits: KeyLimits,
    pub name: String,
    pub created_at: u64,
    pub seen_at: u64,
    pub sealed_push: Option<String>,
}

type Row = (String, String, String, String, i64, i64, Option<String>, String, Option<String>);

/// Those of a suspended user are not found.
macro_rules! select {
    ($rest:literal) => {
        query_as(concat!(
            "SELECT id, user_id, kind, name, created_at, seen_at, sealed_push, role, limits FROM credentials
             JOIN people USING (user_id) LEFT JOIN key_limits ON credential_id = id WHERE is_suspended = 0 AND ",
            $rest
        ))
    };
}

fn credential(
    (id, user, kind, name, created_at, seen_at, sealed_push, role, limits): Row,
) -> Result<Credential> {
    let holder = if kind == Holder::Key.noun() { Holder::Key } else { Holder::Device };
    let (created_at, seen_at) = (created_at as u64, seen_at as u64);
    let limits = limits.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default();
    Ok(Credential {
        id,
        user: User(user),
        holder,
        role: role.parse()?,
        limits,
        name,
        created_at,
        seen_at,
        sealed_push,
    })
}

/// A key may be spelled `roost_…` or, for E2B's clients, `e2b_…`.
pub(super) fn hash(secret: &str) -> String {
    let random_part = secret.strip_prefix("roost_").or(secret.strip_prefix("e2b_")).unwrap_or(secret);
    roost_wire::sha256(random_part)
}

pub(super) async fn insert_credential(
    db: impl Executor<'_>,
    user: &User,
    holder: Holder,
    name: &str,
    secret: &str,
) -> Result<String> {
    let add = "INSERT INTO credentials (id, user_id, kind, name, hash, created_at, seen_at)
            VALUES ($1, $2, $3, $4, $5, $6, $6)";
    let (id, now) = (roost_wire::random_hex::<6>(), roost_api::now());
    let add = query(add).bind(&id).bind(&user.0).bind(holder.noun()).bind(name).bind(hash(secret));
    add.bind(now as i64).execute(db).await?;
    Ok(id)
}

impl Db {
    pub async fn set_owner_key(&self, key: &str) -> Result<()> {
        let mut tx = self.write.begin().await?;
        let add_owner = "INSERT INTO users (id, name) VALUES ($1, 'owner') ON CONFLICT (name) DO NOTHING";
        query(add_owner).bind(roost_wire::random_hex::<8>()).execute(&mut *tx).await?;
        let add_person =
            "INSERT INTO people (user_id, role, allowance) SELECT id, 'owner', $1 FROM users WHERE name = 'owner'
            ON CONFLICT DO NOTHING";
        query(add_person).bind(OWNERS_ALLOWANCE).execute(&mut *tx).await?;
        let add_key = "INSERT INTO credentials (id, user_id, kind, name, hash, created_at, seen_at)
            SELECT $1, id, 'key', $1, $2, 0, 0 FROM users WHERE name = 'owner'
            ON CONFLICT (id) DO UPDATE SET hash = $2";
        query(add_key).bind(HOME_KEY).bind(hash(key)).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    pub async fn user_name(&self, user: &User) -> Result<String> {
        Ok(query_scalar("SELECT name FROM users WHERE id = $1").bind(&user.0).fetch_one(&self.read).await?)
    }

    pub async fn add_credential(
        &self,
        user: &User,
        holder: Holder,
        name: &str,
        secret: &str,
        limits: KeyLimits,
    ) -> Result<Credential> {
        let mut tx = self.write.begin().await?;
        let id = insert_credential(&mut *tx, user, holder, name, secret).await?;
        if limits != KeyLimits::default() {
            let add = query("INSERT INTO key_limits (credential_id, limits) VALUES ($1, $2)");
            add.bind(&id).bind(serde_json::to_string(&limits)?).execute(&mut *tx).await?;
        }
        tx.commit().await?;
        self.added_credential(&id).await
    }

    pub(super) async fn added_credential(&self, id: &str) -> Result<Credential> {
        self.credential(id).await?.ok_or_else(crate::access::revoked)
    }

    pub async fn credential(&self, id: &str) -> Result<Option<Credential>> {
        select!("id = $1").bind(id).fetch_optional(&self.read).await?.map(credential).transpose()
    }

    pub async fn credential_with(&self, holder: Holder, secret: &str) -> Result<Option<Credential>> {
        let found = select!("hash = $1 AND kind = $2").bind(hash(secret)).bind(holder.noun());
        found.fetch_optional(&self.read).await?.map(credential).transpose()
    }

    /// The oldest first.
    pub async fn credentials(&self, user: &User, holder: Holder) -> Result<Vec<Credential>> {
        let all = select!("user_id = $1 AND kind = $2 AND id <> $3 ORDER BY created_at, name");
        let rows = all.bind(&user.0).bind(holder.noun()).bind(HOME_KEY).fetch_all(&self.read).await?;
        rows.into_iter().map(credential).collect()
    }

    pub async fn credential_ids(&self, user: &User) -> Result<Vec<String>> {
        let list = query_scalar("SELECT id FROM credentials WHERE user_id = $1").bind(&user.0);
        Ok(list.fetch_all(&self.read).await?)
    }

    pub async fn set_seen(&self, id: &str, at: u64) -> Result<()> {
        let set = query("UPDATE credentials SET seen_at = $2 WHERE id = $1").bind(id).bind(at as i64);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    pub async fn remove_credential(&self, id: &str) -> Result<()> {
        Ok(query("DELETE FROM credentials WHERE id = $1").bind(id).execute(&self.write).await.map(drop)?)
    }

    pub async fn set_push(&self, device: &str, sealed: Option<&str>) -> Result<()> {
        let set = query("UPDATE credentials SET sealed_push = $2 WHERE id = $1").bind(device).bind(sealed);
        Ok(set.execute(&self.write).await.map(drop)?)
    }

    /// Leaves a subscription that has replaced this one in the meantime.
    pub async fn drop_push(&self, sealed: &str) -> Result<()> {
        let unset = query("UPDATE credentials SET sealed_push = NULL WHERE sealed_push = $1").bind(sealed);
        Ok(unset.execute(&self.write).await.map(drop)?)
    }
}
