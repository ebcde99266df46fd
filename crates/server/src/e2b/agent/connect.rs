//! The Connect protocol, in its JSON form.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use futures_util::{Stream, StreamExt, TryStreamExt};
use roost_wire::{Error, Kind, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};
use tokio_util::io::StreamReader;

use crate::access::origin::text;
use crate::e2b::in_words;
use crate::http::extract::{Answer, Refusal};

/// Input comes in one message, as base64.
pub const MAX_MESSAGE: usize = 64 << 20;
const STREAM: &str = "application/connect+json";
const LAST: u8 = 2;

fn code(error: &Error) -> (&'static str, StatusCode) {
    match error.kind {
        Kind::Invalid | Kind::NoCommand => ("invalid_argument", StatusCode::BAD_REQUEST),
        Kind::Unauthorized => ("unauthenticated", StatusCode::UNAUTHORIZED),
        Kind::Forbidden => ("permission_denied", StatusCode::FORBIDDEN),
        Kind::NotFound => ("not_found", StatusCode::NOT_FOUND),
        Kind::Conflict => ("already_exists", StatusCode::CONFLICT),
        Kind::Exhausted => ("resource_exhausted", StatusCode::TOO_MANY_REQUESTS),
        Kind::Disconnected => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
        Kind::Failed => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
    }
}

pub fn refused_call(error: &Error) -> Response {
    let (code, status) = code(error);
    (status, Json(json!({ "code": code, "message": in_words(error) }))).into_response()
}

/// A streaming call, up to its first message.
pub struct Opened<T> {
    pub first: T,
    pub rest: Messages,
    pub pace: Pace,
}

pub struct Pace {
    pub timeout: Option<Duration>,
    keepalive: Duration,
}

pub struct Messages(futures_util::stream::BoxStream<'static, std::io::Result<BytesMut>>);

impl Messages {
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        let parse = |mut frame: BytesMut| {
            frame.advance(5);
            serde_json::from_slice(&frame)
                .map_err(|error| Error::invalid(format_args!("the message is wrong: {error}")))
        };
        self.0.next().await.transpose().map_err(Error::invalid)?.map(parse).transpose()
    }
}

impl<T: DeserializeOwned + Send, S: Sync + Send> FromRequest<S> for Opened<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        let (head, body) = request.into_parts();
        if !text(&head.headers, "content-type").is_some_and(|kind| kind.starts_with(STREAM)) {
            Err(Error::invalid(format_args!("roost reads streams only as {STREAM}")))?;
        }
        let number =
            |name| text(&head.headers, name).and_then(|text| text.parse::<u32>().ok()).filter(|n| *n > 0);
        let pace = Pace {
            timeout: number("connect-timeout-ms").map(|ms| Duration::from_millis(ms.into())),
            keepalive: Duration::from_secs(number("keepalive-ping-interval").unwrap_or(90).into()),
        };
        let mut codec = LengthDelimitedCodec::builder();
        codec.length_field_offset(1).length_adjustment(5).num_skip(0).max_frame_length(MAX_MESSAGE);
        let bytes = StreamReader::new(body.into_data_stream().map_err(std::io::Error::other));
        let mut rest = Messages(FramedRead::new(bytes, codec.new_codec()).boxed());
        Ok(Self { first: rest.next().await?.ok_or_else(|| Error::invalid("no message came"))?, rest, pace })
    }
}

impl<T> Opened<T> {
    /// For a call that has one message. A connection whose request is left unread cannot be used again.
    pub async fn alone(mut self) -> (T, Pace) {
        let _ = self.rest.0.next().await;
        (self.first, self.pace)
    }
}

fn frame(flags: u8, json: &[u8]) -> Bytes {
    let mut frame = BytesMut::with_capacity(json.len() + 5);
    frame.put_u8(flags);
    frame.put_u32(json.len() as u32);
    frame.put_slice(json);
    frame.freeze()
}

impl Pace {
    /// `events` are JSON. One that fails as disconnected cuts the connection, and the client then asks
    /// whether its sandbox still runs.
    pub fn answer(
        self,
        keepalive: Value,
        events: impl Stream<Item = Result<String>> + Send + 'static,
    ) -> Response {
        let deadline = self.timeout.map(|timeout| Instant::now() + timeout);
        let frames = async_stream::stream! {
            let mut events = std::pin::pin!(events);
            let (code, message) = loop {
                let ping = Instant::now() + self.keepalive;
                match timeout_at(deadline.map_or(ping, |deadline| deadline.min(ping)), events.next()).await {
                    Ok(Some(Ok(json))) => yield Ok(frame(0, json.as_bytes())),
                    Ok(None) => {
                        yield Ok(frame(LAST, b"{}"));
                        return;
                    }
                    Ok(Some(Err(error))) if error.kind == Kind::Disconnected => {
                        yield Err(std::io::Error::other(error.message));
                        return;
                    }
                    Ok(Some(Err(error))) => break (code(&error).0, in_words(&error)),
                    Err(_) if deadline.is_some_and(|deadline| deadline <= ping) => {
                        break ("deadline_exceeded", "the call's timeout has passed".to_owned());
                    }
                    Err(_) => yield Ok(frame(0, keepalive.to_string().as_bytes())),
                }
            };
            yield Ok(frame(LAST, json!({ "error": { "code": code, "message": message } }).to_string().as_bytes()));
        };
        ([(header::CONTENT_TYPE, STREAM)], Body::from_stream(frames)).into_response()
    }
}

/// The answer to a call whose messages all went to the server.
pub fn answer_once(outcome: Result<()>) -> Response {
    Pace { timeout: None, keepalive: Duration::from_secs(90) }
        .answer(Value::Null, futures_util::stream::iter([outcome.map(|()| "{}".to_owned())]))
}
