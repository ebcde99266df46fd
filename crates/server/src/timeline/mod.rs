//! When the timeline and the threads are written: once things are quiet, and when a period is over.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use futures_util::FutureExt;
use roost_memory::timeline::{Coarsened, Coarsener, Model, TimelineProgress, feed};
use roost_wire::{Kind, Result};
use tokio::sync::{Mutex, Notify, OwnedMutexGuard, watch};
use tokio::time::{sleep, timeout};

use crate::App;
use crate::db::User;

/// A conversation makes one commit when it pauses, or one in each `LONGEST`.
const QUIET: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(10 * 60);
const RETRY: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct Timelines(parking_lot::Mutex<HashMap<String, Arc<Timeline>>>);

#[derive(Default)]
struct Timeline {
    nudged: Notify,
    feeding: Arc<Mutex<()>>,
    coarsener: Mutex<Coarsener>,
}

pub async fn start(app: &Arc<App>) -> Result<()> {
    let users = app.db.users().await?;
    users.iter().filter(|user| app.memory_folder(user).exists()).for_each(|user| nudge(app, user));
    Ok(())
}

/// Starts keeping this user's timeline, with a look at what there is to write.
pub fn nudge(app: &Arc<App>, user: &User) {
    timeline_of(app, user).nudged.notify_one();
}

pub fn model_changed(app: &App) {
    app.timelines.0.lock().values().for_each(|timeline| timeline.nudged.notify_one());
}

/// While this is held, no observation is on its way into the memory.
pub async fn hold(app: &Arc<App>, user: &User) -> OwnedMutexGuard<()> {
    Arc::clone(&timeline_of(app, user).feeding).lock_owned().await
}

/// Writes all that can be written now, without waiting for quiet.
pub async fn catch_up(app: &Arc<App>, user: &User) -> Result<TimelineProgress> {
    app.observations(user).stored().await?;
    let (events, Coarsened { written, waiting, .. }) = timeline_of(app, user).write(app, user).await?;
    nudge(app, user);
    Ok(TimelineProgress { events, summaries: written, waiting })
}

fn timeline_of(app: &Arc<App>, user: &User) -> Arc<Timeline> {
    let new = || {
        let timeline = Arc::<Timeline>::default();
        let keep = Arc::clone(&timeline).keep(Arc::clone(app), user.clone());
        app.spawn_for(user, app.closing.clone().run_until_cancelled_owned(keep).map(drop));
        timeline
    };
    Arc::clone(app.timelines.0.lock().entry(user.0.clone()).or_insert_with(new))
}

impl Timeline {
    async fn keep(self: Arc<Self>, app: Arc<App>, user: User) {
        let (mut pause, mut observed) = (None, app.observations(&user).watch());
        loop {
            tokio::select! {
                () = sleep(pause.unwrap_or_default()), if pause.is_some() => {}
                () = self.stirred(&mut observed) => {
                    let quiet = async { while timeout(QUIET, self.stirred(&mut observed)).await.is_ok() {} };
                    let _ = timeout(LONGEST, quiet).await;
                }
            }
            pause = self.write_and_plan(&app, &user).await.unwrap_or_else(|error| {
                tracing::warn!("the timeline will be tried again in an hour: {error}");
                Some(RETRY)
            });
        }
    }

    async fn stirred(&self, observed: &mut watch::Receiver<u64>) {
        tokio::select! {
            () = self.nudged.notified() => {}
            Ok(()) = observed.changed() => {}
        }
    }

    /// Says how long there is nothing to do for, unless that is until something happens.
    async fn write_and_plan(&self, app: &Arc<App>, user: &User) -> Result<Option<Duration>> {
        match self.write(app, user).await?.1 {
            // No model is set.
            Coarsened { waiting: Some(error), .. } if error.kind == Kind::Conflict => Ok(None),
            Coarsened { waiting: Some(error), .. } => Err(error),
            Coarsened { next, .. } => {
                let now = wall_clock(app, user).await?;
                Ok(next.map(|next| (next - now).to_std().unwrap_or_default()))
            }
        }
    }

    async fn write(&self, app: &Arc<App>, user: &User) -> Result<(usize, Coarsened)> {
        let (memory, observations) = (app.memory(user).await?, app.observations(user));
        let events = {
            let _feeding = self.feeding.lock().await;
            feed(&memory, &observations, app.zone(user).await?).await?
        };
        let mut coarsener = self.coarsener.lock().await;
        Ok((events, coarsener.run(&memory, &Theirs(app, user), wall_clock(app, user).await?).await?))
    }
}

async fn wall_clock(app: &App, user: &User) -> Result<chrono::NaiveDateTime> {
    let zone = app.zone(user).await?;
    Ok(Utc::now().with_timezone(&zone).naive_local())
}

struct Theirs<'a>(&'a Arc<App>, &'a User);

#[async_trait::async_trait]
impl Model for Theirs<'_> {
    async fn ask(&self, system: &str, prompt: &str) -> Result<String> {
        self.0.ask_model(self.1, system, prompt).await
    }
}
