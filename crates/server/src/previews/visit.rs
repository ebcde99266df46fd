//! A browser's request to a preview's origin.

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use roost_api::now;
use roost_wire::{Error, Kind, Result};

use super::ENTRANCE;
use super::headers::Crossing;
use crate::App;
use crate::access::cookies::Cookie;
use crate::access::origin::{Origin, check_own, text};
use crate::access::{Caller, revoked};
use crate::ports::Port;

/// Seconds.
const PASS_LIFETIME: u64 = 24 * 3600;

/// `named` is the computer and port that the origin's name holds, if it is not known by its port.
pub async fn visit(app: &App, origin: Origin, named: Option<(String, u16)>, request: Request) -> Response {
    let answer = async {
        let shares_host = named.is_none();
        let found = if shares_host { app.db.preview_at(origin.port).await? } else { named };
        let port = found.map(|(computer, number)| Port::plain(computer, number)).ok_or_else(private)?;
        if request.uri().path() == ENTRANCE {
            return enter(app, &origin, &port, request.uri().query().unwrap_or_default());
        }
        let pass = Cookie::Preview.read(&origin, request.headers()).ok_or_else(private)?.to_owned();
        let caller = holder(app, &port, &pass).await?.ok_or_else(private)?;
        if !opens_a_tab(&request) {
            check_own(&origin, &request)?;
        }
        let crossing = Crossing { origin: &origin, port: port.number, shares_host };
        let mut request = request.map(|body| caller.until_revoked(body));
        crossing.inward(request.headers_mut())?;
        let forwarded =
            caller.revoked.run_until_cancelled(app.forward(&port, request, caller.revoked.clone()));
        let mut response = match forwarded.await.ok_or_else(revoked)? {
            Ok(response) => response,
            Err(error) => return Ok(page(StatusCode::BAD_GATEWAY, &error)),
        };
        crossing.outward(response.headers_mut());
        Ok(response.map(|body| caller.until_revoked(body)))
    };
    answer.await.unwrap_or_else(|error: Error| page(crate::http::status_of(&error), &error))
}

/// Any page may send the user here, since it cannot see into the tab.
fn opens_a_tab(request: &Request) -> bool {
    request.method() == Method::GET && text(request.headers(), "sec-fetch-dest") == Some("document")
}

fn private() -> Error {
    Error::new(Kind::Unauthorized, "this preview is private, and its link works once")
        .hint("open it again from roost")
}

fn purpose(port: &Port) -> String {
    format!("preview {} {}", port.computer, port.number)
}

fn enter(app: &App, origin: &Origin, port: &Port, secret: &str) -> Result<Response> {
    let ticket = app.previews.tickets.lock().remove(secret);
    let ticket =
        ticket.filter(|ticket| ticket.port == *port && now() < ticket.expires_at).ok_or_else(private)?;
    let pass = app.sealer.seal(&purpose(port), &format!("{} {}", ticket.maker, now() + PASS_LIFETIME))?;
    Ok(Response::builder()
        .status(StatusCode::SEE_OTHER)
        .header(header::LOCATION, ticket.destination.as_str())
        .header(header::SET_COOKIE, Cookie::Preview.set(origin, &pass, PASS_LIFETIME)?)
        .header(header::CACHE_CONTROL, "no-store")
        .body(Body::empty())?)
}

/// Whoever the pass was made for, if it is for this port and they have not been revoked.
async fn holder(app: &App, port: &Port, pass: &str) -> Result<Option<Caller>> {
    let opened = app.sealer.open(&purpose(port), pass).unwrap_or_default();
    match opened.split_once(' ') {
        Some((maker, expires_at)) if now() < expires_at.parse()? => app.caller(maker).await,
        _ => Ok(None),
    }
}

/// An error for a person to read. It may quote the guest, so it stays plain text.
fn page(status: StatusCode, error: &Error) -> Response {
    let hint = error.hint.as_ref().map(|hint| format!("hint: {hint}\n")).unwrap_or_default();
    let headers = [(header::CACHE_CONTROL, "no-store"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (status, headers, format!("roost: {error}\n{hint}")).into_response()
}
