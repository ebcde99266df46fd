//! Changing what computers may reach, and keeping the gateway told.

use futures_util::{StreamExt, TryStreamExt, stream};
use roost_api::gateway::{Policy, Request};
use roost_api::network::{Answer, Ask, Level, Network, NetworkChanges, Rule, Traffic, Verb};
use roost_wire::{Error, Result};

use super::secrets::variable;
use crate::Boxed;
use crate::db::egress::Standing;
use crate::db::{Owned, User};
use crate::{Address, App, PreviewOrigins};

const SENT_AT_ONCE: usize = 16;

impl App {
    /// Those of a computer, or else the user's defaults.
    pub async fn change_rules(
        &self,
        user: &User,
        computer: Option<&str>,
        verb: Verb,
        rule: Rule,
    ) -> Result<Network> {
        let (network, affected) =
            self.edit_network(user, computer, |network| network.apply(verb, rule.clone())).await?;
        let settles = |ask: &Ask| matches!(ask, Ask::Host { rule: asked } if rule.includes(asked));
        for computer in affected.iter().filter(|_| verb != Verb::Forget) {
            self.close_requests(
                computer,
                if verb == Verb::Allow { Answer::Always } else { Answer::No },
                settles,
            )
            .await?;
        }
        Ok(network)
    }

    pub async fn change_network(
        &self,
        user: &User,
        computer: Option<&str>,
        changes: NetworkChanges,
    ) -> Result<Network> {
        Ok(self.edit_network(user, computer, |network| network.change(changes)).await?.0)
    }

    /// Returns the computers that it concerns too.
    pub async fn edit_network(
        &self,
        user: &User,
        computer: Option<&str>,
        edit: impl FnOnce(&mut Network) -> Result<()>,
    ) -> Result<(Network, Vec<String>)> {
        let _configuring = self.configuring.lock().await;
        let (network, affected) = if let Some(name) = computer {
            let Owned { id, mut network } = self.db.computer(user, name).await?;
            edit(&mut network)?;
            if (!network.allow.is_empty() || network.level == Some(Level::Open))
                && self.is_assistants(&id).await?
            {
                return Err(Error::invalid(format_args!(
                    "{name} is the assistant's, and only downloads packages"
                ))
                .hint("the assistant reaches all else through its tools, which ask you first"));
            }
            self.db.set_network(&id, &network).await?;
            (network, vec![id])
        } else {
            let mut network = self.db.default_network(user).await?;
            edit(&mut network)?;
            self.db.set_default_network(user, &network).await?;
            self.send_browser_policies(user).await?;
            (self.default_network(user).await?, self.db.computer_ids(Some(user)).await?)
        };
        self.send_policies(&affected).await?;
        self.egress.changed.send_replace(());
        Ok((network, affected))
    }

    /// With roost's own level and cap, where the user has set none.
    pub async fn default_network(&self, user: &User) -> Result<Network> {
        let network = self.db.default_network(user).await?;
        Ok(Network {
            level: network.level.or(Some(Default::default())),
            cap: network.cap.or(Some(Network::DEFAULT_CAP)),
            ..network
        })
    }

    /// The caller holds `configuring`.
    pub fn send_policies<'a>(&'a self, computers: &'a [String]) -> Boxed<'a, ()> {
        let send = move |computer: &'a String| -> Boxed<'a, ()> {
            Box::pin(async move {
                let policy = self.policy(computer).await?.map(Box::new);
                self.gateway.call(&Request::SetPolicy { computer: computer.clone(), policy }).await
            })
        };
        Box::pin(stream::iter(computers).map(Ok).try_for_each_concurrent(SENT_AT_ONCE, send))
    }

    /// A computer without a row has none, and is forgotten.
    async fn policy(&self, computer: &str) -> Result<Option<Policy>> {
        let Some(Standing { user, name, mut own, defaults }) = self.db.network_standing(computer).await?
        else {
            self.egress.variables.lock().remove(computer);
            return Ok(None);
        };
        own.deny.extend(self.own_sites());
        let is_assistants = self.is_assistants(computer).await?;
        let mut secrets = if is_assistants { Vec::new() } else { self.credentials(&user, computer).await? };
        let variables = secrets.iter().map(|secret| variable(&secret.name)).collect();
        self.egress.variables.lock().insert(computer.to_owned(), variables);
        let sandbox = self.sandboxes.on(computer);
        if let Some(sandbox) = &sandbox {
            secrets.extend(self.transforms(&sandbox.user, &sandbox.record().network.egress).await?);
        }
        let (is_sandbox, skips_routes) = (sandbox.is_some(), !self.may_use_routes(&user).await?);
        Ok(Some(Policy { name, own, defaults, secrets, is_sandbox, is_assistants, skips_routes }))
    }

    async fn is_assistants(&self, computer: &str) -> Result<bool> {
        Ok(self.db.checkout(computer).await?.is_some_and(|holding| holding.is_assistants)
            || self.agent_on(computer).await?.is_some())
    }

    /// Behind a router or a proxy, the server's public names lead to an address that is not the host's own.
    pub fn own_sites(&self) -> impl Iterator<Item = Rule> {
        let names = self.origins.0.iter().flat_map(|Address { host, port, previews, .. }| {
            let previews = match previews {
                PreviewOrigins::Names(domain) => format!("*.{domain}:{port}"),
                PreviewOrigins::Ports(ports) => format!("{host}:{}-{}", ports.start(), ports.end()),
            };
            [format!("{host}:{port}"), previews]
        });
        names.filter_map(|name| name.parse().ok())
    }

    /// The lines that follow `after`, or else the last ones. With `wait`, at least one.
    pub async fn traffic(
        &self,
        computer: &Owned,
        after: Option<u64>,
        limit: usize,
        wait: bool,
    ) -> Result<Vec<Traffic>> {
        let name = self.db.network_standing(&computer.id).await?.ok_or_else(super::requests::removed)?.name;
        let lines: Vec<_> = self
            .gateway
            .call(&Request::Traffic { computer: computer.id.clone(), after, limit, wait })
            .await?;
        Ok(lines.into_iter().map(|line| Traffic { computer: name.clone(), ..line }).collect())
    }
}
