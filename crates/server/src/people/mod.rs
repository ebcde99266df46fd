//! Users, their invitations and their feedback.
//!
//! The owner is the user whom the server was made with. All others joined by an invitation, and have a quota.

mod feedback;
mod invitations;
mod leaving;
mod quota;
mod roles;
mod routes;
mod tools;
mod zone;

use std::sync::Arc;

use roost_api::people::{Person, PersonChanges, Role, Terms};
use roost_wire::{Error, Kind, Result};

pub use self::leaving::Tenancies;
pub use self::roles::{Admin, Owner};
pub use self::routes::{open_routes, routes};
pub use self::tools::{REFERRAL_TOOLS, tools};
pub use self::zone::parse_zone;
use crate::App;
use crate::db::User;

/// Days since 1970 in UTC, by which spending is summed.
pub fn today() -> i64 {
    (roost_api::now() / (24 * 3600)) as i64
}

pub async fn start(app: &Arc<App>) -> Result<()> {
    for person in app.db.people(None, today()).await?.into_iter().filter(|person| person.is_suspended) {
        app.cut_off(&User(person.id)).await?;
    }
    leaving::resume(app).await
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

    async fn change_person(
        self: &Arc<Self>,
        by: Admin,
        name_or_id: &str,
        changes: PersonChanges,
    ) -> Result<Person> {
        let configuring = self.configuring.lock().await;
        let mut person = self.person(name_or_id).await?;
        let user = User(person.id.clone());
        by.check(person.role, &changes)?;
        if self.db.leaving().await?.contains(&user) {
            return Err(Error::conflict(format_args!("{:?} is being deleted", person.name)));
        }
        person.role = changes.role.unwrap_or(person.role);
        person.allowance = changes.allowance.unwrap_or(person.allowance);
        person.is_suspended = changes.is_suspended.unwrap_or(person.is_suspended);
        match &mut person.quota {
            Some(quota) => quota::change(quota, &changes)?,
            None if !quota::is_changed(&changes)
                && changes.is_suspended.is_none()
                && changes.role.is_none() => {}
            None => {
                return Err(Error::invalid(
                    "the owner has no quota, keeps their role, and cannot be suspended",
                ));
            }
        }
        self.db.set_person(&person).await?;
        tracing::info!(user = user.0, role = %person.role, is_suspended = person.is_suspended, "a user was changed");
        let computers = self.db.computer_ids(Some(&user)).await?;
        self.send_policies(&computers).await?;
        drop(configuring);
        self.tools_changed();
        if person.is_suspended || changes.routes.is_some() {
            self.end_leases(&user).await;
        }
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

    async fn change_terms(&self, by: Admin, changes: PersonChanges) -> Result<Terms> {
        by.check(Role::Member, &changes)?;
        if changes.role.is_some() {
            return Err(Error::invalid("everyone joins as a member").hint("give them a role once they have"));
        }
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
