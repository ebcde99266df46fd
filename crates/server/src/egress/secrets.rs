//! Secrets: checked, sealed, granted, and handed to the gateway alone.

use axum::http::{HeaderName, HeaderValue};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roost_api::gateway::{Api, Credential};
use roost_api::network::{Hosts, Rule};
use roost_api::secret::{NewSecret, Secret};
use roost_wire::guest::Command;
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use super::oauth::Login;
use crate::App;
use crate::db::egress::Sealed;
use crate::db::{Owned, User};

const MAX_HOSTS: usize = 100;
const MAX_SECRETS: usize = 1000;
const LENGTHS: std::ops::RangeInclusive<usize> = 6..=16 << 10;
pub const FRAMING_HEADERS: [&str; 6] =
    ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te"];
const RESERVED_VARIABLES: [&str; 5] = ["PATH", "HOME", "USER", "SHELL", "LANG"];

/// Where a secret goes. It is stored in the open, and the value opens only with it.
#[derive(Serialize, Deserialize)]
pub(super) struct Binding {
    hosts: Vec<Rule>,
    header: String,
    user: Option<String>,
    oauth: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Hidden {
    /// For a login, its access token, which is empty until the first refresh.
    pub value: String,
    pub login: Option<Login>,
}

pub(super) fn variable(name: &str) -> String {
    name.to_uppercase().replace('-', "_")
}

fn missing(name: &str) -> Error {
    Error::not_found(format_args!("there is no secret named {name:?}")).hint("`roost secret ls` lists them")
}

impl Binding {
    fn checked(hosts: &[String], header: Option<String>, user: Option<String>, oauth: bool) -> Result<Self> {
        if !(1..=MAX_HOSTS).contains(&hosts.len()) {
            return Err(Error::invalid(format_args!("a secret is bound to between 1 and {MAX_HOSTS} hosts")));
        }
        let hosts = hosts.iter().map(|host| host.parse()).collect::<Result<Vec<Rule>>>()?;
        for rule in &hosts {
            match &rule.hosts {
                Hosts::Name(name) if Api::ALL.iter().any(|api| api.host() == name) => {
                    return Err(Error::invalid(format_args!("{name} gets its key from its model"))
                        .hint("use `roost model set`"));
                }
                Hosts::Name(_) => {}
                Hosts::Below(suffix) if suffix[1..].contains('.') => {}
                _ => {
                    return Err(Error::invalid(format_args!(
                        "a secret is bound to a site's own names, and not to {rule}"
                    )));
                }
            }
        }
        let scheme = if user.is_some() { "Basic" } else { "Bearer" };
        let header = header.unwrap_or_else(|| format!("Authorization: {scheme} {{}}"));
        let is_fit = |(name, value): &(&str, &str)| {
            HeaderName::try_from(name.trim()).is_ok_and(|name| !FRAMING_HEADERS.contains(&name.as_str()))
                && value.matches("{}").count() == 1
                && value.len() < 1024
                && HeaderValue::try_from(*value).is_ok()
        };
        let (name, value) = header.split_once(':').filter(is_fit).ok_or_else(|| {
            Error::invalid(
                "the header needs a name that can hold a credential, a colon, and `{}` once for the secret",
            )
            .hint("write it as in 'Authorization: Bearer {}'")
        })?;
        if user.as_ref().is_some_and(|user| user.contains(':') || user.len() > 256) {
            return Err(Error::invalid("the user holds a colon, or is over 256 bytes"));
        }
        Ok(Self { header: format!("{}: {}", name.trim(), value.trim()), hosts, user, oauth })
    }

    /// The header's name and value, and the secret as it stands in that.
    pub(super) fn fill(&self, secret: &str) -> (String, String, String) {
        let encoded = self
            .user
            .as_ref()
            .map_or(secret.to_owned(), |user| BASE64_STANDARD.encode(format!("{user}:{secret}")));
        let (name, value) = self.header.split_once(": ").unwrap_or_default();
        (name.to_owned(), value.replace("{}", &encoded), encoded)
    }
}

pub(super) fn check_value(value: &str) -> Result<()> {
    let cause = match value.len() {
        0 => "is empty",
        _ if value.contains(char::is_control) => "has more than one line, or a control character",
        length if !LENGTHS.contains(&length) => "is not from 6 bytes to 16 KiB long",
        _ => return Ok(()),
    };
    Err(Error::invalid(format_args!("the secret {cause}")).hint("give the value alone, on stdin"))
}

impl App {
    pub async fn secrets(&self, user: &User) -> Result<Vec<Secret>> {
        let mut secrets = Vec::new();
        for Sealed { name, binding, .. } in self.db.secrets(user).await? {
            let (Binding { hosts, header, user: basic, oauth }, grants) =
                (serde_json::from_str(&binding)?, self.db.grants(user, &name).await?);
            secrets.push(Secret {
                variable: variable(&name),
                name,
                hosts,
                header,
                user: basic,
                oauth,
                grants,
            });
        }
        Ok(secrets)
    }

