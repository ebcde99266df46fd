//! Which of the server's sites a request is for, and whether another site's page sent it.
//!
//! A browser is served only under the names here. So a page whose own name has been pointed at this
//! server, as in DNS rebinding, gets neither the app nor a pairing, and has no cookie to send.

use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;

use axum::extract::Request;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, header};
use roost_wire::{Error, Kind, Result};
use serde::{Deserialize, Serialize};
use url::Url;

/// Where phones reach the server, by HTTPS.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub host: String,
    pub port: u16,
    pub previews: PreviewOrigins,
    /// The directory to get certificates from. Otherwise they are given, or a proxy has them.
    pub acme: Option<Url>,
}

/// How each preview gets an origin of its own.
#[derive(Clone, Serialize, Deserialize)]
pub enum PreviewOrigins {
    /// `PORT-ID.` and then this domain.
    Names(String),
    /// The app's own host, on one of these ports.
    Ports(RangeInclusive<u16>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub is_https: bool,
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual) = if self.is_https { ("https", 443) } else { ("http", 80) };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port == usual { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Site {
    App(Origin),
    /// With the computer and its port, if the name holds them.
    Preview(Origin, Option<(String, u16)>),
    /// Only for programs, which bring a key.
    Unknown(String),
}

impl Site {
    pub fn app(&self) -> Result<&Origin> {
        let name = match self {
            Self::App(origin) => return Ok(origin),
            Self::Preview(origin, _) => &origin.host,
            Self::Unknown(name) => name,
        };
        Err(Error::new(Kind::Forbidden, format_args!("roost serves no browser at {name:?}"))
            .hint("use the address that `roost pair` shows"))
    }
}

pub fn no_address() -> Error {
    Error::conflict("roost has no HTTPS address, and serves a browser without one only on loopback")
        .hint("give it one with `sudo roost up --setup`")
}

pub struct Origins(pub Option<Address>);

impl Origins {
    pub fn public(&self) -> Option<Origin> {
        self.0.as_ref().map(|address| Origin {
            is_https: true,
            host: address.host.clone(),
            port: address.port,
        })
    }

    pub fn site_of(&self, request: &Request) -> Site {
        let host = host_of(request).to_ascii_lowercase();
        host.parse().ok().and_then(|authority| self.site(&authority)).unwrap_or(Site::Unknown(host))
    }

    fn site(&self, authority: &Authority) -> Option<Site> {
        let host = authority.host();
        let origin = |is_https| {
            let port = authority.port_u16().unwrap_or(if is_https { 443 } else { 80 });
            Origin { is_https, host: host.to_owned(), port }
        };
        let named_below = |domain: &str, origin| {
            let (port, computer) = host.strip_suffix(domain)?.strip_suffix('.')?.split_once('-')?;
            Some(Site::Preview(origin, Some((computer.to_owned(), port.parse().ok()?))))
        };
        let public = self.0.as_ref().and_then(|address| match (&address.previews, origin(true)) {
            (_, origin) if host == address.host && origin.port == address.port => Some(Site::App(origin)),
            (PreviewOrigins::Names(domain), origin) => named_below(domain, origin),
            (PreviewOrigins::Ports(ports), origin) => {
                (host == address.host && ports.contains(&origin.port)).then_some(Site::Preview(origin, None))
            }
        });
        // On any port, so that a tunnel such as `ssh -L` works.
        let is_loopback = host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback());
        public
            .or_else(|| is_loopback.then(|| Site::App(origin(false))))
            .or_else(|| named_below("localhost", origin(false)))
    }
}

/// With its port, if it names one.
pub fn host_of(request: &Request) -> &str {
    request.uri().authority().map(Authority::as_str).or(text(request.headers(), "host")).unwrap_or_default()
}

pub fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub fn only_reads(request: &Request) -> bool {
    request.method().is_safe() && !request.headers().contains_key(header::UPGRADE)
}

/// Browsers send cookies along with what other pages ask for, even `SameSite` ones if the page is
/// on a sibling name or another port, as previews are. This refuses all such requests.
pub fn check_own(origin: &Origin, request: &Request) -> Result<()> {
    let is_own = match (text(request.headers(), "origin"), text(request.headers(), "sec-fetch-site")) {
        (Some(sender), None | Some("same-origin")) => sender == origin.to_string(),
        (None, Some("same-origin")) => true,
        // An address that the user typed, or a browser too old to say. It withholds the answer itself.
        (None, None | Some("none")) => only_reads(request),
        _ => false,
    };
    if is_own {
        return Ok(());
    }
    Err(Error::new(Kind::Forbidden, format_args!("the request did not come from a page of {origin}"))
        .hint("a proxy in front of roost must pass the Host header on unchanged"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(previews: PreviewOrigins, hosts: &str) -> String {
        let origins = Origins(Some(Address { host: "r.example".into(), port: 443, previews, acme: None }));
        let kind = |host: &str| match origins.site(&host.parse().expect("it is an authority")) {
            Some(Site::App(_)) => 'a',
            Some(Site::Preview(..)) => 'p',
            _ => '-',
        };
        hosts.split_whitespace().map(kind).collect()
    }

    #[test]
    fn only_the_servers_own_names_are_sites() {
        let names = || PreviewOrigins::Names("r.example".into());
        assert_eq!(kinds(names(), "r.example r.example:443 localhost:1 127.0.0.1:2 [::1]:3"), "aaaaa");
        assert_eq!(kinds(names(), "80-ab.r.example 80-ab.localhost:7420"), "pp");
        let foreign = "r.example:8443 www.r.example 80-abr.example r.example.evil.example 192.0.2.9 \
            localhost.evil.example 127.0.0.1.evil.example";
        assert_eq!(kinds(names(), foreign), "-------");
        let hosts = "r.example r.example:20000 r.example:20010 other.example:20000 80-ab.r.example";
        assert_eq!(kinds(PreviewOrigins::Ports(20000..=20009), hosts), "ap---");
    }
}
