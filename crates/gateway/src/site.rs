//! One running computer's listeners.

use std::convert::Infallible;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use roost_api::gateway::{Handover, host_name};
use roost_wire::{Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::LazyConfigAcceptor;
use tokio_util::task::AbortOnDropHandle;

use crate::policy::{Permit, authorize};
use crate::{Gateway, dns, proxy};

/// On each listener. More wait in that listener's own backlog.
const MAX_CONNECTIONS: usize = 1024;
const HANDSHAKE: Duration = Duration::from_secs(30);

pub struct Site {
    pub gateway: Arc<Gateway>,
    pub computer: String,
    pub token: String,
}

/// Dropping the result closes the listeners and every connection.
pub fn open(
    gateway: &Arc<Gateway>,
    handover: Handover,
    listeners: [OwnedFd; 3],
) -> Result<AbortOnDropHandle<()>> {
    let site =
        Arc::new(Site { gateway: Arc::clone(gateway), computer: handover.computer, token: handover.token });
    let [tls, dns_tcp, dns_udp] = listeners;
    let tcp = |fd| {
        let listener = std::net::TcpListener::from(fd);
        listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener))
    };
    let dns_udp = std::net::UdpSocket::from(dns_udp);
    dns_udp.set_nonblocking(true)?;
    let (tls, dns_tcp, dns_udp) = (tcp(tls)?, tcp(dns_tcp)?, UdpSocket::from_std(dns_udp)?);
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let https = accept(tls, |stream| Arc::clone(&site).https(stream));
        tokio::join!(
            https,
            accept(dns_tcp, |stream| Arc::clone(&site).dns_over_tcp(stream)),
            site.dns_over_udp(dns_udp)
        );
    })))
}

async fn accept<F: Future<Output = Result<()>> + Send + 'static>(
    listener: TcpListener,
    serve: impl Fn(TcpStream) -> F,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => drop(connections.spawn(serve(stream))),
                Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
            },
        }
    }
}

impl Site {
    pub fn authorize<'a>(&self, host: &'a str) -> Option<Permit<'a>> {
        authorize(self.gateway.rules.read().get(&self.computer)?, host)
    }

    async fn https(self: Arc<Self>, stream: TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let handshake = async {
            let start = LazyConfigAcceptor::new(Default::default(), stream).await?;
            let host =
                host_name(start.client_hello().server_name().ok_or_else(|| Error::invalid("no name"))?)?;
            // A refused host gets a certificate too, so that the refusal can be read.
            let config = self.gateway.certificates.config_for(&host)?;
            Ok::<_, Error>((Arc::<str>::from(host), start.into_stream(config).await?))
        };
        let (host, tls) = timeout(HANDSHAKE, handshake).await??;
        let service = service_fn(move |request| {
            let (site, host) = (Arc::clone(&self), Arc::clone(&host));
            async move { Ok::<_, Infallible>(proxy::answer(&site, &host, request).await) }
        });
        auto::Builder::new(TokioExecutor::new())
            .serve_connection(TokioIo::new(tls), service)
            .await
            .map_err(Error::failed)
    }

    async fn dns_over_udp(&self, socket: UdpSocket) {
        let mut packet = [0; 512];
        while let Ok((length, asker)) = socket.recv_from(&mut packet).await {
            if let Some(reply) = dns::answer(&packet[..length], |host| self.authorize(host).is_some()) {
                let _ = socket.send_to(&reply, asker).await;
            }
        }
    }

    async fn dns_over_tcp(self: Arc<Self>, mut stream: TcpStream) -> Result<()> {
        let serve = async {
            loop {
                let mut packet = vec![0; stream.read_u16().await?.min(512).into()];
                stream.read_exact(&mut packet).await?;
                let Some(reply) = dns::answer(&packet, |host| self.authorize(host).is_some()) else {
                    return Ok(());
                };
                stream.write_all(&[&(reply.len() as u16).to_be_bytes(), &reply[..]].concat()).await?;
            }
        };
        timeout(HANDSHAKE, serve).await?
    }
}
