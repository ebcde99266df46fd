//! A computer. One task owns it; everyone else holds a [`Handle`], sends orders and watches.

mod checkpoints;
mod driver;
mod effects;
mod gather;
mod idle;
mod orders;
mod record;
mod state;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use roost_api::computer::{Changes, Computer};
use roost_api::node::Reach;
use roost_wire::channel::Channel;

use roost_wire::{Error, Kind, Result};
use serde_json::value::{RawValue, to_raw_value};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::driver::Driver;
pub use self::record::Record;
pub use self::state::State;
use crate::backend::{Alert, Doze};
use crate::bundles::{Gathered, Purpose};
use crate::folder::Folder;
use crate::jail::Jail;
use crate::launch::Disk;
use crate::pool::Ready;
use crate::service::Node;
use crate::snapshot::Snapshot;
use crate::template::Wanted;

/// A sleep lets commands younger than this finish. Older ones are saved with the computer.
pub const GRACE: Duration = Duration::from_secs(5);

/// Where a new computer's disk and memory come from.
pub enum Source {
    /// With a machine from a pool, if there was one.
    Template(Box<Wanted>, Option<Box<Ready>>),
    Copy(Snapshot, Disk),
    /// A boot from a copy of this disk, or from an empty one.
    Disk(Option<PathBuf>),
}

pub enum Order {
    Wake,
    /// Asked for by the user, so commands that are cut off wait for the next wake. Those younger
    /// than this may finish first.
    Sleep(Duration),
    /// A sleep that the node wants, from which any use wakes the computer.
    Park(Duration),
    /// Wakes it, if nothing has happened to it since it was parked.
    Unpark,
    /// Gives up memory or disk space: sleeps if running, else stops. The text says why.
    Yield(State, String),
    /// With the reason, unless the user asked.
    Stop(Option<String>),
    Remove,
    Change(Changes),
    /// Saves memory and disk there, says so, and goes on running.
    Copy(Snapshot, oneshot::Sender<()>),
    /// Like `Copy`, but wakes nothing. The memory is left out if there is none to be had.
    Keep {
        to: Snapshot,
        with_memory: bool,
    },
    Checkpoint(String),
    Rollback(String),
    RemoveCheckpoint(String),
    /// Sends nothing for a computer that is never copied.
    Gather(Purpose, oneshot::Sender<Gathered>),
    /// The same for a backup. A disk that is read in place stays at rest until the loan is dropped.
    Lend(oneshot::Sender<(Gathered, Loan)>),
    /// Runs the work between two transitions, unless the computer is no longer asleep.
    WhileAsleep(Box<dyn FnOnce() -> Result<()> + Send>),
}

pub type Loan = oneshot::Sender<()>;

/// What the owning task publishes.
#[derive(Clone)]
pub struct View {
    pub record: Record,
    pub computer: Computer,
    /// The same, made when it is first listed.
    json: OnceLock<Arc<RawValue>>,
    channel: Option<Arc<Channel>>,
    doze: Doze,
    put_to_sleep_by_user: bool,
}

/// Who is using the computer, and since when.
#[derive(Clone, Copy)]
pub struct Usage {
    pub users: usize,
    last_began: Instant,
    pub last_ended: Instant,
}

/// A way into the guest.
pub struct Visit {
    pub channel: Arc<Channel>,
    pub boot: String,
    pub in_use: InUse,
}

/// Keeps the computer from being idle.
pub struct InUse {
    usage: watch::Sender<Usage>,
    _alert: Alert,
}

impl Drop for InUse {
    fn drop(&mut self) {
        self.usage.send_modify(|usage| (usage.users, usage.last_ended) = (usage.users - 1, Instant::now()));
    }
}

type Reply = oneshot::Sender<Result<Option<Visit>>>;

#[derive(Clone)]
pub struct Handle {
    pub folder: Folder,
    orders: mpsc::UnboundedSender<(Order, Reply)>,
    view: watch::Receiver<View>,
    usage: watch::Sender<Usage>,
    doomed: CancellationToken,
    is_leaving: Arc<AtomicBool>,
}

impl Handle {
    /// The computer is made by its first [`Order::Wake`].
    pub fn new(node: &Arc<Node>, record: Record, source: Source) -> Result<Self> {
        let folder = match &source {
            Source::Template(_, Some(pooled)) => pooled.folder().clone(),
            _ => Folder::create(&node.host.config.root)?,
        };
        Ok(Driver::spawn(node, folder, record, Some(source)))
    }

    pub fn recover(node: &Arc<Node>, folder: Folder, record: Record) -> Self {
        Driver::spawn(node, folder, record, None)
    }

    pub fn view(&self) -> View {
        View { channel: None, ..self.view.borrow().clone() }
    }

