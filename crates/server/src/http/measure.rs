//! Each request's metrics, span and line in the log. They name its route, since a path may hold a secret.

use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;

use super::Shared;
use crate::db::User;

pub async fn measure(State(app): Shared, route: MatchedPath, request: Request, next: Next) -> Response {
    let known = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
    let method = known.into_iter().find(|known| request.method() == *known).unwrap_or("_OTHER");
    let (started, route) = (Instant::now(), route.as_str());
    let span = app.watch.traces.request(method, route, request.headers());
    let response = span.around(next.run(request)).await;

    let (status, took) = (response.status().as_u16(), started.elapsed());
    app.watch.metrics.request(method, route, status, took);
    span.text("http.request.method", method).text("http.route", route);
    span.number("http.response.status_code", status.into());
    let user = response.extensions().get::<User>().map(|user| &*user.0);
    if let Some(user) = user {
        span.text("user.id", user);
    }
    if status >= 500 {
        span.fail(&status.to_string());
    }
    let ms = took.as_millis() as u64;
    match status {
        500 => {
            tracing::warn!(method, route, status, ms, user, trace_id = span.trace_id(), "a request failed")
        }
        _ => tracing::debug!(
            method,
            route,
            status,
            ms,
            user,
            trace_id = span.trace_id(),
            "a request was answered"
        ),
    }
    response
}
