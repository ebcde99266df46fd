//! Whether one rule speaks of one request.
//!
//! Paths go upstream as they came, and servers differ in how they read them. So a rule allows only
//! what every reading would keep inside its path, and denies what any reading could.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use http::{Method, Request, Uri, header};
use hyper::body::Body;
use percent_encoding::percent_decode;
use roost_api::network::{Hosts, Rule, Scope, is_public};

use super::Target;

const NOT_FORMS: [&str; 3] = [
    "application/x-git-upload-pack-request",
    "application/x-git-receive-pack-request",
    "application/vnd.git-lfs+json",
];
/// Every install asks for advisories at one of these.
const NPM_AUDITS: [&str; 2] = ["/-/npm/v1/security/advisories/bulk", "/-/npm/v1/security/audits/quick"];

/// What the policy sees of a request.
pub struct Line {
    pub method: Method,
    pub uri: Uri,
    pub is_upgrade: bool,
    pub has_body: bool,
    /// Its body says that it is no form, from which some servers would take a credential or a method.
    pub is_no_form: bool,
}

impl Line {
    pub fn of(request: &Request<impl Body>, is_upgrade: bool) -> Self {
        let is_known = |kind: &header::HeaderValue| {
            let kind = kind.to_str().unwrap_or_default();
            NOT_FORMS.contains(&kind.strip_suffix("; charset=utf-8").unwrap_or(kind))
        };
        let mut kinds = request.headers().get_all(header::CONTENT_TYPE).iter();
        let is_no_form = kinds.next().is_some_and(is_known) && kinds.next().is_none();
        let has_body = !request.body().is_end_stream();
        Self {
            method: request.method().clone(),
            uri: request.uri().clone(),
            is_upgrade,
            has_body,
            is_no_form,
        }
    }

    fn is_read(&self) -> bool {
        matches!(self.method, Method::GET | Method::HEAD) && !self.has_body && !self.is_upgrade
    }

    fn is_git_post(&self) -> bool {
        self.method == Method::POST && self.is_no_form && self.uri.query().is_none()
    }

    /// Whether it only asks, although with a body. An API's last part is often a name of the caller's choosing.
    fn is_query(&self, hosts: &Hosts) -> bool {
        let path = self.uri.path();
        let is_api = || {
            matches!(hosts, Hosts::Name(name) if name.starts_with("api."))
                || climbs(&segments(path))
                || segments(path).first().is_some_and(|first| first == b"api")
        };
        let is_fetch = ["/git-upload-pack", "/info/lfs/objects/batch"].iter().any(|end| path.ends_with(end));
        (self.is_git_post() && is_fetch && !is_api())
            || (self.method == Method::POST
                && self.uri.path_and_query().is_some_and(|whole| NPM_AUDITS.contains(&whole.as_str())))
    }

    /// The repository, if this is part of a push.
    fn pushes_to(&self) -> Option<&str> {
        let path = self.uri.path();
        let advertised = path
            .strip_suffix("/info/refs")
            .filter(|_| self.uri.query().is_some_and(|query| query.contains("receive-pack")));
        advertised.or(path.strip_suffix("/git-receive-pack"))
    }
}

pub fn names(hosts: &Hosts, host: &str) -> bool {
    match hosts {
        Hosts::Any => true,
        Hosts::Below(suffix) => host.ends_with(suffix),
        Hosts::Name(name) => host == name,
        Hosts::Range(range) => host.parse::<IpAddr>().is_ok_and(|address| range.contains(&address)),
    }
}

/// Whether it speaks of the host and port. `usual` are the ports of a rule that names none.
pub fn covers(rule: &Rule, target: &Target, usual: RangeInclusive<u16>) -> bool {
    rule.ports.as_ref().unwrap_or(&usual).contains(&target.port) && names(&rule.hosts, &target.host)
}

