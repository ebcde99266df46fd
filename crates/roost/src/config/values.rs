//! Values as people write them, in settings and options.

use std::net::{SocketAddr, ToSocketAddrs};
use std::time::Duration;

use serde::Deserialize;

/// A length of time, as people write it. A bare number is seconds.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub Duration);

impl std::str::FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.trim(), text.trim().parse()) {
            ("never", _) => Ok(Duration::MAX),
            (_, Ok(seconds)) => Ok(Duration::from_secs(seconds)),
            (text, Err(_)) => humantime::parse_duration(text),
        }
        .map(Self)
        .map_err(|_| format!("{text:?} is not a length of time; write it as in `90s`, `5m` or `never`"))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

pub fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    let found = text.to_socket_addrs().ok().and_then(|addresses| addresses.min_by_key(SocketAddr::is_ipv6));
    found.ok_or("write it as HOST:PORT, such as 127.0.0.1:7420")
}
