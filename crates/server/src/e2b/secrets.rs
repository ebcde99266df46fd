//! Secrets that a sandbox's rules put into headers. No route answers with a value.

use std::collections::{BTreeMap, HashMap};

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::get;
use roost_wire::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Routes;
use super::pages::Page;
use super::time::{now_ms, spell};
use crate::App;
use crate::db::User;
use crate::db::sandboxes::SandboxSecret;
use crate::http::Shared;
use crate::http::extract::{Answer, Asked, Given};

const MAX_SECRETS: usize = 1000;
const MAX_VALUE: usize = 16 << 10;
const MAX_METADATA: usize = 16 << 10;
const ID_PREFIX: &str = "sec_";

pub fn routes() -> Routes {
    Routes::new()
        .route("/secrets", get(list).post(create))
        .route("/secrets/{secret}", get(show).post(update).delete(remove))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct New {
    name: String,
    #[serde(default)]
    randomized_placeholder: bool,
    #[serde(flatten)]
    content: Content,
}

#[derive(Deserialize)]
struct Content {
    value: String,
    metadata: Option<BTreeMap<String, String>>,
}

/// A user's values, by what stands for each.
pub struct Values(HashMap<String, String>);

impl Values {
    /// Returns the values that went in too.
    pub fn fill(&self, template: &str, limit: usize) -> Result<(String, Vec<String>)> {
        let mut parts = template.split("${e2b.");
        let (mut filled, mut used) = (parts.next().unwrap_or_default().to_owned(), Vec::new());
        for part in parts.take_while(|_| template.len() <= limit) {
            let (name, rest) = part.split_once('}').unwrap_or((part, ""));
            let value =
                name.strip_prefix("secrets.").and_then(|reference| self.0.get(&reference.to_lowercase()));
            let value = value
                .ok_or_else(|| Error::invalid(format_args!("there is no secret for ${{e2b.{name}}}")))?;
            filled.extend([value, rest]);
            used.push(value.clone());
            if filled.len() > limit {
                break;
            }
        }
        if filled.len().max(template.len()) > limit {
            return Err(Error::invalid(format_args!("it is over {} KiB long", limit >> 10)));
        }
        Ok((filled, used))
    }
}

fn purpose(user: &User, id: &str) -> String {
    format!("sandbox secret {} {id}", user.0)
}

fn shown(secret: &SandboxSecret) -> Value {
    json!({
        "secretID": secret.id,
        "name": secret.name,
        "currentVersion": secret.version,
        "metadata": serde_json::from_str::<Value>(&secret.metadata).unwrap_or_default(),
        "createdAt": spell(secret.created_ms),
        "updatedAt": spell(secret.updated_ms),
        "randomizedPlaceholder": secret.reference != secret.name,
        "placeholder": format!("${{e2b.secrets.{}}}", secret.reference),
    })
}

impl App {
    pub(super) async fn secret_values(&self, user: &User) -> Result<Values> {
        let open = |secret: SandboxSecret| {
            Ok((secret.reference, self.sealer.open(&purpose(user, &secret.id), &secret.sealed)?))
        };
        Ok(Values(self.db.sandbox_secrets(user).await?.into_iter().map(open).collect::<Result<_>>()?))
    }

    async fn sandbox_secret(&self, user: &User, which: &str) -> Result<SandboxSecret> {
        let is_it = |secret: &SandboxSecret| secret.id == which || secret.name.eq_ignore_ascii_case(which);
        let found = self.db.sandbox_secrets(user).await?.into_iter().find(is_it);
        found.ok_or_else(|| Error::not_found(format_args!("there is no secret {which:?}")))
    }

    /// The caller holds `configuring`.
    async fn add_version(
        &self,
        user: &User,
        mut secret: SandboxSecret,
        Content { value, metadata }: Content,
    ) -> Result<Value> {
        if !(1..=MAX_VALUE).contains(&value.len()) || value.contains(char::is_control) {
            return Err(Error::invalid("a secret goes into a header, so it is one line of 1 byte to 16 KiB"));
        }
        secret.metadata =
            metadata.map_or(Ok(secret.metadata), |metadata| serde_json::to_string(&metadata))?;
        if secret.metadata.len() > MAX_METADATA {
            return Err(Error::invalid("a secret's metadata may take 16 KiB"));
        }
        (secret.version, secret.updated_ms) = (secret.version + 1, now_ms());
        secret.sealed = self.sealer.seal(&purpose(user, &secret.id), &value)?;
        self.db.set_sandbox_secret(user, &secret).await?;
        self.tell_of_secrets(user).await.map(|()| shown(&secret))
    }

    async fn tell_of_secrets(&self, user: &User) -> Result<()> {
        let computers: Vec<_> = self
            .sandboxes
            .all()
            .iter()
            .filter(|sandbox| sandbox.user == *user)
            .map(|sandbox| sandbox.computer.clone())
            .collect();
        self.send_policies(&computers).await
    }
}

async fn create(State(app): Shared, user: User, Given(new): Given<New>) -> Answer<(StatusCode, Json<Value>)> {
    let name = new.name.to_lowercase();
    let is_plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c));
    if !(1..=128).contains(&name.len()) || !is_plain || name.starts_with(ID_PREFIX) {
        Err(Error::invalid(format_args!(
            "a secret's name is 1 to 128 letters, digits, hyphens and underscores, and does not start with {ID_PREFIX}"
        )))?;
    }
    let _configuring = app.configuring.lock().await;
    let known = app.db.sandbox_secrets(&user).await?;
    if known.iter().any(|known| known.name == name) {
        Err(Error::conflict(format_args!("there is already a secret {name:?}")))?;
    } else if known.len() >= MAX_SECRETS {
        Err(Error::invalid(format_args!("there may be {MAX_SECRETS} secrets")))?;
    }
    let secret = SandboxSecret {
        id: format!("{ID_PREFIX}{}", roost_wire::random_hex::<12>()),
        reference: if new.randomized_placeholder {
            format!("v2.{}", roost_wire::random_hex::<20>())
        } else {
            name.clone()
        },
        name,
        version: 0,
        metadata: "{}".into(),
        created_ms: now_ms(),
        updated_ms: 0,
        sealed: String::new(),
    };
    Ok((StatusCode::CREATED, Json(app.add_version(&user, secret, new.content).await?)))
}

async fn update(
    State(app): Shared,
    user: User,
    Path(which): Path<String>,
    Given(content): Given<Content>,
) -> Answer<Json<Value>> {
    let _configuring = app.configuring.lock().await;
    Ok(Json(app.add_version(&user, app.sandbox_secret(&user, &which).await?, content).await?))
}

async fn remove(State(app): Shared, user: User, Path(which): Path<String>) -> Answer<StatusCode> {
    let _configuring = app.configuring.lock().await;
    app.db.remove_sandbox_secret(&app.sandbox_secret(&user, &which).await?.id).await?;
    app.tell_of_secrets(&user).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn show(State(app): Shared, user: User, Path(which): Path<String>) -> Answer<Json<Value>> {
    Ok(Json(shown(&app.sandbox_secret(&user, &which).await?)))
}

async fn list(State(app): Shared, user: User, Asked(page): Asked<Page>) -> Answer<Response> {
    let all = app.db.sandbox_secrets(&user).await?;
    Ok(page.of(all, |secret| (secret.created_ms, secret.id.clone()), |secret| shown(&secret))?)
}