/// As a rule that allows. Without a line, it must allow every request.
pub fn admits(rule: &Rule, line: Option<&Line>) -> bool {
    let Some(line) = line else { return rule.covers_every_request() && rule.path.is_empty() };
    let Some(rest) = below(line.uri.path(), &rule.path, rule.scope == Scope::Push) else { return false };
    match &rule.scope {
        Scope::All | Scope::Uninspected => true,
        Scope::Methods(methods) => !line.is_upgrade && methods.iter().any(|method| line.method == **method),
        Scope::Fetch if line.is_read() => line.pushes_to().is_none(),
        Scope::Fetch => line.is_query(&rule.hosts),
        Scope::Push if rest == "/info/refs" => line.is_read(),
        Scope::Push => {
            rest.starts_with("/info/lfs/")
                || (line.is_git_post() && ["/git-upload-pack", "/git-receive-pack"].contains(&rest))
        }
    }
}

/// As a rule that denies. Without a line, it need only deny some request.
pub fn forbids(rule: &Rule, line: Option<&Line>) -> bool {
    let Some(line) = line else { return true };
    let has_method = match &rule.scope {
        Scope::Methods(methods) => {
            methods.iter().any(|method| line.method.as_str().eq_ignore_ascii_case(method))
        }
        _ => true,
    };
    has_method
        && (rule.path.is_empty() || {
            let (asked, denied) = (segments(line.uri.path()), segments(&rule.path));
            let is_same = |(asked, denied): (&Vec<u8>, &Vec<u8>)| {
                asked == denied || asked.strip_suffix(b".git") == Some(denied)
            };
            climbs(&asked) || (asked.len() >= denied.len() && asked.iter().zip(&denied).all(is_same))
        })
}

/// What follows the prefix, if the path stays below it. A repository is the same with `.git`.
fn below<'a>(path: &'a str, prefix: &str, ignore_case: bool) -> Option<&'a str> {
    if prefix.is_empty() {
        return Some(path);
    }
    let (start, rest) = path.split_at_checked(prefix.len())?;
    let rest = rest.strip_prefix(".git").unwrap_or(rest);
    let is_below = (start == prefix || (ignore_case && start.eq_ignore_ascii_case(prefix)))
        && (rest.is_empty() || rest.starts_with('/'));
    (is_below && !climbs(&segments(rest))).then_some(rest)
}

/// The loosest reading: decoded twice, in lowercase, and without parameters or empty parts.
fn segments(path: &str) -> Vec<Vec<u8>> {
    let once: Vec<_> = percent_decode(path.as_bytes()).collect();
    let twice: Vec<_> = percent_decode(&once).map(|byte| byte.to_ascii_lowercase()).collect();
    let parts = twice
        .split(|byte| b"/\\".contains(byte))
        .filter_map(|part| part.split(|byte| b";\0".contains(byte)).next());
    parts.map(<[u8]>::trim_ascii).filter(|part| !matches!(*part, b"" | b".")).map(<[u8]>::to_vec).collect()
}

fn climbs(segments: &[Vec<u8>]) -> bool {
    segments.iter().any(|segment| segment == b"..")
}

pub fn exactness(rule: &Rule, is_denial: bool) -> impl Ord + use<> {
    let hosts = match &rule.hosts {
        Hosts::Any => 0,
        Hosts::Below(suffix) => suffix.len(),
        Hosts::Range(range) => 1 + usize::from(range.prefix_len()),
        Hosts::Name(_) => usize::MAX,
    };
    let ports = rule.ports.as_ref().map_or(if is_denial { usize::MAX } else { 1 }, ExactSizeIterator::len);
    (hosts, rule.path.len(), !rule.covers_every_request(), std::cmp::Reverse(ports))
}

/// The rule to ask the user for: the host, or with a line no more than that request.
pub fn wanted(target: &Target, line: Option<&Line>) -> Option<Rule> {
    if target.host.parse().is_ok_and(|address| !is_public(address)) {
        return None;
    }
    // The user may paste it into a shell.
    let is_plain = |path: &&str| {
        path.len() < 200 && path.bytes().all(|c| c.is_ascii_alphanumeric() || b"/._-~@%+".contains(&c))
    };
    let narrow = |line: &Line| match line.pushes_to() {
        Some(repository) => format!("push {target}{}", Some(repository).filter(is_plain)?).parse().ok(),
        None if line.is_upgrade => {
            format!("{target}{}", Some(line.uri.path()).filter(is_plain)?).parse().ok()
        }
        None => format!("{} {target}{}", line.method, Some(line.uri.path()).filter(is_plain)?).parse().ok(),
    };
    line.map_or_else(|| target.to_string().parse().ok(), narrow)
}
