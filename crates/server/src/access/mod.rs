//! Who is let in: programs by their keys, and browsers by the cookie that pairing gives them.

mod acme;
pub mod certificates;
pub mod cookies;
pub mod origin;
mod pairing;
pub mod rates;
pub mod revocable;
pub mod scopes;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use parking_lot::Mutex;
use roost_api::access::{KeyLimits, NewDevice, Pairing};
use roost_api::people::Role;
use roost_wire::{Error, Kind, Result};
use tokio_util::sync::CancellationToken;

use self::origin::Site;
use self::pairing::Pairings;
use crate::App;
use crate::db::{Credential, Holder, User};

const MAX_CREDENTIALS: usize = 100;
const MAX_NAME: usize = 100;
/// Seconds. A write for each request would cost more than the request.
const SEEN_EVERY: u64 = 300;

#[derive(Default)]
pub struct Access {
    pairings: Mutex<Pairings>,
    pub rates: rates::Limits,
    /// The ids of suspended users, for what comes with a token in place of a key.
    suspended: Mutex<HashSet<String>>,
    /// A cancelled token stays, for the request that had passed its check when the revocation came.
    revocations: Mutex<HashMap<String, CancellationToken>>,
}

/// The key or device that a request came from.
#[derive(Clone)]
pub struct Caller {
    pub id: String,
    pub user: User,
    pub holder: Holder,
    pub role: Role,
    pub limits: KeyLimits,
    pub revoked: CancellationToken,
}

impl Caller {
    pub fn device(&self) -> Option<&str> {
        (self.holder == Holder::Device).then_some(&self.id)
    }
}

pub fn revoked() -> Error {
    Error::new(Kind::Unauthorized, "this device or key was revoked, or has expired")
}

impl App {
    pub async fn caller_with(&self, holder: Holder, secret: &str) -> Result<Option<Caller>> {
        let Some(credential) = self.db.credential_with(holder, secret).await? else { return Ok(None) };
        let now = roost_api::now();
        if holder == Holder::Device && now.abs_diff(credential.seen_at) >= SEEN_EVERY {
            // A full disk must not lock out the user who could free it.
            let _ = self.db.set_seen(&credential.id, now).await;
        }
        self.admitted(credential).map(Some)
    }

    /// For what a caller handed out earlier, which is good only as long as the caller is.
    pub async fn caller(&self, id: &str) -> Result<Option<Caller>> {
        Ok(self.db.credential(id).await?.and_then(|credential| self.admitted(credential).ok()))
    }

    fn admitted(&self, Credential { id, user, holder, role, limits, .. }: Credential) -> Result<Caller> {
        let left = limits.expires_at.map(|at| at.saturating_sub(roost_api::now()));
        if left == Some(0) {
            let expired = Error::new(Kind::Unauthorized, "the API key has expired");
            return Err(expired.hint("make another with `roost key add LABEL`"));
        }
        let watched = || {
            let revoked = CancellationToken::new();
            if let Some((left, revoked)) = left.map(|left| (Duration::from_secs(left), revoked.clone())) {
                tokio::spawn(async move {
                    let _ = tokio::time::timeout(left, revoked.cancelled()).await;
                    revoked.cancel();
                });
            }
            revoked
        };
        let revoked = self.access.revocations.lock().entry(id.clone()).or_insert_with(watched).clone();
        Ok(Caller { revoked, id, user, holder, role, limits })
    }

    fn cut(&self, id: &str) {
        self.access.revocations.lock().entry(id.to_owned()).or_default().cancel();
    }

    pub async fn offer_pairing(
        self: &std::sync::Arc<Self>,
        user: &User,
        caller: &Caller,
        site: &Site,
    ) -> Result<Pairing> {
        let origin = self.origins.public().or(site.app().ok().cloned()).ok_or_else(origin::no_address)?;
        self.check_room(user, Holder::Device).await?;
        self.certify(&origin).await?;
        let offer = self.access.pairings.lock().offer(&caller.id, user, roost_api::now());
        let url = format!("{origin}/#/pair/{}", offer.secret).parse()?;
        Ok(Pairing { url, code: offer.spelled_code(), expires_at: offer.expires_at })
    }

