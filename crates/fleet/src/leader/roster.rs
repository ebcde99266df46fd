//! The nodes: which can be reached, until when each may be running computers, and which to choose.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use roost_api::computer::{Backend, MIB};
use roost_api::node::fleet::Standing;
use roost_wire::{Error, Kind, Result};
use tokio::sync::{OwnedRwLockReadGuard, RwLock, watch};

use super::link::Link;
use crate::db::Known;
use crate::protocol::GREETING;
use crate::timing::uptime;

/// What a computer is reckoned to take from its start until its node next reports.
const STARTING: u64 = 256 * MIB;

pub struct Member {
    pub known: Known,
    pub link: Option<Arc<Link>>,
    /// The [`uptime`] by which its computers have ended, unless its lease is renewed.
    pub expires: Duration,
    /// What holds up its drain.
    pub note: Option<String>,
    /// It is not drained until what has left it is awake again.
    pub evacuations: u32,
    /// Shared while something is taken from it, and held alone while it links. So a node that
    /// returns sees every move that was made in its absence.
    pub gate: Arc<RwLock<()>>,
}

pub struct Roster {
    members: Mutex<BTreeMap<String, Member>>,
    pub changed: watch::Sender<()>,
}

pub enum Presence {
    Ready(Arc<Link>),
    /// It runs nothing, and cannot link while this is held.
    Lost(Option<OwnedRwLockReadGuard<()>>),
}

/// What a thing needs of a node, and what it would like.
#[derive(Default)]
pub struct Needs<'a> {
    pub backend: Option<Backend>,
    pub needs_vm: bool,
    pub needs_room: bool,
    pub memory: u64,
    /// A stock image's name, or another's id.
    pub image: Option<&'a str>,
    /// Where its saved memory can wake.
    pub machine: Option<&'a str>,
    pub except: Vec<String>,
}

pub fn machine(standing: &Standing) -> String {
    format!("{} {}", standing.processor, standing.vmm)
}

impl Needs<'_> {
    /// Higher is better. A full node comes last, since it may still put an idle computer to sleep.
    fn rank(&self, standing: &Standing, link: &Link) -> Option<(bool, bool, bool, bool, u64)> {
        // Unless it is told otherwise, a node can always fall back on these two.
        let falls_back = |backend| !standing.is_only_backend && backend != Backend::Firecracker;
        let runs = |backend| standing.backend == backend || falls_back(backend);
        let has_room = standing.free_memory >= STARTING && standing.free_disk > 0;
        let fits = self.backend.is_none_or(runs)
            && (!self.needs_vm || runs(Backend::Qemu) || runs(Backend::Firecracker))
            && (has_room || !self.needs_room)
            && self.memory <= standing.memory
            && !self.except.contains(&link.node);
        fits.then(|| {
            (
                has_room,
                self.machine.is_some_and(|wanted| wanted == machine(standing)),
                self.image.is_some_and(|image| standing.templates.iter().any(|(name, _)| name == image)),
                self.image.is_some_and(|image| link.images.lock().contains(image)),
                standing.free_memory,
            )
        })
    }
}

impl Member {
    pub fn new(known: Known, expires: Duration) -> Self {
        Self { known, link: None, expires, note: None, evacuations: 0, gate: Arc::default() }
    }

    pub fn ready(&self) -> Option<&Arc<Link>> {
        self.link.as_ref().filter(|link| link.ready.initialized() && !link.ended.is_cancelled())
    }

    pub fn is_lost(&self) -> bool {
        self.link.is_none() && uptime() >= self.expires
    }
}

impl Roster {
    pub fn new(known: Vec<Known>, inherited_until: Duration) -> Self {
        let members = known.into_iter().map(|known| (known.id.clone(), Member::new(known, inherited_until)));
        Self { members: Mutex::new(members.collect()), changed: watch::Sender::new(()) }
    }

