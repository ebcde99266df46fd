//! The connections to one upstream, kept for the next request. A request goes on in the version of HTTP that it
//! came in, unless the upstream has only HTTP/1.1.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use http::header::{self, HeaderValue};
use http::uri::PathAndQuery;
use http::{Request, Response, Uri, Version};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use roost_wire::{Context, Result};
use tokio::sync::Semaphore;

use super::dial::Dialled;
use super::{Origin, Outside};
use crate::body::{self, Body};

pub const HTTP1_BUFFER: usize = 128 << 10;
/// On one HTTP/2 connection. Servers allow at least this many.
pub const MAX_STREAMS: usize = 100;
/// What an HTTP/2 upstream may send ahead, on a stream and on its connection. A long way takes a wide
/// window, but a guest that reads nothing fills it, so only some of a computer's connections get one.
const WIDE: (u32, u32) = (2 << 20, 16 << 20);
const NARROW: (u32, u32) = (128 << 10, 1 << 20);
pub const MAX_WIDE: usize = 16;
const MAX_IDLE: usize = 128;
/// Less than the minute after which many servers hang up.
const KEPT_FOR: Duration = Duration::from_secs(50);

fn is_grpc(request: &Request<Body>) -> bool {
    request
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub struct Upstream {
    pub origin: Arc<Origin>,
    /// The last used is last.
    idle: Mutex<Vec<(Link, Instant)>>,
    shared: Mutex<Vec<Shared>>,
    lacks_http2: AtomicBool,
    /// Held while finding out, so that a burst of requests shares one connection.
    dialling: tokio::sync::Mutex<()>,
    wide: Arc<Semaphore>,
}

/// An HTTP/2 connection, its address, and a handle that each of its streams holds.
type Shared = (http2::SendRequest<Body>, Option<IpAddr>, Arc<()>);

struct Link {
    sender: Sender,
    address: Option<IpAddr>,
    is_new: bool,
}

enum Sender {
    /// With what a proxy at its end needs.
    Http1(http1::SendRequest<Body>, Option<Option<HeaderValue>>),
    Http2(http2::SendRequest<Body>, Arc<()>),
}

/// A connection while a response is arriving on it.
pub struct Lease(Arc<Upstream>, Option<Link>);

impl Drop for Lease {
    fn drop(&mut self) {
        let mut idle = self.0.idle.lock();
        if let Some(link @ Link { sender: Sender::Http1(..), .. }) =
            self.1.take().filter(|_| idle.len() < MAX_IDLE)
        {
            idle.push((Link { is_new: false, ..link }, Instant::now()));
        }
    }
}

impl Upstream {
    pub fn new(origin: Origin, wide: Arc<Semaphore>) -> Arc<Self> {
        Arc::new(Self {
            origin: origin.into(),
            idle: Mutex::default(),
            shared: Mutex::default(),
            lacks_http2: false.into(),
            dialling: Default::default(),
            wide,
        })
    }

    /// `reached` is told the address of each connection that is tried, and whether that is new.
    pub async fn send(
        self: &Arc<Self>,
        outside: &Outside,
        mut request: Request<Body>,
        is_barred: impl Fn(IpAddr) -> bool,
        reached: impl Fn(Option<IpAddr>, bool) -> Result<()>,
    ) -> Result<Response<Body>> {
        loop {
            // Without TLS nothing says what the upstream speaks, but gRPC needs HTTP/2.
            let wants_http2 = request.version() == Version::HTTP_2
                && if self.origin.tls.is_some() {
                    !self.lacks_http2.load(Ordering::Relaxed)
                } else {
                    is_grpc(&request)
                };
            let mut link = match self.reuse(wants_http2) {
                Some(link) => link,
                None => Box::pin(self.dial(outside, wants_http2, &is_barred)).await?,
            };
            reached(link.address, link.is_new)?;
            // The upstream may have closed a kept connection just now.
            let spare =
                (!link.is_new && request.method().is_idempotent()).then(|| body::copy(&request)).flatten();
            let (uri, version) = (request.uri().clone(), request.version());
            self.address(&mut request, &link.sender)?;
            let sent = match &mut link.sender {
                Sender::Http1(sender, _) => sender.try_send_request(request).await,
                Sender::Http2(sender, _) => sender.try_send_request(request).await,
            };
            let mut failure = match sent {
                Ok(response) => {
                    return Ok(
                        response.map(|body| Body::incoming(body, Some(Lease(Arc::clone(self), Some(link)))))
                    );
                }
                Err(failure) => failure,
            };
            self.shared.lock().retain(
                |(_, _, streams)| !matches!(&link.sender, Sender::Http2(_, own) if Arc::ptr_eq(own, streams)),
            );
            let Some(again) = failure.take_message().filter(|_| !link.is_new).or(spare) else {
                return Err(failure.into_error())
                    .context(format_args!("{} did not answer", self.origin.asked));
            };
            self.idle.lock().clear();
            request = again;
            (*request.uri_mut(), *request.version_mut()) = (uri, version);
        }
    }

    fn reuse(&self, wants_http2: bool) -> Option<Link> {
        if wants_http2 {
            let mut shared = self.shared.lock();
            shared.retain(|(sender, ..)| !sender.is_closed());
            let (sender, address, streams) =
                shared.iter().find(|(_, _, streams)| Arc::strong_count(streams) <= MAX_STREAMS)?;
            return Some(Link {
                sender: Sender::Http2(sender.clone(), Arc::clone(streams)),
                address: *address,
                is_new: false,
            });
        }
        let mut idle = self.idle.lock();
        let is_fit = |(link, since): &(Link, Instant)| {
            since.elapsed() < KEPT_FOR
                && matches!(&link.sender, Sender::Http1(sender, _) if sender.is_ready())
        };
        std::iter::from_fn(|| idle.pop()).find(is_fit).map(|(link, _)| link)
    }

    async fn dial(
        &self,
        outside: &Outside,
        wants_http2: bool,
        is_barred: impl Fn(IpAddr) -> bool,
    ) -> Result<Link> {
        let mut turn = if wants_http2 { Some(self.dialling.lock().await) } else { None };
        turn.take_if(|_| self.lacks_http2.load(Ordering::Relaxed));
        if let Some(link) = self.reuse(turn.is_some()) {
            return Ok(link);
        }
        let Dialled { stream, address, is_http2, forwarder } =
            outside.http(&self.origin, turn.is_some(), is_barred).await?;
        let sender = if is_http2 || (wants_http2 && self.origin.tls.is_none()) {
            let wide = Arc::clone(&self.wide).try_acquire_owned().ok();
            let (mut client, windows) =
                (http2::Builder::new(TokioExecutor::new()), if wide.is_some() { WIDE } else { NARROW });
            client
                .initial_stream_window_size(windows.0)
                .initial_connection_window_size(windows.1)
                .max_header_list_size(64 << 10);
            let ((sender, connection), streams) =
                (client.handshake(TokioIo::new(stream)).await?, Arc::new(()));
            tokio::spawn(async move { (connection.await, drop(wide)) });
            self.shared.lock().push((sender.clone(), address, Arc::clone(&streams)));
            Sender::Http2(sender, streams)
        } else {
            self.lacks_http2.fetch_or(wants_http2, Ordering::Relaxed);
            let (sender, connection) =
                http1::Builder::new().max_buf_size(HTTP1_BUFFER).handshake(TokioIo::new(stream)).await?;
            tokio::spawn(connection.with_upgrades());
            Sender::Http1(sender, forwarder)
        };
        Ok(Link { sender, address, is_new: true })
    }

    /// Says where the request is going, as its connection needs that said.
    fn address(&self, request: &mut Request<Body>, sender: &Sender) -> Result<()> {
        let Origin { authority, prefix, tls, .. } = &*self.origin;
        let mut path = request.uri().path_and_query().cloned().unwrap_or(PathAndQuery::from_static("/"));
        if !prefix.is_empty() {
            path = format!("{prefix}{path}").try_into()?;
        }
        let whole = |path| {
            Uri::builder()
                .scheme(if tls.is_some() { "https" } else { "http" })
                .authority(&**authority)
                .path_and_query(path)
                .build()
        };
        let Sender::Http1(_, forwarder) = sender else {
            request.headers_mut().remove(header::HOST);
            *request.uri_mut() = whole(path)?;
            return Ok(());
        };
        *request.uri_mut() = if forwarder.is_some() { whole(path)? } else { path.into() };
        let was_http2 = std::mem::replace(request.version_mut(), Version::HTTP_11) == Version::HTTP_2;
        let headers = request.headers_mut();
        let mut hosts = headers.get_all(header::HOST).iter();
        if hosts.next().is_none_or(|host| host != authority) || hosts.next().is_some() {
            headers.insert(header::HOST, authority.try_into()?);
        }
        headers.extend(
            forwarder.iter().flatten().map(|credential| (header::PROXY_AUTHORIZATION, credential.clone())),
        );
        // HTTP/2 sends each cookie by itself, and HTTP/1.1 takes them in one header.
        if was_http2 && headers.contains_key(header::COOKIE) {
            let cookies: Vec<_> = headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes).collect();
            headers.insert(header::COOKIE, cookies.join(&b"; "[..]).try_into()?);
        }
        Ok(())
    }
}
