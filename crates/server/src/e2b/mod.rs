//! E2B's API, translated at the edge onto roost's own computers, guest program and gateway.

pub mod pages;
mod templates;
pub mod time;
mod volumes;

use std::sync::Arc;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, middleware};
use roost_wire::Error;
use serde_json::json;

use crate::App;
use crate::db::User;
use crate::http::admit::admit;

type Routes = Router<Arc<App>>;

/// The release of E2B's in-sandbox agent whose features roost has. The SDKs switch them on by it.
const AGENT_VERSION: &str = "0.6.4";

#[derive(Clone)]
pub struct Sandbox {
    pub id: String,
    pub computer: String,
    pub user: User,
}

impl axum::extract::FromRequestParts<Arc<App>> for Sandbox {
    type Rejection = crate::http::extract::Refusal;

    async fn from_request_parts(
        parts: &mut axum::http::request::Parts,
        app: &Arc<App>,
    ) -> Result<Self, Self::Rejection> {
        let (user, id) = (
            User::from_request_parts(parts, app).await?,
            crate::http::extract::segment(parts, "sandbox").await?,
        );
        Ok(Sandbox { computer: app.db.computer(&user, &id).await?.id, id, user })
    }
}

pub fn routes(app: &Arc<App>) -> Routes {
    let keyed = templates::routes()
        .merge(volumes::routes())
        .route("/teams", axum::routing::get(async || AGENT_VERSION));
    keyed
        .route_layer(middleware::from_fn_with_state(Arc::clone(app), admit))
        .merge(templates::open_routes())
        .merge(volumes::open_routes())
        .layer(middleware::map_response(async |response| reshaped(response)))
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
    match response.extensions().get::<Error>() {
        Some(error) => failure(status, &in_words(error)),
        None if status.as_u16() >= 400 && !is_json => {
            failure(status, status.canonical_reason().unwrap_or_default())
        }
        None => response,
    }
}
