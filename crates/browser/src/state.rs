//! What a profile keeps between leases.

use std::collections::{BTreeMap, BTreeSet};

use roost_vault::Site;
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

const FORMAT: u32 = 1;

/// Cookies, local storage and IndexedDB. It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub(crate) cookies: Vec<Cookie>,
    /// By origin, as `storage.js` wrote it.
    pub(crate) origins: BTreeMap<String, String>,
}

/// The protocol gives and takes them in this form.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Cookie {
    pub name: String,
    pub value: String,
    /// With a dot in front, it also goes to the hosts below.
    pub domain: String,
    pub path: String,
    /// It is -1 for one that lasts as long as the browser. Those are kept too: many logins are such.
    pub expires: f64,
    pub http_only: bool,
    secure: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    same_site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    partition_key: Option<Value>,
}

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    state: T,
}

pub(crate) fn has_origin(sites: &[Site], origin: &str) -> bool {
    Url::parse(origin).is_ok_and(|url| sites.iter().any(|site| site.covers(&url)))
}

impl Cookie {
    pub fn is_of(&self, sites: &[Site]) -> bool {
        sites.iter().any(|site| self.domain.ends_with(site.domain()) && site.has_host(&self.domain))
    }
}

impl State {
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        const DAMAGED: &str = "a browser profile's saved state is damaged";
        let Stored::<serde::de::IgnoredAny> { format, .. } =
            serde_json::from_slice(bytes).context(DAMAGED)?;
        if format > FORMAT {
            return Err(Error::conflict("a newer roost saved this browser profile").hint("upgrade roost"));
        }
        // The parser's message could quote a cookie.
        serde_json::from_slice(bytes).map(|Stored { state, .. }| state).map_err(|_| Error::failed(DAMAGED))
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        serde_json::to_vec(&Stored { format: FORMAT, state: self }).unwrap_or_default()
    }

    #[must_use]
    pub fn only(&self, sites: &[Site]) -> Self {
        let origins = self.origins.iter().filter(|(origin, _)| has_origin(sites, origin));
        Self {
            cookies: self.cookies.iter().filter(|cookie| cookie.is_of(sites)).cloned().collect(),
            origins: origins.map(|(origin, stored)| (origin.clone(), stored.clone())).collect(),
        }
    }

    /// These sites then have what they have in `newer`, and all others what they had.
    pub fn replace(&mut self, sites: &[Site], newer: Self) {
        self.cookies.retain(|cookie| !cookie.is_of(sites));
        self.cookies.extend(newer.cookies.into_iter().filter(|cookie| cookie.is_of(sites)));
        self.origins.retain(|origin, _| !has_origin(sites, origin));
        self.origins.extend(newer.origins.into_iter().filter(|(origin, _)| has_origin(sites, origin)));
    }

    /// Those that it holds something of. A cookie has no port, so it counts for any site of its domain.
    pub fn sites(&self) -> Vec<Site> {
        let mut sites: Vec<Site> = self.origins.keys().filter_map(|origin| origin.parse().ok()).collect();
        for cookie in &self.cookies {
            if !cookie.is_of(&sites) {
                sites.extend(cookie.domain.trim_start_matches('.').parse::<Site>());
            }
        }
        BTreeSet::from_iter(sites).into_iter().collect()
    }
}