    pub fn members(&self) -> MutexGuard<'_, BTreeMap<String, Member>> {
        self.members.lock()
    }

    pub fn with<T>(&self, node: &str, look: impl FnOnce(&mut Member) -> T) -> Option<T> {
        self.members().get_mut(node).map(look)
    }

    pub fn ready(&self, node: &str) -> Option<Arc<Link>> {
        self.members().get(node)?.ready().cloned()
    }

    pub fn is_draining(&self, node: &str) -> bool {
        self.with(node, |member| member.known.is_draining).unwrap_or_default()
    }

    pub fn name(&self, node: &str) -> String {
        self.with(node, |member| member.known.name.clone()).unwrap_or_else(|| node.to_owned())
    }

    /// A node's two connections arrive together, so its link may be a moment behind.
    pub async fn link(&self, node: &str) -> Option<Arc<Link>> {
        let mut changed = self.changed.subscribe();
        loop {
            if let Some(link) = self.with(node, |member| member.link.clone())? {
                return Some(link);
            }
            tokio::time::timeout(GREETING, changed.changed()).await.ok()?.ok()?;
        }
    }

    /// Also those that are not ready yet.
    pub fn links(&self) -> Vec<Arc<Link>> {
        self.members().values().filter_map(|member| member.link.clone()).collect()
    }

    /// The same one each time, for what every node would answer alike.
    pub fn first(&self) -> Option<Arc<Link>> {
        let members = self.members();
        let ready = members.values().filter(|member| member.ready().is_some());
        ready.min_by_key(|member| member.known.is_draining)?.ready().cloned()
    }

    pub async fn mustered(&self) {
        let mut changed = self.changed.subscribe();
        while self.members().values().any(|member| member.ready().is_none()) {
            let _ = changed.changed().await;
        }
    }

    /// Waits for a node that is away to come back, or for its lease to end.
    pub async fn presence(&self, node: &str) -> Presence {
        let mut changed = self.changed.subscribe();
        loop {
            let found = self
                .with(node, |member| (member.ready().cloned(), member.is_lost(), Arc::clone(&member.gate)));
            match found {
                None => return Presence::Lost(None),
                Some((Some(link), ..)) => return Presence::Ready(link),
                Some((None, true, gate)) => {
                    let shut = gate.read_owned().await;
                    if self.with(node, |member| member.is_lost()) != Some(false) {
                        return Presence::Lost(Some(shut));
                    }
                }
                Some((None, false, _)) => {
                    self.await_news(&mut changed, |member| member.known.id == node).await
                }
            }
        }
    }

    /// Until a link changes, or the lease of one of these nodes ends.
    async fn await_news(&self, changed: &mut watch::Receiver<()>, matters: impl Fn(&Member) -> bool) {
        let now = uptime();
        let is_away = |member: &&Member| matters(member) && member.link.is_none() && member.expires > now;
        let next = self.members().values().filter(is_away).map(|member| member.expires - now).min();
        let _ = tokio::time::timeout(next.unwrap_or(Duration::from_secs(1)), changed.changed()).await;
    }

    /// Tries `pick` again for as long as a node may yet become ready.
    async fn await_one(&self, pick: impl Fn() -> Option<Arc<Link>>) -> Option<Arc<Link>> {
        let mut changed = self.changed.subscribe();
        loop {
            let picked = pick();
            let may_come =
                || self.members().values().any(|member| member.ready().is_none() && !member.is_lost());
            if picked.is_some() || !may_come() {
                return picked;
            }
            self.await_news(&mut changed, |_| true).await;
        }
    }

    pub async fn any(&self) -> Result<Arc<Link>> {
        self.await_one(|| self.first()).await.ok_or_else(no_node)
    }

    pub async fn choose(&self, needs: &Needs<'_>) -> Result<Arc<Link>> {
        self.await_one(|| self.choose_now(needs)).await.ok_or_else(|| match self.first() {
            None => no_node(),
            Some(_) => Error::new(
                Kind::Exhausted,
                "no node that takes computers has the memory and the backend for it",
            )
            .hint("`roost nodes ls` shows what each has"),
        })
    }

    pub fn choose_now(&self, needs: &Needs<'_>) -> Option<Arc<Link>> {
        let members = self.members();
        let ranked = members.values().filter(|member| !member.known.is_draining).filter_map(|member| {
            let link = member.ready()?;
            Some((needs.rank(member.known.standing.as_ref()?, link)?, link))
        });
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, link)| Arc::clone(link))
    }

    pub fn suits(&self, link: &Link, needs: &Needs<'_>) -> bool {
        self.with(&link.node, |member| needs.rank(member.known.standing.as_ref()?, link)).flatten().is_some()
    }

    /// So that a burst of starts does not all go to one node.
    pub fn count_start(&self, node: &str) {
        self.with(node, |member| {
            if let Some(standing) = &mut member.known.standing {
                standing.free_memory = standing.free_memory.saturating_sub(STARTING);
            }
        });
    }
}

pub fn no_node() -> Error {
    Error::new(Kind::Exhausted, "the fleet has no node that is ready")
        .hint("`roost nodes ls` shows them, and `roost nodes token` lets another join")
}
