use roost_api::people::{Joining, Terms};
use roost_db::{query, query_as, query_scalar};
use roost_wire::{Error, Kind, Result};

use crate::db::access::{hash, insert_credential};
use crate::db::{Credential, Db, Holder, User};

/// An id, a label, a sealed code, when it was made, and how many joined by it.
type Row = (String, String, String, i64, i64);

impl Db {
    pub async fn add_invitation(
        &self,
        user: &User,
        id: &str,
        label: &str,
        code: &str,
        sealed: &str,
    ) -> Result<()> {
        let add = "INSERT INTO invitations (id, user_id, label, hash, sealed_code, created_at) VALUES ($1, $2, $3, $4, $5, $6)";
        let add = query(add).bind(id).bind(&user.0).bind(label).bind(hash(code)).bind(sealed);
        Ok(add.bind(roost_api::now() as i64).execute(&self.write).await.map(drop)?)
    }

    /// Those that are not revoked, the oldest first.
    pub async fn invitations(&self, user: &User) -> Result<Vec<Row>> {
        let list = "SELECT id, label, sealed_code, created_at, (SELECT COUNT(*) FROM people WHERE invitation_id = id)
                    FROM invitations WHERE user_id = $1 AND sealed_code IS NOT NULL ORDER BY created_at, id";
        Ok(query_as(list).bind(&user.0).fetch_all(&self.read).await?)
    }

    pub async fn revoke_invitation(&self, id: &str) -> Result<()> {
        let mut tx = self.write.begin().await?;
        query("UPDATE invitations SET sealed_code = NULL WHERE id = $1").bind(id).execute(&mut *tx).await?;
        let unused = "DELETE FROM invitations WHERE id = $1 AND NOT EXISTS (SELECT 1 FROM people WHERE invitation_id = $1)";
        query(unused).bind(id).execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }

    /// Makes the user together with their first credential, so that no place is spent on one who cannot get in.
    pub async fn join(
        &self,
        joining: &Joining,
        terms: Terms,
        holder: Holder,
        secret: &str,
    ) -> Result<(Credential, User)> {
        let refused = |cause| Error::new(Kind::Forbidden, cause).hint("ask whoever invited you");
        let mut tx = self.write.begin().await?;
        // A write, which holds the inviter's row until the place is taken.
        let find = "UPDATE people SET allowance = allowance WHERE is_suspended = 0
                    AND user_id = (SELECT user_id FROM invitations WHERE hash = $1 AND sealed_code IS NOT NULL)
                    RETURNING user_id, allowance";
        let code = hash(&joining.code);
        let found: Option<(String, i64)> = query_as(find).bind(&code).fetch_optional(&mut *tx).await?;
        let (inviter, allowance) =
            found.ok_or_else(|| refused("this invitation is wrong, or was revoked"))?;
        let count =
            "SELECT COUNT(*) FROM people JOIN invitations i ON i.id = invitation_id WHERE i.user_id = $1";
        if query_scalar::<i64>(count).bind(&inviter).fetch_one(&mut *tx).await? >= allowance {
            return Err(refused("this invitation has no places left"));
        }
        let user = User(roost_wire::random_hex::<8>());
        let add = "INSERT INTO users (id, name) SELECT $1, $2 WHERE NOT EXISTS
                   (SELECT 1 FROM users WHERE LOWER(name) = $3 OR id = $2)";
        if query(add)
            .bind(&user.0)
            .bind(&joining.name)
            .bind(joining.name.to_ascii_lowercase())
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 0
        {
            return Err(
                Error::conflict(format_args!("the name {:?} is taken", joining.name)).hint("choose another")
            );
        }
        let add = "INSERT INTO people (user_id, device_zone, allowance, quota, joined_at, invitation_id)
                   SELECT $1, $2, $3, $4, $5, id FROM invitations WHERE hash = $6";
        let add = query(add).bind(&user.0).bind(&joining.zone).bind(i64::from(terms.allowance));
        let add = add.bind(serde_json::to_string(&terms.quota)?).bind(roost_api::now() as i64);
        add.bind(&code).execute(&mut *tx).await?;
        let id = insert_credential(&mut *tx, &user, holder, &joining.device, secret).await?;
        tx.commit().await?;
        Ok((self.added_credential(&id).await?, User(inviter)))
    }
}
