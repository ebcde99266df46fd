//! The node as a member of a fleet. `roost_api::node::fleet` has the protocol.

mod claims;
mod moves;
mod schedule;
mod standing;
#[cfg(test)]
mod tests;
mod uploads;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use roost_api::computer::Computer;
use roost_api::node::fleet::{Held, Order, Settings, Thing};
use roost_depot::Depot;
use roost_wire::channel::{Sender, Stream};
use roost_wire::{Error, Kind, Result};
use serde::Serialize;
use tokio::sync::{RwLock, SetOnce, broadcast, watch};

use self::claims::Claims;
use self::schedule::Schedule;
use self::uploads::Reporter;
use crate::computer::{Record, State};
use crate::service::Node;

/// What has never been uploaded would be lost whole with its host, so it waits no longer than this.
const FIRST_UPLOAD: Duration = Duration::from_secs(10);

pub struct Member {
    joined: watch::Sender<Option<(Settings, Arc<Depot>)>>,
    /// There is one while the fleet listens.
    reporter: watch::Sender<Option<Reporter>>,
    claims: Claims,
    schedule: Schedule,
    /// The ids of computers, as they change.
    changes: broadcast::Sender<String>,
    /// Many computers may need one shared disk at once, and one of them fetches it.
    fetching: tokio::sync::Mutex<()>,
    /// How often a leader has been told the holdings. Read while a released thing is deleted.
    listings: RwLock<u64>,
    /// Set once no computer has a keeper that knows nothing of the lease.
    all_kept: SetOnce<()>,
}

impl Member {
    pub fn open(node_root: &Path) -> Result<Self> {
        Ok(Self {
            joined: Default::default(),
            reporter: Default::default(),
            claims: Claims::open(node_root)?,
            schedule: Schedule::default(),
            changes: broadcast::Sender::new(1024),
            fetching: Default::default(),
            listings: Default::default(),
            all_kept: SetOnce::new(),
        })
    }

    fn depot(&self) -> Result<Arc<Depot>> {
        let depot = self.joined.borrow().as_ref().map(|(_, depot)| Arc::clone(depot));
        depot.ok_or_else(|| Error::new(Kind::Disconnected, "the node has not joined its fleet yet"))
    }

    fn interval(&self) -> Duration {
        self.joined.borrow().as_ref().map_or(Duration::ZERO, |(settings, _)| settings.interval)
    }

    fn join(&self, settings: Settings) -> Result<()> {
        if self.joined.borrow().as_ref().is_none_or(|(known, _)| *known != settings) {
            let depot = Arc::new(Depot::open(&settings)?);
            self.joined.send_replace(Some((settings, depot)));
        }
        Ok(())
    }
}

impl Node {
    /// Has a thing uploaded: within the interval if it is in use, and else at once.
    pub(crate) fn note_change(&self, thing: Thing, is_live: bool) {
        let Some(member) = &self.member else { return };
        let longest = if member.claims.of(&thing).manifest.is_some() { Duration::MAX } else { FIRST_UPLOAD };
        member.schedule.add(thing, if is_live { member.interval().min(longest) } else { Duration::ZERO });
    }

    pub(crate) fn note_state(&self, record: &Record) {
        let Some(member) = &self.member else { return };
        let _ = member.changes.send(record.id.clone());
        if record.state.effect().is_none() && !record.is_passing() {
            self.note_change(Thing::Computer(record.id.clone()), record.state == State::Running);
        }
    }

    /// Never returns.
    pub(crate) async fn belong(self: &Arc<Self>) {
        let Some(member) = &self.member else { return std::future::pending().await };
        // Whatever turns out to be unchanged, or gone, costs nothing.
        for thing in self.things().into_iter().chain(member.claims.things()) {
            member.schedule.add(thing, Duration::ZERO);
        }
        self.upload_what_is_due(member).await;
    }

    pub(crate) async fn answer_fleet(self: &Arc<Self>, order: Order, stream: Stream) {
        let (tx, Some(member)) = (&stream.tx, &self.member) else {
            return match (order, self.standing()) {
                (Order::Lease, Ok(standing)) => drop(stream.tx.control(&standing).await),
                _ => stream.tx.reply::<()>(Err(Error::invalid("this node is in no fleet"))).await,
            };
        };
        match order {
            Order::Join(settings) => tx.reply(member.join(*settings)).await,
            Order::Holdings => {
                *member.listings.write().await += 1;
                let held = self.things().into_iter().filter(|thing| self.holds(thing));
                reply_each(tx, held.map(|thing| self.held(member, thing)).collect()).await;
            }
            Order::Watch => self.watch(member, stream).await,
            Order::Lease => self.renew_lease(member, stream).await,
            Order::Uploads => member.report_over(stream).await,
            Order::Take { thing, fence, manifest } => {
                tx.reply(self.take(member, thing, fence, manifest).await).await
            }
            Order::Flush(thing) => tx.reply(self.flush(member, thing).await).await,
            Order::Release(thing) => tx.reply(self.release(member, thing).await).await,
            Order::Drop(thing) => tx.reply(self.drop_copy(member, &thing).await).await,
            Order::Forget(thing) => tx.reply(async { member.depot()?.forget(&thing).await }.await).await,
            Order::Collect => reply_each(tx, async { member.depot()?.collect().await }.await).await,
        }
    }

    fn held(&self, member: &Member, thing: Thing) -> Result<Held> {
        let claim = member.claims.of(&thing);
        let handle =
            self.computers.lock().get(thing.id()).cloned().filter(|_| matches!(thing, Thing::Computer(_)));
        let mounts = handle.as_ref().map(|computer| computer.folder.mounts()).transpose()?;
        Ok(Held {
            thing,
            fence: claim.fence,
            manifest: claim.manifest,
            computer: handle.map(|computer| computer.shown()),
            volumes: mounts.into_iter().flatten().map(|mount| mount.volume).collect(),
        })
    }

    async fn watch(&self, member: &Member, Stream { tx, mut rx }: Stream) {
        let mut changes = member.changes.subscribe();
        loop {
            let changed: Vec<Computer> = match tokio::select! { id = changes.recv() => id, _ = rx.next() => return }
            {
                Ok(id) => {
                    self.computers.lock().get(&id).map(|computer| computer.shown()).into_iter().collect()
                }
                Err(_) => self.all().iter().map(|computer| computer.shown()).collect(),
            };
            for computer in changed {
                tx.reply(Ok(computer)).await;
            }
        }
    }
}

async fn reply_each<T: Serialize>(tx: &Sender, all: Result<Vec<T>>) {
    match all {
        Ok(all) => {
            for each in all.into_iter().map(Some).chain([None]) {
                tx.reply(Ok(each)).await;
            }
        }
        Err(error) => tx.reply::<()>(Err(error)).await,
    }
}
