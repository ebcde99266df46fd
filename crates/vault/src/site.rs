//! Which addresses belong together.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::str::FromStr;

use roost_wire::{Error, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use url::{Host, Url};

const MAX_HOST: usize = 253;

/// A registrable domain with all the hosts under it, on one port. It is written `example.com` or
/// `example.com:8443`, and `http://example.com` if it may also be reached without TLS.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Site {
    domain: String,
    /// Unless it is the scheme's own.
    port: Option<u16>,
    is_plain: bool,
}

/// An `http` or `https` address as people type it. Without a scheme it is `https`.
pub fn address(typed: &str) -> Result<Url> {
    let typed = typed.trim();
    let has_scheme = typed.split_once("://").is_some_and(|(start, _)| !start.contains(['/', '?', '#']));
    let url = Url::parse(&if has_scheme { typed.to_owned() } else { format!("https://{typed}") }).ok();
    // Without a scheme, a mail address would pass for a login at its host.
    let is_sound = |url: &Url| Site::of(url).is_some() && (has_scheme || url.username().is_empty());
    url.filter(is_sound).ok_or_else(|| {
        Error::invalid(format_args!("{typed:.200?} is not a web site"))
            .hint("write it as shop.example.com, or as a whole address")
    })
}

/// An IP address, a bare name and a public suffix each stand only for themselves.
fn registrable(host: &Host<impl AsRef<str>>) -> String {
    let Host::Domain(name) = host else { return host.to_string() };
    let name = name.as_ref().trim_end_matches('.');
    psl::domain_str(name).unwrap_or(name).to_owned()
}

impl Site {
    pub fn of(url: &Url) -> Option<Self> {
        let host = url.host().filter(|_| matches!(url.scheme(), "http" | "https"))?;
        let domain = registrable(&host);
        let is_sound = (1..=MAX_HOST).contains(&domain.len())
            && domain.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte));
        is_sound.then(|| Self { domain, port: url.port(), is_plain: url.scheme() == "http" })
    }

    /// In lower case and in ASCII, so that no look-alike letter can pass for another.
    pub fn domain(&self) -> &str {
        &self.domain
    }

    /// What was meant for `https` never goes to `http`.
    pub fn includes(&self, other: &Self) -> bool {
        self.domain == other.domain && self.port == other.port && (self.is_plain || !other.is_plain)
    }

    pub fn covers(&self, url: &Url) -> bool {
        Self::of(url).is_some_and(|other| self.includes(&other))
    }

    /// For the domain of a cookie or of a mail address, which has neither scheme nor port.
    pub fn has_host(&self, host: &str) -> bool {
        Host::parse(host.trim_start_matches('.')).is_ok_and(|host| registrable(&host) == self.domain)
    }
}

impl FromStr for Site {
    type Err = Error;

    fn from_str(typed: &str) -> Result<Self> {
        Self::of(&address(typed)?).ok_or_else(|| Error::invalid("that is not a web site"))
    }
}

impl Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.is_plain { "http://" } else { "" }, self.domain)?;
        self.port.iter().try_for_each(|port| write!(f, ":{port}"))
    }
}

impl TryFrom<String> for Site {
    type Error = Error;

    fn try_from(typed: String) -> Result<Self> {
        typed.parse()
    }
}

impl From<Site> for String {
    fn from(site: Site) -> Self {
        site.to_string()
    }
}

impl JsonSchema for Site {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Site".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}
