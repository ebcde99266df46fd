//! What an invited user may take of the server.

use std::fmt::Display;

use roost_api::computer::{Changes, Size, Spec};
use roost_api::people::{PersonChanges, Quota};
use roost_wire::{Error, Kind, Result};

use crate::App;
use crate::db::User;

pub fn is_changed(changes: &PersonChanges) -> bool {
    !matches!(
        changes,
        PersonChanges {
            computers: None,
            volumes: None,
            images: None,
            cpus: None,
            memory: None,
            disk: None,
            dollars: None,
            routes: None,
            ..
        }
    )
}

pub fn change(quota: &mut Quota, changes: &PersonChanges) -> Result<()> {
    if changes.dollars.is_some_and(|dollars| !(0.0..=1e9).contains(&dollars)) {
        return Err(Error::invalid("a quota is from 0 to 1,000,000,000 dollars"));
    }
    // It must be a shape that a computer can have.
    let PersonChanges { cpus, memory, disk, .. } = *changes;
    let shape = Changes { cpus, memory, disk, ..Default::default() }.applied_to(&Spec::default())?.shape;
    *quota = Quota {
        computers: changes.computers.unwrap_or(quota.computers),
        volumes: changes.volumes.unwrap_or(quota.volumes),
        images: changes.images.unwrap_or(quota.images),
        cpus: cpus.map_or(quota.cpus, |_| shape.cpus),
        memory: memory.map_or(quota.memory, |_| shape.memory),
        disk: disk.map_or(quota.disk, |_| shape.disk),
        dollars: changes.dollars.unwrap_or(quota.dollars),
        routes: changes.routes.unwrap_or(quota.routes),
    };
    Ok(())
}

fn over(limit: impl Display, option: &str) -> Error {
    Error::new(Kind::Forbidden, format_args!("your quota is {limit}"))
        .hint(format_args!("the server's owner can raise it with `roost people set NAME --{option}`"))
}

impl App {
    /// Refuses `more` computers than the user may have.
    pub async fn check_quota(&self, user: &User, more: usize) -> Result<()> {
        match self.use_of(user).await? {
            Some((quota, computers, _)) if computers as usize + more > quota.computers as usize => Err(over(
                format_args!("{} computers, the assistant's among them", quota.computers),
                "computers",
            )),
            _ => Ok(()),
        }
    }

    /// Comes before each use of a model. A user can raise their own caps, but not this.
    pub async fn check_spending(&self, user: &User) -> Result<()> {
        match self.use_of(user).await? {
            Some((quota, _, spent)) if spent >= quota.dollars => Err(over(
                format_args!("${:.2} of models a day, and today's is spent", quota.dollars),
                "dollars",
            )),
            _ => Ok(()),
        }
    }

    /// An invited user's quota, computers and dollars spent today. One who is suspended may use nothing.
    async fn use_of(&self, user: &User) -> Result<Option<(Quota, u32, f64)>> {
        let Some(quota) = self.db.quota(user).await? else { return Ok(None) };
        match self.person(&user.0).await? {
            person if person.is_suspended => Err(Error::new(Kind::Forbidden, "this user is suspended")),
            person => Ok(Some((quota, person.computers, person.spent))),
        }
    }

    /// Comes after the new volume's row is written, so that two at once cannot both take the last place.
    pub async fn check_volumes(&self, user: &User) -> Result<()> {
        match self.db.quota(user).await? {
            Some(Quota { volumes, .. }) if self.db.volumes(Some(user)).await?.len() > volumes as usize => {
                Err(over(format_args!("{volumes} volumes"), "volumes"))
            }
            _ => Ok(()),
        }
    }

    /// Comes after the new image's row is written, as for volumes.
    pub async fn check_images(&self, user: &User) -> Result<()> {
        match self.db.quota(user).await? {
            Some(Quota { images, .. }) if self.db.count_images(user).await? > images.into() => {
                Err(over(format_args!("{images} images and snapshots"), "images"))
            }
            _ => Ok(()),
        }
    }

    pub async fn check_shape(&self, user: &User, changes: &Changes) -> Result<()> {
        let Some(Quota { cpus, memory, disk, .. }) = self.db.quota(user).await? else { return Ok(()) };
        if changes.cpus > Some(cpus) {
            Err(over(format_args!("{cpus} cpus for a computer"), "cpus"))
        } else if changes.memory > Some(memory) {
            Err(over(format_args!("{} of memory for a computer", Size(memory)), "memory"))
        } else if changes.disk > Some(disk) {
            Err(over(format_args!("{} of disk for a computer", Size(disk)), "disk"))
        } else {
            Ok(())
        }
    }

    /// For a new computer. A size that was not asked for shrinks, if the usual one is over the quota.
    pub async fn fit_quota(&self, user: &User, changes: &mut Changes) -> Result<()> {
        let Some(Quota { cpus, memory, disk, .. }) = self.db.quota(user).await? else { return Ok(()) };
        let usual = Spec::default().shape;
        changes.cpus = changes.cpus.or((cpus < usual.cpus).then_some(cpus));
        changes.memory = changes.memory.or((memory < usual.memory).then_some(memory));
        changes.disk = changes.disk.or((disk < usual.disk).then_some(disk));
        self.check_shape(user, changes).await
    }

    pub async fn may_use_routes(&self, user: &User) -> Result<bool> {
        Ok(self.db.quota(user).await?.is_none_or(|quota| quota.routes))
    }
}
