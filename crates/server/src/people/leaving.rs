//! Deleting a user with all that they have.
//!
//! They are marked first and their rows go last, so the next start finishes what a crash cut short.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roost_api::people::Person;
use roost_wire::{Context, Error, Kind, Result};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::db::User;
use crate::images::names::Name;
use crate::{App, Boxed};

/// The background work of each user, by id.
#[derive(Default)]
pub struct Tenancies(Mutex<HashMap<String, (CancellationToken, TaskTracker)>>);

pub async fn resume(app: &Arc<App>) -> Result<()> {
    for user in app.db.leaving().await? {
        let app = Arc::clone(app);
        tokio::spawn(async move {
            if let Err(error) = app.erase(&user).await {
                tracing::warn!(user = user.0, "cannot finish deleting a user: {error}");
            }
        });
    }
    Ok(())
}

/// What is already gone need not be removed.
fn gone<T>(removed: Result<T>) -> Result<()> {
    removed.map(drop).or_else(|error| if error.kind == Kind::NotFound { Ok(()) } else { Err(error) })
}

impl App {
    /// For work that would otherwise go on, and write, after its user is deleted.
    pub fn spawn_for(&self, user: &User, work: impl Future<Output = ()> + Send + 'static) {
        let (left, tasks) = self.tenancy(user);
        tasks.spawn(left.run_until_cancelled_owned(work));
    }

    fn tenancy(&self, user: &User) -> (CancellationToken, TaskTracker) {
        self.watch.tenancies.0.lock().entry(user.0.clone()).or_default().clone()
    }

    pub(super) async fn delete_person(self: &Arc<Self>, name_or_id: &str) -> Result<Person> {
        let configuring = self.configuring.lock().await;
        let person = self.person(name_or_id).await?;
        if person.is_owner {
            return Err(
                Error::invalid("the owner cannot be deleted").hint("`roost uninstall` removes everything")
            );
        }
        let user = User(person.id.clone());
        self.db.set_leaving(&user).await?;
        drop(configuring);
        let erased =
            self.erase(&user).await.context(format_args!("{:?} is not wholly deleted yet", person.name));
        erased.hint("they are locked out; delete them again, or the next start will").map(|()| person)
    }

    fn erase<'a>(self: &'a Arc<Self>, user: &'a User) -> Boxed<'a, ()> {
        Box::pin(async move {
            self.cut_off(user).await?;
            self.end_leases(user).await;
            self.remove_connections(user).await?;
            for conversation in self.db.conversations(user).await? {
                gone(self.remove_conversation(user.clone(), &conversation).await)?;
            }
            for image in self.db.images(user, None).await? {
                gone(self.remove_image(user, &Name { image: image.id, tag: None }).await)?;
            }
            for id in self.db.computer_ids(Some(user)).await? {
                gone(self.remove_unsaved(&id).await)?;
            }
            for volume in self.db.volumes(Some(user)).await? {
                gone(self.remove_volume(volume).await)?;
            }
            let (left, tasks) = self.tenancy(user);
            left.cancel();
            tasks.close();
            tasks.wait().await;
            self.forget_observations(user);
            self.erase_memory(user).await?;
            crate::notes::forgot(self, user).await?;
            self.images.uploads.clear(user)?;
            self.db.remove_user(user).await?;
            tracing::info!(user = user.0, "a user was deleted");
            self.sweep_images().await
        })
    }
}
