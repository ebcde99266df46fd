//! The task that owns a computer: it takes orders and events, and runs the state machine.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use roost_api::computer::{Changes, Computer, OnIdle, Size, Step};
use roost_api::node::fleet::Thing;
use roost_wire::{Context, Error, Result};
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::state::{Event, State, decide};
use super::{GRACE, Handle, Order, Record, Reply, Source, Usage, View};
use crate::folder::Folder;
use crate::jail::Cgroup;
use crate::lease::Lease;
use crate::machine::Machine;
use crate::service::Node;
use crate::snapshot::Snapshot;
use crate::{blocking, disk, files};

pub struct Driver {
    pub node: Arc<Node>,
    pub folder: Folder,
    pub record: Record,
    stored: Option<Record>,
    pub machine: Option<Machine>,
    /// Whether the gateway has the machine's listeners.
    pub is_online: bool,
    pub timeline: Vec<Step>,
    /// What the next create reads, and what the next copy writes or the next swap reads.
    pub source: Option<Source>,
    pub other: Option<Snapshot>,
    pub copies_memory: bool,
    pub put_to_sleep_by_user: bool,
    /// The next save lets commands younger than this finish.
    pub grace: Duration,
    view: watch::Sender<View>,
    pub usage: watch::Sender<Usage>,
    pub doomed: CancellationToken,
    is_leaving: Arc<AtomicBool>,
}

impl Driver {
    pub fn spawn(node: &Arc<Node>, folder: Folder, record: Record, source: Option<Source>) -> Handle {
        let (orders, inbox) = mpsc::unbounded_channel();
        let (view, views) = watch::channel(describe(&record, &folder, Vec::new()));
        let usage =
            watch::Sender::new(Usage { users: 0, last_began: Instant::now(), last_ended: Instant::now() });
        let doomed = CancellationToken::new();
        let handle = Handle {
            folder: folder.clone(),
            orders,
            view: views,
            usage: usage.clone(),
            doomed: doomed.clone(),
            is_leaving: Arc::default(),
        };
        let driver = Self {
            node: Arc::clone(node),
            stored: source.is_none().then(|| record.clone()),
            machine: None,
            is_online: false,
            timeline: Vec::new(),
            other: None,
            copies_memory: true,
            grace: GRACE,
            put_to_sleep_by_user: false,
            folder,
            record,
            source,
            view,
            usage,
            doomed,
            is_leaving: Arc::clone(&handle.is_leaving),
        };
        tokio::spawn(driver.run(inbox));
        handle
    }

    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<(Order, Reply)>) {
        if self.stored.is_some() {
            let recovered = self.recover().await;
            self.report(recovered);
        }
        while self.record.state != State::Removed {
            tokio::select! {
                biased;
                event = trouble(self.machine.as_ref(), self.record.state) => {
                    if event == Event::Died && self.node.host.lease.as_ref().is_some_and(Lease::has_ended) {
                        self.lost("its node was cut off from the fleet");
                    } else if event == Event::Died {
                        self.lost(format_args!("it ended unexpectedly: {}", self.folder.last_words()));
                    }
                    let outcome = self.drive(event).await;
                    self.report(outcome);
                }
                next = inbox.recv() => {
                    let Some((order, reply)) = next else { return };
                    let wakes = matches!(order, Order::Wake);
                    let outcome = self.carry_out(order).await;
                    if self.record.state == State::Removed {
                        self.node.forget(&self.record.id, false);
                    }
                    // Made here, so that a sleep that is next in line cannot come in between.
                    let visit = || wakes.then(|| self.view.borrow().visit(&self.usage)).flatten();
                    let _ = reply.send(outcome.map(|()| visit()));
                }
                () = idle(&self.usage, self.record.spec.idle_seconds), if self.record.state == State::Running => {
                    let outcome = self.on_idle().await;
                    self.report(outcome);
                }
            }
        }
    }

    fn report(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            tracing::warn!("{}: {error}", self.record.name);
        }
    }

    async fn recover(&mut self) -> Result<()> {
        if let Some(blueprint) = self.record.blueprint.clone() {
            self.machine = Machine::find(&self.node.host, &self.folder, blueprint).await.unwrap_or(None);
        }
        self.folder.sweep()?;
        self.drive(Event::Recover).await
    }

    async fn on_idle(&mut self) -> Result<()> {
        // A sleep that is refused is tried again after another idle time.
        self.usage.send_modify(|usage| usage.last_ended = Instant::now());
        match self.record.spec.on_idle {
            OnIdle::Sleep => self.sleep(GRACE).await,
            OnIdle::Stop => self.drive(Event::Stop).await,
            OnIdle::Delete => self.delete_idle().await,
        }
    }

    /// One whose work cannot be saved sleeps instead, and is tried again when it is next idle.
    async fn delete_idle(&mut self) -> Result<()> {
        let last_began = self.usage.borrow().last_began;
        let saved = if let Some(machine) = &self.machine { machine.save_checkout().await } else { Ok(()) };
        if self.usage.borrow().last_began != last_began {
            return Ok(());
        }
        if let Err(error) = saved {
            let slept = self.sleep(GRACE).await;
            self.record.note =
                Some(format!("it was not deleted, since its work in /memory is not saved: {error}"));
            self.publish();
            return slept;
        }
        self.drive(Event::Remove).await.inspect(|()| self.node.forget(&self.record.id, true))
    }

    async fn carry_out(&mut self, order: Order) -> Result<()> {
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
            Order::Copy(to) => self.copy(to, true).await,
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
        let is_pooled = matches!(self.source, Some(Source::Template(_, Some(_))));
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
        match self.drive(Event::Wake).await {
            Err(_) if state == State::Frozen => self.drive(Event::Wake).await,
            woken => woken,
        }
    }

    async fn sleep(&mut self, grace: Duration) -> Result<()> {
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

    /// Runs the state machine until it settles.
    pub async fn drive(&mut self, request: Event) -> Result<()> {
        let (mut event, mut failure) = (request, None);
        loop {
            let before = self.record.state;
            let refusal = |_| {
                Error::conflict(format_args!("that cannot be done while the computer is {}", before.shown()))
            };
            self.record.state = decide(before, event).map_err(refusal)?;
            if matches!(self.record.state, State::Discarding | State::Failing | State::Swapping) {
                self.record.boot = None;
            }
            match self.store().await {
                // The record would go on vouching for a snapshot, or a disk, that is about to change.
                Err(error) if matches!(event, Event::Wake | Event::Rollback) => {
                    self.record = self.stored.clone().unwrap_or_else(|| self.record.clone());
                    return Err(error);
                }
                // The older record leads a recovery to stop the computer, which is safe.
                stored => self.report(stored),
            }
            self.publish();
            let Some(effect) = self.record.state.effect() else { break };
            event = self.perform(effect).await.unwrap_or_else(|error| {
                failure = Some(error);
                Event::Failed
            });
        }
        let succeeded = match request {
            Event::Wake | Event::Rollback => self.record.state == State::Running,
            Event::Stop => self.record.state == State::Stopped,
            _ => false,
        };
        failure.filter(|_| !succeeded).map_or(Ok(()), Err)
    }

    /// Writes the record, if a recovery would find it changed.
    pub async fn store(&mut self) -> Result<()> {
        match self.record.state.stored() {
            Some(state) => self.store_as(state).await,
            None => Ok(()),
        }
    }

    pub async fn store_as(&mut self, state: State) -> Result<()> {
        let (record, path) = (Record { state, ..self.record.clone() }, self.folder.record());
        if self.stored.as_ref() != Some(&record) && !record.is_passing() {
            self.node.host.fault("store")?;
            self.stored = Some(
                blocking(move || files::store(&path, &record).map(|()| record))
                    .await
                    .context("cannot store the computer")?,
            );
        }
        Ok(())
    }

    pub fn lost(&mut self, why: impl std::fmt::Display) {
        let note = self.record.note.insert(super::lost(why));
        tracing::warn!("{}: {note:?}", self.record.name);
    }

    pub fn publish(&self) {
        let running = self.machine.as_ref().filter(|_| self.record.state == State::Running);
        self.view.send_replace(View {
            channel: running.and_then(|machine| machine.channel().ok().cloned()),
            doze: running.map(|machine| machine.doze.clone()).unwrap_or_default(),
            put_to_sleep_by_user: self.put_to_sleep_by_user,
            ..describe(&self.record, &self.folder, self.timeline.clone())
        });
        self.node.note_state(&self.record);
    }
}

