//! Connections, with or without TLS. They may come from the open internet, so silent ones are dropped.

use std::net::IpAddr;
use std::os::fd::AsFd;
use std::time::Duration;

use axum::Router;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::Service;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::{TowerToHyperService, TowerToHyperServiceFuture};
use rustix::net::sockopt::set_socket_linger;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const HANDSHAKE: Duration = Duration::from_secs(10);
/// For a request's head, and so also between two requests. Longer than clients keep an idle connection.
const SILENCE: Duration = Duration::from_secs(120);
/// Previews on one host add to each other's cookies.
const MAX_HEAD: u32 = 256 << 10;

/// The address that a request came from.
#[derive(Clone, Copy)]
pub struct Peer(pub IpAddr);

/// The routes, as one connection reaches them.
struct Entrance(TowerToHyperService<Router>, Peer);

impl Service<http::Request<Incoming>> for Entrance {
    type Response = axum::response::Response;
    type Error = std::convert::Infallible;
    type Future = TowerToHyperServiceFuture<Router, http::Request<Incoming>>;

    fn call(&self, mut request: http::Request<Incoming>) -> Self::Future {
        request.extensions_mut().insert(self.1);
        self.0.call(request)
    }
}

/// Returns once `closing` is cancelled and the requests under way have been answered.
pub async fn listen(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    closing: CancellationToken,
) {
    let connections = TaskTracker::new();
    while let Some(accepted) = closing.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, from)) => {
                let router = Entrance(
                    TowerToHyperService::new(router.clone()),
                    Peer(roost_fleet::client_of(from).ip()),
                );
                connections.spawn(greet(stream, tls.clone(), router, closing.clone()));
            }
            // Out of descriptors, most likely, until some connection ends.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    connections.close();
    // Event streams never end by themselves.
    let _ = tokio::time::timeout(Duration::from_millis(300), connections.wait()).await;
}

async fn greet(stream: TcpStream, tls: Option<TlsAcceptor>, router: Entrance, closing: CancellationToken) {
    let _ = stream.set_nodelay(true);
    let socket = stream.as_fd().try_clone_to_owned();
    if speak(stream, tls, router, closing).await.is_err_and(|error| error.is_user()) {
        // An answer was cut. Some clients take a plain end for a fault in the protocol, and a reset for what it is.
        let _ = socket.map(|socket| set_socket_linger(socket, Some(Duration::ZERO)));
    }
}

async fn speak(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Entrance,
    closing: CancellationToken,
) -> hyper::Result<()> {
    let Some(tls) = tls else { return speak_http1(stream, router, closing).await };
    let Ok(Ok(stream)) = tokio::time::timeout(HANDSHAKE, tls.accept(stream)).await else { return Ok(()) };
    match stream.get_ref().1.alpn_protocol() {
        Some(b"h2") => speak_http2(stream, router).await,
        Some(b"http/1.1") | None => speak_http1(stream, router, closing).await,
        // A certificate authority has seen all that it came for.
        Some(_) => Ok(()),
    }
}

async fn speak_http1(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Entrance,
    closing: CancellationToken,
) -> hyper::Result<()> {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(SILENCE);
    let connection = builder.serve_connection(TokioIo::new(stream), router);
    let mut connection = std::pin::pin!(connection.with_upgrades());
    if let Some(ended) = closing.run_until_cancelled(&mut connection).await {
        return ended;
    }
    connection.as_mut().graceful_shutdown();
    connection.await
}

async fn speak_http2(
    mut stream: tokio_rustls::server::TlsStream<TcpStream>,
    router: Entrance,
) -> hyper::Result<()> {
    // hyper's pings start only after the client's preface.
    if !matches!(
        tokio::time::timeout(HANDSHAKE, tokio::io::AsyncBufReadExt::fill_buf(&mut stream)).await,
        Ok(Ok(_))
    ) {
        return Ok(());
    }
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.timer(TokioTimer::new()).keep_alive_interval(SILENCE).max_header_list_size(MAX_HEAD);
    builder.serve_connection(TokioIo::new(stream), router).await
}
