//! roost's own cookies. Their names are reserved: no guest is sent one, or may set one.

use axum::http::{HeaderMap, HeaderValue, header};
use roost_wire::Result;

use super::origin::Origin;

/// `__Host-` keeps a sibling name from setting the cookie. `Http-` keeps a script on another port
/// from doing so, in the browsers that know it. Both need HTTPS.
const LOCKED: &str = "__Host-Http-";
const OURS: &str = "roost-";

#[derive(Clone, Copy)]
pub enum Cookie {
    Device,
    Preview,
}

impl Cookie {
    /// Ports share their cookies, so the name says which this is for.
    fn name(self, origin: &Origin) -> String {
        let what = if let Self::Device = self { "device" } else { "preview" };
        format!("{}{OURS}{what}-{}", if origin.is_https { LOCKED } else { "" }, origin.port)
    }

    pub fn read<'a>(self, origin: &Origin, headers: &'a HeaderMap) -> Option<&'a str> {
        let start = self.name(origin) + "=";
        pairs(headers).find_map(|pair| str::from_utf8(pair.strip_prefix(start.as_bytes())?).ok())
    }

    /// The value of a `Set-Cookie` header.
    pub fn set(self, origin: &Origin, value: &str, seconds: u64) -> Result<HeaderValue> {
        // A preview is reached by a link from the app, which may be another site.
        let same_site = if let Self::Device = self { "Strict" } else { "Lax" };
        let (name, secure) = (self.name(origin), if origin.is_https { "; Secure" } else { "" });
        let cookie =
            format!("{name}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite={same_site}{secure}");
        Ok(cookie.parse()?)
    }
}

/// Each `name=value` of a request. As bytes, or one odd cookie from a guest's page would hide the rest.
pub fn pairs(headers: &HeaderMap) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(header::COOKIE).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|byte| *byte == b';')).map(<[u8]>::trim_ascii)
}

pub fn is_reserved(pair: &[u8]) -> bool {
    let pair = pair.trim_ascii().to_ascii_lowercase();
    pair.strip_prefix(LOCKED.to_ascii_lowercase().as_bytes()).unwrap_or(&pair).starts_with(OURS.as_bytes())
}
