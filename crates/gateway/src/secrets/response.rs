//! Scrubbing a whole response, which the host may have compressed although it was asked not to.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use async_stream::try_stream;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use http::header::{self, HeaderMap, HeaderValue};
use http::{Response, StatusCode};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame};
use parking_lot::Mutex;
use roost_wire::{Error, Result};
use tokio_util::io::{ReaderStream, StreamReader};

use super::Scrubber;
use crate::body::{Body, Encoding};

/// Compressed bytes pass only once the decoder is this far past them, which is more than any block.
const LAG: usize = 512 << 10;
const PIECE: usize = 64 << 10;

/// Asks the host not to compress, at any layer.
pub fn ask_for_plain(headers: &mut HeaderMap) {
    headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    for name in ["grpc-accept-encoding", "connect-accept-encoding", "sec-websocket-extensions"] {
        headers.remove(name);
    }
}

/// With `keep_encoding`, a compressed file without a secret in it passes as it is. Any other compressed
/// body is decoded.
pub async fn scrubbed(
    response: Response<Body>,
    scrubber: Scrubber,
    keep_encoding: bool,
) -> Result<Response<Body>> {
    let (mut head, body) = response.into_parts();
    mask_headers(&mut head.headers, &scrubber);
    head.extensions.remove::<hyper::ext::ReasonPhrase>();
    if body.is_end_stream() {
        return Ok(Response::from_parts(head, body));
    }
    if ["grpc-encoding", "connect-content-encoding"]
        .into_iter()
        .any(|name| head.headers.get(name).is_some_and(|encoding| encoding != "identity"))
    {
        return Err(Error::failed("compressed messages cannot be checked for secrets")
            .hint("Turn the client's compression off."));
    }
    let Some(encoding) = Encoding::of(&head.headers).map_err(Error::failed)? else {
        return Ok(Response::from_parts(head, masked(body.into_stream(), scrubber)));
    };
    if head.status == StatusCode::PARTIAL_CONTENT {
        return Err(Error::failed("a part of a compressed body cannot be checked for secrets"));
    }
    let mut encoded = body.into_data_stream().boxed();
    if keep_encoding && head.headers.contains_key(header::CONTENT_LENGTH) {
        let mut start = Vec::new();
        while start.len() <= LAG
            && let Some(piece) = encoded.try_next().await?
        {
            start.extend_from_slice(&piece);
        }
        let (is_whole, start) = (start.len() <= LAG, Bytes::from(start));
        let alone = stream::iter([Ok(start.clone())]);
        let is_clean = !is_whole
            || checked(alone, encoding, scrubber.clone()).try_for_each(async |_| Ok(())).await.is_ok();
        encoded = stream::iter([Ok(start)]).chain(encoded).boxed();
        if is_clean {
            return Ok(Response::from_parts(
                head,
                Body::frames(checked(encoded, encoding, scrubber).map_ok(Frame::data)),
            ));
        }
    }
    head.headers.remove(header::CONTENT_ENCODING);
    head.headers.remove(header::CONTENT_LENGTH);
    Ok(Response::from_parts(head, masked(decoded(encoded, encoding).map_ok(Frame::data), scrubber)))
}

fn mask_headers(headers: &mut HeaderMap, scrubber: &Scrubber) {
    for value in headers.values_mut() {
        if let Some(masked) = scrubber.mask(value.as_bytes()) {
            *value = HeaderValue::try_from(masked).unwrap_or(HeaderValue::from_static(""));
        }
    }
}

fn masked(
    frames: impl Stream<Item = io::Result<Frame<Bytes>>> + Send + 'static,
    mut scrubber: Scrubber,
) -> Body {
    let frames = try_stream! {
        let mut trailers = None;
        for await frame in frames {
            match frame?.into_data() {
                Ok(piece) => yield Frame::data(scrubber.feed(piece)),
                Err(last) => trailers = last.into_trailers().ok(),
            }
        }
        yield Frame::data(scrubber.finish());
        if let Some(mut trailers) = trailers {
            mask_headers(&mut trailers, &scrubber);
            yield Frame::trailers(trailers);
        }
    };
    Body::frames(
        frames.try_filter(|frame| std::future::ready(frame.data_ref().is_none_or(|piece| !piece.is_empty()))),
    )
}

fn decoded(
    encoded: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    encoding: Encoding,
) -> impl Stream<Item = io::Result<Bytes>> {
    ReaderStream::with_capacity(encoding.decode(StreamReader::new(encoded)), PIECE)
}

/// The compressed bytes as they are, or an error before any that hold a secret.
fn checked(
    encoded: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
    encoding: Encoding,
    mut scrubber: Scrubber,
) -> impl Stream<Item = io::Result<Bytes>> {
    let waiting = Arc::new(Mutex::new(VecDeque::<Bytes>::new()));
    let taken = Arc::clone(&waiting);
    let ripe = move |lag: usize| {
        let mut waiting = waiting.lock();
        // The decoder may be anywhere in the last piece.
        let behind = waiting.iter().skip(1).rev().skip(1).map(Bytes::len).sum::<usize>();
        waiting.pop_front_if(|_| behind >= lag)
    };
    try_stream! {
        for await piece in decoded(encoded.inspect_ok(move |piece| taken.lock().push_back(piece.clone())), encoding) {
            scrubber.feed(piece?);
            if scrubber.has_found {
                Err(io::Error::other("the compressed body holds a secret"))?;
            }
            while let Some(piece) = ripe(LAG) {
                yield piece;
            }
        }
        while let Some(piece) = ripe(0) {
            yield piece;
        }
    }
}
