//! `tools vault request` and `tools vault import`.

use std::sync::Arc;

use roost_tools::{Call, Output};
use roost_vault::{Site, VaultRequest, Wanted, address};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::App;
use crate::db::User;
use crate::db::vault::Requested;

pub const REQUEST: &str = "Ask the user for a login, a card or a code, by a link that works once\n\
    It reaches their phone. End your turn: you are woken when they have answered. Never ask in the chat.";
pub const IMPORT: &str = "Ask the user for their password manager's export, by a link that works once";

#[derive(Default, Deserialize, JsonSchema)]
pub struct Request {
    /// The address of the form. A card needs none
    site: Option<String>,
    /// A login unless given. A code is one that reaches the user by text message or in an app
    #[serde(default)]
    kind: Wanted,
    /// Your guess, which the user can change
    #[serde(default)]
    #[schemars(length(max = 200))]
    username: String,
    #[serde(flatten)]
    link: Link,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Link {
    /// Why you need it, for the user
    #[serde(default)]
    #[schemars(length(max = 500))]
    reason: String,
    /// How many seconds the link works for. An hour unless given
    #[schemars(range(min = 1, max = 86400))]
    seconds: Option<u64>,
}

pub async fn request(
    app: Arc<App>,
    user: User,
    call: Call,
    Request { site, kind, username, link }: Request,
) -> Result<Output> {
    let url = match (kind, site) {
        (Wanted::Card | Wanted::Import, _) => None,
        // A path could be made to read like another site.
        (_, Some(site)) => Some(address(&site)?.origin().ascii_serialization().parse()?),
        (_, None) => return Err(Error::invalid("name the site").hint("give the address of its form")),
    };
    let request = VaultRequest {
        id: roost_wire::random_hex::<16>(),
        kind,
        site: url.as_ref().and_then(Site::of),
        address: url,
        username,
        reason: link.reason,
        expires_at: roost_api::now() + link.seconds.unwrap_or(3600),
    };
    let next = match call.agent {
        Some(_) => "It has gone to the user. End your turn, and you are woken when they have answered.",
        None => "It has gone to the user. `tools vault list` shows the item once they have answered.",
    };
    let (url, expires_at) =
        app.make_request(Requested { user, agent: call.agent, request, outcome: None }).await?;
    Output::json(json!({ "url": url, "seconds": expires_at.saturating_sub(roost_api::now()), "next": next }))
}

pub async fn import(app: Arc<App>, user: User, call: Call, link: Link) -> Result<Output> {
    request(app, user, call, Request { kind: Wanted::Import, link, ..Request::default() }).await
}
