//! The one type of body that flows either way.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{Stream, StreamExt};
use http::{HeaderMap, Request, header};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Frame, Incoming, SizeHint};
use roost_wire::{Error, Result};
use tokio::io::{AsyncBufRead, AsyncRead};

use crate::flight::{Flight, Way};
use crate::upstream::Lease;

#[derive(Default)]
pub struct Body {
    source: Source,
    counted: Option<(Arc<Flight>, Way)>,
    /// The connection that it arrives on, which is free again once this is dropped.
    _lease: Option<Lease>,
}

enum Source {
    Whole(Bytes),
    Incoming(Incoming),
    Frames(BoxStream<'static, io::Result<Frame<Bytes>>>),
}

impl Default for Source {
    fn default() -> Self {
        Self::Whole(Bytes::new())
    }
}

impl From<Bytes> for Body {
    fn from(bytes: Bytes) -> Self {
        Self { source: Source::Whole(bytes), ..Self::default() }
    }
}

impl Body {
    pub fn incoming(body: Incoming, lease: Option<Lease>) -> Self {
        Self { source: Source::Incoming(body), counted: None, _lease: lease }
    }

    pub fn frames(frames: impl Stream<Item = io::Result<Frame<Bytes>>> + Send + 'static) -> Self {
        Self { source: Source::Frames(frames.boxed()), ..Self::default() }
    }

    pub fn counted(self, flight: &Arc<Flight>, way: Way) -> Self {
        Self { counted: Some((Arc::clone(flight), way)), ..self }
    }

    /// A copy, if all of it is at hand.
    fn copy(&self) -> Option<Self> {
        match &self.source {
            Source::Whole(bytes) => Some(bytes.clone().into()),
            _ => self.is_end_stream().then(Self::default),
        }
    }

    /// Reads all of it, or else fails with a body that is as good as unread.
    pub async fn gather(mut self, limit: usize) -> Result<Result<Bytes, Self>> {
        let mut read = Vec::new();
        if self.size_hint().lower() > limit as u64 {
            return Ok(Err(self));
        }
        while let Some(frame) = self.frame().await.transpose()? {
            match frame.data_ref() {
                Some(data) if read.len() + data.len() <= limit => read.extend_from_slice(data),
                _ => {
                    let start = stream::iter([Frame::data(read.into()), frame].map(Ok));
                    return Ok(Err(Self::frames(start.chain(self.into_stream()))));
                }
            }
        }
        Ok(Ok(read.into()))
    }

    pub fn into_stream(self) -> http_body_util::BodyStream<Self> {
        http_body_util::BodyStream::new(self)
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        let frame = match &mut self.source {
            Source::Whole(bytes) => (!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes)))),
            Source::Incoming(body) => {
                ready!(Pin::new(body).poll_frame(context)).map(|frame| frame.map_err(io::Error::other))
            }
            Source::Frames(frames) => ready!(frames.poll_next_unpin(context)),
        };
        match (&self.counted, &frame) {
            (Some((flight, way)), Some(Ok(frame))) => {
                flight.count(*way, frame.data_ref().map_or(0, Bytes::len))
            }
            (Some((flight, _)), Some(Err(error))) => flight.fail(&Error::failed(error)),
            _ => {}
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        match &self.source {
            Source::Whole(bytes) => bytes.is_empty(),
            Source::Incoming(body) => body.is_end_stream(),
            Source::Frames(_) => false,
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.source {
            Source::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Source::Incoming(body) => body.size_hint(),
            Source::Frames(_) => SizeHint::default(),
        }
    }
}

/// Another request like it, if all of its body is at hand.
pub fn copy(request: &Request<Body>) -> Option<Request<Body>> {
    let mut copy = Request::new(request.body().copy()?);
    (*copy.method_mut(), *copy.uri_mut()) = (request.method().clone(), request.uri().clone());
    (*copy.version_mut(), *copy.headers_mut()) = (request.version(), request.headers().clone());
    Some(copy)
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Brotli,
    Deflate,
    Gzip,
    Zstd,
}

impl Encoding {
    /// What a body must be decoded from before it can be read.
    pub fn of(headers: &HeaderMap) -> Result<Option<Self>> {
        let mut said = headers.get_all(header::CONTENT_ENCODING).iter();
        let Some(first) = said.next() else { return Ok(None) };
        match (&first.as_bytes().to_ascii_lowercase()[..], said.next()) {
            (b"identity" | b"", None) => Ok(None),
            (b"br", None) => Ok(Some(Self::Brotli)),
            (b"deflate", None) => Ok(Some(Self::Deflate)),
            (b"gzip" | b"x-gzip", None) => Ok(Some(Self::Gzip)),
            (b"zstd", None) => Ok(Some(Self::Zstd)),
            _ => Err(Error::invalid("a body that must be checked is not in gzip, deflate, br or zstd")),
        }
    }

    /// Reads to the very end, so that nothing can hide behind a first member.
    pub fn decode<'a>(self, encoded: impl AsyncBufRead + Send + 'a) -> Pin<Box<dyn AsyncRead + Send + 'a>> {
        macro_rules! whole {
            ($decoder:ident) => {{
                let mut decoder = $decoder::new(encoded);
                decoder.multiple_members(true);
                Box::pin(decoder)
            }};
        }
        match self {
            Self::Brotli => whole!(BrotliDecoder),
            Self::Deflate => whole!(ZlibDecoder),
            Self::Gzip => whole!(GzipDecoder),
            Self::Zstd => whole!(ZstdDecoder),
        }
    }
}
