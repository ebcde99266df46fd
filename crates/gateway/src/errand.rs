//! The server's own requests, which meet the same dialler and routes as a guest's.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, header};
use roost_api::gateway::{Fetch, Fetched};
use roost_wire::channel::{Lane, Message, Sender};
use roost_wire::{Context, Error, Result};

use crate::Gateway;
use crate::body::Body;
use crate::policy::{Policy, Target};
use crate::upstream::Pool;

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 16 << 20;

pub async fn run(gateway: &Gateway, fetch: Fetch, tx: Sender) {
    let fetched = tokio::time::timeout(DEADLINE, send(gateway, fetch)).await;
    match fetched.context("no answer came").flatten() {
        Ok((head, body)) => {
            tx.reply(Ok(head)).await;
            let _ = tx.send(Message::Data(Lane::Main, body)).await;
        }
        Err(error) => tx.reply::<Fetched>(Err(error)).await,
    }
}

async fn send(gateway: &Gateway, Fetch { method, url, headers, body }: Fetch) -> Result<(Fetched, Bytes)> {
    let ("http" | "https", Some(host), Some(port)) =
        (url.scheme(), url.host_str(), url.port_or_known_default())
    else {
        return Err(Error::invalid("the URL does not start with http:// or https://"));
    };
    let target = Target { host: host.to_owned(), port, is_tls: url.scheme() == "https" };
    let request =
        Request::builder().method(&*method).uri(&url[url::Position::BeforePath..url::Position::AfterQuery]);
    let request = headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    let length = body.len();
    let mut request = request.body(Body::from(Bytes::from(body)))?;
    request.headers_mut().entry(header::USER_AGENT).or_insert(header::HeaderValue::from_static("roost"));
    if !request.method().is_safe() {
        request.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    }
    let upstream = Pool::default().upstream(&Arc::new(Policy::closed()), &gateway.upstreams(), &target, None);
    let (head, body) = upstream.send(&gateway.outside, request, |_| false, |_, _| Ok(())).await?.into_parts();
    let body = body.gather(MAX_ANSWER).await?;
    let body = body
        .map_err(|_| Error::failed(format_args!("{target} answered with over {} MiB", MAX_ANSWER >> 20)))?;
    let headers = head
        .headers
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    Ok((Fetched { status: head.status.as_u16(), headers: headers.collect() }, body))
}
