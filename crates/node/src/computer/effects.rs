//! What each effect of the state machine does. Each may be interrupted anywhere, and repeated.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use roost_api::computer::Step;
use roost_api::image::Stack;
use roost_wire::guest::BootTimes;
use roost_wire::{Context, Error, Result};

use super::Source;
use super::driver::Driver;
use super::record::{Boot, Record};
use super::state::{Effect, Event, State};
use crate::host::Plan;
use crate::launch::Staged;
use crate::machine::Machine;
use crate::{blocking, disk, files};

impl Driver {
    pub async fn perform(&mut self, effect: Effect) -> Result<Event> {
        if self.doomed.is_cancelled() && matches!(effect, Effect::Create | Effect::Boot | Effect::Restore) {
            return Err(super::removed());
        }
        match effect {
            Effect::Create => self.create().await,
            Effect::Boot => {
                self.boot(None).await.inspect_err(|error| self.record.note = Some(error.to_string()))
            }
            Effect::Restore => self.restore().await.inspect_err(|error| self.lost(error)),
            Effect::Resume => self.resume().await.inspect_err(|error| self.lost(error)),
            Effect::Save => return self.save().await,
            Effect::Copy => self.save_elsewhere().await,
            Effect::Swap => self.swap().await,
            Effect::ShutDown => self.shut_down().await,
            Effect::Halt => self.halt().await,
            Effect::Discard => {
                self.halt().await?;
                let snapshot = self.folder.snapshot();
                blocking(move || files::remove(snapshot.path())).await
            }
            Effect::Delete => {
                self.halt().await?;
                let folder = self.folder.clone();
                blocking(move || folder.delete()).await
            }
        }
        .map(|()| Event::Succeeded)
    }

    pub fn machine(&mut self) -> Result<&mut Machine> {
        self.machine.as_mut().ok_or_else(|| Error::failed("the computer was no longer running"))
    }

    async fn create(&mut self) -> Result<()> {
        self.record.boot = Some(Boot::mint());
        let machine = match self.source.take().ok_or_else(|| Error::failed("nothing to create it from"))? {
            Source::Copy(snapshot, disk) => {
                Staged::copy_of(&self.node.host, &snapshot, disk, &self.folder).await?.start().await?
            }
            Source::Disk(original) => return self.boot(Some(original)).await,
            Source::Template(wanted, pooled) => {
                if let Some(pooled) = pooled {
                    match async { self.run_on(pooled.start().await?).await }.await {
                        Ok(()) => return Ok(()),
                        Err(error) => tracing::warn!("a pooled computer was unfit: {error}"),
                    }
                    files::remove(&self.folder.record())?;
                    self.stored = None;
                    self.halt().await?;
                    files::remove(&self.folder.disk())?;
                }
                // Others may be waiting for the same template, so its build is never cancelled.
                let (node, same) = (Arc::clone(&self.node), wanted.clone());
                let built = tokio::spawn(async move { node.templates.get(&same).await });
                let has_template =
                    self.doomed.run_until_cancelled(built).await.ok_or_else(super::removed)???.is_ok();
                if has_template {
                    match self.node.templates.instantiate(&wanted, &self.folder).await {
                        Err(error) if wanted.image.is_snapshot => {
                            tracing::warn!("booting a snapshot from its disk: {error}")
                        }
                        restored => return self.run_on(restored?).await,
                    }
                    files::remove(&self.folder.disk())?;
                }
                self.boot(Some(self.node.host.shelf.saved(&wanted.image).map(|saved| saved.disk()))).await?;
                self.machine()?.start_up(&wanted.image).await?;
                return self.store_as(State::Running).await;
            }
        };
        self.run_on(machine).await
    }

    /// The record is written while the guest learns who it is. A recovery would tell it again.
    async fn run_on(&mut self, machine: Machine) -> Result<()> {
        self.record.blueprint = Some(machine.blueprint.clone());
        let storing = self.begin_store(State::Running);
        let adopted = self.adopt(machine).await;
        self.end_store(storing?).await.and(adopted).map(drop)
    }

    /// A new computer is first given a disk, which may be a copy of another.
    async fn boot(&mut self, new_disk: Option<Option<PathBuf>>) -> Result<()> {
        self.halt().await?;
        let host = Arc::clone(&self.node.host);
        let backend = host.backend(self.record.backend).await?;
        let base = self.record.blueprint.as_ref().and_then(|last| last.disks.first().cloned());
        let image = Stack { base: base.or(self.record.image.base.clone()), ..self.record.image.clone() };
        let plan = host.plan(&*backend, image.clone(), self.record.spec.shape).await?;
        let plan = Plan { is_builder: self.record.is_builder, is_computer: true, ..plan };
        let is_new = new_disk.is_some();
        if let Some(original) = new_disk {
            let (path, blueprint) = (self.folder.disk(), plan.blueprint.clone());
            blocking(move || disk::provide(&path, original.as_deref(), &blueprint)).await?;
        }
        (self.record.blueprint, self.record.boot) = (Some(plan.blueprint.clone()), Some(Boot::mint()));
        self.record.note.take_if(|note| !note.starts_with("its processes"));
        self.store().await?;
        let machine = Staged::boot(&host, backend, &self.folder, plan).await?.start().await?;
        let BootTimes { init_started, ready } = self.adopt(machine).await?;
        // Whoever has broken the start command still needs a way in.
        if !is_new && let Err(error) = self.machine()?.start_again(&image).await {
            tracing::warn!("{}: {error}", self.record.name);
        }
        // The guest's clock began somewhere within the VMM's step.
        if let Some(at) = self.timeline.iter().position(|step| step.name == "vmm") {
            let [kernel, init] =
                [init_started, ready.saturating_sub(init_started)].map(Duration::from_millis);
            let vmm = Duration::from_secs_f64(self.timeline[at].ms / 1e3)
                .saturating_sub(kernel.saturating_add(init));
            self.timeline.splice(
                at..=at,
                [Step::new("vmm", vmm), Step::new("kernel", kernel), Step::new("init", init)],
            );
        }
        Ok(())
    }

