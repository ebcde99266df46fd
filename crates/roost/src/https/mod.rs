//! How a phone reaches this server: by a certificate from ACME, from the user or from Tailscale, or
//! through the user's proxy.

mod supply;
mod tailscale;

use std::io::{ErrorKind, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::ops::RangeInclusive;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use roost_api::network::host_name;
use roost_server::{Address, PreviewOrigins};
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use url::Url;

use self::supply::{Source, Supplied};
use crate::config::parse_address;
use crate::home::Home;
use crate::listen;

const LETS_ENCRYPT: &str = "https://acme-v02.api.letsencrypt.org/directory";
/// Below the ports that Linux picks for outgoing connections, and above those that browsers refuse.
const PREVIEW_PORTS: RangeInclusive<u16> = 20000..=29999;

/// Options of `roost up`, and the `[https]` part of `roost.toml`.
#[derive(Clone, Default, PartialEq, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A name that leads here, as does *.NAME. Alone, it gets certificates from Let's Encrypt, on its terms
    #[arg(long, value_name = "NAME[:PORT]")]
    pub domain: Option<String>,
    /// With --domain: another ACME authority's directory
    #[arg(long, value_name = "URL")]
    pub acme: Option<Url>,
    /// With --domain: your own certificate chain, as PEM. It is read again when it changes
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    pub cert: Option<PathBuf>,
    /// Its private key [default: in the same file]
    #[arg(long, value_name = "FILE", value_parser = absolute)]
    pub key: Option<PathBuf>,
    /// With --domain: your reverse proxy has the certificate, and forwards to --listen
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub proxy: bool,
    /// Serve on this machine's Tailscale name, to your tailnet alone
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub tailscale: bool,
    /// Have no such address
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub local: bool,
    /// The address to serve HTTPS on [default: port 443, or the domain's]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    pub https_listen: Option<SocketAddr>,
    /// Where previews are: names such as '*.example.net', or ports such as 20000-29999
    #[arg(long, value_name = "WHERE")]
    pub previews: Option<String>,
}

pub fn absolute(path: &str) -> std::io::Result<PathBuf> {
    std::path::absolute(path)
}

/// What the server needs to take phones' requests.
#[derive(Default)]
pub struct Front {
    pub address: Option<Address>,
    pub listener: Option<TcpListener>,
    pub certificate: Option<Supplied>,
}

