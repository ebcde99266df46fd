//! URLs that let their holder read or write one file.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use axum::extract::{Query, Request};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use roost_wire::{Error, Kind, Result};
use serde::Deserialize;

use crate::e2b::Sandbox;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Signed {
    path: String,
    username: String,
    signature: String,
    signature_expiration: Option<i64>,
}

/// The one among `sandboxes` whose token signed the request.
pub fn signer(sandboxes: Vec<Sandbox>, request: &Request) -> Result<Sandbox> {
    let refused = |why| Error::new(Kind::Unauthorized, why);
    let Query(Signed { path, username, signature, signature_expiration }) =
        Query::try_from_uri(request.uri()).map_err(Error::invalid)?;
    // With a colon in it, the same signature would also hold for another path.
    if signature.is_empty() || username.contains(':') || path.len() > 4096 {
        return Err(refused("the request has neither the sandbox's X-Access-Token nor a signature"));
    }
    let verb = if request.method().is_safe() { "read" } else { "write" };
    let expiry = signature_expiration.map(|seconds| format!(":{seconds}")).unwrap_or_default();
    // Some clients leave a plus unescaped.
    let signature = signature.replace(' ', "+");
    let has_signed = |sandbox: &Sandbox| {
        let text = format!("{path}:{verb}:{username}:{}{expiry}", sandbox.record().access_token);
        let own = format!("v1_{}", BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, text.as_bytes())));
        verify_slices_are_equal(own.as_bytes(), signature.as_bytes()).is_ok()
    };
    let sandbox = sandboxes.into_iter().find(has_signed).ok_or_else(|| refused("invalid signature"))?;
    if signature_expiration.is_some_and(|seconds| seconds < roost_api::now() as i64) {
        return Err(refused("signature is already expired"));
    }
    Ok(sandbox)
}
