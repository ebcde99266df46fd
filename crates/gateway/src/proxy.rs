//! One request: judge it, give it its credentials, and stream it through.

use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Request, Response, StatusCode, Version};
use http_body_util::{Either, Full};
use hyper::body::Incoming;
use roost_api::gateway::Api;
use roost_wire::Error;

use crate::policy::Access;
use crate::site::Site;

pub type Body = Either<Incoming, Full<Bytes>>;
type Refusal = (StatusCode, String);

const API_KEY: HeaderName = HeaderName::from_static("x-api-key");

pub async fn answer(site: &Site, host: &str, request: Request<Incoming>) -> Response<Body> {
    forward(site, host, request).await.unwrap_or_else(|(status, why)| {
        let mut response = Response::new(Either::Right(format!("roost: {why}\n").into()));
        response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
        *response.status_mut() = status;
        response
    })
}

async fn forward(site: &Site, host: &str, mut request: Request<Incoming>) -> Result<Response<Body>, Refusal> {
    let forbidden = |why: String| (StatusCode::FORBIDDEN, why);
    let ask = || format!("Ask the user to run `roost allow {} {host}`.", site.computer);
    let said = request
        .uri()
        .host()
        .or_else(|| request.headers().get(header::HOST)?.to_str().ok()?.split(':').next());
    if !said.is_some_and(|said| said.trim_end_matches('.').eq_ignore_ascii_case(host)) {
        return Err((StatusCode::MISDIRECTED_REQUEST, format!("this connection is for {host} alone")));
    }
    let permit =
        site.authorize(host).ok_or_else(|| forbidden(format!("{host} is not allowed. {}", ask())))?;
    let path = request
        .uri()
        .path_and_query()
        .map(|path| path.as_str().to_owned())
        .filter(|path| path.starts_with('/'));
    let path = path.ok_or_else(|| forbidden("the request has no path".into()))?;
    let upstreams = site.gateway.upstreams.read().clone();
    strip_hop_headers(request.headers_mut());
    match permit.access() {
        Access::Full => {}
        Access::Fetch if is_fetch(&request) => strip_credentials(request.headers_mut()),
        Access::Fetch => return Err(forbidden(format!("{host} is allowed only for downloads. {}", ask()))),
        Access::Model(api) => {
            let model = upstreams
                .model(api)
                .ok_or_else(|| forbidden("no model is set; see `roost model set`".into()))?;
            if !is_inference(&request) {
                return Err(forbidden(format!("{host} is allowed only for inference")));
            }
            swap_token(request.headers_mut(), &site.token, api, &model.key)?;
        }
    }

    let target = upstreams.target(&permit);
    let unreachable = |error: Error| (StatusCode::BAD_GATEWAY, format!("cannot reach {host}: {error}"));
    *request.uri_mut() =
        format!("{}{path}", target.base).parse().map_err(Error::from).map_err(unreachable)?;
    // The pool picks the version, and names the host from the URI.
    let is_http1 = std::mem::replace(request.version_mut(), Version::HTTP_11) != Version::HTTP_2;
    request.headers_mut().remove(header::HOST);
    let mut response = target.pool.request(request).await.map_err(Error::from).map_err(unreachable)?;
    strip_hop_headers(response.headers_mut());
    if matches!(permit.access(), Access::Model(_)) && is_http1 {
        // A connection kept over a sleep is dead, and costs the harness a failed try and a pause.
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Either::Left))
}

fn strip_hop_headers(headers: &mut HeaderMap) {
    let named = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(|list| list.to_str().unwrap_or_default().split(','));
    let named: Vec<_> = named.map(|name| name.trim().to_owned()).collect();
    for name in
        named.iter().map(String::as_str).chain(["connection", "keep-alive", "proxy-authorization", "upgrade"])
    {
        headers.remove(name);
    }
}

fn strip_credentials(headers: &mut HeaderMap) {
    for name in ["authorization", "cookie", "x-api-key", "private-token", "job-token"] {
        headers.remove(name);
    }
}

fn is_fetch(request: &Request<Incoming>) -> bool {
    match *request.method() {
        Method::GET | Method::HEAD => true,
        Method::POST => request.uri().path().ends_with("/git-upload-pack"),
        _ => false,
    }
}

fn is_inference(request: &Request<Incoming>) -> bool {
    matches!(
        (request.method(), request.uri().path()),
        (
            &Method::POST,
            "/v1/messages" | "/v1/messages/count_tokens" | "/v1/responses" | "/v1/chat/completions"
        ) | (&Method::GET, "/v1/models")
    )
}

fn swap_token(headers: &mut HeaderMap, token: &str, api: Api, key: &str) -> Result<(), Refusal> {
    let shown =
        [header::AUTHORIZATION, API_KEY].map(|name| headers.get(name).and_then(|value| value.to_str().ok()));
    // The listener has already said who is asking, so there is no secret here to time.
    if !shown.into_iter().flatten().any(|shown| shown.trim_start_matches("Bearer ") == token) {
        return Err((StatusCode::UNAUTHORIZED, "this is not the computer's current boot token".into()));
    }
    strip_credentials(headers);
    let (name, value) = match api {
        Api::Anthropic => (API_KEY, key.to_owned()),
        Api::OpenAi => (header::AUTHORIZATION, format!("Bearer {key}")),
    };
    let mut value =
        HeaderValue::try_from(value).map_err(|_| (StatusCode::BAD_GATEWAY, "the key is malformed".into()))?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}
