//! Starting the server and the gateway, and the sockets that join them to the rest.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::time::Duration;

use roost_api::gateway::Api;
use roost_api::http::Owner;
use roost_gateway::Authority;
use roost_wire::{Context, Error, Result};
use tokio::process::Child;
use url::Url;

use crate::home::{Home, Secrets};
use crate::https::Front;
use crate::service::{self, Brief};

/// A gateway's process, and the other ends of its sockets.
pub struct Gateway {
    pub child: Child,
    pub orders: UnixStream,
    pub calls: UnixStream,
    pub handovers: tokio::net::UnixDatagram,
}

/// What a server is given, whether or not it is one of a fleet.
pub struct Serving {
    pub listener: TcpListener,
    pub front: Front,
    pub ambient_models: Vec<(Api, Option<Url>, String)>,
    pub database: Option<String>,
}

pub enum Peers {
    Node { node: UnixStream, gateway_calls: UnixStream },
    Fleet { config: Box<roost_fleet::Config>, listener: TcpListener, endpoint: Option<Url> },
}

pub fn listen(address: SocketAddr, option: &str) -> Result<TcpListener> {
    crate::listen::bind(address)
        .context(format_args!("cannot listen on {address}"))
        .hint(format_args!("choose another address with `{option}`"))
}

pub fn asynchronous(socket: UnixStream) -> Result<tokio::net::UnixStream> {
    socket.set_nonblocking(true)?;
    Ok(tokio::net::UnixStream::from_std(socket)?)
}

/// It keeps its audit logs in this folder of the home.
pub async fn start_gateway(home: &Home, authority: Authority, folder: &str) -> Result<Gateway> {
    let ((orders, its_orders), (calls, its_calls)) = (UnixStream::pair()?, UnixStream::pair()?);
    let (handovers, its_handovers) = UnixDatagram::pair()?;
    handovers.set_nonblocking(true)?;
    let brief = Brief::Gateway(authority, home.0.join(folder));
    let child =
        service::spawn(&home.0, brief, vec![its_orders.into(), its_calls.into(), its_handovers.into()])
            .await?;
    Ok(Gateway { child, orders, calls, handovers: tokio::net::UnixDatagram::from_std(handovers)? })
}

pub async fn start_server(home: &Home, serving: Serving, gateway: UnixStream, peers: Peers) -> Result<Child> {
    let Serving {
        listener,
        front: Front { address, listener: https, certificate },
        ambient_models,
        database,
    } = serving;
    let Secrets { owner_key, sealing_key, .. } = home.secrets()?;
    home.publish(&Owner {
        url: format!("http://{}", reachable(listener.local_addr()?)).parse()?,
        token: owner_key.clone(),
    })?;
    let (certificates, its_certificates) = UnixStream::pair()?;
    let mut fds: Vec<OwnedFd> = vec![listener.into(), gateway.into(), its_certificates.into()];
    let (fleet, bucket) = match peers {
        Peers::Node { node, gateway_calls } => {
            fds.extend([node.into(), gateway_calls.into()]);
            (None, None)
        }
        Peers::Fleet { config, listener, endpoint } => {
            fds.push(listener.into());
            let bucket = (config.depot.url.clone(), endpoint);
            (Some(config), Some(bucket))
        }
    };
    fds.extend(https.map(OwnedFd::from));
    let config = roost_server::Config {
        folder: home.0.join("server"),
        postgres: database.map(|url| roost_db::Postgres { url, term: 0 }),
        owner_key,
        sealing_key,
        ambient_models,
        address,
        memory: roost_server::MemorySettings { aws: super::aws::settings(), fleet: bucket },
    };
    let child = service::spawn(&home.0, Brief::Server(Box::new(config), fleet), fds).await?;
    if let Some(certificate) = certificate {
        tokio::spawn(certificate.supply(asynchronous(certificates)?));
    }
    Ok(child)
}

/// Waits for either to end, which takes the other with it.
pub async fn why_ended(server: &mut Child, gateway: &mut Child) -> Result<()> {
    // The gateway may be seen first even at `roost down`.
    let _ = tokio::select! { status = server.wait() => status, status = gateway.wait() => status };
    let status =
        async |child: &mut Child| match tokio::time::timeout(Duration::from_secs(2), child.wait()).await {
            Ok(Ok(status)) => Some(status),
            _ => None,
        };
    let server = status(server).await;
    if server.is_some_and(|status| status.success()) {
        return Ok(());
    }
    let ended = [("server", server), ("gateway", status(gateway).await)];
    let ended = ended.map(|(role, status)| status.map(|status| format!("the {role} ended, with {status}")));
    Err(Error::failed(ended.into_iter().flatten().collect::<Vec<_>>().join("; ")))
}

fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    address
}
