//! What the server and the node tell the gateway.

use std::fmt;

use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

crate::computer::spelled_as_json!(Api);

/// From the server. Each is in force by the time it is answered.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Configure(Settings),
    /// Without rules, the computer is forgotten and reaches nothing.
    SetRules {
        computer: String,
        rules: Option<Rules>,
    },
    /// Replies with [`Fetched`], and then the body as data.
    Fetch(Fetch),
}

#[derive(Serialize, Deserialize)]
pub struct Fetch {
    pub method: String,
    pub url: Url,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub struct Fetched {
    pub status: u16,
    pub headers: Vec<(String, String)>,
}

/// From the node, in a datagram with the listeners of the computer's namespace: TLS, then DNS on
/// TCP and on UDP. One without listeners says that the computer has halted.
#[derive(Serialize, Deserialize)]
pub struct Handover {
    pub computer: String,
    pub token: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Settings {
    pub routes: Vec<Route>,
    /// At most one for each API.
    pub models: Vec<Provider>,
}

/// The operator's word that a host name stands for an upstream, which may be private.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub host: String,
    pub url: Url,
    /// The authority to trust for the upstream, as PEM, in place of the system's.
    pub ca: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Provider {
    pub api: Api,
    pub url: Url,
    pub key: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Anthropic,
    OpenAi,
}

impl Api {
    pub const ALL: [Self; 2] = [Self::Anthropic, Self::OpenAi];

    /// The name by which guests reach a model of this API, wherever it really is.
    pub fn host(self) -> &'static str {
        match self {
            Self::Anthropic => "api.anthropic.com",
            Self::OpenAi => "api.openai.com",
        }
    }
}

/// One computer's changes to the defaults. The most exact pattern that matches a host decides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rules {
    pub allow: Vec<Pattern>,
    pub deny: Vec<Pattern>,
}

/// A host name, or `*.` and a name for everything below it. Always in lowercase ASCII.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Pattern(String);

impl Pattern {
    /// How exact the match is, if there is one.
    pub fn fit(&self, host: &str) -> Option<usize> {
        match self.0.strip_prefix('*') {
            Some(suffix) => host.ends_with(suffix).then_some(suffix.len()),
            None => (host == self.0).then_some(usize::MAX),
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Ok(Self(match text.trim().strip_prefix("*.") {
            Some(parent) => format!("*.{}", host_name(parent)?),
            None => host_name(&text)?,
        }))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The one spelling of a host name that a user typed or pasted.
pub fn host_name(text: &str) -> Result<String> {
    let bare = text.trim().trim_start_matches("https://").trim_end_matches('/').trim_end_matches('.');
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c))
    };
    match url::Host::parse(bare) {
        Ok(url::Host::Domain(name)) if name.len() < 254 && name.split('.').all(is_label) => Ok(name),
        Ok(url::Host::Ipv4(_) | url::Host::Ipv6(_)) => {
            Err(Error::invalid(format_args!("{bare} is an address, not a host name"))
                .hint("give it a name with `roost route set HOST URL`, and allow that"))
        }
        _ => Err(Error::invalid(format_args!(
            "{:?} is not a host name",
            text.chars().take(99).collect::<String>()
        ))
        .hint("write it as in `example.com` or `*.example.com`, without a port or path")),
    }
}