    pub async fn set_secret(&self, user: &User, name: &str, new: NewSecret) -> Result<()> {
        roost_api::check_name("secret", name)?;
        if RESERVED_VARIABLES.contains(&&*variable(name)) {
            return Err(Error::invalid(format_args!(
                "a secret named {name} would replace a variable that programs need"
            )));
        }
        let binding = Binding::checked(&new.hosts, new.header, new.user, new.oauth.is_some())?;
        let value = new.value.trim().trim_start_matches('\u{feff}').to_owned();
        check_value(&value)?;
        let hidden = match new.oauth {
            Some(client) => Hidden { value: String::new(), login: Some(Login::new(client, value)?) },
            None => Hidden { value, login: None },
        };
        let mut computers = Vec::new();
        for computer in &new.computers {
            computers.push(self.db.computer(user, computer).await?.id);
        }
        let sealed = self.seal_secret(user, name, serde_json::to_string(&binding)?, &hidden)?;
        self.change_secret(user, name, async {
            let known = self.db.secrets(user).await?;
            if known.len() >= MAX_SECRETS && known.iter().all(|known| known.name != name) {
                return Err(Error::invalid(format_args!("there may be {MAX_SECRETS} secrets")));
            }
            self.db.set_secret(user, &sealed, &computers).await.map(|()| true)
        })
        .await?;
        self.egress.refreshes.lock().remove(&(user.0.clone(), name.to_owned()));
        Ok(())
    }

    pub async fn remove_secret(&self, user: &User, name: &str) -> Result<()> {
        self.change_secret(user, name, self.db.remove_secret(user, name)).await
    }

    /// A narrow grant adds to the computer's others, and a whole one replaces them.
    pub async fn grant(&self, user: &User, name: &str, computer: &Owned, only: Option<Rule>) -> Result<()> {
        self.change_secret(user, name, self.db.grant(user, name, &computer.id, only)).await
    }

    pub async fn revoke_secret(&self, user: &User, name: &str, computer: &Owned) -> Result<()> {
        self.change_secret(user, name, self.db.revoke(user, name, &computer.id)).await
    }

    /// For the server's own calls to a service. No route answers with it.
    pub async fn secret_value(&self, user: &User, name: &str) -> Result<Option<String>> {
        self.db
            .secret(user, name)
            .await?
            .map(|sealed| Ok(self.open_secret(user, &sealed)?.1.value))
            .transpose()
    }

    /// Tells the gateway of every computer that had the secret, or has it. `change` says whether it exists.
    pub(super) async fn change_secret(
        &self,
        user: &User,
        name: &str,
        change: impl Future<Output = Result<bool>>,
    ) -> Result<()> {
        let _configuring = self.configuring.lock().await;
        let before = self.db.grants(user, name).await?;
        if !change.await? {
            return Err(missing(name));
        }
        let mut holders: Vec<_> =
            before.into_iter().chain(self.db.grants(user, name).await?).map(|grant| grant.computer).collect();
        holders.sort_unstable();
        holders.dedup();
        self.send_policies(&holders).await
    }

    pub(super) fn seal_secret(
        &self,
        user: &User,
        name: &str,
        binding: String,
        hidden: &Hidden,
    ) -> Result<Sealed> {
        let value = self.sealer.seal(&purpose(user, name, &binding), &serde_json::to_string(hidden)?)?;
        Ok(Sealed { name: name.to_owned(), binding, value })
    }

    pub(super) fn open_secret(
        &self,
        user: &User,
        Sealed { name, binding, value }: &Sealed,
    ) -> Result<(Binding, Hidden)> {
        let hidden = self
            .sealer
            .open(&purpose(user, name, binding), value)
            .context(format_args!("the secret {name}"))?;
        Ok((serde_json::from_str(binding)?, serde_json::from_str(&hidden)?))
    }

    pub(super) async fn credentials(&self, user: &User, computer: &str) -> Result<Vec<Credential>> {
        let credential = |(sealed, only): (Sealed, _)| {
            let (binding, Hidden { value: secret, login }) = self.open_secret(user, &sealed)?;
            let ((header, value, encoded), refresh_at) =
                (binding.fill(&secret), login.map(|login| login.refresh_at));
            Ok(Credential {
                name: sealed.name,
                hosts: binding.hosts,
                only,
                except: Vec::new(),
                header,
                value,
                hidden: vec![secret, encoded],
                refresh_at,
            })
        };
        self.db.granted(computer).await?.into_iter().map(credential).collect()
    }

    /// So that tools which insist on a key start.
    pub fn add_placeholders(&self, computer: &str, command: &mut Command) {
        for variable in self.egress.variables.lock().get(computer).into_iter().flatten() {
            command.env.entry(variable.clone()).or_insert_with(|| format!("roost-placeholder-{variable}"));
        }
    }
}

fn purpose(user: &User, name: &str, binding: &str) -> String {
    format!("secret {} {name} {binding}", user.0)
}