impl Settings {
    /// Whether the choice has yet to be made.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn is_local(&self) -> bool {
        *self == Self { local: self.local, ..Self::default() }
    }

    /// What can be checked from the text alone, by the setting's name.
    pub fn verdicts(&self) -> [(&'static str, Result<()>); 3] {
        [
            ("", if self.is_local() { Ok(()) } else { self.check_one_way() }),
            ("domain", self.domain.as_deref().map(parse_domain).transpose().map(drop)),
            ("previews", self.previews.as_deref().map(parse_previews).transpose().map(drop)),
        ]
    }

    /// Checks all that can be checked before the server starts, and takes the port.
    pub async fn open(&self) -> Result<Front> {
        if self.is_local() {
            return Ok(Front::default());
        }
        self.check_one_way()?;
        let (host, port, listen) = match &self.domain {
            Some(domain) => parse_domain(domain).map(|(host, port)| (host, port, self.https_listen))?,
            None => {
                let (host, own) = tailscale::name_and_address().await?;
                let listen = self.https_listen.unwrap_or((own, 443).into());
                (host, listen.port(), Some(listen))
            }
        };
        let source = match &self.cert {
            Some(cert) => Some(Source::Files([cert].into_iter().chain(&self.key).cloned().collect())),
            None => self.tailscale.then_some(Source::Tailscale),
        };
        let certificate = match source {
            Some(source) => Some(Supplied::first(source, &host).await?),
            None => None,
        };
        let covers_below =
            |domain: &str| certificate.as_ref().is_none_or(|own| own.covers(&format!("1-a.{domain}")));
        let previews = match self.previews.as_deref().map(parse_previews).transpose()? {
            Some(PreviewOrigins::Names(domain)) if !covers_below(&domain) => {
                return Err(Error::invalid(format_args!("the certificate is not for *.{domain}")));
            }
            Some(PreviewOrigins::Ports(ports)) if ports.contains(&port) => {
                return Err(Error::invalid(format_args!("previews cannot have the app's own port, {port}")));
            }
            Some(previews) => previews,
            None if covers_below(&host) => PreviewOrigins::Names(host.clone()),
            None if port < *PREVIEW_PORTS.start() || port > *PREVIEW_PORTS.end() => {
                PreviewOrigins::Ports(PREVIEW_PORTS)
            }
            None => PreviewOrigins::Ports(port + 1..=port + 2000),
        };
        let acme = self.acme.clone().map_or_else(|| LETS_ENCRYPT.parse(), Ok)?;
        let acme = (!self.proxy && certificate.is_none()).then_some(acme);
        let listener = (!self.proxy).then(|| bind(listen, port)).transpose()?;
        Ok(Front { address: Some(Address { host, port, previews, acme }), listener, certificate })
    }

    fn check_one_way(&self) -> Result<()> {
        let ways = [self.acme.is_some(), self.cert.is_some(), self.proxy, self.tailscale];
        let cause = match () {
            () if self.local => "`local` goes with no other setting",
            () if ways.into_iter().filter(|way| *way).count() > 1 => {
                "only one of `acme`, `cert`, `proxy` and `tailscale` can be chosen"
            }
            () if self.tailscale == self.domain.is_some() => "either `domain` or `tailscale` is needed",
            () if self.key.is_some() && self.cert.is_none() => "`key` needs `cert`",
            () if self.proxy && self.https_listen.is_some() => "behind a proxy, roost serves no HTTPS",
            () => return Ok(()),
        };
        Err(Error::invalid(format_args!("the address for phones is wrong: {cause}"))
            .hint("`roost up --help` lists the settings, which are also [https] in roost.toml"))
    }

    /// Replaces the `[https]` part of `roost.toml`, and leaves the rest as its user wrote it.
    pub fn store(&self, home: &Home) -> Result<()> {
        let path = home.0.join("roost.toml");
        let write = || -> Result<()> {
            let before =
                if path.exists() { std::fs::read_to_string(&path)? } else { crate::config::EXAMPLE.into() };
            let mut all: toml_edit::DocumentMut = before.parse()?;
            all.remove("https");
            let text = format!("{}\n\n[https]\n{}", all.to_string().trim_end(), toml::to_string(self)?);
            std::fs::create_dir_all(&home.0)?;
            let mut draft = tempfile::NamedTempFile::new_in(&home.0)?;
            draft.write_all(text.trim_start().as_bytes())?;
            let mode = path.metadata().map_or(PermissionsExt::from_mode(0o644), |old| old.permissions());
            draft.as_file().set_permissions(mode).and(draft.as_file().sync_all())?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().context(format_args!("cannot write {}", path.display()))
    }
}

fn parse_domain(text: &str) -> Result<(String, u16)> {
    let bare = text.trim_start_matches("https://").trim_end_matches('/');
    let (host, port) = bare.split_once(':').unwrap_or((bare, "443"));
    let both = host_name(host).ok().zip(port.parse().ok().filter(|port| *port > 0));
    both.ok_or_else(|| {
        Error::invalid(format_args!("{text:?} is not a domain")).hint("write it as in `roost.example.com`")
    })
}

fn parse_previews(text: &str) -> Result<PreviewOrigins> {
    if let Some(domain) = text.strip_prefix("*.") {
        return host_name(domain).map(PreviewOrigins::Names);
    }
    let ports = text.split_once('-').and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    ports.filter(|ports| *ports.start() >= 1024 && !ports.is_empty()).map(PreviewOrigins::Ports).ok_or_else(
        || {
            Error::invalid(format_args!("{text:?} is no place for previews"))
                .hint("write it as `*.example.net`, or as ports above 1023 such as `20000-29999`")
        },
    )
}

fn bind(chosen: Option<SocketAddr>, port: u16) -> Result<TcpListener> {
    let bound = match chosen {
        Some(address) => listen::bind(address),
        // That takes IPv4 too, where there is IPv6 at all.
        None => listen::bind((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|error| match error.kind() {
            ErrorKind::AddrInUse => Err(error),
            _ => listen::bind((Ipv4Addr::UNSPECIFIED, port).into()),
        }),
    };
    let place = chosen.map_or(format!("port {port}"), |address| address.to_string());
    bound
        .context(format_args!("cannot serve HTTPS on {place}"))
        .hint("if a web server has the port, put roost behind it with `--proxy`; or choose another with `--https-listen`")
}
