//! The one place where a name becomes an address, and where that address is judged.

use std::future::{Ready, ready};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::task::{self, Poll};
use std::time::Duration;

use http::{HeaderValue, Uri};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::Name;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use roost_api::network::is_public;
use roost_wire::{Context, Error, Kind, Result};
use rustls::RootCertStore;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tower_service::Service;

use super::{Buffered, Io, Origin, Trust};
use crate::refusal::forbidden;

const DEADLINE: Duration = Duration::from_secs(30);
/// A company's proxy may know these where the host does not, and they are never on the internet.
const PRIVATE_DOMAINS: [&str; 7] =
    ["localhost", "local", "localdomain", "internal", "lan", "corp", "home.arpa"];

/// How this host reaches the internet: the authorities that it trusts, and any proxy.
pub struct Outside {
    pub(super) trust: Trust,
    proxies: Matcher,
}

pub struct Dialled {
    pub stream: Box<dyn Io>,
    /// Where it leads, if that is for the policy to judge.
    pub address: Option<IpAddr>,
    pub is_http2: bool,
    /// It ends at a proxy, which takes whole URLs, and this credential if there is one.
    pub forwarder: Option<Option<HeaderValue>>,
}

impl Outside {
    /// From the host's trust store, `SSL_CERT_FILE`, `SSL_CERT_DIR`, and the usual proxy variables.
    pub fn from_env() -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Ok(Self { trust: Trust::new(roots, None)?, proxies: Matcher::from_env() })
    }

    /// `is_barred` is the policy's word on an address.
    pub async fn tunnel(
        &self,
        origin: &Origin,
        is_barred: impl Fn(IpAddr) -> bool,
    ) -> Result<(TcpStream, Option<IpAddr>)> {
        within_deadline(origin, async {
            self.connect(origin, "https", is_barred).await.map(|(stream, address, _)| (stream, address))
        })
        .await
    }

    pub async fn http(
        &self,
        origin: &Origin,
        offers_http2: bool,
        is_barred: impl Fn(IpAddr) -> bool,
    ) -> Result<Dialled> {
        let dial = async {
            let (stream, address, forwarder) =
                self.connect(origin, if origin.tls.is_some() { "https" } else { "http" }, is_barred).await?;
            let Some(Trust(config, _)) = &origin.tls else {
                let forwarder = forwarder.map(|proxy| proxy.basic_auth().cloned());
                return Ok(Dialled { stream: Box::new(stream), address, is_http2: false, forwarder });
            };
            let protocols = [b"h2".to_vec(), b"http/1.1".to_vec()][usize::from(!offers_http2)..].to_vec();
            let name = ServerName::try_from(bare(&origin.host).to_owned())?;
            let tls = TlsConnector::from(config.clone())
                .with_alpn(protocols)
                .connect(name, Buffered::new(stream))
                .await?;
            let is_http2 = tls.get_ref().1.alpn_protocol() == Some(b"h2");
            Ok(Dialled { stream: Box::new(tls), address, is_http2, forwarder: None })
        };
        within_deadline(origin, dial).await
    }

    /// Returns the proxy too, if the stream ends there.
    async fn connect(
        &self,
        origin: &Origin,
        scheme: &str,
        is_barred: impl Fn(IpAddr) -> bool,
    ) -> Result<(TcpStream, Option<IpAddr>, Option<Intercept>)> {
        let (Origin { host, port, .. }, is_judged) = (origin, !origin.is_operators);
        let uri: Uri = format!("{scheme}://{host}:{port}").parse()?;
        let is_loopback =
            host == "localhost" || bare(host).parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let proxy = self.proxies.intercept(&uri).filter(|_| !is_loopback);
        let mut addresses: Vec<_> = match tokio::net::lookup_host((bare(host), *port)).await {
            Ok(addresses) => addresses.collect(),
            // Behind a proxy, the host often cannot resolve the internet's names.
            Err(_) if proxy.is_some() && !(is_judged && is_private_name(host)) => Vec::new(),
            Err(error) => return Err(error.into()),
        };
        let found = addresses.len();
        addresses.retain(|address| {
            !is_judged || (is_public(address.ip()) && !is_own(address.ip()) && !is_barred(address.ip()))
        });
        // A proxy chooses among them by itself.
        if addresses.len() < found && (addresses.is_empty() || proxy.is_some()) {
            return Err(forbidden(format_args!("{} leads to a private or denied address", origin.asked))
                .hint("Only a route reaches a private one; see `roost route set`."));
        }
        let Some(proxy) = proxy else {
            let stream = tuned(HttpConnector::new_with_resolver(Resolved(addresses)))
                .call(format!("tcp://resolved:{port}").parse()?)
                .await?
                .into_inner();
            let address = is_judged.then_some(stream.peer_addr()?.ip());
            return Ok((stream, address, None));
        };
        let address = addresses.first().filter(|_| is_judged).map(SocketAddr::ip);
        Ok((
            through(&proxy, uri).await.context("the host's proxy")?,
            address,
            (scheme == "http").then_some(proxy),
        ))
    }
}

async fn through(proxy: &Intercept, to: Uri) -> Result<TcpStream> {
    if proxy.uri().scheme_str() != Some("http") {
        return Err(Error::failed("its URL does not start with http://"));
    }
    let mut connector = tuned(HttpConnector::new());
    if to.scheme_str() == Some("http") {
        return Ok(connector.call(proxy.uri().clone()).await?.into_inner());
    }
    let mut tunnel = proxy
        .basic_auth()
        .cloned()
        .into_iter()
        .fold(Tunnel::new(proxy.uri().clone(), connector), Tunnel::with_auth);
    Ok(tunnel.call(to).await?.into_inner())
}

async fn within_deadline<T>(origin: &Origin, dial: impl Future<Output = Result<T>>) -> Result<T> {
    match tokio::time::timeout(DEADLINE, Box::pin(dial)).await.unwrap_or_else(|late| Err(late.into())) {
        Err(error) if error.kind != Kind::Forbidden => {
            Err(error).context(format_args!("cannot reach {}", origin.asked))
        }
        outcome => outcome,
    }
}

fn tuned<R>(mut connector: HttpConnector<R>) -> HttpConnector<R> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    // A silent stream must outlast the routers on its way.
    connector.set_keepalive(Some(Duration::from_secs(60)));
    connector.set_connect_timeout(Some(DEADLINE / 2));
    connector
}

/// Hands the connector the addresses that were judged, so that it cannot find others.
#[derive(Clone)]
struct Resolved(Vec<SocketAddr>);

impl Service<Name> for Resolved {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = io::Error;
    type Future = Ready<io::Result<Self::Response>>;

    fn poll_ready(&mut self, _: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Name) -> Self::Future {
        ready(Ok(self.0.clone().into_iter()))
    }
}

/// Without the brackets of an IPv6 address.
fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

fn is_private_name(host: &str) -> bool {
    !host.contains('.')
        || PRIVATE_DOMAINS
            .iter()
            .any(|domain| host.strip_suffix(domain).is_some_and(|rest| rest.ends_with('.')))
}

/// The host would send to one of its own addresses from that same address. Nothing is sent.
fn is_own(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let any: IpAddr =
        if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let source =
        UdpSocket::bind((any, 0)).and_then(|socket| socket.connect((address, 9)).and(socket.local_addr()));
    source.is_ok_and(|source| source.ip() == address)
}
