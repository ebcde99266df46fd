//! The history of load and cost. It is sampled each minute while anything runs, and not at all otherwise.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use roost_api::computer;
use roost_api::node::{Request, Usage};
use roost_telemetry::overview::{LoadPoint, Overview};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::{Mutex, Notify};

use super::Watch;
use crate::db::egress::MICROS;
use crate::db::operate::Sample;
use crate::http::Shared;
use crate::http::extract::{Answer, Asked};
use crate::people::Admin;
use crate::{App, Boxed};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const KEPT_HOURS: u64 = 90 * 24;
const MAX_POINTS: u64 = 300;
/// So many ids fit in one message.
const MEASURED_AT_ONCE: usize = 1000;

#[derive(Default)]
pub struct Load {
    stirred: Notify,
    /// Spent since the last sample.
    pub micros: AtomicU64,
    /// Each running computer's processor time at the last sample, if there was one.
    cpu_ms: Mutex<Option<HashMap<String, u64>>>,
}

/// The computers as they are now.
pub struct Census {
    pub states: Vec<computer::State>,
    pub running: Vec<Usage>,
}

impl Census {
    pub fn count(&self, state: computer::State) -> u64 {
        self.states.iter().filter(|other| **other == state).count() as u64
    }

    pub fn memory(&self) -> u64 {
        self.running.iter().map(|usage| usage.memory).sum()
    }
}

impl Watch {
    /// Something has happened that may start a computer, or cost money.
    pub fn stir(&self) {
        self.load.stirred.notify_one();
    }
}

pub async fn keep(app: Arc<App>) {
    loop {
        match app.sample_load().await {
            Ok(Sample { running: 0, .. }) => app.watch.load.stirred.notified().await,
            Ok(_) => {}
            Err(error) => tracing::debug!("cannot sample the load: {error}"),
        }
        // On the minute, so that each step of a plot has as many samples as the next.
        tokio::time::sleep(Duration::from_secs(MINUTE - roost_api::now() % MINUTE)).await;
    }
}

impl App {
    pub(super) fn census(&self) -> Boxed<'_, Census> {
        Box::pin(async move {
            let (all, mut running) = (self.node_computers().await?, Vec::new());
            let ids = all.values().filter(|it| it.state == computer::State::Running).map(|it| it.id.clone());
            for ids in ids.collect::<Vec<_>>().chunks(MEASURED_AT_ONCE) {
                running.extend(self.node.call::<Vec<Usage>>(&Request::Usage { ids: ids.into() }).await?);
            }
            Ok(Census { states: all.values().map(|it| it.state).collect(), running })
        })
    }

    async fn sample_load(&self) -> Result<Sample> {
        let load = &self.watch.load;
        let mut last = load.cpu_ms.lock().await;
        let census = self.census().await?;
        // A machine that has started again counts from nothing.
        let since = |last: &HashMap<String, u64>, Usage { id, cpu_ms, .. }: &Usage| {
            cpu_ms - last.get(id).copied().filter(|last| last <= cpu_ms).unwrap_or(0)
        };
        let sample = Sample {
            at: roost_api::now(),
            cpu_ms: last.as_ref().map_or(0, |last| census.running.iter().map(|it| since(last, it)).sum()),
            micros: load.micros.load(Ordering::Relaxed),
            memory: census.memory(),
            running: census.count(computer::State::Running),
            asleep: census.count(computer::State::Asleep),
        };
        self.db.add_sample(sample, sample.at - KEPT_HOURS * HOUR).await?;
        load.micros.fetch_sub(sample.micros, Ordering::Relaxed);
        *last = Some(census.running.into_iter().map(|usage| (usage.id, usage.cpu_ms)).collect());
        Ok(sample)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Period {
    /// 24 unless given, and at most 2,160.
    hours: Option<u64>,
}

pub async fn overview(State(app): Shared, _: Admin, Asked(period): Asked<Period>) -> Answer<Json<Overview>> {
    let hours = period.hours.unwrap_or(24);
    if !(1..=KEPT_HOURS).contains(&hours) {
        return Err(Error::invalid(format_args!("the history covers 1 to {KEPT_HOURS} hours")).into());
    }
    // It is seen through, or what it has stored could be counted twice.
    let sampler = Arc::clone(&app);
    let now = tokio::spawn(async move { sampler.sample_load().await }).await??.at;
    let step = (hours * HOUR).div_ceil(MAX_POINTS).next_multiple_of(MINUTE);
    let from = (now - hours * HOUR) / step * step + step;
    let (samples, asleep) = (app.db.samples(from, step).await?, app.db.asleep_before(from).await?);
    let spenders = app.db.spenders((from / (24 * HOUR)) as i64).await?;
    Ok(Json(Overview { step, points: points(&samples, asleep, from..=now, step), spenders }))
}

/// In a step that has no sample nothing ran, and as many slept as before it.
fn points(
    samples: &[Sample],
    mut asleep: u64,
    times: std::ops::RangeInclusive<u64>,
    step: u64,
) -> Vec<LoadPoint> {
    let (mut samples, now) = (samples.iter().peekable(), *times.end());
    let point = |at| {
        let sample = samples.next_if(|sample| sample.at < at + step).copied();
        let Sample { cpu_ms, micros, memory, running, .. } = sample.unwrap_or_default();
        asleep = sample.map_or(asleep, |sample| sample.asleep);
        // The first sample of a step looks back a minute.
        let cpus = cpu_ms as f64 / 1000.0 / step.min(now - at + MINUTE) as f64;
        LoadPoint { at, cpus, memory, running, asleep, cost: micros as f64 / MICROS }
    };
    times.step_by(step as usize).map(point).collect()
}
