//! Machines that are made from a template before anyone asks.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use roost_wire::Result;
use tokio::sync::Notify;

use crate::folder::Folder;
use crate::launch::{Disk, Staged};
use crate::machine::Machine;
use crate::template::{Templates, Wanted};
use crate::{HEAD_START, blocking};

/// Tenths of a second. A start may be waiting for an image's build.
const MAX_WAITS: u32 = 100;

/// How far a pool takes its machines.
#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    Running,
    Staged,
}

pub enum Ready {
    Running(Machine),
    Staged(Staged),
}

impl Ready {
    pub fn folder(&self) -> &Folder {
        let (Self::Running(machine) | Self::Staged(Staged { machine, .. })) = self;
        &machine.folder
    }

    pub fn is_running(&self) -> bool {
        matches!(self, Self::Running(_))
    }

    pub async fn start(self) -> Result<Machine> {
        match self {
            Self::Running(machine) => Ok(machine),
            Self::Staged(staged) => staged.start().await,
        }
    }
}

/// Machines of one kind that belong to nobody yet.
pub struct Pool {
    pub wanted: Wanted,
    pub readiness: Readiness,
    size: usize,
    ready: Mutex<VecDeque<Ready>>,
    pub taken: Notify,
}

impl Pool {
    pub fn new(wanted: Wanted, readiness: Readiness, size: usize) -> Self {
        Self { wanted, readiness, size, ready: Mutex::default(), taken: Notify::new() }
    }

    pub fn count(&self) -> usize {
        self.ready.lock().len()
    }

    pub fn take(&self) -> Option<Ready> {
        self.taken.notify_one();
        self.ready.lock().pop_front()
    }

    pub async fn drain(&self) {
        while let Some(ready) = self.take() {
            let _ = discard(ready.folder().clone()).await;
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
                tokio::time::sleep(HEAD_START).await;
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
        let ready = match self.make(templates, &folder).await {
            Ok(ready) => ready,
            Err(error) => return discard(folder).await.and(Err(error)),
        };
        // The pool may have been drained for new skills in the meantime.
        if let current = templates.skills.lock()
            && *current == skills
        {
            self.ready.lock().push_back(ready);
            return Ok(());
        }
        discard(folder).await
    }

    /// Its timeline is left empty, since nobody waited for those steps.
    async fn make(&self, templates: &Templates, folder: &Folder) -> Result<Ready> {
        if self.readiness == Readiness::Staged {
            let template = templates.restorable(&self.wanted).await?;
            let mut staged = Staged::copy_of(&templates.host, &template, Disk::Copied, folder).await?;
            staged.machine.timeline.clear();
            templates.host.spares.refill_soon(staged.machine.is_vm());
            return Ok(Ready::Staged(staged));
        }
        let mut machine = templates.instantiate(&self.wanted, folder).await?;
        machine.warm_up(self.wanted.image.settings.defaults.clone()).await?;
        machine.timeline.clear();
        Ok(Ready::Running(machine))
    }
}

async fn discard(folder: Folder) -> Result<()> {
    blocking(move || folder.delete()).await
}
