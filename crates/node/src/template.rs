//! Templates, each booted once and saved, and the pool of machines already restored from one.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_api::computer::{Backend as Kind, Shape};
use roost_images::Image;
use roost_wire::{Context, Result};
use tokio::sync::{Notify, OnceCell};

use crate::folder::Folder;
use crate::host::{Host, Plan};
use crate::machine::Machine;
use crate::snapshot::{Blueprint, Snapshot};
use crate::{blocking, disk, files};

/// What a create asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wanted {
    pub backend: Kind,
    pub image: &'static str,
    pub shape: Shape,
}

pub struct Templates {
    host: Arc<Host>,
    known: Mutex<HashMap<Wanted, Arc<OnceCell<Snapshot>>>>,
    /// The disk of skills that the known ones were built with.
    skills: Mutex<Option<String>>,
}

impl Templates {
    pub fn new(host: Arc<Host>) -> Self {
        Self { host, known: Mutex::default(), skills: Mutex::default() }
    }

    /// Forgets every template if this is another disk, and returns whether it is.
    pub fn expect_skills(&self, disk: Option<String>) -> bool {
        let mut skills = self.skills.lock();
        let is_new = *skills != disk;
        if is_new {
            *skills = disk;
            self.known.lock().clear();
        }
        is_new
    }

    pub async fn get(&self, wanted: &Wanted) -> Result<Snapshot> {
        let cell = Arc::clone(self.known.lock().entry(wanted.clone()).or_default());
        let template = cell.get_or_try_init(|| self.find_or_build(wanted)).await?;
        template.touch();
        Ok(template.clone())
    }

    /// A new machine in `folder`. A template that no longer restores is built again.
    pub async fn instantiate(&self, wanted: &Wanted, folder: &Folder) -> Result<Machine> {
        let template = self.get(wanted).await?;
        if template.ready().is_ok() && template.disk().exists() {
            return Machine::copy_of(&self.host, &template, folder).await;
        }
        self.known.lock().remove(wanted);
        Machine::copy_of(&self.host, &self.get(wanted).await?, folder).await
    }

    pub fn all(&self) -> Vec<Snapshot> {
        let folder = self.host.config.root.join("templates");
        files::list(&folder).into_iter().map(|name| Snapshot::at(folder.join(name))).collect()
    }

    async fn find_or_build(&self, wanted: &Wanted) -> Result<Snapshot> {
        let backend = self.host.usable(wanted.backend).await?;
        let plan = self.host.plan(&*backend, Image::named(wanted.image)?, None, wanted.shape).await?;
        let template = Snapshot::at(self.host.config.root.join("templates").join(name(&plan.blueprint)?));
        if template.ready().is_err() || !template.disk().exists() {
            tracing::info!("saving a template of {} on {}", wanted.image, wanted.backend);
            let folder = Folder::create(&self.host.config.root)?;
            let built = self.build(plan, &folder, template.clone()).await;
            blocking(move || folder.delete()).await?;
            built.context(format_args!("cannot start a computer on {}", wanted.backend))?;
        }
        Ok(template)
    }

    async fn build(&self, plan: Plan, folder: &Folder, template: Snapshot) -> Result<()> {
        let (path, size) = (folder.disk(), plan.blueprint.shape.disk);
        blocking(move || disk::create(&path, size)).await?;
        let backend = self.host.backend(plan.blueprint.backend).await?;
        let mut machine =
            Machine::boot(&self.host, backend, folder, plan, self.host.config.boot_deadline).await?;
        let draft = Snapshot::at(folder.scratch());
        let save = async {
            machine.warm_up().await?;
            machine.pause().await?;
            machine.save_with_disk(&draft).await
        };
        let saved = save.await;
        machine.halt().await.and(saved)?;
        blocking(move || {
            draft.make_durable()?;
            files::remove(template.path())?;
            fs::create_dir_all(template.path())?;
            Ok(fs::rename(draft.path(), template.path())?)
        })
        .await
    }
}

/// A restored guest also depends on the host's processor, which may change between two boots.
fn name(blueprint: &Blueprint) -> Result<String> {
    let described = fs::read_to_string("/proc/cpuinfo")?;
    let features = described.lines().find(|line| line.starts_with("flags") || line.starts_with("Features"));
    let digest =
        aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, &serde_json::to_vec(&(blueprint, features))?);
    Ok(hex::encode(&digest.as_ref()[..8]))
}

/// Machines of the default kind that are running and belong to nobody yet.
pub struct Pool {
    pub wanted: Wanted,
    size: usize,
    ready: Mutex<VecDeque<Machine>>,
    taken: Notify,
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

    /// Keeps the pool full while `has_room` says so. Never returns.
    pub async fn refill(&self, templates: &Templates, has_room: impl Fn() -> bool) {
        loop {
            if self.count() >= self.size {
                self.taken.notified().await;
                // The computer just claimed gets the processors for its first command.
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
        if let Err(error) = machine.warm_up().await {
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

pub async fn discard(mut machine: Machine) -> Result<()> {
    machine.halt().await?;
    blocking(move || machine.folder.delete()).await
}
