//! What headers may cross between a browser and a guest.

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use roost_wire::Result;
use url::Url;

use crate::access::cookies::{is_reserved, pairs};
use crate::access::origin::{Origin, text};

/// What a proxy in front adds, which may hold the user's address or their login to that proxy.
const FROM_PROXIES: [&str; 9] = [
    "forwarded",
    "x-forwarded-",
    "x-real-ip",
    "x-auth-request-",
    "x-auth-user",
    "x-auth-email",
    "remote-",
    "cf-",
    "tailscale-",
];
/// These would act on the whole host or domain.
const OVERREACHING: [&str; 8] = [
    "alt-svc",
    "clear-site-data",
    "nel",
    "report-to",
    "reporting-endpoints",
    "set-cookie",
    "strict-transport-security",
    // Orders to nginx.
    "x-accel-",
];

pub struct Crossing<'a> {
    pub origin: &'a Origin,
    /// The port in the guest.
    pub port: u16,
    /// Whether other previews are on the same host, and so have the same cookies.
    pub shares_host: bool,
}

impl Crossing<'_> {
    /// Dev servers refuse names that they do not know, so the request is made to look local.
    pub fn inward(&self, headers: &mut HeaderMap) -> Result<()> {
        let (outside, inside) = (self.origin.to_string(), format!("localhost:{}", self.port));
        for name in ["origin", "referer"] {
            match text(headers, name).and_then(|url| url.strip_prefix(&outside)) {
                Some(path) if path.is_empty() || path.starts_with('/') => {
                    headers.insert(name, format!("http://{inside}{path}").parse()?)
                }
                _ => headers.remove(name),
            };
        }
        headers.insert(header::HOST, inside.parse()?);
        self.withhold(headers)
    }

    /// Takes from a request what is the user's, and not this origin's.
    pub fn withhold(&self, headers: &mut HeaderMap) -> Result<()> {
        remove_starting(headers, &FROM_PROXIES);
        let mark = self.mark();
        let own = |pair| <[u8]>::strip_prefix(pair, mark.as_bytes()).or((!is_reserved(pair)).then_some(pair));
        let cookies = pairs(headers).filter_map(own).collect::<Vec<_>>().join(&b"; "[..]);
        headers.remove(header::COOKIE);
        if !cookies.is_empty() {
            headers.insert(header::COOKIE, HeaderValue::from_bytes(&cookies)?);
        }
        Ok(())
    }

    /// Keeps a response from acting beyond its own origin.
    pub fn contain(&self, headers: &mut HeaderMap) {
        let cookies: Vec<_> = headers
            .get_all(header::SET_COOKIE)
            .iter()
            .filter_map(|set| self.confined(set))
            .flatten()
            .collect();
        remove_starting(headers, &OVERREACHING);
        headers.extend(
            cookies.into_iter().filter_map(|cookie| Some((header::SET_COOKIE, cookie.parse().ok()?))),
        );
        let fixed = HeaderValue::from_static;
        // Or two origins could join by setting `document.domain`.
        headers.insert("origin-agent-cluster", fixed("?1"));
        headers.insert("x-accel-buffering", fixed("no"));
    }

    /// Also keeps other origins from reading it.
    pub fn outward(&self, headers: &mut HeaderMap) {
        self.contain(headers);
        remove_starting(headers, &["access-control-"]);
        if let Some(location) = text(headers, "location").and_then(|url| self.relocated(url)) {
            headers.insert(header::LOCATION, location);
        }
        let fixed = HeaderValue::from_static;
        // The browser enforces these on what it has cached too, where roost is not asked.
        headers.insert("cross-origin-resource-policy", fixed("same-origin"));
        headers.append(header::CONTENT_SECURITY_POLICY, fixed("frame-ancestors 'self'"));
        headers.append(header::CACHE_CONTROL, fixed("private"));
    }

    /// Starts the names of this preview's HttpOnly cookies on a shared host. No script can see those,
    /// so none notices the new name.
    fn mark(&self) -> String {
        format!("roost-guest-{}-", self.origin.port)
    }

    /// A guest's cookie, kept to its own preview as far as browsers allow.
    fn confined(&self, set: &HeaderValue) -> Option<Vec<String>> {
        let mut parts = str::from_utf8(set.as_bytes()).ok()?.split(';').map(str::trim);
        // A cookie without a name is sent back as its bare value, which could pass for any other.
        let pair = parts.next().filter(|pair| pair.find('=').is_some_and(|at| at > 0))?;
        if is_reserved(pair.as_bytes()) {
            return None;
        }
        let is = |part: &str, name| {
            part.split('=').next().is_some_and(|own| own.trim().eq_ignore_ascii_case(name))
        };
        let attributes: Vec<_> = parts.filter(|part| !is(part, "domain")).collect();
        let (mark, cookie) = (self.mark(), [&[pair], &attributes[..]].concat().join("; "));
        Some(match attributes.iter().any(|part| is(part, "httponly")) {
            _ if !self.shares_host => vec![cookie],
            true => vec![mark + &cookie],
            // It replaces an HttpOnly one of its name, which is how many servers sign a user out.
            false => vec![format!("{mark}{cookie}; Max-Age=0"), cookie],
        })
    }

    fn relocated(&self, location: &str) -> Option<HeaderValue> {
        let url: Url = location.parse().ok()?;
        let is_inside = matches!(url.host_str()?, "localhost" | "127.0.0.1" | "0.0.0.0" | "[::1]")
            && url.port_or_known_default() == Some(self.port);
        is_inside.then(|| format!("{}{}", self.origin, &url[url::Position::BeforePath..]).parse().ok())?
    }
}

fn remove_starting(headers: &mut HeaderMap, starts: &[&str]) {
    let is_named = |name: &&HeaderName| starts.iter().any(|start| name.as_str().starts_with(start));
    for name in headers.keys().filter(is_named).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
