//! The task that owns a computer: it takes orders and events, and runs the state machine.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use roost_api::computer::{Computer, Step};
use roost_wire::{Context, Error, Result};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::idle::idle;
use super::state::{Event, State, decide};
use super::{GRACE, Handle, Order, Record, Reply, Source, Usage, View};
use crate::files;
use crate::folder::Folder;
use crate::launch::Staged;
use crate::lease::Lease;
use crate::machine::Machine;
use crate::service::Node;
use crate::snapshot::Snapshot;

pub struct Driver {
    pub node: Arc<Node>,
    pub folder: Folder,
    pub record: Record,
    pub stored: Option<Record>,
    pub machine: Option<Machine>,
    /// Whether the gateway has the machine's listeners.
    pub is_online: bool,
    pub timeline: Vec<Step>,
    /// What the next create reads, and what the next copy writes or the next swap reads.
    pub source: Option<Source>,
    pub other: Option<Snapshot>,
    pub copies_memory: bool,
    /// Told once the next copy is whole, which is before the computer runs again.
    pub copied: Option<oneshot::Sender<()>>,
    /// For the next restore.
    pub staging: Option<JoinHandle<Result<Staged>>>,
    pub put_to_sleep_by_user: bool,
    /// The next save lets commands younger than this finish.
    pub grace: Duration,
    view: watch::Sender<View>,
    pub usage: watch::Sender<Usage>,
    pub doomed: CancellationToken,
    pub is_leaving: Arc<AtomicBool>,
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
            copied: None,
            staging: None,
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
        let storing = self.begin_store(state)?;
        self.end_store(storing).await
    }

    /// Writes in the background.
    pub fn begin_store(&self, state: State) -> Result<Option<JoinHandle<Result<Record>>>> {
        let (record, path) = (Record { state, ..self.record.clone() }, self.folder.record());
        if self.stored.as_ref() == Some(&record) || record.is_passing() {
            return Ok(None);
        }
        self.node.host.fault("store")?;
        Ok(Some(tokio::task::spawn_blocking(move || files::store(&path, &record).map(|()| record))))
    }

    pub async fn end_store(&mut self, storing: Option<JoinHandle<Result<Record>>>) -> Result<()> {
        if let Some(storing) = storing {
            self.stored = Some(storing.await?.context("cannot store the computer")?);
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
        json: Default::default(),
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