fn describe(record: &Record, folder: &Folder, timeline: Vec<Step>) -> View {
    let Record { id, name, backend, spec, state, note, .. } = record.clone();
    let checkpoints = files::list(&folder.checkpoints());
    let computer = Computer { id, name, backend, state: state.shown(), spec, note, timeline, checkpoints };
    View {
        record: record.clone(),
        computer,
        channel: None,
        doze: Default::default(),
        put_to_sleep_by_user: false,
    }
}

/// Waits for a machine that should be there to end, or to lose its channel.
async fn trouble(machine: Option<&Machine>, state: State) -> Event {
    let Some(machine) = machine else {
        return if matches!(state, State::Running | State::Frozen) {
            Event::Died
        } else {
            std::future::pending().await
        };
    };
    let disconnected = async {
        let Ok(channel) = machine.channel() else { return std::future::pending().await };
        let why = channel.ended().await;
        tracing::debug!("{why}");
        // Time for a dying machine to be seen as dead, and a limit on how fast a guest can do this.
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    tokio::select! { _ = machine.jail.ended() => Event::Died, () = disconnected => Event::Disconnected }
}

async fn idle(usage: &watch::Sender<Usage>, seconds: u64) {
    let mut changes = usage.subscribe();
    loop {
        let Usage { users, last_ended, .. } = *changes.borrow_and_update();
        let deadline =
            last_ended.checked_add(Duration::from_secs(seconds)).filter(|_| users == 0 && seconds > 0);
        tokio::select! {
            () = tokio::time::sleep_until(deadline.unwrap_or(last_ended)), if deadline.is_some() => return,
            _ = changes.changed() => {}
        }
    }
}
