//! One move, or removal, of a thing at a time. Computers' turns are taken before their volumes'.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roost_api::node::fleet::Thing;
use tokio::sync::OwnedMutexGuard;

#[derive(Default)]
pub struct Turns(Mutex<HashMap<Thing, Arc<tokio::sync::Mutex<()>>>>);

pub struct Turn<'a> {
    turns: &'a Turns,
    thing: Thing,
    guard: Option<OwnedMutexGuard<()>>,
}

impl Turns {
    pub async fn take(&self, thing: &Thing) -> Turn<'_> {
        let mut turn = Turn { turns: self, thing: thing.clone(), guard: None };
        let lock = Arc::clone(self.0.lock().entry(thing.clone()).or_default());
        turn.guard = Some(lock.lock_owned().await);
        turn
    }

    /// In one order, so that two callers cannot wait for each other.
    pub async fn take_all(&self, mut things: Vec<Thing>) -> Vec<Turn<'_>> {
        things.sort();
        things.dedup();
        let mut turns = Vec::new();
        for thing in &things {
            turns.push(self.take(thing).await);
        }
        turns
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut all = self.turns.0.lock();
        self.guard = None;
        if all.get(&self.thing).is_some_and(|lock| Arc::strong_count(lock) == 1) {
            all.remove(&self.thing);
        }
    }
}
