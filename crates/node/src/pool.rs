//! The pool of machines that are already restored from the default template.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use roost_wire::Result;
use tokio::sync::Notify;

use crate::blocking;
use crate::folder::Folder;
use crate::machine::Machine;
use crate::template::{Templates, Wanted};

/// Tenths of a second. A start may be waiting for an image's build.
const MAX_WAITS: u32 = 100;

/// Machines of the default kind that are running and belong to nobody yet.
pub struct Pool {
    pub wanted: Wanted,
    size: usize,
    ready: Mutex<VecDeque<Machine>>,
    pub taken: Notify,
}

impl Pool {
    pub fn new(wanted: Wanted, size: usize) -> Self {
        Self { wanted, size, ready: Mutex::default(), taken: Notify::new() }
    }

    pub fn count(&self) -> usize {
        self.ready.lock().len()
    }

    pub fn take(&self) -> Option<Machine> {
        self.taken.notify_one();
        self.ready.lock().pop_front()
    }

    pub async fn drain(&self) {
        while let Some(machine) = self.take() {
            let _ = discard(machine).await;
        }
    }

    /// Keeps the pool full while `has_room` says so. Computers that are waited for go first. Never returns.
    pub async fn refill(
        &self,
        templates: &Templates,
        has_room: impl Fn() -> bool,
        is_busy: impl Fn() -> bool,
    ) {
        let mut waits = 0;
        loop {
            if self.count() >= self.size {
                self.taken.notified().await;
                // The computer just claimed gets the processors for its first command.
                tokio::time::sleep(Duration::from_millis(100)).await;
                waits = 0;
            } else if is_busy() && waits < MAX_WAITS {
                waits += 1;
                tokio::time::sleep(Duration::from_millis(100)).await;
            } else if !has_room() {
                tokio::time::sleep(Duration::from_secs(5)).await;
            } else if let Err(error) = self.add(templates).await {
                tracing::warn!("cannot refill the pool: {error}");
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        }
    }

    pub async fn add(&self, templates: &Templates) -> Result<()> {
        let (folder, skills) =
            (Folder::create(&templates.host.config.root)?, templates.skills.lock().clone());
        let mut machine = match templates.instantiate(&self.wanted, &folder).await {
            Ok(machine) => machine,
            Err(error) => return blocking(move || folder.delete()).await.and(Err(error)),
        };
        if let Err(error) = machine.warm_up(self.wanted.image.settings.defaults.clone()).await {
            return discard(machine).await.and(Err(error));
        }
        machine.timeline.clear();
        // The pool may have been drained for new skills in the meantime.
        if let current = templates.skills.lock()
            && *current == skills
        {
            self.ready.lock().push_back(machine);
            return Ok(());
        }
        discard(machine).await
    }
}

async fn discard(mut machine: Machine) -> Result<()> {
    machine.halt().await?;
    blocking(move || machine.folder.delete()).await
}
