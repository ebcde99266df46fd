//! Which key opens which route. A route that is not named here takes a full key or a device.

use axum::http::Method;
use roost_api::access::{KeyLimits, Scope};
use roost_wire::{Error, Kind, Result};

use super::Caller;

/// What a route asks of a key.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Any,
    Scope(Scope),
    Full,
}

impl Need {
    /// `route` is a pattern, such as `/v1/computers/{computer}`.
    pub fn of(method: &Method, route: &str) -> Self {
        let Some(route) = route.strip_prefix("/v1/") else {
            return Self::Scope(if route == "/metrics" { Scope::Metrics } else { Scope::Sandboxes });
        };
        Self::Scope(match route.split('/').collect::<Vec<_>>()[..] {
            ["me" | "info"] => return Self::Any,
            // What these hand out would outlast the key, or open more than it does.
            ["people", _, "pairings"] | ["memory", "clones" | "credentials"] => return Self::Full,
            ["memory", "store" | "remotes"] | ["speech", "local"] => Scope::Admin,
            ["speech"] if !method.is_safe() => Scope::Admin,
            ["skills", _] | ["browser", "notes", _] => Scope::Admin,
            ["computers", _, "tools"] => Scope::Tools,
            ["computers" | "images" | "builds" | "build-cache" | "uploads" | "network" | "secrets", ..] => {
                Scope::Computers
            }
            ["conversations" | "events" | "agents" | "environments" | "github" | "identity", ..]
            | ["requests" | "schedules" | "skills" | "speech", ..] => Scope::Chat,
            ["memory" | "notes" | "observations" | "timeline", ..] => Scope::Memory,
            ["tools" | "graphql" | "mcp" | "connections" | "catalogue" | "permissions", ..] => Scope::Tools,
            ["browser", ..] => Scope::Browser,
            ["vault", ..] => Scope::Vault,
            ["profile" | "feedback" | "spending", ..] => Scope::Account,
            ["metrics" | "overview" | "fleet"] => Scope::Metrics,
            ["nodes"] if method.is_safe() => Scope::Metrics,
            ["nodes", _, "drain" | "resume"] => Scope::Admin,
            ["people" | "terms" | "models" | "routes" | "search-provider" | "down", ..] => Scope::Admin,
            _ => return Self::Full,
        })
    }

    pub fn name(self) -> String {
        match self {
            Self::Any => "any".into(),
            Self::Scope(scope) => scope.to_string(),
            Self::Full => "full".into(),
        }
    }
}

fn refused(cause: impl std::fmt::Display, mend: impl std::fmt::Display) -> Error {
    Error::new(Kind::Forbidden, cause).hint(format_args!("make another with `roost key add LABEL{mend}`"))
}

pub fn not_full() -> Error {
    refused("this takes a key that has no scope, and does not expire", "")
}

impl Caller {
    pub fn is_full(&self) -> bool {
        self.limits == KeyLimits::default()
    }

    pub fn has(&self, scope: Scope) -> bool {
        self.limits.scopes.as_ref().is_none_or(|scopes| scopes.contains(&scope))
    }

    pub fn check_scope(&self, scope: Scope) -> Result<()> {
        match self.has(scope) {
            true => Ok(()),
            false => Err(refused(format!("this key lacks the scope `{scope}`"), format!(" --scope {scope}"))),
        }
    }

    pub fn check_full(&self) -> Result<()> {
        if self.is_full() { Ok(()) } else { Err(not_full()) }
    }

    pub fn check(&self, need: Need, only_reads: bool) -> Result<()> {
        match need {
            Need::Any => return Ok(()),
            Need::Scope(scope) => self.check_scope(scope)?,
            Need::Full => self.check_full()?,
        }
        // E2B's API gives a sandbox's token to whoever reads about it.
        if self.limits.read_only && (!only_reads || need == Need::Scope(Scope::Sandboxes)) {
            return Err(refused("this key may only read", ""));
        }
        Ok(())
    }
}

pub fn check_limits(limits: &KeyLimits) -> Result<()> {
    let now = roost_api::now();
    match &limits.scopes {
        Some(scopes) if scopes.is_empty() => {
            Err(Error::invalid("a key with no scope could do nothing")
                .hint("leave `scopes` out for all of them"))
        }
        Some(scopes) if limits.read_only && scopes.contains(&Scope::Sandboxes) => {
            Err(Error::invalid("E2B's API has no way only to read").hint("leave out the scope `sandboxes`"))
        }
        _ if limits.expires_at.is_some_and(|at| !(now + 1..=now + 100 * 365 * 24 * 3600).contains(&at)) => {
            Err(Error::invalid("a key expires in the future, and within 100 years")
                .hint("`expires_at` is in seconds since 1970"))
        }
        _ => Ok(()),
    }
}
