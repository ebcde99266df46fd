//! The server's own requests, which leave through the gateway's dialler like any other.

use axum::http::{Request, Response};
use bytes::Bytes;
use roost_api::gateway::{self, Fetch, Fetched};
use roost_wire::Result;
use roost_wire::channel::{Lane, Message};

use crate::App;

impl App {
    /// Follows no redirect, and reaches a private address only by a route. It gives up after 30
    /// seconds, or 16 MiB of answer.
    pub async fn fetch(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let headers = head.headers.iter().map(|(name, value)| Ok((name.to_string(), value.to_str()?.into())));
        let (method, url) = (head.method.to_string(), head.uri.to_string().parse()?);
        let fetch = Fetch { method, url, headers: headers.collect::<Result<_>>()?, body: body.into() };
        let mut stream = self.gateway.request(&gateway::Request::Fetch(fetch)).await?;
        let (Fetched { status, headers }, mut body) = (stream.rx.reply().await?, Vec::new());
        while let Some(Message::Data(Lane::Main, bytes)) = stream.rx.next().await? {
            body.extend_from_slice(&bytes);
        }
        let response = Response::builder().status(status);
        let response =
            headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
        Ok(response.body(body.into())?)
    }
}
