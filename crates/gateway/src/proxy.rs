//! One request: judge it, give it its credentials, and stream it through.

use std::sync::Arc;

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderValue};
use http::uri::Authority;
use http::{Request, Response, StatusCode, Version};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use roost_wire::{Error, Kind, Result};

use crate::body::Body;
use crate::connection::Connection;
use crate::flight::{Flight, Way};
use crate::policy::{Line, Target};
use crate::refusal::{self, forbidden};
use crate::secrets::{self, Scrubber};
use crate::{downloads, model, tunnel};

/// For one computer. With its connections and their buffers, this bounds the memory that it can take.
const MAX_FLIGHTS: usize = 2048;

pub async fn answer(connection: &Arc<Connection>, mut request: Request<Incoming>) -> Response<Body> {
    // First, so that the policy judges the headers that will be sent.
    let is_upgrade = is_upgrade(&request);
    strip_hop_headers(request.headers_mut(), is_upgrade);
    let flight = Flight::begin(connection, Some(Line::of(&request, is_upgrade)));
    let request = request.map(|body| Body::incoming(body, None).counted(&flight, Way::Out));
    let mut response = forward(&flight, request).await.unwrap_or_else(|error| {
        flight.fail(&error);
        refuse(&error)
    });
    flight.answered(response.status().as_u16());
    *response.version_mut() = Version::HTTP_11;
    response.map(|body| body.counted(&flight, Way::In))
}

fn refuse(error: &Error) -> Response<Body> {
    let mut response = Response::new(Bytes::from(refusal::text(error)).into());
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    *response.status_mut() = match error.kind {
        Kind::Invalid => StatusCode::BAD_REQUEST,
        Kind::Unauthorized => StatusCode::UNAUTHORIZED,
        Kind::Forbidden => StatusCode::FORBIDDEN,
        Kind::Conflict => StatusCode::MISDIRECTED_REQUEST,
        _ => StatusCode::BAD_GATEWAY,
    };
    response
}

async fn forward(flight: &Arc<Flight>, mut request: Request<Body>) -> Result<Response<Body>> {
    let Connection { site, target, .. } = &*flight.connection;
    check_names(&request, target)?;
    if !request.uri().path().starts_with('/') {
        return Err(forbidden("the request has no path"));
    }
    if site.flights.count() > MAX_FLIGHTS {
        // A refusal that is never read would take memory too.
        flight.connection.cut.cancel();
        return Err(Error::new(
            Kind::Exhausted,
            format_args!("a computer may have {MAX_FLIGHTS} requests open"),
        ));
    }
    let permit = refusal::permit(flight).await?;
    let is_upgrade = flight.line.as_ref().is_some_and(|line| line.is_upgrade);
    let guest = is_upgrade.then(|| hyper::upgrade::on(&mut request));
    request.headers_mut().remove(header::EXPECT);

    // Boxed, so that the plain request does not carry the others' state.
    let (mut response, scrubber) = if let Some(api) = permit.model() {
        return Box::pin(model::forward(flight, permit, api, request)).await;
    } else if permit.is_anonymous() {
        Box::pin(downloads::forward(flight, permit, request)).await?
    } else {
        secrets::forward(flight, permit, request).await?
    };
    if let Some(guest) = guest.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS) {
        tokio::spawn(join(Arc::clone(flight), guest, hyper::upgrade::on(&mut response), scrubber));
    }
    Ok(response)
}

fn is_upgrade(request: &Request<Incoming>) -> bool {
    // HTTP/2 inside an upgraded connection would carry requests that nothing judged.
    let is_safe = |to: &HeaderValue| !to.as_bytes().windows(2).any(|pair| pair.eq_ignore_ascii_case(b"h2"));
    request.version() == Version::HTTP_11 && request.headers().get(header::UPGRADE).is_some_and(is_safe)
}

/// Every name in the request must be the one that its connection was made for.
fn check_names(request: &Request<Body>, target: &Target) -> Result<()> {
    let is_target = |name: &str| name.trim_end_matches('.').eq_ignore_ascii_case(&target.host);
    let headers = request.headers().get_all(header::HOST).into_iter().map(|said| {
        said == &target.host || Authority::try_from(said.as_bytes()).is_ok_and(|said| is_target(said.host()))
    });
    let mut agreements = request.uri().host().map(is_target).into_iter().chain(headers).peekable();
    match agreements.peek().is_some() && agreements.all(|agrees| agrees) {
        true => Ok(()),
        false => Err(Error::conflict(format_args!("this connection is for {} alone", target.host))),
    }
}

/// Leaves what is meant for the far end, with its framing said in one way.
pub fn strip_hop_headers(headers: &mut HeaderMap, is_upgrade: bool) {
    let upgrade = headers.remove(header::UPGRADE).filter(|_| is_upgrade);
    // Any other wish in it is for a compression that nothing here would undo.
    let takes_trailers = headers.remove(header::TE).is_some_and(|wishes| wishes == "trailers");
    if let header::Entry::Occupied(connection) = headers.entry(header::CONNECTION) {
        let lists: Vec<_> = connection.remove_entry_mult().1.filter(|list| list != "keep-alive").collect();
        let named = lists.iter().flat_map(|list| list.to_str().unwrap_or_default().split(','));
        named.for_each(|name| drop(headers.remove(name.trim())));
    }
    headers.remove(header::PROXY_AUTHORIZATION);
    if takes_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
    }
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
        headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    if let Some(protocol) = upgrade {
        headers.insert(header::UPGRADE, protocol);
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    }
}

async fn join(
    flight: Arc<Flight>,
    guest: OnUpgrade,
    upstream: OnUpgrade,
    scrubber: Scrubber,
) -> Option<Result<()>> {
    let relay = async {
        let (guest, upstream) = tokio::try_join!(guest, upstream)?;
        tunnel::relay(&flight, TokioIo::new(guest), TokioIo::new(upstream), scrubber).await
    };
    flight.connection.cut.run_until_cancelled(relay).await
}
