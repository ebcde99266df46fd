use std::collections::BTreeSet;
use std::time::Duration;

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::Operation;
use axum::Json;
use axum::body::to_bytes;
use axum::extract::{FromRequest, Path, Request, State};
use axum::http::HeaderMap;
use roost_api::access::{
    Device, Key, KeyLimits, MadeKey, Me, NewDevice, NewKey, NewPreview, Notification, Pairing, Preview,
    PushKey, Scope, Subscription,
};
use roost_wire::guest::{Command, PROGRAM};
use roost_wire::{Context, Error, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::answers::{Created, WithCookie};
use super::extract::{Answer, Given};
use super::leashed::Leashed;
use super::{Routes, Shared, table};
use crate::access::Caller;
use crate::access::cookies::Cookie;
use crate::access::origin::{Origin, Site, check_own};
use crate::access::scopes::Need;
use crate::db::{Credential, Holder, Owned, User};

/// Seconds. Browsers allow no more.
const COOKIE_LIFETIME: u64 = 400 * 24 * 3600;

pub fn routes() -> Routes {
    table! {
        GET "/me" => me, "Say who is asking, and renew a device's cookie";
        POST "/pairings" => offer_pairing, "Make a link and a code that pair one device";
        GET "/devices" => devices, "List the paired devices";
        DELETE "/devices/{device}" => revoke_device, "Revoke a device, and cut what it has open";
        GET "/keys" => keys, "List the API keys";
        POST "/keys" => make_key, "Make an API key, which may have scopes and expire";
        DELETE "/keys/{key}" => revoke_key, "Revoke an API key, and cut what it has open";
        GET "/push" => push_key, "Give the key that a browser subscribes with";
        PUT "/push" => subscribe, "Send notifications to this device";
        DELETE "/push" => unsubscribe, "Stop sending notifications to this device";
        POST "/push/test" => test_push, "Send a notification to each device that takes them";
        GET "/computers/{computer}/ports" => ports, "List the TCP ports that a computer listens on";
        POST "/computers/{computer}/previews" => preview, "Make a one-use link to a port, on an origin of its own";
    }
}

fn device(credential: Credential, current: bool) -> Device {
    let Credential { id, name, created_at, seen_at, sealed_push, .. } = credential;
    Device { id, name, paired_at: created_at, seen_at, push: sealed_push.is_some(), current }
}

pub fn key(Credential { id, name, created_at, limits, .. }: Credential) -> Key {
    Key { id, label: name, created_at, limits }
}

/// A JSON body that anyone can send, so it gets little room and little time.
pub struct Brief<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Brief<T> {
    type Rejection = super::Refusal;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let body = tokio::time::timeout(Duration::from_secs(20), to_bytes(request.into_body(), 4096)).await;
        let body = body
            .ok()
            .and_then(Result::ok)
            .ok_or_else(|| Error::invalid("the body is late, or over 4 KiB"))?;
        Ok(Self(Given::from_request(Request::new(body.into()), state).await?.0))
    }
}

/// A code, from the app's own page. Another page could let this browser in as someone else.
pub struct FromApp<T>(pub Origin, pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for FromApp<T> {
    type Rejection = super::Refusal;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let site = request.extensions().get::<Site>().ok_or_else(|| Error::failed("the site is unknown"))?;
        let origin = site.app()?.clone();
        check_own(&origin, &request)?;
        Ok(Self(origin, Brief::from_request(request, state).await?.0))
    }
}

impl<T: JsonSchema> OperationInput for Brief<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Given::<T>::operation_input(context, operation);
    }
}

impl<T: JsonSchema> OperationInput for FromApp<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Given::<T>::operation_input(context, operation);
    }
}

pub fn with_cookie(origin: &Origin, (paired, secret): (Credential, String)) -> Answer<WithCookie<Device>> {
    Ok(WithCookie(Some(Cookie::Device.set(origin, &secret, COOKIE_LIFETIME)?), device(paired, true)))
}

