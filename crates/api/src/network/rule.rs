//! A rule, which is stored and sent as the text that a user types.

use std::fmt;
use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::str::FromStr;

use ipnet::IpNet;
use roost_wire::{Error, Result};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};

use super::{Verb, host_name, is_public};

const MAX_LENGTH: usize = 1024;

/// `[fetch|push|uninspected|METHOD,…] HOSTS[:PORTS][/PATH]`
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    pub scope: Scope,
    pub hosts: Hosts,
    /// Without any, a rule allows 443 and denies all.
    pub ports: Option<RangeInclusive<u16>>,
    /// Covers this path and those below it. It is empty, or starts with a slash and ends without.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    All,
    /// All, with the client's own TLS session.
    Uninspected,
    /// Downloads and git fetches, without the guest's credentials.
    Fetch,
    /// Git pushes and fetches, for the one repository at the path.
    Push,
    Methods(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hosts {
    Any,
    /// Every name that ends with this, which starts with a dot.
    Below(String),
    Name(String),
    Range(IpNet),
}

impl Rule {
    /// Allowing some requests takes the place of a word on all, but denying some is an exception to it.
    pub(super) fn replaces(&self, older: &Self, verb: Verb) -> bool {
        let ports = |rule: &Self| rule.ports.clone().unwrap_or(443..=443);
        let is_same_place =
            (&self.hosts, ports(self), &self.path) == (&older.hosts, ports(older), &older.path);
        is_same_place
            && (self.scope == older.scope
                || self.covers_every_request()
                || (verb == Verb::Allow && older.covers_every_request()))
    }

    /// Whether it plainly speaks of all that a request's rule does.
    pub fn includes(&self, asked: &Self) -> bool {
        let has_hosts = match (&self.hosts, &asked.hosts) {
            (Hosts::Below(suffix), Hosts::Name(name)) => name.ends_with(suffix),
            (hosts, asked) => hosts == asked || *hosts == Hosts::Any,
        };
        let has_port = self
            .ports
            .as_ref()
            .unwrap_or(&(443..=443))
            .contains(asked.ports.as_ref().map_or(&443, RangeInclusive::start));
        self == asked || (has_hosts && has_port && self.covers_every_request() && self.path.is_empty())
    }

    /// Whether the method makes no difference.
    pub fn covers_every_request(&self) -> bool {
        matches!(self.scope, Scope::All | Scope::Uninspected)
    }

    pub(super) fn fit_to_allow(self) -> Result<Self> {
        match self.hosts {
            Hosts::Range(range)
                if !is_public(range.network()) && !is_public(range.broadcast()) && range.prefix_len() > 2 =>
            {
                Err(Error::invalid(format_args!("{} is a private address, which no rule opens", self.hosts))
                    .hint("give it a name with `roost route set HOST URL`, and allow that"))
            }
            _ => Ok(self),
        }
    }

    pub(super) fn fit_to_deny(self) -> Result<Self> {
        match self.scope {
            Scope::All | Scope::Methods(_) => Ok(self),
            _ => Err(Error::invalid(format_args!("`{self}` can only be allowed"))
                .hint("take it back with `roost forget`, or deny the host")),
        }
    }
}

impl FromStr for Rule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse(text.trim()).map_err(|cause| {
            let shown: String = text.chars().take(99).collect();
            Error::invalid(format_args!("{shown:?} is not a host or rule: {cause}")).hint(
                "write it as in `example.com`, `*.example.com:22`, `GET example.com/v1` or `push github.com/owner/repo`",
            )
        })
    }
}

fn parse(text: &str) -> Result<Rule, &'static str> {
    if text.len() > MAX_LENGTH {
        return Err("it is over 1 KiB long");
    }
    let (scope, place) = text.rsplit_once(char::is_whitespace).unwrap_or(("", text));
    let scope = parse_scope(scope)?;
    let (scheme, place) = place.split_once("://").unwrap_or(("https", place));
    let scheme_port = match &*scheme.to_ascii_lowercase() {
        "https" | "wss" => None,
        "http" | "ws" => Some(80..=80),
        "ssh" => Some(22..=22),
        _ => return Err("its scheme is not https, http or ssh"),
    };
    if place.contains('@') {
        return Err("it names a user");
    }
    let (hosts, rest) = parse_hosts(place)?;
    let (ports, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let ports = ports.strip_prefix(':').map(parse_ports).transpose()?.or(scheme_port);
    let mut path = path.trim_end_matches("/*").trim_end_matches('/');
    if scope == Scope::Push {
        path = path.trim_end_matches(".git");
    }
    match scope {
        _ if path.contains(['?', '#', '*', '\\']) || !path.bytes().all(|c| c.is_ascii_graphic()) => {
            Err("a path is a plain prefix, without a query or wildcard")
        }
        _ if path.split('/').skip(1).any(|segment| matches!(segment, "" | "." | "..")) => {
            Err("its path has an empty or dotted part")
        }
        Scope::Push if path.is_empty() => Err("it names no repository"),
        Scope::Uninspected if !path.is_empty() => Err("the paths of an uninspected host cannot be seen"),
        _ => Ok(Rule { scope, hosts, ports, path: path.to_owned() }),
    }
}

