//! A profile's settings.

use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "BrowserSettings")]
pub struct Settings {
    /// Such as `de-DE`.
    pub locale: Option<String>,
    /// Such as `Europe/Berlin`.
    pub zone: Option<String>,
    pub viewport: Option<Viewport>,
    pub user_agent: Option<String>,
    pub proxy: Option<Proxy>,
}

/// In CSS pixels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Viewport {
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Proxy {
    /// Such as `http://proxy.example.com:3128`. It may also be `https` or `socks5`.
    pub server: String,
    pub username: Option<String>,
    pub password: Option<String>,
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Proxy").field("server", &self.server).finish_non_exhaustive()
    }
}

impl Default for Viewport {
    fn default() -> Self {
        Self { width: 1280, height: 800 }
    }
}

impl Viewport {
    pub fn check(self) -> Result<Self> {
        let fits = [self.width, self.height].iter().all(|side| (200..=4096).contains(side));
        fits.then_some(self).ok_or_else(|| Error::invalid("a viewport's sides are from 200 to 4096 pixels"))
    }
}

impl Proxy {
    /// As Chromium takes it.
    pub(crate) fn address(&self) -> Result<String> {
        let is_sound = |url: &Url| {
            matches!(url.scheme(), "http" | "https" | "socks5")
                && url.host_str().is_some_and(|host| !host.contains([',', ';', '=']))
                && url.authority() == &url[url::Position::BeforeHost..url::Position::AfterPort]
        };
        let url = Url::parse(self.server.trim()).ok().filter(is_sound).ok_or_else(|| {
            Error::invalid("the proxy's server is not an http, https or socks5 address")
                .hint("write it as http://proxy.example.com:3128, and give its login apart")
        })?;
        if url.scheme() == "socks5" && self.username.is_some() {
            return Err(Error::invalid("Chromium cannot log in to a SOCKS proxy"));
        }
        Ok(url[..url::Position::AfterPort].to_owned())
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        let is_part = |part: &str| {
            (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        if let Some(locale) = self.locale.as_ref().filter(|it| it.len() > 35 || !it.split('-').all(is_part)) {
            return Err(
                Error::invalid(format_args!("{locale:.80?} is not a locale")).hint("write it as en-GB")
            );
        }
        if let Some(zone) = self.zone.as_ref().filter(|zone| zone.parse::<chrono_tz::Tz>().is_err()) {
            return Err(Error::invalid(format_args!("{zone:.80?} is not a time zone"))
                .hint("write it as Europe/Berlin"));
        }
        let is_header =
            |it: &String| (1..=512).contains(&it.len()) && it.bytes().all(|byte| (32..127).contains(&byte));
        if !self.user_agent.iter().all(is_header) {
            return Err(Error::invalid("a user agent is from 1 to 512 characters of plain ASCII"));
        }
        self.viewport.map(Viewport::check).transpose()?;
        self.proxy.as_ref().map(Proxy::address).transpose().map(drop)
    }
}
