//! Adding, changing and removing connections.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use roost_connectors::api::{ConnectionChanges, NewConnection};
use roost_connectors::catalogue::one_line;
use roost_connectors::clipped;
use roost_wire::{Error, Kind, Result};

use super::reach::to_json;
use super::record::{Connected, Record, Secret, Source};
use super::sign_in::Return;
use crate::App;
use crate::db::User;
use crate::db::connections::Row;

const MAX_CONNECTIONS: usize = 200;
const MAX_NAME: usize = 40;

fn taken(name: &str) -> Error {
    Error::conflict(format_args!("the name {name} is taken")).hint("choose another, as with --name")
}

impl App {
    pub async fn remove_connections(&self, user: &User) -> Result<()> {
        for connected in self.connections.of(user) {
            connected.remove().await?;
        }
        Ok(())
    }

    /// What cannot be reached is not stored. A program is, since its user may have to mend its computer.
    pub(super) async fn add_connection(
        self: &Arc<Self>,
        user: &User,
        new: NewConnection,
        then: Return,
    ) -> Result<Arc<Connected>> {
        let (catalogue, id) = (self.catalogue(), new.service.trim().to_lowercase());
        let entry = catalogue.iter().find(|entry| entry.service.id == id).ok_or_else(|| {
            Error::not_found(format_args!("the catalogue has no {:?}", clipped(&id, 60)))
                .hint("`roost connect` lists it")
        })?;
        let name =
            new.name.map(|name| name.trim().to_lowercase()).filter(|name| !name.is_empty()).unwrap_or(id);
        roost_api::check_name("connection", &name)?;
        if name.len() > MAX_NAME || self.connections.of(user).len() >= MAX_CONNECTIONS {
            let limits = format!(
                "there may be {MAX_CONNECTIONS} connections, with names of up to {MAX_NAME} characters"
            );
            return Err(Error::invalid(limits));
        }
        if self.connections.find(user, &name).is_ok() {
            return Err(taken(&name));
        }
        let (record, listing) = self.read_form(user, &name, &entry.service, entry.fill(new.fields)?).await?;
        if record.account().is_none() && self.is_namespace(user, &name).await? {
            return Err(taken(&name));
        }
        let is_program = matches!(record.source, Source::Stdio(_));
        let connected = Connected::new(self, roost_wire::random_hex::<10>(), user.clone(), name, record);
        match listing {
            Some(listing) => connected.keep(listing).await?,
            None if is_program || connected.record().lacks_login() => {}
            None => connected.try_as_it_is().await?,
        }
        if connected.record().lacks_login() {
            connected.begin_sign_in(then).await?;
        }
        connected.store().await?;
        if is_program {
            // The answer shows what went wrong.
            let _ = connected.refresh().await;
        }
        Ok(connected)
    }

    async fn is_namespace(self: &Arc<Self>, user: &User, name: &str) -> Result<bool> {
        Ok(matches!(name, "help" | "async") || self.registry(user).await?.namespace(name).is_ok())
    }
}

impl Connected {
    async fn try_as_it_is(self: &Arc<Self>) -> Result<()> {
        match self.check().await {
            Err(error)
                if error.kind == Kind::Unauthorized && matches!(self.record().secret, Secret::None) =>
            {
                self.change(|record| record.secret = Secret::OAuth(None)).await
            }
            checked => checked,
        }
    }

    async fn store(self: &Arc<Self>) -> Result<()> {
        let listing = match self.listing().await? {
            Some(listing) => Some(to_json(listing).await?),
            None => None,
        };
        let (id, user, name) = (self.id.clone(), self.user.clone(), self.name.clone());
        if !self
            .app
            .db
            .add_connection(&Row { id, user, name, sealed: self.seal(&self.record())? }, listing)
            .await?
        {
            return Err(taken(&self.name));
        }
        self.app.connections.insert(self);
        self.announce().await;
        Ok(())
    }

    async fn announce(&self) {
        self.app.connections.changed.send_replace(());
        self.app.tools_changed();
        if self.record().account().is_some() {
            self.app.accounts_changed(&self.user).await;
        }
    }

    /// A failure is stored too. The tools that it had stay.
    pub async fn refresh(self: &Arc<Self>) -> Result<()> {
        let checked = self.check().await;
        self.change(|record| record.error = checked.clone().err()).await?;
        checked
    }

    pub async fn set_secret(self: &Arc<Self>, secret: Secret) -> Result<()> {
        let mut history = self.turn.lock().await;
        *history = Default::default();
        self.change_in_turn(|record| (record.secret, record.error) = (secret, None)).await?;
        drop(history);
        self.reach.end_session();
        self.announce().await;
        if let Source::Openapi { .. } = self.record().source { Ok(()) } else { self.refresh().await }
    }

    /// A key that the service refuses does not replace one that works.
    pub async fn set_key(self: &Arc<Self>, key: &str) -> Result<()> {
        let record = self.record();
        let secret = record.source.key(one_line("the key", key)?)?;
        if let Source::Mcp { .. } | Source::Account(_) = record.source {
            let trial = Record { secret: secret.clone(), ..Record::clone(&record) };
            Self::new(&self.app, String::new(), self.user.clone(), self.name.clone(), trial).check().await?;
        }
        self.set_secret(secret).await
    }

    pub async fn set_trust(
        &self,
        ConnectionChanges { trusts_hints, reads }: ConnectionChanges,
    ) -> Result<()> {
        let (listing, before) = (self.listing().await?.unwrap_or_default(), self.record());
        let is_known = |name: &String| {
            before.trust.reads.contains(name) || listing.tools.iter().any(|it| it.is_named(name))
        };
        if let Some(unknown) = reads.iter().flatten().find(|name| !is_known(name)) {
            return Err(Error::not_found(format_args!(
                "{} has no action {:?}",
                self.name,
                clipped(unknown, 100)
            ))
            .hint(format_args!("`roost connections show {}` lists them", self.name)));
        }
        let change = |Record { trust, .. }: &mut Record| {
            trust.hints = trusts_hints.unwrap_or(trust.hints);
            reads.into_iter().for_each(|reads| trust.reads = reads);
        };
        self.change(change).await.map(|()| self.app.tools_changed())
    }

    /// The row goes last, so that a removal that was cut short can be repeated.
    pub async fn remove(&self) -> Result<()> {
        let (record, turn) = (self.record(), self.turn.lock().await);
        if self.is_removed.load(Ordering::Relaxed) {
            return Ok(());
        }
        if let Source::Stdio(stdio) = &record.source {
            self.dismantle(stdio).await?;
        }
        if record.account().is_none() {
            // Another service could take the name, and with it what this one was allowed.
            self.app.db.forget_namespace(&self.user, &self.name).await?;
        }
        self.app.db.remove_connection(&self.id).await?;
        self.is_removed.store(true, Ordering::Relaxed);
        self.app.connections.all.lock().get_mut(&self.user.0).and_then(|own| own.remove(&self.name));
        drop(turn);
        self.announce().await;
        Ok(())
    }
}