pub async fn pair(
    State(app): Shared,
    FromApp(origin, new): FromApp<NewDevice>,
) -> Answer<WithCookie<Device>> {
    with_cookie(&origin, app.pair(new).await?)
}

async fn me(State(app): Shared, caller: Caller, site: Site, headers: HeaderMap) -> Answer<WithCookie<Me>> {
    let renewed = caller.device().and(site.app().ok()).and_then(|origin| {
        Cookie::Device.set(origin, Cookie::Device.read(origin, &headers)?, COOKIE_LIFETIME).ok()
    });
    let (name, device) = (app.db.user_name(&caller.user).await?, caller.device().map(str::to_owned));
    Ok(WithCookie(renewed, Me { name, device }))
}

async fn offer_pairing(State(app): Shared, caller: Caller, site: Site) -> Answer<Created<Pairing>> {
    Ok(Created(app.offer_pairing(&caller.user, &caller, &site).await?))
}

async fn devices(State(app): Shared, caller: Caller) -> Answer<Json<Vec<Device>>> {
    let listed = |known: Credential| {
        let current = known.id == caller.id;
        device(known, current)
    };
    Ok(Json(app.db.credentials(&caller.user, Holder::Device).await?.into_iter().map(listed).collect()))
}

async fn revoke_device(app: Shared, caller: Caller, Path(which): Path<String>) -> Answer<Json<Vec<Device>>> {
    app.revoke(&caller.user, Holder::Device, &which).await?;
    devices(app, caller).await
}

async fn keys(State(app): Shared, user: User) -> Answer<Json<Vec<Key>>> {
    Ok(Json(app.db.credentials(&user, Holder::Key).await?.into_iter().map(key).collect()))
}

async fn make_key(State(app): Shared, user: User, Given(new): Given<NewKey>) -> Answer<Created<MadeKey>> {
    let NewKey { label, scopes, read_only, expires_at } = new;
    let (made, secret) =
        app.issue_within(&user, Holder::Key, &label, KeyLimits { scopes, read_only, expires_at }).await?;
    Ok(Created(MadeKey { listed: key(made), key: secret }))
}

async fn revoke_key(app: Shared, user: User, Path(which): Path<String>) -> Answer<Json<Vec<Key>>> {
    app.revoke(&user, Holder::Key, &which).await?;
    keys(app, user).await
}

async fn push_key(State(app): Shared) -> Answer<Json<PushKey>> {
    Ok(Json(PushKey { public_key: app.push_key().await? }))
}

fn own_device(caller: &Caller) -> Result<&str> {
    caller.device().ok_or_else(|| Error::invalid("notifications go to paired devices, not to keys"))
}

async fn subscribe(State(app): Shared, caller: Caller, Given(new): Given<Subscription>) -> Answer<Json<()>> {
    Ok(Json(app.subscribe(own_device(&caller)?, &new).await?))
}

async fn unsubscribe(State(app): Shared, caller: Caller) -> Answer<Json<()>> {
    Ok(Json(app.db.set_push(own_device(&caller)?, None).await?))
}

async fn test_push(State(app): Shared, user: User) -> Json<()> {
    let [title, body, url, tag] = ["roost", "Notifications work.", "/", "test"].map(str::to_owned);
    app.notify(&user, Notification { title, body, url, tag });
    Json(())
}

async fn ports(State(app): Shared, caller: Caller, computer: Owned) -> Answer<Json<BTreeSet<u16>>> {
    // It runs a command, which is more than reading.
    caller.check(Need::Scope(Scope::Computers), false)?;
    let command = Command { argv: vec![PROGRAM.into(), "ports".into()], ..Command::default() };
    let ran = Leashed::start(&app, &computer, command).collect().await?;
    Ok(Json(serde_json::from_str(&ran.stdout).context("cannot list the ports")?))
}

async fn preview(
    State(app): Shared,
    caller: Caller,
    site: Site,
    computer: Owned,
    Given(new): Given<NewPreview>,
) -> Answer<Created<Preview>> {
    Ok(Created(app.open_preview(&caller, &site, &computer, new).await?))
}