    pub fn shown(&self) -> Computer {
        self.view.borrow().computer.clone()
    }

    /// [`Self::shown`] without its timeline, encoded once for all the lists that it is in.
    pub fn listed(&self) -> Arc<RawValue> {
        let view = self.view.borrow();
        let encode = || {
            let brief = Computer { timeline: Vec::new(), ..view.computer.clone() };
            to_raw_value(&brief).unwrap_or_else(|_| RawValue::NULL.to_owned()).into()
        };
        Arc::clone(view.json.get_or_init(encode))
    }

    /// Whether it may have processes.
    pub fn is_awake(&self) -> bool {
        !matches!(self.state(), State::Asleep | State::Stopped | State::Failed)
    }

    /// One that is leaving for another node refuses to change, and does not say that it was removed.
    pub fn set_leaving(&self, is_leaving: bool) {
        self.is_leaving.store(is_leaving, Ordering::Relaxed);
    }

    fn gone(&self) -> Error {
        if self.is_leaving.load(Ordering::Relaxed) { leaving() } else { removed() }
    }

    /// Leaves no process: what `sleep` cannot save is stopped.
    pub async fn put_away(&self, sleep: Order, why: &str) -> Result<()> {
        if self.order(sleep).await.is_err() && self.state() == State::Running {
            self.order(Order::Stop(Some(why.to_owned()))).await?;
        }
        self.order(Order::Yield(State::Frozen, why.to_owned())).await
    }

    pub fn state(&self) -> State {
        self.view.borrow().record.state
    }

    pub fn usage(&self) -> Usage {
        *self.usage.borrow()
    }

    /// Waits until the order has been carried out. It is, even if the caller stops waiting.
    pub async fn order(&self, order: Order) -> Result<()> {
        if let Order::Remove = order {
            // Whatever is under way then fails at once, instead of running to its deadline.
            self.doomed.cancel();
            Jail::find(self.folder.path()).inspect(Jail::kill);
        }
        self.send(order).await.map(drop)
    }

    /// Waits for the orders given so far, and for the recovery.
    pub async fn settled(&self) {
        let _ = self.send(Order::WhileAsleep(Box::new(|| Ok(())))).await;
    }

    async fn send(&self, order: Order) -> Result<Option<Visit>> {
        let (reply, answer) = oneshot::channel();
        self.orders.send((order, reply)).map_err(|_| self.gone())?;
        answer.await.map_err(|_| self.gone())?
    }

    pub async fn visit(&self, reach: &Reach) -> Result<Visit> {
        let mut views = self.view.clone();
        let is_over =
            |boot: Option<&String>| matches!(reach, Reach::Wake(id) | Reach::Await(id) if boot != Some(id));
        let over = || Error::not_found("the computer was stopped or restarted, which ended its processes");
        loop {
            let (visit, waits) = {
                let view = views.borrow_and_update();
                // Whether its boot goes on is for the next node to say.
                if self.is_leaving.load(Ordering::Relaxed) {
                    return Err(leaving());
                }
                if is_over(view.record.boot.as_ref().map(|boot| &boot.id)) {
                    return Err(over());
                }
                (view.visit(&self.usage), view.put_to_sleep_by_user && matches!(reach, Reach::Await(_)))
            };
            let visit = match visit {
                None if waits => views.changed().await.map(|()| None).map_err(|_| self.gone())?,
                // A passing state says nothing yet about whether this boot goes on.
                None if !matches!(reach, Reach::Any) && self.state().effect().is_some() => {
                    let _ = tokio::time::timeout(Duration::from_secs(1), views.changed()).await;
                    None
                }
                None => self.send(Order::Wake).await?,
                visit => visit,
            };
            match visit {
                Some(visit) if is_over(Some(&visit.boot)) => return Err(over()),
                Some(visit) => return Ok(visit),
                None if self.orders.is_closed() => return Err(self.gone()),
                None => {}
            }
        }
    }
}

impl View {
    fn visit(&self, usage: &watch::Sender<Usage>) -> Option<Visit> {
        let (channel, boot) = (self.channel.clone()?, self.record.boot.as_ref()?.id.clone());
        usage.send_modify(|usage| (usage.users, usage.last_began) = (usage.users + 1, Instant::now()));
        Some(Visit { channel, boot, in_use: InUse { usage: usage.clone(), _alert: self.doze.alert() } })
    }
}

/// A computer's note.
pub fn lost(why: impl std::fmt::Display) -> String {
    format!("its processes were lost, and its files kept: {why}")
}

fn leaving() -> Error {
    Error::new(Kind::Disconnected, "the computer is moving to another node").hint("try again in a moment")
}

fn removed() -> Error {
    Error::not_found("the computer was removed")
}
