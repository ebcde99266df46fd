//! HTTP to a port in a computer. This knows how to get there, and nothing of who may.

mod tls;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::{HeaderMap, HeaderName, StatusCode, Version, header};
use axum::response::Response;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use roost_api::node::Reach;
use roost_wire::channel::MAX_PAYLOAD;
use roost_wire::{Context, Result, guest};
use tokio::sync::Semaphore;
use tokio_util::either::Either;
use tokio_util::sync::CancellationToken;

use crate::App;

/// An open connection keeps its computer awake. This is also less than Node.js keeps one for.
const IDLE: Duration = Duration::from_secs(4);
const MAX_IDLE: usize = 16;
/// HTTP/2 brings a page's hundreds of requests at once, and small servers expect a browser's six.
const AT_ONCE: usize = 6;
/// After this long, a request is taken for a long poll, and lets the next one by.
const TURN: Duration = Duration::from_millis(250);

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Port {
    pub computer: String,
    pub number: u16,
    pub speaks_tls: bool,
    pub skips_loopback: bool,
}

impl Port {
    pub fn plain(computer: String, number: u16) -> Self {
        Self { computer, number, speaks_tls: false, skips_loopback: false }
    }
}

/// A pool lasts as long as a request or an idle connection needs it.
#[derive(Default)]
pub struct Pools(Mutex<HashMap<Port, Weak<Pool>>>);

struct Pool {
    idle: Mutex<Vec<(SendRequest<Body>, Instant)>>,
    turns: Arc<Semaphore>,
}

impl Pools {
    fn of(&self, port: &Port) -> Arc<Pool> {
        let mut pools = self.0.lock();
        pools.get(port).and_then(Weak::upgrade).unwrap_or_else(|| {
            let pool = Arc::new(Pool { idle: Mutex::default(), turns: Arc::new(Semaphore::new(AT_ONCE)) });
            pools.retain(|_, pool| pool.strong_count() > 0);
            pools.insert(port.clone(), Arc::downgrade(&pool));
            pool
        })
    }
}

impl Pool {
    async fn keep(self: Arc<Self>, mut sender: SendRequest<Body>) {
        if sender.ready().await.is_ok() {
            // Requests that may not use one of these would else pile them up.
            {
                let mut idle = self.idle.lock();
                let surplus = idle.len().saturating_sub(MAX_IDLE - 1);
                idle.drain(..surplus);
                idle.push((sender, Instant::now()));
            }
            tokio::time::sleep(IDLE).await;
            self.idle.lock().retain(|(_, since)| since.elapsed() < IDLE);
        }
    }

    /// The one used last.
    fn take(&self) -> Option<SendRequest<Body>> {
        let mut idle = self.idle.lock();
        std::iter::from_fn(|| idle.pop()).map(|(sender, _)| sender).find(SendRequest::is_ready)
    }
}

impl App {
    /// Passes a request on as HTTP/1.1, and streams its answer. An upgraded connection, such as a
    /// WebSocket, is carried until it closes or `until` is cancelled.
    pub async fn forward(
        &self,
        port: &Port,
        mut request: Request,
        until: CancellationToken,
    ) -> Result<Response> {
        let client =
            request.headers().contains_key(header::UPGRADE).then(|| hyper::upgrade::on(&mut request));
        *request.uri_mut() = request.uri().path_and_query().map_or("/", |path| path.as_str()).parse()?;
        *request.version_mut() = Version::HTTP_11;
        remove_hop_by_hop(request.headers_mut(), client.is_some());

        let pool = self.pools.of(port);
        let turn = Arc::clone(&pool.turns).acquire_owned().await?;
        let mut sending = std::pin::pin!(self.send(pool, port, request));
        let early = tokio::time::timeout(TURN, &mut sending).await;
        drop(turn);
        let mut response = if let Ok(sent) = early { sent } else { sending.await }?;

        let client = client.filter(|_| response.status() == StatusCode::SWITCHING_PROTOCOLS);
        remove_hop_by_hop(response.headers_mut(), client.is_some());
        *response.version_mut() = Version::HTTP_11;
        if let Some(client) = client {
            let guest = hyper::upgrade::on(&mut response);
            tokio::spawn(until.run_until_cancelled_owned(async {
                let (client, guest) = tokio::try_join!(client, guest).ok()?;
                tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(guest)).await.ok()
            }));
        }
        Ok(response)
    }

    async fn send(&self, pool: Arc<Pool>, port: &Port, request: Request) -> Result<Response> {
        let (head, body) = request.into_parts();
        // A kept connection may turn out to be closed, so it gets only what can be sent again.
        if head.method.is_safe()
            && body.is_end_stream()
            && let Some(mut sender) = pool.take()
            && let Ok(response) = sender.send_request(Request::from_parts(head.clone(), Body::empty())).await
        {
            tokio::spawn(pool.keep(sender));
            return Ok(response.map(Body::new));
        }
        let stream = match self.connect(port).await? {
            plain if port.speaks_tls => Either::Left(
                tls::connect(plain)
                    .await
                    .context(format_args!("port {} did not answer in TLS", port.number))?,
            ),
            plain => Either::Right(plain),
        };
        let (mut sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        let response = sender.send_request(Request::from_parts(head, body)).await;
        tokio::spawn(pool.keep(sender));
        Ok(response.context(format_args!("port {} did not answer in HTTP", port.number))?.map(Body::new))
    }

    /// Wakes the computer if need be.
    pub async fn connect(&self, port: &Port) -> Result<tokio::io::DuplexStream> {
        let (_, mut stream) = self.reach(&port.computer, Reach::Any).await?;
        stream
            .tx
            .control(&guest::Request::Connect {
                port: guest::Listener { number: port.number, skips_loopback: port.skips_loopback },
            })
            .await?;
        stream.rx.reply::<()>().await?;
        let (near, far) = tokio::io::duplex(MAX_PAYLOAD);
        tokio::spawn(roost_wire::tunnel::carry(stream, far));
        Ok(near)
    }
}

fn remove_hop_by_hop(headers: &mut HeaderMap, is_upgrade: bool) {
    let upgrade = headers.remove(header::UPGRADE).filter(|_| is_upgrade);
    let listed = headers.get_all(header::CONNECTION).iter().filter_map(|names| names.to_str().ok());
    let listed: Vec<HeaderName> =
        listed.flat_map(|names| names.split(',')).filter_map(|name| name.trim().parse().ok()).collect();
    // A length beside chunks is false, and would be believed once the chunks are unwrapped.
    if headers.contains_key(header::TRANSFER_ENCODING) {
        headers.remove(header::CONTENT_LENGTH);
    }
    let always =
        ["connection", "keep-alive", "proxy-authorization", "proxy-connection", "te", "transfer-encoding"];
    for name in listed.iter().map(HeaderName::as_str).chain(always) {
        headers.remove(name);
    }
    if let Some(protocol) = upgrade {
        headers.insert(header::UPGRADE, protocol);
        headers.insert(header::CONNECTION, header::UPGRADE.into());
    }
}
