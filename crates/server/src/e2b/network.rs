//! A sandbox's network settings, and what they mean to the gateway.

use std::collections::BTreeMap;
use std::net::IpAddr;

use axum::http::{HeaderName, HeaderValue};
use ipnet::IpNet;
use roost_api::gateway::Credential;
use roost_api::network::{Hosts, Level, Network, Rule, Scope, Verb};
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::secrets::Values;
use crate::App;
use crate::db::User;
use crate::egress::FRAMING_HEADERS;

const MAX_HEADERS: usize = 200;
const MAX_HEADER: usize = 16 << 10;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    #[serde(flatten)]
    pub egress: Egress,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow_public_traffic: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expose_localhost_ports: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mask_request_host: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub https_ports: Vec<u16>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Egress {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allow_out: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deny_out: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    rules: BTreeMap<String, Vec<HostRule>>,
    #[serde(skip_serializing)]
    egress_proxy: Option<serde_json::Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct HostRule {
    transform: Transform,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Transform {
    headers: BTreeMap<String, String>,
}

impl Settings {
    /// The `Host` that requests to this port get, if not their own.
    pub fn host_for(&self, port: u16) -> Result<Option<HeaderValue>> {
        let host = self.mask_request_host.as_ref().map(|mask| mask.replace("${PORT}", &port.to_string()));
        let checked =
            |host: String| host.parse::<http::uri::Authority>().ok().and_then(|_| host.parse().ok());
        host.map(|host| checked(host).ok_or_else(|| Error::invalid("maskRequestHost is not a host")))
            .transpose()
    }
}

/// What a sandbox reaches unless its maker says otherwise.
pub fn open_network() -> Network {
    let everywhere =
        Rule { scope: Scope::All, hosts: Hosts::Any, ports: Some(1..=u16::MAX), path: String::new() };
    Network { level: Some(Level::Open), allow: vec![everywhere], ..Network::default() }
}

fn range(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from)).map(|range| range.trunc())
}

fn is_everything(range: &IpNet) -> bool {
    range.addr().is_ipv4() && range.prefix_len() == 0
}

/// Takes only what E2B does, which is less than roost's own rules can say.
fn hosts(text: &str) -> Result<Rule> {
    let text = text.trim();
    let hosts = match range(text) {
        Some(range) => Hosts::Range(range),
        None if text.contains([' ', ':', '/']) => {
            return Err(Error::invalid(format_args!("{text:?} is not an address, a range or a domain")));
        }
        None => text.parse::<Rule>()?.hosts,
    };
    Ok(Rule { scope: Scope::All, hosts, ports: None, path: String::new() })
}

impl Egress {
    pub fn network(&self, allows_internet: Option<bool>) -> Result<Network> {
        if self.egress_proxy.is_some() {
            return Err(Error::invalid("roost has no egressProxy for a single sandbox")
                .hint("start roost with HTTPS_PROXY to send all traffic through one"));
        }
        let no_range =
            |text| Error::invalid(format_args!("denyOut takes addresses and ranges, and not {text:?}"));
        let denied = self.deny_out.iter().map(|text| range(text.trim()).ok_or_else(|| no_range(text)));
        let denied = denied.collect::<Result<Vec<_>>>()?;
        let allowed: Vec<_> = self.allow_out.iter().filter_map(|text| range(text.trim())).collect();
        let is_closed = (allows_internet == Some(false) || denied.iter().any(is_everything))
            && !allowed.iter().any(is_everything);

        let mut network =
            Network { level: Some(if is_closed { Level::None } else { Level::Open }), ..Network::default() };
        // An allowance always wins there, and here only if it is the more exact.
        for range in
            denied.iter().filter(|range| !is_closed && !allowed.iter().any(|wider| wider.contains(*range)))
        {
            network.apply(Verb::Deny, hosts(&range.to_string())?).context("denyOut")?;
        }
        for text in &self.allow_out {
            let rule = hosts(text).map(|rule| Rule { ports: Some(1..=u16::MAX), ..rule });
            rule.and_then(|rule| network.apply(Verb::Allow, rule)).context("allowOut")?;
        }
        Ok(network)
    }