fn parse_scope(text: &str) -> Result<Scope, &'static str> {
    const METHODS: &str =
        "GET HEAD POST PUT PATCH DELETE OPTIONS QUERY PROPFIND PROPPATCH REPORT MKCOL COPY MOVE";
    let text = text.to_ascii_uppercase();
    let mut words: Vec<_> = text.split([',', ' ', '\t']).filter(|word| !word.is_empty()).collect();
    words.sort_unstable();
    words.dedup();
    match words[..] {
        [] => Ok(Scope::All),
        ["UNINSPECTED"] => Ok(Scope::Uninspected),
        ["FETCH"] => Ok(Scope::Fetch),
        ["PUSH"] => Ok(Scope::Push),
        _ if words.iter().all(|word| METHODS.split(' ').any(|method| method == *word)) => {
            Ok(Scope::Methods(words.into_iter().map(str::to_owned).collect()))
        }
        _ => Err("what comes before the host is not `fetch`, `push`, `uninspected` or HTTP methods"),
    }
}

/// Returns what follows them too.
fn parse_hosts(text: &str) -> Result<(Hosts, &str), &'static str> {
    // Addresses hold colons and ranges a slash, so the longest start that reads as one is taken.
    for end in text.match_indices([':', '/']).map(|(at, _)| at).chain([text.len()]).rev() {
        let (start, rest) = text.split_at(end);
        let address = start.trim_matches(['[', ']']).parse::<IpAddr>();
        if address.is_ok() && rest.strip_prefix('/').is_some_and(|length| length.parse::<u32>().is_ok()) {
            return Err("its range is longer than an address");
        }
        if let Ok(range) = start.parse::<IpNet>().or(address.map(|address| address.to_canonical().into())) {
            return Ok((Hosts::Range(range.trunc()), rest));
        }
    }
    let (name, rest) = text.split_at(text.find([':', '/']).unwrap_or(text.len()));
    let hosts = match name.strip_prefix("*.") {
        _ if name == "*" => Ok(Hosts::Any),
        Some(parent) => host_name(parent).map(|parent| Hosts::Below(format!(".{parent}"))),
        None => host_name(name).map(Hosts::Name),
    };
    Ok((hosts.map_err(|_| "it does not start with a host name or an address")?, rest))
}

fn parse_ports(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let (first, last) =
        if text == "*" { ("1", "65535") } else { text.split_once('-').unwrap_or((text, text)) };
    match (first.parse(), last.parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("its port is not a number from 1 to 65535, a range of them, or `*`"),
    }
}

impl fmt::Display for Hosts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("*"),
            Self::Below(suffix) => write!(f, "*{suffix}"),
            Self::Name(name) => f.write_str(name),
            Self::Range(IpNet::V4(range)) if range.prefix_len() == 32 => range.addr().fmt(f),
            Self::Range(range) => range.fmt(f),
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.scope {
            Scope::All => Ok(()),
            Scope::Uninspected => f.write_str("uninspected "),
            Scope::Fetch => f.write_str("fetch "),
            Scope::Push => f.write_str("push "),
            Scope::Methods(methods) => write!(f, "{} ", methods.join(",")),
        }?;
        self.hosts.fmt(f)?;
        match self.ports.clone().map(RangeInclusive::into_inner) {
            None => Ok(()),
            Some((1, u16::MAX)) => f.write_str(":*"),
            Some((first, last)) if first == last => write!(f, ":{first}"),
            Some((first, last)) => write!(f, ":{first}-{last}"),
        }?;
        f.write_str(&self.path)
    }
}

impl TryFrom<String> for Rule {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.to_string()
    }
}

impl JsonSchema for Rule {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Rule".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_read_as_people_type_them() {
        for (typed, meant) in [
            (" Example.COM. ", "example.com"),
            ("HTTPS://example.com/", "example.com"),
            ("http://example.com", "example.com:80"),
            ("*.bücher.example:8000-8100", "*.xn--bcher-kva.example:8000-8100"),
            ("*:*", "*:*"),
            ("post, get example.com:8443/v1/*", "GET,POST example.com:8443/v1"),
            ("push https://github.com/Owner/repo.git", "push github.com/Owner/repo"),
            ("172.32.1.9/16:22", "172.32.0.0/16:22"),
            ("172.32.0.1:22", "172.32.0.1:22"),
            ("[2a00::1]:22", "2a00::1/128:22"),
            ("2a00::/16", "2a00::/16"),
        ] {
            let rule: Rule = typed.parse().unwrap();
            assert_eq!((rule.to_string(), meant.parse()), (meant.to_owned(), Ok(rule)));
        }
    }

    #[test]
    fn a_wrong_rule_names_its_fault() {
        for (typed, cause) in [
            ("", "host name"),
            ("a*.example.com", "host name"),
            ("0x7f.1", "host name"),
            ("a.test b.test", "before the host"),
            ("a.test:99999", "port"),
            ("172.32.0.0/33", "range"),
            ("a.test/x?y", "query"),
            ("a.test/x/../y", "dotted"),
            ("push a.test", "repository"),
            ("uninspected a.test/x", "cannot be seen"),
            ("git@a.test:x/y", "user"),
            ("ftp://a.test", "scheme"),
        ] {
            let error = typed.parse::<Rule>().unwrap_err();
            assert!(error.message.contains(cause), "{error}");
        }
    }
}
