//! What E2B's agent in a sandbox answers, said by the server from what the guest program tells it.

mod connect;
mod filesystem;
mod following;
mod pacer;
mod processes;
mod signing;
mod transfers;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roost_api::node::Reach;
use roost_wire::channel::Stream;
use roost_wire::filesystem::{Call, Op};
use roost_wire::{Error, Result, guest};

pub use self::connect::refused_call;
pub use self::signing::signer;
use super::{Routes, Sandbox};
use crate::App;
use crate::access::origin::text;
use crate::http::extract::{Answer, Refusal};

pub fn routes() -> Routes {
    let transfers =
        transfers::routes().layer(middleware::map_response(async |response| transfers::reshaped(response)));
    let calls = processes::routes().merge(filesystem::routes());
    let calls = calls.layer(middleware::map_response(async |response: Response| {
        response.extensions().get().map(refused_call).unwrap_or(response)
    }));
    let unserved = async |method: Method, uri: Uri| super::unserved(&method, &uri);
    calls
        .merge(transfers)
        .fallback(unserved)
        .method_not_allowed_fallback(unserved)
        .layer(DefaultBodyLimit::max(connect::MAX_MESSAGE))
}

pub fn is_call(request: &Request) -> bool {
    ["/process.", "/filesystem."].iter().any(|service| request.uri().path().starts_with(service))
}

pub fn healthy() -> Response {
    StatusCode::NO_CONTENT.into_response()
}

/// The running sandbox that a request has been let into.
#[derive(Clone)]
pub struct Visit(pub Sandbox);

/// A way into a sandbox, as one of its users.
struct Guest {
    app: Arc<App>,
    sandbox: Sandbox,
    user: Option<String>,
}

impl FromRequestParts<Arc<App>> for Guest {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let Visit(sandbox) =
            parts.extensions.get().cloned().ok_or_else(|| Error::failed("no sandbox was named"))?;
        let name = |encoded| {
            let pair = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let name = pair.and_then(|pair| Some(pair.rsplit_once(':')?.0.to_owned()));
            name.ok_or_else(|| Error::invalid("the Authorization header names no user"))
        };
        let user =
            text(&parts.headers, "authorization").and_then(|value| value.strip_prefix("Basic ")).map(name);
        Ok(Self { app: Arc::clone(app), sandbox, user: user.transpose()?.filter(|name| !name.is_empty()) })
    }
}

impl Guest {
    async fn open(&self, request: &guest::Request) -> Result<Stream> {
        let (_, stream) = self.app.reach(&self.sandbox.computer, Reach::Any).await?;
        stream.tx.control(request).await.map(|()| stream)
    }

    async fn files(&self, op: Op) -> Result<Stream> {
        self.open(&guest::Request::Filesystem(Call { user: self.user.clone(), op })).await
    }
}
