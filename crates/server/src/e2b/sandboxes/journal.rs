//! A sandbox's recent events and use of the host. Both are kept in memory alone.

use std::collections::VecDeque;
use std::fmt::Display;
use std::time::Duration;

use parking_lot::Mutex;
use roost_api::computer::Shape;
use roost_api::node::{Request, Usage};
use serde_json::{Value, json};

use super::Sandbox;
use crate::App;
use crate::e2b::time::{now_ms, spell};

const MAX_KEPT: usize = 1000;
const MAX_MESSAGE: usize = 300;
const SAMPLE_EVERY: Duration = Duration::from_secs(5);
const FIRST_SAMPLE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Journal {
    events: Mutex<VecDeque<(i64, &'static str, String)>>,
    samples: Mutex<VecDeque<Sample>>,
}

struct Sample {
    at_ms: i64,
    /// How many processors it kept busy since the last one.
    busy: f64,
    usage: Usage,
}

fn keep<T>(all: &Mutex<VecDeque<T>>, new: T) {
    let mut all = all.lock();
    if all.len() == MAX_KEPT {
        all.pop_front();
    }
    all.push_back(new);
}

impl Journal {
    pub fn note(&self, message: impl Display) {
        self.add("info", message);
    }

    pub fn warn(&self, message: impl Display) {
        self.add("warn", message);
    }

    fn add(&self, level: &'static str, message: impl Display) {
        keep(&self.events, (now_ms(), level, message.to_string().chars().take(MAX_MESSAGE).collect()));
    }

    /// In both of E2B's shapes.
    pub fn logs(&self, from_ms: i64, limit: usize) -> (Vec<Value>, Vec<Value>) {
        let shown = |(at, level, message): &(i64, &str, String)| {
            let line = json!({ "level": level, "logger": "roost", "message": message }).to_string();
            let entry = json!({ "timestamp": spell(*at), "level": level, "message": message, "fields": {} });
            (json!({ "timestamp": spell(*at), "line": line }), entry)
        };
        self.events.lock().iter().filter(|(at, ..)| *at >= from_ms).take(limit).map(shown).unzip()
    }

    /// The bounds are seconds.
    pub fn metrics(&self, shape: Shape, within: std::ops::RangeInclusive<i64>) -> Vec<Value> {
        let shown = |Sample { at_ms, busy, usage }: &Sample| {
            json!({
                "timestamp": spell(*at_ms),
                "timestampUnix": at_ms / 1000,
                "cpuCount": shape.cpus,
                "cpuUsedPct": (busy / f64::from(shape.cpus) * 1e4).round().min(1e4) / 100.0,
                "memUsed": usage.memory.min(shape.memory),
                "memTotal": shape.memory,
                "memCache": usage.cache.min(shape.memory),
                "diskUsed": usage.disk,
                "diskTotal": shape.disk,
            })
        };
        self.samples
            .lock()
            .iter()
            .filter(|sample| within.contains(&(sample.at_ms / 1000)))
            .map(shown)
            .collect()
    }
}

impl Sandbox {
    /// Never returns.
    pub(super) async fn keep_sampling(&self, app: &App) {
        let (mut records, mut last) = (self.record.subscribe(), None);
        loop {
            let _ = records.wait_for(|record| record.paused.is_none()).await;
            tokio::time::sleep(if self.journal.samples.lock().is_empty() {
                FIRST_SAMPLE
            } else {
                SAMPLE_EVERY
            })
            .await;
            let usage = app.node.call(&Request::Usage { ids: vec![self.computer.clone()] }).await;
            let (usage, at_ms): (Option<Usage>, _) =
                (usage.ok().and_then(|mut all: Vec<_>| all.pop()), now_ms());
            let before = std::mem::replace(&mut last, usage.as_ref().map(|usage| (at_ms, usage.cpu_ms)));
            if let Some((usage, (then_ms, cpu_ms))) = usage.zip(before) {
                let busy = usage.cpu_ms.saturating_sub(cpu_ms) as f64 / (at_ms - then_ms).max(1) as f64;
                keep(&self.journal.samples, Sample { at_ms, busy, usage });
            }
        }
    }
}
