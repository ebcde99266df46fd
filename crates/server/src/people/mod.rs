//! Users, their invitations and their feedback.
//!
//! The owner is the user whom the server was made with. All others joined by an invitation, and have a quota.

mod feedback;
mod invitations;
mod quota;
mod routes;
mod tools;
mod zone;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use roost_api::people::{Person, PersonChanges, Terms};
use roost_wire::{Error, Kind, Result};

pub use self::routes::{open_routes, routes};
pub use self::tools::tools;
pub use self::zone::parse_zone;
use crate::App;
use crate::db::User;
use crate::http::extract::{Answer, Refusal};

/// A route that takes this is refused to all other users.
pub struct Owner;

impl FromRequestParts<Arc<App>> for Owner {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let user = User::from_request_parts(parts, app).await?;
        if app.is_owner(&user).await? {
            return Ok(Self);
        }
        let refusal = Error::new(Kind::Forbidden, "only the server's owner may do this");
        Err(refusal.hint("ask them with `roost feedback send`").into())
    }
}

impl aide::OperationInput for Owner {}

/// Days since 1970 in UTC, by which spending is summed.
pub fn today() -> i64 {
    (roost_api::now() / (24 * 3600)) as i64
}

impl App {
    pub async fn is_owner(&self, user: &User) -> Result<bool> {
        Ok(self.db.quota(user).await?.is_none())
    }

    async fn people(&self, only: Option<&str>) -> Result<Vec<Person>> {
        let mut people = self.db.people(only, today()).await?;
        for person in &mut people {
            person.zone = self.zone(&User(person.id.clone())).await?.name().to_owned();
        }
        Ok(people)
    }

    async fn person(&self, name_or_id: &str) -> Result<Person> {
        self.people(Some(name_or_id)).await?.into_iter().next().ok_or_else(|| {
            Error::not_found(format_args!("there is no user named {name_or_id:.70}"))
                .hint("`roost people ls` lists them")
        })
    }

    async fn change_person(self: &Arc<Self>, name_or_id: &str, changes: PersonChanges) -> Result<Person> {
        let configuring = self.configuring.lock().await;
        let mut person = self.person(name_or_id).await?;
        let user = User(person.id.clone());
        person.allowance = changes.allowance.unwrap_or(person.allowance);
        person.is_suspended = changes.is_suspended.unwrap_or(person.is_suspended);
        match &mut person.quota {
            Some(quota) => quota::change(quota, &changes)?,
            None if !quota::is_changed(&changes) && changes.is_suspended.is_none() => {}
            None => return Err(Error::invalid("the owner has no quota, and cannot be suspended")),
        }
        self.db.set_person(&person).await?;
        let computers = self.db.computer_ids(Some(&user)).await?;
        self.send_policies(&computers).await?;
        drop(configuring);
        self.tools_changed();
        match changes.is_suspended {
            Some(true) => self.shut_out(&user, &computers).await?,
            Some(false) => self.let_back_in(&user).await?,
            None => {}
        }
        Ok(person)
    }

    /// Their data stays.
    async fn shut_out(self: &Arc<Self>, user: &User, computers: &[String]) -> Result<()> {
        self.cut_off(user).await?;
        for id in computers {
            let stop =
                async { self.act(&self.db.computer(user, id).await?, roost_api::node::Action::Stop).await };
            match stop.await {
                Err(error) if error.kind != Kind::NotFound => {
                    tracing::warn!("cannot stop the computer {id}: {error}")
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn let_back_in(&self, user: &User) -> Result<()> {
        self.readmit(user).await.map(|()| self.schedules.look_again())
    }

    async fn change_terms(&self, changes: PersonChanges) -> Result<Terms> {
        if changes.is_suspended.is_some() {
            return Err(Error::invalid("only a user can be suspended")
                .hint("revoke an invitation to keep others out"));
        }
        let _configuring = self.configuring.lock().await;
        let mut terms = self.db.terms().await?;
        terms.allowance = changes.allowance.unwrap_or(terms.allowance);
        quota::change(&mut terms.quota, &changes)?;
        self.db.set_terms(&terms).await.map(|()| terms)
    }
}
