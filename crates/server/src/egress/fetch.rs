//! The server's own requests, which leave through the gateway's dialler like any other.

use std::time::Duration;

use axum::http::{Request, Response};
use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use roost_api::gateway::{self, Fetch, Fetched};
use roost_wire::channel::Message;
use roost_wire::{Context, Error, Result};

use crate::App;

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 16 << 20;

impl App {
    /// Like `fetch_stream`, but gives up after 30 seconds, or 16 MiB of answer.
    pub async fn fetch(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let whole = async {
            let (head, chunks) = self.fetch_stream(request).await?.into_parts();
            Ok(Response::from_parts(head, gather(chunks).await?))
        };
        tokio::time::timeout(DEADLINE, whole).await.context("no answer came")?
    }

    /// Follows no redirect, and reaches a private address only by a route.
    pub async fn fetch_stream(&self, request: Request<Bytes>) -> Result<Response<Chunks>> {
        let (head, body) = request.into_parts();
        let headers = head.headers.iter().map(|(name, value)| Ok((name.to_string(), value.to_str()?.into())));
        let (method, url) = (head.method.to_string(), head.uri.to_string().parse()?);
        let fetch = Fetch { method, url, headers: headers.collect::<Result<_>>()?, body: body.into() };
        let mut stream = self.gateway.request(&gateway::Request::Fetch(fetch)).await?;
        let Fetched { status, headers } = stream.rx.reply().await?;
        let body = stream::try_unfold(stream, async |mut stream| match stream.rx.next().await? {
            Some(Message::Data(_, bytes)) => Ok(Some((bytes, stream))),
            Some(Message::Control(end)) => serde_json::from_slice::<Result<()>>(&end)?.map(|()| None),
            None => Err(Error::failed("the answer was cut short")),
        });
        let response = Response::builder().status(status);
        let response =
            headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
        Ok(response.body(body.boxed())?)
    }
}

pub type Chunks = BoxStream<'static, Result<Bytes>>;

/// Reads a document that should be small.
pub async fn gather(mut chunks: Chunks) -> Result<Bytes> {
    let mut whole = Vec::new();
    while let Some(chunk) = chunks.next().await {
        whole.extend_from_slice(&chunk?);
        if whole.len() > MAX_ANSWER {
            return Err(Error::failed(format_args!("the answer is over {} MiB long", MAX_ANSWER >> 20)));
        }
    }
    Ok(whole.into())
}
