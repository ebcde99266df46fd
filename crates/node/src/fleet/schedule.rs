//! When each thing is next uploaded, and whose turn it is to work on one.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use parking_lot::Mutex;
use roost_api::node::fleet::Thing;
use tokio::sync::watch;
use tokio::time::Instant;

const LONGEST_RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Schedule {
    table: Mutex<Table>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct Table {
    due: HashMap<Thing, Instant>,
    busy: HashSet<Thing>,
    /// How often in a row, and why last.
    failed: HashMap<Thing, (u32, String)>,
}

/// While it lasts, nobody else uploads, takes or releases the thing.
pub struct Turn<'a> {
    schedule: &'a Schedule,
    pub thing: Thing,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.schedule.table.lock().busy.remove(&self.thing);
        self.schedule.changed.send_replace(());
    }
}

impl Schedule {
    /// An earlier time stands.
    pub fn add(&self, thing: Thing, after: Duration) {
        let Some(at) = Instant::now().checked_add(after) else { return };
        self.table.lock().due.entry(thing).and_modify(|due| *due = at.min(*due)).or_insert(at);
        self.changed.send_replace(());
    }

    pub async fn turn(&self, thing: Thing) -> Turn<'_> {
        let mut changes = self.changed.subscribe();
        while !self.table.lock().busy.insert(thing.clone()) {
            let _ = changes.changed().await;
        }
        Turn { schedule: self, thing }
    }

    /// Waits for the thing that has been due the longest.
    pub async fn next(&self) -> Turn<'_> {
        let mut changes = self.changed.subscribe();
        loop {
            let first = {
                let Table { due, busy, .. } = &mut *self.table.lock();
                let first = due.iter().filter(|(thing, _)| !busy.contains(thing)).min_by_key(|(_, at)| **at);
                match first.map(|(thing, at)| (thing.clone(), *at)) {
                    Some((thing, at)) if at <= Instant::now() => {
                        due.remove(&thing);
                        busy.insert(thing.clone());
                        return Turn { schedule: self, thing };
                    }
                    first => first.map(|(_, at)| at),
                }
            };
            match first {
                Some(at) => drop(tokio::time::timeout_at(at, changes.changed()).await),
                None => drop(changes.changed().await),
            }
        }
    }

    pub fn succeeded(&self, thing: &Thing) {
        self.table.lock().failed.remove(thing);
    }

    /// Has it tried again. Returns how often it has failed in a row.
    pub fn failed(&self, thing: &Thing, why: String) -> u32 {
        let mut table = self.table.lock();
        let count = table.failed.get(thing).map_or(1, |(count, _)| count + 1);
        table.failed.insert(thing.clone(), (count, why));
        drop(table);
        self.add(thing.clone(), LONGEST_RETRY.min(Duration::from_secs(1 << count.min(8))));
        count
    }

    /// How many things have failed or waited for longer than `patience`, and one reason.
    pub fn overdue(&self, patience: Duration) -> (usize, Option<String>) {
        let Table { due, failed, .. } = &*self.table.lock();
        let late = due.iter().filter(|(thing, at)| at.elapsed() > patience && !failed.contains_key(thing));
        (late.count() + failed.len(), failed.values().next().map(|(_, why)| why.clone()))
    }
}
