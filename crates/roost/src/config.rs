//! `roost.toml`. Every setting has a default, so the file need not exist.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::time::Duration;

use roost_api::computer::{GIB, Size, Spec};
use roost_node::SnapshotPolicy;
use roost_wire::{Context, Error, Result};
use serde::Deserialize;

use crate::cli::{Choice, Settings};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    pub backend: Choice,
    pub https: crate::https::Settings,
    pool: u8,
    boot_deadline: Span,
    kernel_args: String,
    memory_limit: Option<Size>,
    computer: Settings,
    sleep: Sleep,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sleep {
    compress_after: Span,
    drop_after: Span,
    budget: Size,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7420).into(),
            backend: Choice(None),
            https: Default::default(),
            pool: 2,
            boot_deadline: Span(Duration::from_secs(120)),
            kernel_args: String::new(),
            memory_limit: None,
            computer: Settings::default(),
            sleep: Sleep::default(),
        }
    }
}

impl Default for Sleep {
    fn default() -> Self {
        let hours = |hours: u64| Span(Duration::from_secs(hours * 3600));
        Self { compress_after: hours(6), drop_after: hours(14 * 24), budget: Size(32 * GIB) }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let text = std::fs::read_to_string(path).context(path.display())?;
        let config: Self = toml::from_str(&text)
            .map_err(Error::invalid)
            .context(path.display())
            .hint("docs/reference.md lists the settings")?;
        config.defaults().context(path.display()).map(|_| config)
    }

    fn defaults(&self) -> Result<Spec> {
        // A small host gives each computer half of what it has.
        let half = (rustix::system::sysinfo().totalram as u64 / 2).next_multiple_of(GIB / 4);
        let mut spec = Spec::default();
        spec.shape.memory = spec.shape.memory.min(half);
        self.computer.changes().applied_to(&spec)
    }

    pub fn node(&self, root: PathBuf, authority: String) -> Result<roost_node::Config> {
        let Sleep {
            compress_after: Span(compress_after),
            drop_after: Span(drop_after),
            budget: Size(budget),
        } = self.sleep;
        Ok(roost_node::Config {
            root,
            cache: crate::home::cache(),
            backend: self.backend.0,
            defaults: self.defaults()?,
            pool_size: self.pool.into(),
            authority,
            boot_deadline: self.boot_deadline.0.min(Duration::from_secs(3600)),
            kernel_args: self.kernel_args.clone(),
            memory_limit: self.memory_limit.map(|size| size.0),
            snapshots: SnapshotPolicy { compress_after, drop_after, budget },
        })
    }
}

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