    /// One for each header, or why that cannot be sent. Only the most exact host's apply to a request.
    fn credentials(&self, values: &Values) -> Result<Vec<Result<Credential>>> {
        let rule = |host: &String| match hosts(host).context("rules")? {
            rule @ Rule { hosts: Hosts::Name(_) | Hosts::Below(_), .. } => Ok(rule),
            _ => Err(Error::invalid(format_args!("rules are for domains, and {host:?} is none"))),
        };
        let (all, mut credentials) = (self.rules.keys().map(rule).collect::<Result<Vec<_>>>()?, Vec::new());
        for (own, rules) in all.iter().zip(self.rules.values()) {
            let is_more_exact = |other: &&Rule| match (&own.hosts, &other.hosts) {
                (Hosts::Below(suffix), Hosts::Name(name) | Hosts::Below(name)) => {
                    name != suffix && name.ends_with(suffix)
                }
                _ => false,
            };
            for (header, template) in rules.iter().flat_map(|rule| &rule.transform.headers) {
                if credentials.len() == MAX_HEADERS || all.len() > MAX_HEADERS {
                    return Err(Error::invalid(format_args!(
                        "rules may have {MAX_HEADERS} domains and headers"
                    )));
                }
                let credential = values.fill(template, MAX_HEADER).and_then(|(value, hidden)| {
                    let is_fit = HeaderName::try_from(header)
                        .is_ok_and(|name| !FRAMING_HEADERS.contains(&name.as_str()));
                    if !is_fit || HeaderValue::try_from(&value).is_err() {
                        return Err(Error::invalid("it cannot be set, or its value has a control character"));
                    }
                    let (hosts, except) =
                        (vec![own.clone()], all.iter().filter(is_more_exact).cloned().collect());
                    let (name, header) = (format!("{header} for {own}"), header.clone());
                    Ok(Credential {
                        name,
                        hosts,
                        only: None,
                        except,
                        header,
                        value,
                        hidden,
                        refresh_at: None,
                    })
                });
                credentials.push(credential.context(format_args!("the header {header:?} for {own}")));
            }
        }
        Ok(credentials)
    }
}

impl App {
    pub(super) async fn check_transforms(&self, user: &User, egress: &Egress) -> Result<()> {
        self.all_transforms(user, egress).await?.into_iter().try_for_each(|credential| credential.map(drop))
    }

    /// Leaves out a header whose secret has been deleted.
    pub async fn transforms(&self, user: &User, egress: &Egress) -> Result<Vec<Credential>> {
        Ok(self.all_transforms(user, egress).await?.into_iter().flatten().collect())
    }

    async fn all_transforms(&self, user: &User, egress: &Egress) -> Result<Vec<Result<Credential>>> {
        if egress.rules.is_empty() {
            Ok(Vec::new())
        } else {
            egress.credentials(&self.secret_values(user).await?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(json: &str, allows_internet: Option<bool>) -> Result<String> {
        let Network { level, allow, deny, .. } =
            serde_json::from_str::<Egress>(json)?.network(allows_internet)?;
        let list =
            |rules: Vec<Rule>| rules.iter().map(|rule| rule.hosts.to_string()).collect::<Vec<_>>().join(",");
        Ok(format!("{} +{} -{}", level.unwrap_or_default(), list(allow), list(deny)))
    }

    #[test]
    fn an_allowance_wins_over_every_denial() {
        let of = |json| rules(json, None).unwrap();
        assert_eq!(of("{}"), "open + -");
        assert_eq!(rules(r#"{"allowOut":["A.example"]}"#, Some(false)).unwrap(), "none +a.example -");
        assert_eq!(of(r#"{"denyOut":["0.0.0.0/0"],"allowOut":["*.a.example"]}"#), "none +*.a.example -");
        assert_eq!(
            of(r#"{"denyOut":["8.8.8.8","9.0.0.0/8"],"allowOut":["8.8.0.0/16"]}"#),
            "open +8.8.0.0/16 -9.0.0.0/8"
        );
        assert!(of(r#"{"denyOut":["0.0.0.0/0"],"allowOut":["0.0.0.0/0"]}"#).starts_with("open"));
        for wrong in
            [r#"{"denyOut":["a.example"]}"#, r#"{"allowOut":["a.example:22"]}"#, r#"{"egressProxy":{}}"#]
        {
            assert!(rules(wrong, None).is_err(), "{wrong}");
        }
    }
}
