//! E2B's API, translated at the edge onto roost's own computers, guest program and gateway.
//!
//! E2B has a control plane, which takes a key, and an agent in each sandbox, which takes that
//! sandbox's token. Here both are the server: `ingress` tells them apart, and `agent` plays the second.

mod agent;
mod ingress;
mod network;
pub mod pages;
mod sandboxes;
mod secrets;
mod templates;
pub mod time;
mod volumes;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use roost_wire::{Error, Kind};
use serde_json::json;

pub use self::ingress::{Bound, Ingress};
pub use self::network::open_network;
pub use self::sandboxes::{Sandbox, Sandboxes};
use crate::App;
use crate::http::admit::admit;

type Routes = Router<Arc<App>>;

/// The release of E2B's in-sandbox agent whose features roost has. The SDKs switch them on by it.
const AGENT_VERSION: &str = "0.6.4";
/// How the paths of E2B's API start.
const ROOTS: [&str; 9] =
    ["sandboxes", "secrets", "snapshots", "teams", "templates", "v2", "v3", "volumecontent", "volumes"];

pub fn routes(app: &Arc<App>) -> Routes {
    let keyed = [sandboxes::routes, secrets::routes, templates::routes, volumes::routes];
    let keyed = keyed.into_iter().fold(Routes::new(), |all, part| all.merge(part()));
    keyed
        .route_layer(middleware::from_fn_with_state(Arc::clone(app), admit))
        .merge(templates::open_routes())
        .merge(volumes::open_routes())
        .layer(middleware::map_response(async |response| reshaped(response)))
}

/// Marks an answer that came from one of E2B's routes.
#[derive(Clone)]
struct Served;

fn is_from_a_client(request: &Request) -> bool {
    let root = request.uri().path().split('/').nth(1).unwrap_or_default();
    let is_marked = ["x-api-key", "e2b-sandbox-id"].iter().any(|name| request.headers().contains_key(*name));
    root != "v1" && (ROOTS.contains(&root) || is_marked)
}

/// Has a client try again, since nothing was done.
pub async fn say_starting(request: Request, next: Next) -> Response {
    let (is_from_a_client, response) = (is_from_a_client(&request), next.run(request).await);
    match response.extensions().get::<Error>().filter(|_| is_from_a_client) {
        Some(error) => {
            ([("connection", "close"), ("retry-after", "2")], failure(response.status(), &in_words(error)))
                .into_response()
        }
        None => response,
    }
}

/// A client would take a 404 to mean that its sandbox is gone.
pub async fn say_unserved(request: Request, next: Next) -> Response {
    if !is_from_a_client(&request) {
        return next.run(request).await;
    }
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let response = next.run(request).await;
    let is_served = response.extensions().get::<Served>().is_some()
        && response.status() != StatusCode::METHOD_NOT_ALLOWED;
    if is_served || response.status().is_success() { response } else { unserved(&method, &uri) }
}

fn unserved(method: &http::Method, uri: &http::Uri) -> Response {
    failure(StatusCode::NOT_IMPLEMENTED, &format!("roost does not serve {method} {}", uri.path()))
}

/// E2B's clients cannot read an error in any other shape.
fn failure(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({ "code": status.as_u16(), "message": message }))).into_response()
}

fn in_words(error: &Error) -> String {
    error.hint.as_ref().map_or_else(|| error.message.clone(), |hint| format!("{error} ({hint})"))
}

fn reshaped(response: Response) -> Response {
    let status = response.status();
    let is_json = response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    let mut response = match response.extensions().get::<Error>() {
        // Clients repeat a 503 unless told not to, and a request that was cut may have been carried out.
        Some(error) if error.kind == Kind::Disconnected => {
            ([("should-retry", "false")], failure(status, &in_words(error))).into_response()
        }
        Some(error) => failure(status, &in_words(error)),
        None if status.as_u16() >= 400 && !is_json => {
            failure(status, status.canonical_reason().unwrap_or_default())
        }
        None => response,
    };
    response.extensions_mut().insert(Served);
    response
}
