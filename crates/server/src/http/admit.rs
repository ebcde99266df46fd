//! The check in front of every route that needs a key or a cookie.

use axum::body::HttpBody;
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use roost_telemetry::Span;
use roost_wire::{Error, Kind, Result};

use super::extract::Answer;
use super::{Peer, Shared};
use crate::App;
use crate::access::cookies::Cookie;
use crate::access::origin::{Site, check_own, only_reads, text};
use crate::access::scopes::Need;
use crate::access::{Caller, revoked};
use crate::db::Holder;

pub async fn admit(
    State(app): Shared,
    site: Site,
    Peer(from): Peer,
    route: MatchedPath,
    request: Request,
    next: Next,
) -> Answer<Response> {
    let (holder, secret) = credential(&site, &request)?;
    let caller = match identify(&app, holder, &secret).await {
        Err(wrong) if wrong.kind == Kind::Unauthorized && !secret.is_empty() => {
            return Ok(app.refuse_sign_in(from, wrong).await);
        }
        caller => caller?,
    };
    if let Some(refusal) = app.over_rate(&caller) {
        return Ok(refusal);
    }
    caller.check(Need::of(request.method(), route.as_str()), only_reads(&request))?;
    let mut request = request.map(|body| caller.until_revoked(body));
    request.extensions_mut().insert(caller.user.clone());
    request.extensions_mut().insert(caller.clone());
    let response = if request.method().is_safe() || request.uri().path().ends_with("/exec") {
        caller.revoked.run_until_cancelled(next.run(request)).await.ok_or_else(revoked)?
    } else {
        // A change is seen through even if its client hangs up halfway.
        tokio::spawn(Span::carried(next.run(request))).await?
    };
    // A whole answer is left alone, so that a device which revokes itself hears that it did.
    let mut response = response
        .map(|body| if body.size_hint().exact().is_some() { body } else { caller.until_revoked(body) });
    response.extensions_mut().insert(caller.user);
    Ok(response)
}

/// In front of the routes that take a pairing's code or an invitation.
pub async fn count_failure(State(app): Shared, Peer(from): Peer, request: Request, next: Next) -> Response {
    let is_sign_in = ["/pair", "/join", "/join/key"].contains(&request.uri().path());
    let response = next.run(request).await;
    match response.extensions().get::<Error>().cloned() {
        Some(error) if is_sign_in && matches!(error.kind, Kind::Unauthorized | Kind::Forbidden) => {
            app.refuse_sign_in(from, error).await
        }
        _ => response,
    }
}

fn credential(site: &Site, request: &Request) -> Result<(Holder, String)> {
    let headers = request.headers();
    let key = text(headers, "authorization").and_then(|value| value.strip_prefix("Bearer "));
    let key = text(headers, "x-api-key").or(key);
    let cookie = site.app().ok().and_then(|origin| Cookie::Device.read(origin, headers));
    let is_browser = cookie.is_some() || headers.contains_key("sec-fetch-site");
    match site {
        Site::App(origin) if is_browser || headers.contains_key("origin") => check_own(origin, request)?,
        _ => {}
    }
    // A browser without a cookie is told to pair, and a program to bring a key.
    let holder = if key.is_none() && is_browser { Holder::Device } else { Holder::Key };
    Ok((holder, key.or(cookie).unwrap_or_default().to_owned()))
}

async fn identify(app: &App, holder: Holder, secret: &str) -> Result<Caller> {
    app.caller_with(holder, secret).await?.ok_or_else(|| match holder {
        Holder::Key => Error::new(Kind::Unauthorized, "the API key is missing or wrong").hint(
            "send `Authorization: Bearer KEY`, or E2B's `X-API-Key`, with the key that `roost env` prints",
        ),
        Holder::Device => Error::new(Kind::Unauthorized, "this device is not paired, or was revoked")
            .hint("run `roost pair`, and open its link here"),
    })
}
