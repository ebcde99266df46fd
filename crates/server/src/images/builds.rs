//! The life of a build: opened, started once, and ended as ready or as an error.

use std::sync::Arc;

use parking_lot::Mutex;
use roost_api::computer::{Changes, Spec};
use roost_api::image::{Level, Line, Order, Recipe, Stack};
use roost_wire::{Error, Kind, Result};
use tokio_util::sync::CancellationToken;

use super::log::Log;
use super::names::{self, DEFAULT_TAG, Name};
use super::work::Work;
use crate::db::User;
use crate::db::images::{Build, Details};
use crate::{App, Boxed};

const MAX_STEPS: usize = 500;
pub const MAX_TAGS: usize = 100;
/// Those that wait for their turn count.
const MAX_RUNNING: usize = 100;

#[derive(Default)]
pub struct Running {
    pub(super) log: Log,
    /// What it has made or is using, which a sweep must leave.
    pub(super) claimed: Mutex<Vec<String>>,
    pub(super) doomed: CancellationToken,
}

/// Whose conventions a build follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// Steps run as root in `/`, until they say otherwise.
    Docker,
    /// Every image has `user`, whose steps run in their home. Naming a user adds them.
    E2b,
}

impl App {
    /// Only a snapshot may go without a name.
    pub async fn open_build(&self, user: &User, name: Option<&Name>, mut details: Details) -> Result<Build> {
        Changes { cpus: details.cpus, memory: details.memory, ..Changes::default() }
            .applied_to(&Spec::default())?;
        if let Some(name) = name
            && self.is_stock(&name.image).await?
        {
            return Err(Error::invalid(format_args!("{} is the name of a stock image", name.image))
                .hint("choose another"));
        }
        details.tags =
            checked_tags(name.and_then(|name| name.tag.as_ref()).into_iter().chain(&details.tags))?;
        if details.tags.is_empty() {
            details.tags.push(DEFAULT_TAG.to_owned());
        }
        let name = name.map(|name| &*name.image);
        let is_new =
            name.is_none() || self.db.images(user, name).await?.iter().all(|it| it.builds.is_empty());
        let build = self.db.add_build(user, name, details).await?;
        if is_new && let Err(over) = self.check_images(user).await {
            return self.db.remove_image(&build.image).await.and(Err(over));
        }
        Ok(build)
    }

    /// The build then goes on by itself.
    pub fn start_build<'a>(
        self: &'a Arc<Self>,
        user: &'a User,
        mut build: Build,
        recipe: Recipe,
        manner: Manner,
    ) -> Boxed<'a, ()> {
        Box::pin(async move {
            if !(1..=MAX_STEPS).contains(&recipe.stages.iter().map(|stage| 1 + stage.steps.len()).sum()) {
                return Err(Error::invalid(format_args!("a build has from 1 to {MAX_STEPS} steps")));
            }
            if self.images.running.lock().len() >= MAX_RUNNING {
                return Err(Error::new(
                    Kind::Exhausted,
                    format_args!("{MAX_RUNNING} builds are already under way"),
                ));
            }
            self.db.begin_build(&build.id).await?;
            let (app, user, running) = (Arc::clone(self), user.clone(), Arc::<Running>::default());
            self.images.running.lock().insert(build.id.clone(), Arc::clone(&running));
            tokio::spawn(async move {
                let work = async {
                    if app.images.turns.available_permits() == 0 {
                        running.log.say(Level::Info, "waiting for another build to end");
                    }
                    let _turn = app.images.turns.acquire().await?;
                    Work::new(&app, &user, &running, manner, &build.details)
                        .await?
                        .follow(recipe, &mut build)
                        .await
                };
                let made = running.doomed.run_until_cancelled(Box::pin(work)).await;
                let made = made.unwrap_or_else(|| Err(Error::not_found("the image was removed")));
                if let Err(error) = app.end_build(&mut build, &made, &running.log).await {
                    tracing::warn!("cannot end the build {}: {error}", build.id);
                }
                app.images.running.lock().remove(&build.id);
                app.tidy_images().await;
            });
            Ok(())
        })
    }

    /// An image of the computer as it is now.
    pub async fn snapshot(
        &self,
        user: &User,
        computer: &str,
        name: Option<&Name>,
        details: Details,
        with_memory: bool,
    ) -> Result<Build> {
        let mut build = self.open_build(user, name, details).await?;
        self.db.begin_build(&build.id).await?;
        let made = self
            .about_images(Order::Snapshot {
                computer: computer.to_owned(),
                id: build.id.clone(),
                with_memory,
            })
            .await;
        match made {
            Ok(_) => self.end_build(&mut build, &made, &Log::default()).await.map(|()| build),
            Err(error) => {
                self.db.remove_build(&build.id).await.and(self.sweep_images().await).and(Err(error))
            }
        }
    }

    async fn end_build(&self, build: &mut Build, made: &Result<Stack>, log: &Log) -> Result<()> {
        let details = &mut build.details;
        match made {
            Ok(Stack { size, settings, .. }) => {
                (details.size, details.cpus, details.memory) = (*size, settings.cpus, settings.memory)
            }
            Err(error) => details.error = Some(error.clone()),
        }
        self.db.end_build(build, &log.lines(0, usize::MAX)).await
    }

    /// With up to `limit` of the lines that follow the first `after`.
    pub async fn watch_build(
        &self,
        user: &User,
        id: &str,
        after: usize,
        limit: usize,
    ) -> Result<(Build, Vec<Line>)> {
        let running = self.images.running.lock().get(id).cloned();
        let (build, stored) = self.db.build(user, id).await?;
        let stored = || stored.into_iter().skip(after).take(limit).collect();
        Ok((build, running.map_or_else(stored, |running| running.log.lines(after, limit))))
    }
}

/// In order, and each once.
pub fn checked_tags<'a>(tags: impl IntoIterator<Item = &'a String>) -> Result<Vec<String>> {
    let mut checked = Vec::new();
    for tag in tags {
        let tag = names::tag(tag)?;
        if !checked.contains(&tag) {
            checked.push(tag);
        }
        if checked.len() > MAX_TAGS {
            return Err(Error::invalid(format_args!("at most {MAX_TAGS} tags are given at once")));
        }
    }
    Ok(checked)
}
