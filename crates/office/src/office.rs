//! An account in use, and the choice among a user's several.

use std::sync::{Arc, OnceLock};

use roost_outside::{Connection, Credential, Login, Outside};
use roost_tools::{Action, Call, Effect, Output, Plan};
use roost_wire::{Context, Error, Kind, Result};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::dav::{Discovered, Service};
use crate::mail::{compose, session, smtp, withheld};
use crate::{Account, Letter, MailSecurity, MailServer, contacts};

/// It keeps connections and what it has discovered, so it should outlive a call.
pub struct Office {
    pub account: Account,
    /// Is told of each mail that was sent.
    pub witness: OnceLock<Box<dyn Fn(Letter) + Send + Sync>>,
    pub(crate) login: Arc<dyn Login>,
    pub(crate) outside: Arc<dyn Outside>,
    pub(crate) sessions: session::Pool,
    pub(crate) screened: withheld::Screened,
    pub(crate) discovered: [Discovered; 2],
    pub(crate) cards: contacts::Cache,
}

impl Office {
    pub fn new(account: Account, login: Arc<dyn Login>, outside: Arc<dyn Outside>) -> Arc<Self> {
        let (witness, sessions, screened, discovered, cards) = Default::default();
        Arc::new(Self { account, witness, login, outside, sessions, screened, discovered, cards })
    }

    /// How the ids of this account's mail, events and contacts begin.
    pub(crate) fn tag(&self) -> String {
        let Account { address, imap, caldav, carddav, .. } = &self.account;
        let hosts =
            [caldav, carddav].map(|url| url.as_ref().and_then(|url| url.host_str()).unwrap_or_default());
        let imap = imap.as_ref().map_or("", |server| &server.host);
        fingerprint(format!("{address} {imap} {}", hosts.join(" ")), 4)
    }

    /// Tries once more if the credential was refused and there is a newer one.
    pub(crate) async fn logged_in<T, F>(&self, attempt: impl Fn(Credential) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let first = self.login.credential(None).await?;
        match attempt(first.clone()).await {
            Err(error) if error.kind == Kind::Unauthorized => {
                let second = self.login.credential(Some(&first)).await?;
                if second == first { Err(error) } else { attempt(second).await }
            }
            outcome => outcome,
        }
    }

    /// With STARTTLS, the connection is still in the clear.
    pub(crate) async fn dial(&self, server: &MailServer) -> Result<Connection> {
        let connection = self.outside.dial(&server.host, server.port).await?;
        match server.security {
            MailSecurity::Tls => connection.secure().await,
            MailSecurity::None if !connection.is_routed => Err(in_the_clear(server)),
            _ => Ok(connection),
        }
    }
}

pub fn in_the_clear(server: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("{server} would get the login without TLS"))
        .hint("use TLS, or have the operator route that host with `roost route set`")
}

pub fn refused(said: impl std::fmt::Display) -> Error {
    Error::new(Kind::Unauthorized, format_args!("the login was refused: {said}"))
        .hint("connect the account again. Most providers want an app password, not the usual one")
}

/// For a failure that came before any effect, which must not be taken for an uncertain one.
pub fn certain(error: Error) -> Error {
    if error.kind == Kind::Disconnected { Error { kind: Kind::Failed, ..error } } else { error }
}

pub fn fingerprint(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    roost_wire::sha256(bytes)[..digits].to_owned()
}

/// For what a call creates, so that the same call again creates no second one.
pub fn uid(call: &Call) -> String {
    fingerprint(format!("{:?} {}", call.computer, call.id), 20)
}

/// Logs in to each of the account's servers. It sends and changes nothing.
pub async fn check(account: &Account, login: Arc<dyn Login>, outside: Arc<dyn Outside>) -> Result<()> {
    let Account { imap, smtp, caldav, carddav, .. } = account;
    if imap.is_none() && smtp.is_none() && caldav.is_none() && carddav.is_none() {
        return Err(Error::invalid("the account names no server")).hint("give IMAP, SMTP, CalDAV or CardDAV");
    }
    compose::sender(account)?;
    let office = Office::new(account.clone(), login, outside);
    let collections = async |service: Service| match service.url(account) {
        Some(_) => office.collections(service, true).await.map(drop),
        None => Ok(()),
    };
    let reading = async { if imap.is_some() { office.imap().await.map(drop) } else { Ok(()) } };
    let sending = async { if smtp.is_some() { smtp::connect(&office).await.map(drop) } else { Ok(()) } };
    tokio::try_join!(reading, sending, collections(Service::Calendars), collections(Service::Contacts))
        .map(drop)
}

/// A user's accounts that serve one namespace.
#[derive(Clone)]
pub struct Offices(pub Arc<[Arc<Office>]>);

impl Offices {
    /// The one with this address, or all.
    pub fn named(&self, address: Option<&str>) -> Result<Vec<Arc<Office>>> {
        let is_meant = |office: &&Arc<Office>| {
            address.is_none_or(|address| office.account.address.eq_ignore_ascii_case(address.trim()))
        };
        let found: Vec<_> = self.0.iter().filter(is_meant).cloned().collect();
        if found.is_empty() {
            let all: Vec<_> = self.0.iter().map(|office| office.account.address.as_str()).collect();
            return Err(Error::not_found(format_args!(
                "there is no account {}",
                address.unwrap_or_default()
            )))
            .hint(format_args!("the accounts are: {}", all.join(", ")));
        }
        Ok(found)
    }

    /// The account that an id belongs to, and the rest of the id.
    pub fn of<'a>(&self, id: &'a str) -> Result<(Arc<Office>, &'a str)> {
        let owns = |office: &Arc<Office>| Some((office.clone(), id.trim().strip_prefix(&office.tag())?));
        self.0.iter().find_map(owns).ok_or_else(|| unknown(id))
    }

    pub fn action<A, F>(&self, name: &str, about: &str, effect: Effect, run: fn(Self, Call, A) -> F) -> Action
    where
        A: DeserializeOwned + JsonSchema + 'static,
        F: Future<Output = Result<Output>> + Send + 'static,
    {
        let offices = self.clone();
        Action::new(name, about, effect, move |call, arguments| run(offices.clone(), call, arguments))
    }

    pub fn planned<A, F>(
        &self,
        name: &str,
        about: &str,
        effect: Effect,
        plan: fn(Self, Call, A) -> F,
    ) -> Action
    where
        A: DeserializeOwned + JsonSchema + 'static,
        F: Future<Output = Result<Plan>> + Send + 'static,
    {
        let offices = self.clone();
        Action::planned(name, about, effect, move |call, arguments| plan(offices.clone(), call, arguments))
    }
}

pub fn unknown(id: &str) -> Error {
    Error::not_found(format_args!("nothing has the id {id}"))
        .hint("it may have been moved or deleted. Search again, and copy the id whole")
}
