//! Inference: the boot token for the real key, once the request is checked and within the cap.

mod inspect;
mod meter;

use std::sync::Arc;

use futures_util::TryStreamExt;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Request, Response, Version};
use hyper::body::Body as _;
use roost_api::gateway::{Api, Need};
use roost_wire::channel::Stream;
use roost_wire::{Error, Kind, Result};
use tokio::io::AsyncReadExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::inspect::{Summary, inspect};
use self::meter::Meter;
use crate::body::{Body, Encoding};
use crate::flight::Flight;
use crate::policy::Permit;
use crate::refusal::forbidden;
use crate::secrets::{Scrubber, ask_for_plain, scrubbed};
use crate::upstream;

/// A request is read whole before it is sent. Anthropic takes half of this, and OpenAI a little less than all.
const MAX_REQUEST: usize = 64 << 20;
/// For one computer. It bounds how far past its cap a burst can go.
const MAX_AT_ONCE: usize = 32;
const API_KEY: HeaderName = HeaderName::from_static("x-api-key");
const OTHER_CREDENTIALS: [&str; 6] =
    ["authorization", "x-api-key", "api-key", "cookie", "openai-organization", "openai-project"];

/// One computer's. Further requests wait.
pub struct Limits {
    requests: Arc<Semaphore>,
    bytes: Semaphore,
}

impl Default for Limits {
    fn default() -> Self {
        Self { requests: Arc::new(Semaphore::new(MAX_AT_ONCE)), bytes: Semaphore::new(4 * MAX_REQUEST) }
    }
}

/// Whether the request costs anything. Files, batches, keys and all else are refused.
fn is_billed(request: &Request<Body>) -> Result<bool> {
    let is_model = |id: &str| {
        id.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_.:".contains(&c)) && !id.starts_with('.')
    };
    match (request.method(), request.uri().path()) {
        (
            &Method::POST,
            "/v1/messages"
            | "/v1/responses"
            | "/v1/responses/compact"
            | "/v1/chat/completions"
            | "/v1/embeddings",
        ) => Ok(true),
        (&Method::POST, "/v1/messages/count_tokens") | (&Method::GET, "/v1/models") => Ok(false),
        (&Method::GET, path) if path.strip_prefix("/v1/models/").is_some_and(is_model) => Ok(false),
        _ => Err(forbidden("the model's host is allowed only for inference")),
    }
}

pub async fn forward(
    flight: &Arc<Flight>,
    permit: Permit,
    api: Api,
    mut request: Request<Body>,
) -> Result<Response<Body>> {
    let site = &flight.connection.site;
    let (is_billed, conversation) = (is_billed(&request)?, check_token(request.headers(), &site.token)?);
    let turn = Arc::clone(&site.model_limits.requests).acquire_owned().await?;
    let size = request.body().size_hint().upper().map_or(MAX_REQUEST, |size| MAX_REQUEST.min(size as usize));
    let _room = site.model_limits.bytes.acquire_many(size as u32).await?;
    let summary = read(&mut request, permit.may_browse()).await?;
    let mut bill = None;
    if is_billed {
        // This waits for the user if the computer has reached its cap.
        let mut server = site.call(Need::Inference { conversation }).await?;
        server.rx.reply::<()>().await?;
        bill = Some(Bill {
            meter: Some(Meter::new(api, summary)),
            server: Some((server, turn)),
            runtime: site.gateway.runtime.clone(),
        });
    }

    let (mut scrubber, is_http1) = (Scrubber::default(), request.version() != Version::HTTP_2);
    let sent = async {
        // The key and its host come from the same settings.
        let upstreams = site.gateway.upstreams();
        let model = upstreams
            .model(api)
            .ok_or_else(|| forbidden("no model is set").hint("See `roost model set`."))?;
        let headers = request.headers_mut();
        OTHER_CREDENTIALS.into_iter().for_each(|name| drop(headers.remove(name)));
        headers
            .insert(if api == Api::Anthropic { API_KEY } else { header::AUTHORIZATION }, model.key.clone());
        ask_for_plain(headers);
        scrubber.add(&model.needles);
        upstream::send(flight, permit, &upstreams, request).await
    };
    let sent = sent.await;
    if let Some(bill) =
        bill.as_mut().filter(|_| !sent.as_ref().is_ok_and(|response| response.status().is_success()))
    {
        bill.meter = None;
    }
    let (mut head, body) = scrubbed(sent?, scrubber, false).await?.into_parts();
    if is_http1 {
        // A connection kept over a sleep is dead, and costs the harness a failed try and a pause.
        head.headers.insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    let frames = body.into_stream().inspect_ok(move |frame| {
        if let Some((meter, piece)) = bill.as_mut().and_then(|bill| bill.meter.as_mut()).zip(frame.data_ref())
        {
            meter.feed(piece);
        }
    });
    Ok(Response::from_parts(head, Body::frames(frames)))
}

/// The key is the boot token, after which a harness may name its conversation.
fn check_token(headers: &HeaderMap, token: &str) -> Result<Option<String>> {
    let shown =
        [header::AUTHORIZATION, API_KEY].map(|name| headers.get(name).and_then(|value| value.to_str().ok()));
    // The listener has already said who is asking, so there is no secret here to time.
    let check = |shown: &str| match shown.trim_start_matches("Bearer ").strip_prefix(token)? {
        "" => Some(None),
        rest => rest.strip_prefix('.').filter(|id| id.len() <= 64).map(|id| Some(id.to_owned())),
    };
    shown
        .into_iter()
        .flatten()
        .find_map(check)
        .ok_or_else(|| Error::new(Kind::Unauthorized, "this is not the computer's current boot token"))
}

/// Leaves the body as it came.
async fn read(request: &mut Request<Body>, may_browse: bool) -> Result<Summary> {
    let too_large =
        || Error::invalid(format_args!("a request to the model is over {} MiB", MAX_REQUEST >> 20));
    let body = std::mem::take(request.body_mut()).gather(MAX_REQUEST).await?.map_err(|_| too_large())?;
    *request.body_mut() = body.clone().into();
    let mut decoded = Vec::new();
    let json = match Encoding::of(request.headers())? {
        _ if body.is_empty() => return Ok(Summary::default()),
        None => &body[..],
        Some(encoding) => {
            encoding
                .decode(&body[..])
                .take(MAX_REQUEST as u64 + 1)
                .read_to_end(&mut decoded)
                .await
                .map_err(Error::invalid)?;
            Some(&decoded[..]).filter(|json| json.len() <= MAX_REQUEST).ok_or_else(too_large)?
        }
    };
    inspect(json, may_browse)
}

/// Tells the server what was used, however the request ends.
struct Bill {
    /// Nothing if the provider took nothing.
    meter: Option<Meter>,
    server: Option<(Stream, OwnedSemaphorePermit)>,
    runtime: tokio::runtime::Handle,
}

impl Drop for Bill {
    fn drop(&mut self) {
        if let Some((meter, (mut server, turn))) = self.meter.take().zip(self.server.take()) {
            self.runtime.spawn(async move {
                server.tx.control(&meter.finish()).await?;
                // The next request in line is judged with this one counted.
                server.rx.reply::<()>().await.map(|()| drop(turn))
            });
        }
    }
}
