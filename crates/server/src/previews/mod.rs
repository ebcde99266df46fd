//! Private previews of a port in a computer.
//!
//! A preview's pages are the guest's, so each has an origin that is never the app's, nor ever another
//! preview's: an old tab or service worker could read whatever came to its origin later. The app
//! asks for a one-use link, and the link gives the browser a cookie that is good for that preview alone.

pub mod headers;
mod visit;

use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use axum::Router;
use roost_api::access::{NewPreview, Preview};
use roost_api::now;
use roost_wire::{Context, Error, Kind, Result};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

pub use self::visit::visit;
use crate::App;
use crate::access::Caller;
use crate::access::origin::{self, Origin, PreviewOrigins, Site};
use crate::db::Owned;
use crate::ports::Port;

const ENTRANCE: &str = "/.roost/enter";
/// Seconds.
const TICKET_LIFETIME: u64 = 300;
const MAX_PATH: usize = 4096;

pub struct Previews {
    tickets: parking_lot::Mutex<HashMap<String, Ticket>>,
    /// Where the server itself takes HTTPS, unless a proxy does.
    listen_on: Option<IpAddr>,
    listeners: tokio::sync::Mutex<Listeners>,
}

type Listeners = HashMap<u16, AbortOnDropHandle<()>>;

struct Ticket {
    port: Port,
    /// The id of the key or device that asked for it.
    maker: String,
    destination: Url,
    expires_at: u64,
}

impl Previews {
    pub fn new(listen_on: Option<IpAddr>) -> Self {
        Self { tickets: Default::default(), listen_on, listeners: Default::default() }
    }
}

impl App {
    /// `site` is where the caller reached the server.
    pub async fn open_preview(
        self: &Arc<Self>,
        caller: &Caller,
        site: &Site,
        computer: &Owned,
        NewPreview { port, path }: NewPreview,
    ) -> Result<Preview> {
        let path = path.unwrap_or_else(|| "/".into());
        if !path.starts_with('/') || path.len() > MAX_PATH {
            return Err(Error::invalid(format_args!("a path starts with / and has up to {MAX_PATH} bytes")));
        }
        let port = Port::plain(computer.id.clone(), port.get());
        let origin = self.preview_origin(caller, site, &port).await?;
        self.certify(&origin).await?;
        let (maker, destination) = (caller.id.clone(), format!("{origin}{path}").parse()?);
        let (secret, mut tickets) = (roost_wire::random_hex::<16>(), self.previews.tickets.lock());
        tickets.retain(|_, ticket| now() < ticket.expires_at);
        tickets
            .insert(secret.clone(), Ticket { port, maker, destination, expires_at: now() + TICKET_LIFETIME });
        Ok(Preview { url: format!("{origin}{ENTRANCE}?{secret}").parse()? })
    }

    async fn preview_origin(self: &Arc<Self>, caller: &Caller, site: &Site, port: &Port) -> Result<Origin> {
        let name = |domain: &str| format!("{}-{}.{domain}", port.number, port.computer);
        // A browser on loopback may have no way to the public address.
        let local = site.app().ok().filter(|origin| !origin.is_https);
        let Some(address) = self.origins.0.as_ref().filter(|_| local.is_none() || caller.device().is_none())
        else {
            return Ok(Origin { host: name("localhost"), ..local.ok_or_else(origin::no_address)?.clone() });
        };
        let (host, port) = match &address.previews {
            PreviewOrigins::Names(domain) => (name(domain), address.port),
            PreviewOrigins::Ports(among) => (address.host.clone(), self.public_port(port, among).await?),
        };
        Ok(Origin { is_https: true, host, port })
    }

    async fn public_port(self: &Arc<Self>, port: &Port, among: &RangeInclusive<u16>) -> Result<u16> {
        let (mut listeners, live) = (self.previews.listeners.lock().await, self.db.preview_ports().await?);
        listeners.retain(|number, _| live.contains(number));
        while let Some(number) = self.db.claim_preview_port(&port.computer, port.number, among).await? {
            if self.listen_for_preview(&mut listeners, number).await? {
                return Ok(number);
            }
            self.db.retire_preview_port(number).await?;
        }
        let (first, last) = (among.start(), among.end());
        Err(Error::new(Kind::Conflict, format_args!("each port from {first} to {last} has served a preview"))
            .hint("none is used twice, so widen `previews` in roost.toml and restart roost"))
    }

    /// So that a tab left open outlives a restart.
    pub async fn resume_previews(self: &Arc<Self>) -> Result<()> {
        let Some(PreviewOrigins::Ports(among)) = self.origins.0.as_ref().map(|address| &address.previews)
        else {
            return Ok(());
        };
        let mut listeners = self.previews.listeners.lock().await;
        for number in self.db.preview_ports().await?.into_iter().filter(|number| among.contains(number)) {
            self.listen_for_preview(&mut listeners, number).await?;
        }
        Ok(())
    }

    /// False if another program has the port.
    async fn listen_for_preview(self: &Arc<Self>, listeners: &mut Listeners, number: u16) -> Result<bool> {
        let Some(address) = self.previews.listen_on.filter(|_| !listeners.contains_key(&number)) else {
            return Ok(true);
        };
        let listener = match TcpListener::bind((address, number)).await {
            Err(error) if error.kind() == std::io::ErrorKind::AddrInUse => return Ok(false),
            bound => bound.context(format_args!("cannot listen for a preview on port {number}"))?,
        };
        let (router, tls) = (crate::http::by_site(self, Router::new()), self.certificates.acceptor()?);
        let serving = crate::http::listen(listener, Some(tls), router, self.closing.clone());
        listeners.insert(number, AbortOnDropHandle::new(tokio::spawn(serving)));
        Ok(true)
    }
}