    async fn restore(&mut self) -> Result<()> {
        let staged = match self.staging.take() {
            Some(staging) => staging.await?,
            None => Staged::restore(&self.node.host, &self.folder).await,
        };
        self.adopt(staged?.start().await?).await.map(drop)
    }

    /// Takes back what was staged for a restore that did not come.
    pub async fn unstage(&mut self) -> Result<()> {
        let Some(staging) = self.staging.take() else { return Ok(()) };
        let (_, folder) = (staging.await, self.folder.clone());
        blocking(move || folder.evict()).await
    }

    async fn resume(&mut self) -> Result<()> {
        self.machine()?.resume().await?;
        self.record.note.take_if(|note| note.starts_with("it is frozen"));
        self.activate().await.map(drop)
    }

    async fn adopt(&mut self, mut machine: Machine) -> Result<BootTimes> {
        let started = Instant::now();
        self.timeline = std::mem::take(&mut machine.timeline);
        self.record.blueprint = Some(machine.blueprint.clone());
        self.machine = Some(machine);
        self.activate().await.inspect(|_| self.timeline.push(Step::new("identity", started.elapsed())))
    }

    pub async fn activate(&mut self) -> Result<BootTimes> {
        let token = self.record.boot.get_or_insert_with(Boot::mint).token.clone();
        let (Record { id, name, defaults, .. }, was_online) = (self.record.clone(), self.is_online);
        let machine = &*self.machine()?;
        let go_online = async { if was_online { Ok(()) } else { machine.go_online(&id, &token).await } };
        let (online, activated) = tokio::join!(go_online, machine.activate(&name, &token, defaults));
        self.is_online = online.is_ok();
        let times = online.and(activated)?;
        match self.machine()?.mount_volumes().await {
            Err(error) if self.record.state == State::Creating => return Err(error),
            // Whoever has put something in a volume's way still needs a way in.
            Err(error) => tracing::warn!("{name}: {:?}", error.message),
            Ok(()) => {}
        }
        Ok(times)
    }

    async fn save(&mut self) -> Result<Event> {
        let mut usage = self.usage.subscribe();
        let grown_up = usage.borrow().last_began + self.grace;
        let _ = tokio::time::timeout_at(grown_up, usage.wait_for(|usage| usage.users == 0)).await;

        self.machine()?.pause().await?;
        if let Err(error) = self.machine()?.save().await {
            self.record.note =
                Some(format!("it is frozen in the host's memory, since it could not be saved: {error}"));
            return Ok(Event::Unsaved);
        }
        self.record.note = None;
        Ok(Event::Succeeded)
    }

    async fn save_elsewhere(&mut self) -> Result<()> {
        let copy = self.other.take().ok_or_else(|| Error::failed("nowhere to copy to"))?;
        self.machine()?.pause().await?;
        if !self.copies_memory {
            let disk = self.folder.disk();
            return blocking(move || copy.take_disk(&disk)).await;
        }
        let saved = self.machine()?.save_with_disk(&copy).await.context("cannot save the computer");
        saved.hint("on gVisor, end any program that holds a deleted file open")?;
        self.copied.take().map(|copied| copied.send(()));
        Ok(())
    }

    async fn swap(&mut self) -> Result<()> {
        let draft = self.other.take().ok_or_else(|| Error::failed("nothing to roll back to"))?;
        self.halt().await?;
        self.node.host.fault("swap")?;
        let (folder, blueprint) = (self.folder.clone(), draft.blueprint().ok());
        let disk_size = draft.disk().metadata()?.len();
        blocking(move || {
            files::remove(folder.snapshot().path())?;
            fs::rename(draft.disk(), folder.disk())?;
            Ok(fs::rename(draft.path(), folder.snapshot().path())?)
        })
        .await?;
        self.record.spec.shape.disk = disk_size;
        if let Some(blueprint) = blueprint {
            (self.record.spec.shape, self.record.blueprint) = (blueprint.shape, Some(blueprint));
        }
        (self.record.boot, self.record.note) = (Some(Boot::mint()), None);
        Ok(())
    }

    async fn shut_down(&mut self) -> Result<()> {
        if self.machine()?.channel().is_err() {
            self.machine()?.resume().await?;
        }
        self.machine()?.shut_down().await
    }

    async fn halt(&mut self) -> Result<()> {
        self.unstage().await?;
        if std::mem::take(&mut self.is_online) {
            let _ = self.node.host.tell_gateway(&self.record.id, "", &[]).await;
        }
        let folder = self.folder.clone();
        let Some(mut machine) = self.machine.take() else { return blocking(move || folder.evict()).await };
        let _ = self.node.host.fault("halt");
        machine.halt().await?;
        if self.record.state == State::Saved {
            tokio::task::spawn_blocking(move || folder.snapshot().make_durable());
        }
        Ok(())
    }
}
