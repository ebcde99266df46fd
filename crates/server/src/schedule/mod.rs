//! Reminders and repeating jobs, which wake the assistant.
//!
//! A firing is stored in the conversation under its schedule and its time, and only then does the schedule
//! move on. A crash in between repeats the first step, which changes nothing.

mod alarm;
mod routes;
mod timing;
mod tools;

use std::sync::Arc;

use chrono_tz::Tz;
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::{Mutex, Notify};

use self::alarm::Alarm;
pub use self::routes::routes;
pub use self::timing::Timing;
use self::timing::{NewSchedule, local};
pub use self::tools::tools;
use crate::App;
use crate::db::User;
use crate::db::schedule::Scheduled;

const MAX_SCHEDULES: i64 = 1000;
const MAX_TEXT: usize = 8000;
/// Seconds, after a firing could not be stored.
const RETRY: i64 = 30;
/// Seconds, beyond which the assistant is told that a firing is late.
const LATE: i64 = 120;

#[derive(Default)]
pub struct Schedules {
    changed: Notify,
    /// Held from reading a schedule and its user's zone until its next time is stored.
    pub moving: Mutex<()>,
}

impl Schedules {
    pub fn look_again(&self) {
        self.changed.notify_one();
    }
}

#[derive(Serialize, JsonSchema)]
struct Schedule {
    id: String,
    text: String,
    /// In words. It is null for one that fires once.
    repeats: Option<String>,
    zone: String,
    next_at: i64,
    /// The next three times, on the clock of that zone.
    upcoming: Vec<String>,
}

fn now() -> i64 {
    roost_api::now() as i64
}

fn spelled(instant: i64, zone: Tz) -> String {
    local(instant, zone).format("%a %F %R %:z").to_string()
}

fn shown(Scheduled { id, text, timing, next_at, .. }: Scheduled, users_zone: Tz) -> Schedule {
    let zone = timing.zone(users_zone);
    let times = std::iter::successors(Some(next_at), |last| timing.next(*last, zone));
    let upcoming = times.take(3).map(|time| spelled(time, zone)).collect();
    Schedule { id, text, repeats: timing.in_words(zone), zone: zone.name().to_owned(), next_at, upcoming }
}

pub async fn start(app: &Arc<App>) -> Result<()> {
    let (app, alarm) = (Arc::clone(app), Alarm::new()?);
    tokio::spawn(async move {
        loop {
            let next = app.fire_due().await.unwrap_or_else(|error| {
                tracing::warn!("cannot read the schedules: {error}");
                Some(now() + RETRY)
            });
            let waited = tokio::select! {
                () = app.schedules.changed.notified() => Ok(()),
                rang = alarm.wait_until(next) => rang,
            };
            if let Err(error) = waited {
                return tracing::error!("schedules have stopped: {error}");
            }
        }
    });
    Ok(())
}

impl App {
    /// Returns when to look again.
    async fn fire_due(self: &Arc<Self>) -> Result<Option<i64>> {
        let (_moving, now, mut retry) = (self.schedules.moving.lock().await, now(), None);
        for due in self.db.due_schedules(now).await? {
            if let Err(error) = self.fire(&due, now).await {
                tracing::warn!("cannot fire the schedule {}: {error}", due.id);
                retry = Some(now + RETRY);
            }
        }
        Ok(self.db.first_schedule_after(now).await?.into_iter().chain(retry).min())
    }

    /// However many times were missed, it fires once.
    async fn fire(
        self: &Arc<Self>,
        Scheduled { id, user, text, timing, next_at }: &Scheduled,
        now: i64,
    ) -> Result<()> {
        let zone = timing.zone(self.zone(user).await?);
        let repeats = timing.in_words(zone).map(|words| format!(" ({words})")).unwrap_or_default();
        let mut told = format!("{text}\n\nSchedule {id}{repeats}, due {}.", spelled(*next_at, zone));
        if now - next_at > LATE {
            told += &format!(
                " It is late, for it is now {}. Times missed since then are not repeated.",
                spelled(now, zone)
            );
        }
        self.wake_assistant(user, &format!("schedule {id} {next_at}"), "schedule", &told).await?;
        match timing.next(now, zone) {
            Some(next) => self.db.move_schedule(id, next).await,
            None => self.db.remove_schedule(user, id).await.map(drop),
        }
    }

    /// The same `once` makes one schedule, however often it is given.
    async fn add_schedule(&self, user: &User, once: &str, new: NewSchedule) -> Result<Schedule> {
        let text = new.text.trim().to_owned();
        if !(1..=MAX_TEXT).contains(&text.chars().count()) {
            return Err(Error::invalid(format_args!("a schedule's text has 1 to {MAX_TEXT} characters"))
                .hint("put long instructions in a note, and name that"));
        }
        let _moving = self.schedules.moving.lock().await;
        let zone = self.zone(user).await?;
        let (timing, next_at) = Timing::new(&new, zone, now())?;
        let id = format!("{:.12}", roost_wire::sha256(format!("{} {once}", user.0)));
        let new = Scheduled { id, user: user.clone(), text, timing, next_at };
        if !self.db.add_schedule(&new, MAX_SCHEDULES).await? {
            return Err(Error::conflict(format_args!("a user may have {MAX_SCHEDULES} schedules"))
                .hint("cancel some"));
        }
        self.schedules.look_again();
        Ok(shown(new, zone))
    }

    async fn list_schedules(&self, user: &User) -> Result<Vec<Schedule>> {
        let zone = self.zone(user).await?;
        Ok(self.db.schedules(user).await?.into_iter().map(|scheduled| shown(scheduled, zone)).collect())
    }

    async fn cancel_schedule(&self, user: &User, id: &str) -> Result<()> {
        let _moving = self.schedules.moving.lock().await;
        self.db.remove_schedule(user, id).await?.then_some(()).ok_or_else(|| {
            Error::not_found(format_args!("there is no schedule `{id:.70}`"))
                .hint("it may have fired; `tools schedule list` shows those that are left")
        })
    }

    /// Each keeps the day and time that it was next due, on the new clock. So a journey east skips
    /// none, and a journey west repeats none. The caller holds `moving`.
    pub async fn move_schedules(&self, user: &User, from: Tz, to: Tz) -> Result<()> {
        for Scheduled { id, timing, next_at, .. } in self.db.schedules(user).await? {
            if let Some(moved) = timing.moved(next_at, from, to, now()) {
                self.db.move_schedule(&id, moved).await?;
            }
        }
        self.schedules.look_again();
        Ok(())
    }
}
