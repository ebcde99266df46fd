//! Nodes that run nothing, on real links, for tests and for the benchmark of placement.
//!
//! A disk is a count of writes, and a manifest holds the whole thing, so they need no bucket.

mod orders;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use roost_api::computer::{Backend, Computer, GIB, Spec, State};
use roost_api::network::Traffic;
use roost_api::node::Named;
use roost_api::node::fleet::{Standing, Thing, Upload};
use roost_wire::channel::{Channel, Stream};
use roost_wire::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use crate::node::{Membership, uplink};
use crate::protocol::disconnected;
use crate::timing::uptime;

pub struct Host {
    pub membership: Membership,
    /// The way to the leader, for its gateway's calls.
    pub calls: watch::Sender<Option<Arc<Channel>>>,
    contents: Mutex<Contents>,
    uploads: tokio::sync::Mutex<Option<Stream>>,
}

pub struct Contents {
    pub standing: Standing,
    pub things: BTreeMap<Thing, Replica>,
    pub skills: BTreeSet<String>,
    pub is_preparing: bool,
    /// The computers that it says have deleted themselves, when it next links.
    pub deleted: Vec<String>,
    /// The gateway's: whether it has settings, and a log for each name that has a policy.
    pub is_configured: bool,
    pub logs: BTreeMap<String, Vec<Traffic>>,
    /// The [`uptime`] at which its lease ends.
    lease: Duration,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Replica {
    pub fence: u64,
    pub writes: u64,
    pub computer: Option<Computer>,
    volumes: Vec<String>,
    #[serde(skip)]
    manifest: Option<String>,
}

impl Replica {
    pub fn of_computer(Named { id, name }: Named, backend: Backend, state: State) -> Self {
        let (spec, timeline, checkpoints) = Default::default();
        let computer = Computer { id, name, backend, state, spec, note: None, timeline, checkpoints };
        Self { computer: Some(computer), ..Self::default() }
    }

    pub fn is_running(&self) -> bool {
        self.computer.as_ref().is_some_and(|computer| computer.state == State::Running)
    }

    fn halt(&mut self, state: State) {
        if let Some(computer) = self.computer.as_mut().filter(|computer| computer.state == State::Running) {
            computer.state = state;
        }
    }
}

impl Host {
    pub fn new(membership: Membership) -> Arc<Self> {
        let standing = Standing {
            backend: Backend::Gvisor,
            is_only_backend: true,
            processor: "simulated".into(),
            vmm: "none".into(),
            cpus: 64,
            memory: 256 * GIB,
            free_memory: 128 * GIB,
            free_disk: 1024 * GIB,
            awake: 0,
            templates: vec![(Spec::default().image, Spec::default().shape)],
            overdue: 0,
            trouble: None,
        };
        let (things, skills, is_preparing, deleted, logs, lease) = Default::default();
        let contents = Mutex::new(Contents {
            standing,
            things,
            skills,
            is_preparing,
            deleted,
            is_configured: false,
            logs,
            lease,
        });
        Arc::new(Self { membership, calls: Default::default(), contents, uploads: Default::default() })
    }

    /// It is cut off when this is dropped. The task ends only if the fleet refuses the node.
    pub fn plug(self: &Arc<Self>, servers: Vec<String>) -> AbortOnDropHandle<Error> {
        let host = Arc::clone(self);
        AbortOnDropHandle::new(tokio::spawn(async move {
            let answer = |part, stream| drop(tokio::spawn(Arc::clone(&host).answer(part, stream)));
            // There may be a thousand, each with the same news.
            uplink::keep(&host.membership, &servers, &host.calls, answer)
                .with_subscriber(NoSubscriber::new())
                .await
        }))
    }

    /// As the keepers leave them.
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        let mut contents = self.contents.lock();
        if !contents.lease.is_zero() && uptime() > contents.lease {
            contents.lease = Duration::ZERO;
            contents.things.values_mut().for_each(|copy| copy.halt(State::Stopped));
        }
        contents
    }

    /// Returns whether it was accepted.
    pub async fn upload(&self, thing: &Thing) -> Result<bool> {
        let copy = self.contents().copy(thing)?.clone();
        self.report(thing, &copy).await
    }

    pub async fn report(&self, thing: &Thing, copy: &Replica) -> Result<bool> {
        let mut stream = loop {
            let stream = self.uploads.lock().await;
            if stream.is_some() {
                break stream;
            }
            drop(stream);
            tokio::time::sleep(Duration::from_millis(10)).await;
        };
        let stream = stream.as_mut().ok_or_else(|| disconnected("there is no leader"))?;
        let manifest =
            format!("{:08} {:024} {}", copy.fence, uptime().as_nanos(), serde_json::to_string(copy)?);
        stream
            .tx
            .control(&Upload { thing: thing.clone(), fence: copy.fence, manifest: manifest.clone() })
            .await?;
        let counts = stream.rx.reply().await?;
        if counts {
            self.contents().copy(thing)?.manifest = Some(manifest);
        }
        Ok(counts)
    }
}

impl Contents {
    pub fn copy(&mut self, thing: &Thing) -> Result<&mut Replica> {
        self.things
            .get_mut(thing)
            .ok_or_else(|| Error::not_found(format_args!("the {} was removed", thing.kind())))
    }
}
