//! Which orders a computer takes, and what it checks before each becomes an event.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roost_api::computer::{Changes, Size};
use roost_api::node::fleet::Thing;
use roost_wire::{Error, Result};
use tokio::time::Instant;

use super::driver::Driver;
use super::state::{Event, State};
use super::{GRACE, Order, Source};
use crate::jail::Cgroup;
use crate::launch::Staged;
use crate::{blocking, disk};

impl Driver {
    pub async fn carry_out(&mut self, order: Order) -> Result<()> {
        let is_the_nodes = matches!(
            order,
            Order::Park(_)
                | Order::Yield(..)
                | Order::Stop(Some(_))
                | Order::Gather(..)
                | Order::Lend(_)
                | Order::Remove
        );
        if self.is_leaving.load(Ordering::Relaxed) && !is_the_nodes {
            return Err(super::leaving());
        }
        match order {
            Order::Wake => self.wake().await,
            Order::Park(grace) => self.sleep(grace).await,
            Order::Unpark if self.put_to_sleep_by_user || self.record.boot.is_none() => Ok(()),
            Order::Unpark => self.wake().await,
            Order::Gather(purpose, reply) => {
                if let Some(gathered) = self.gather(purpose, true).await? {
                    let _ = reply.send(gathered);
                }
                Ok(())
            }
            Order::Lend(reply) => self.lend(reply).await,
            Order::Sleep(grace) => {
                self.put_to_sleep_by_user = true;
                let slept = self.sleep(grace).await;
                self.put_to_sleep_by_user = self.record.state != State::Running;
                self.publish();
                slept
            }
            Order::Yield(expected, _) if expected != self.record.state => Ok(()),
            Order::Yield(State::Running, why) => {
                tracing::info!("putting {} to sleep: {why}", self.record.name);
                self.sleep(GRACE).await
            }
            Order::Yield(_, why) | Order::Stop(Some(why)) => {
                self.lost(why);
                self.drive(Event::Stop).await
            }
            Order::Stop(None) => {
                self.record.note = None;
                self.drive(Event::Stop).await
            }
            Order::Remove => self.drive(Event::Remove).await,
            Order::Change(changes) => self.change(&changes).await,
            Order::Copy(to, copied) => {
                self.copied = Some(copied);
                let outcome = self.copy(to, true).await;
                self.copied = None;
                outcome
            }
            Order::Keep { to, with_memory } => self.keep(to, with_memory).await,
            Order::Checkpoint(label) => self.checkpoint(&label).await,
            Order::Rollback(label) => self.roll_back(&label).await,
            Order::RemoveCheckpoint(label) => self.remove_checkpoint(&label).await,
            Order::WhileAsleep(work) if self.record.state == State::Asleep => blocking(work).await,
            Order::WhileAsleep(_) => Ok(()),
        }
    }

    pub async fn wake(&mut self) -> Result<()> {
        let state = self.record.state;
        let is_pooled = matches!(&self.source, Some(Source::Template(_, Some(ready))) if ready.is_running());
        let (node, snapshot, memory) =
            (Arc::clone(&self.node), self.folder.snapshot(), self.record.spec.shape.memory);
        let admit = async {
            node.host.check_lease()?;
            if matches!(state, State::Running | State::Frozen) {
                return Ok(None);
            }
            let wanted = memory.min(snapshot.allocated() + (128 << 20));
            if is_pooled { Ok(None) } else { node.admit(wanted).await.map(Some) }
        };
        let _admitted = match admit.await {
            Err(refusal) if state == State::New => return self.drive(Event::Remove).await.and(Err(refusal)),
            admitted => admitted?,
        };
        if self.node.member.is_some() {
            for mount in self.folder.mounts().unwrap_or_default() {
                self.node.note_change(Thing::Volume(mount.volume), true);
            }
        }
        self.put_to_sleep_by_user = false;
        self.usage.send_modify(|usage| usage.last_ended = Instant::now());
        if state == State::Asleep {
            let (host, folder) = (Arc::clone(&node.host), self.folder.clone());
            self.staging = Some(tokio::spawn(async move { Staged::restore(&host, &folder).await }));
        }
        let woken = match self.drive(Event::Wake).await {
            Err(_) if state == State::Frozen => self.drive(Event::Wake).await,
            woken => woken,
        };
        self.unstage().await.and(woken)
    }

    pub async fn sleep(&mut self, grace: Duration) -> Result<()> {
        if self.record.is_browser() {
            return self.drive(Event::Remove).await.inspect(|()| self.node.forget(&self.record.id, true));
        }
        self.grace = grace;
        if self.record.state == State::Running {
            self.node.host.check_space(Cgroup::memory_held(self.folder.path()))?;
        }
        self.drive(Event::Sleep).await
    }

    async fn change(&mut self, changes: &Changes) -> Result<()> {
        let (old, name) = (self.record.spec.clone(), &self.record.name);
        let new = changes.applied_to(&old)?;
        if new.shape.disk < old.shape.disk {
            return Err(Error::invalid(format_args!(
                "a disk cannot shrink, and this one has {}",
                Size(old.shape.disk)
            )));
        }
        if new.shape != old.shape && !matches!(self.record.state, State::Stopped | State::Failed) {
            return Err(Error::conflict("cpus, memory and disk can change only while a computer is stopped")
                .hint(format_args!("run `roost stop {name}` first")));
        }
        if new.shape.disk > old.shape.disk {
            let (path, is_vm) =
                (self.folder.disk(), self.node.host.backend(self.record.backend).await?.traits().is_vm);
            blocking(move || disk::grow(&path, new.shape.disk, !is_vm)).await?;
        }
        self.record.spec = new;
        self.store().await.inspect_err(|_| self.record.spec = old)?;
        self.publish();
        Ok(())
    }
}
