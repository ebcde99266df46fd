//! A fleet's settings, from the command line, the environment or `[fleet]` in roost.toml.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use roost_wire::{Error, Result};
use serde::Deserialize;
use url::Url;

use crate::config::{Span, parse_address};

const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Default, clap::Args, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[group(id = "fleet")]
pub struct Settings {
    /// Where disks, images and memory are kept, as s3://BUCKET/PREFIX
    #[arg(long, env = "ROOST_BUCKET", value_name = "URL")]
    pub bucket: Option<String>,
    /// The address of an S3 service other than Amazon's
    #[arg(long, env = "ROOST_ENDPOINT", value_name = "URL")]
    pub endpoint: Option<Url>,
    /// Where nodes and other servers connect [default: 127.0.0.1:7421]
    #[arg(id = "fleet-listen", long, env = "ROOST_FLEET_LISTEN", value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// The address by which they reach this server [default: the one it listens on]
    #[arg(long, env = "ROOST_ADVERTISE", value_name = "HOST:PORT")]
    advertise: Option<String>,
    /// How long a node may run computers without word from the leader [default: 60s]
    #[arg(long, env = "ROOST_LEASE", value_name = "TIME")]
    lease: Option<Span>,
    /// How often running computers upload their disks [default: 5m]
    #[arg(long, env = "ROOST_UPLOAD_EVERY", value_name = "TIME")]
    upload_every: Option<Span>,
}

impl Settings {
    pub fn or(self, other: Self) -> Self {
        Self {
            bucket: self.bucket.or(other.bucket),
            endpoint: self.endpoint.or(other.endpoint),
            listen: self.listen.or(other.listen),
            advertise: self.advertise.or(other.advertise),
            lease: self.lease.or(other.lease),
            upload_every: self.upload_every.or(other.upload_every),
        }
    }

    /// What each setting's type alone does not check.
    pub fn verdicts(&self) -> [(&'static str, Result<()>); 4] {
        let require =
            |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(Error::invalid(otherwise)) };
        let is_bucket = |url: &String| {
            url.strip_prefix("s3://").is_some_and(|rest| rest.starts_with(char::is_alphanumeric))
        };
        let lasts = |span: Duration, least, most| (Duration::from_secs(least)..=most).contains(&span);
        [
            (
                "bucket",
                require(
                    self.bucket.as_ref().is_none_or(is_bucket),
                    "a bucket is written as s3://BUCKET/PREFIX",
                ),
            ),
            ("advertise", self.advertise.as_deref().map_or(Ok(()), check_address)),
            ("lease", require(lasts(self.lease(), 3, HOUR), "a lease lasts from 3 seconds to an hour")),
            (
                "upload_every",
                require(
                    lasts(self.upload_every(), 1, 24 * HOUR),
                    "uploads come from every second to every day",
                ),
            ),
        ]
    }

    pub fn listen(&self) -> SocketAddr {
        self.listen.unwrap_or((Ipv4Addr::LOCALHOST, 7421).into())
    }

    pub fn advertise(&self, bound: SocketAddr) -> Result<String> {
        let own = (!bound.ip().is_unspecified()).then(|| bound.to_string());
        self.advertise.clone().or(own).ok_or_else(|| {
            Error::invalid(format_args!("nodes cannot reach this server by the address {bound}"))
                .hint("say how they can with `--advertise HOST:PORT`")
        })
    }

    pub fn lease(&self) -> Duration {
        self.lease.map_or(Duration::from_secs(60), |span| span.0)
    }

    pub fn upload_every(&self) -> Duration {
        self.upload_every.map_or(Duration::from_secs(300), |span| span.0)
    }
}

/// The name is looked up at each use, so it need not resolve yet.
pub fn check_address(text: &str) -> Result<()> {
    match text.rsplit_once(':') {
        Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => {
            Ok(())
        }
        _ => Err(Error::invalid(format_args!("{text:?} is not a server's address"))
            .hint("write it as HOST:PORT, such as 10.0.0.1:7421")),
    }
}
