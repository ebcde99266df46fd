//! The server's own requests, which meet the same dialler and routes as a guest's.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, header};
use http_body_util::BodyExt;
use roost_api::gateway::{Fetch, Fetched};
use roost_wire::channel::{Lane, Message, Sender};
use roost_wire::{Context, Error, Result};
use tokio::time::timeout;

use crate::Gateway;
use crate::body::Body;
use crate::policy::{Policy, Target};
use crate::upstream::Pool;

/// How long a site may be silent.
const PATIENCE: Duration = Duration::from_secs(30);

/// The body is followed by a second reply, which says whether it was whole.
pub async fn run(gateway: &Gateway, fetch: Fetch, tx: Sender) {
    let pass_on = async {
        let (head, mut body) = timeout(PATIENCE, send(gateway, fetch)).await.context("no answer came")??;
        tx.reply(Ok(head)).await;
        while let Some(frame) = timeout(PATIENCE, body.frame()).await.context("the answer stalled")? {
            if let Ok(bytes) = frame?.into_data() {
                tx.send(Message::Data(Lane::Main, bytes)).await?;
            }
        }
        Ok(())
    };
    tx.reply(pass_on.await).await;
}

async fn send(gateway: &Gateway, Fetch { method, url, headers, body }: Fetch) -> Result<(Fetched, Body)> {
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

    let headers = head
        .headers
        .iter()
        .filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.to_owned())));
    Ok((Fetched { status: head.status.as_u16(), headers: headers.collect() }, body))
}