    /// Returns the device, and the secret for its cookie.
    pub async fn pair(&self, NewDevice { code, name }: NewDevice) -> Result<(Credential, String)> {
        // Before the pairing is spent.
        check_name(Holder::Device, &name)?;
        let offer = self.access.pairings.lock().take(&code, roost_api::now())?;
        self.caller(&offer.maker).await?.ok_or_else(pairing::unknown)?;
        self.issue(&offer.user, Holder::Device, &name).await
    }

    /// Returns the secret too, which is not kept.
    pub async fn issue(&self, user: &User, holder: Holder, name: &str) -> Result<(Credential, String)> {
        self.issue_within(user, holder, name, KeyLimits::default()).await
    }

    pub async fn issue_within(
        &self,
        user: &User,
        holder: Holder,
        name: &str,
        limits: KeyLimits,
    ) -> Result<(Credential, String)> {
        check_name(holder, name)?;
        scopes::check_limits(&limits)?;
        self.check_room(user, holder).await?;
        let secret = new_secret();
        let made = self.db.add_credential(user, holder, name.trim(), &secret, limits).await?;
        tracing::info!(user = user.0, id = made.id, name = made.name, "a {} was added", holder.noun());
        Ok((made, secret))
    }

    async fn check_room(&self, user: &User, holder: Holder) -> Result<()> {
        if self.db.credentials(user, holder).await?.len() < MAX_CREDENTIALS {
            return Ok(());
        }
        let noun = holder.noun();
        Err(Error::conflict(format_args!("a user may have {MAX_CREDENTIALS} {noun}s"))
            .hint(format_args!("revoke one with `roost {noun} rm`")))
    }

    /// Takes an id, or a name that only one has. Whatever it has open is cut.
    pub async fn revoke(&self, user: &User, holder: Holder, which: &str) -> Result<()> {
        let (all, noun) = (self.db.credentials(user, holder).await?, holder.noun());
        let named: Vec<_> = all.iter().filter(|known| known.name == which).collect();
        let found = match (all.iter().find(|known| known.id == which), &named[..]) {
            (Some(found), _) | (None, &[found]) => Ok(found),
            (None, []) => Err(Error::not_found(format_args!("there is no {noun} named {which:?}"))),
            (None, _) => Err(Error::conflict(format_args!("more than one {noun} is named {which:?}"))),
        };
        let found = found.map_err(|error| error.hint(format_args!("`roost {noun} ls` lists their ids")))?;
        self.db.remove_credential(&found.id).await?;
        self.cut(&found.id);
        tracing::info!(user = user.0, id = found.id, name = found.name, "a {noun} was revoked");
        Ok(())
    }

    /// Cuts what the keys and devices of a suspended user have open.
    pub async fn cut_off(&self, user: &User) -> Result<()> {
        self.access.suspended.lock().insert(user.0.clone());
        self.db.credential_ids(user).await?.iter().for_each(|id| self.cut(id));
        Ok(())
    }

    /// The tokens of sandboxes, volumes and uploads are good only while their user is.
    pub fn check_active(&self, user: &User) -> Result<()> {
        match self.access.suspended.lock().contains(&user.0) {
            true => Err(Error::new(Kind::Forbidden, "this user is suspended")),
            false => Ok(()),
        }
    }

    pub async fn readmit(&self, user: &User) -> Result<()> {
        self.access.suspended.lock().remove(&user.0);
        for id in self.db.credential_ids(user).await? {
            self.access.revocations.lock().retain(|known, token| *known != id || !token.is_cancelled());
        }
        Ok(())
    }

    /// A P-256 key of the server's own, as PKCS #8. It is made when first asked for.
    pub async fn signing_key(&self, name: &str) -> Result<Vec<u8>> {
        let purpose = format!("signing key {name}");
        let fresh = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?.to_pkcs8v1()?;
        let kept = self.db.signing_key(name, &self.sealer.seal(&purpose, &hex::encode(fresh))?).await?;
        Ok(hex::decode(self.sealer.open(&purpose, &kept)?)?)
    }
}

pub fn new_secret() -> String {
    format!("roost_{}", roost_wire::random_hex::<20>())
}

pub fn check_name(holder: Holder, name: &str) -> Result<()> {
    check_line(&format!("a {}'s name", holder.noun()), name)
}

pub fn check_line(what: &str, name: &str) -> Result<()> {
    if (1..=MAX_NAME).contains(&name.trim().chars().count()) && !name.contains(char::is_control) {
        return Ok(());
    }
    Err(Error::invalid(format_args!("{what} is one line of 1 to {MAX_NAME} characters")))
}
