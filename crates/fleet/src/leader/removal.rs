//! Removing things: from their node, then from the database, and at leisure from the bucket.

use std::collections::HashSet;
use std::time::Duration;

use roost_api::computer::Computer;
use roost_api::node::fleet::{Order, Thing};
use roost_api::node::{Action, Request};
use roost_api::volume;
use roost_wire::{Kind, Result};
use tokio::time::{Instant, sleep, timeout_at};

use super::Fleet;
use super::link::Link;
use super::moves::removed;
use super::roster::Presence;

const DAY: Duration = Duration::from_secs(24 * 3600);
/// Until the first collection, so that it still happens if the lead changes daily.
const SETTLING: Duration = Duration::from_secs(3600);
const RETRY: Duration = Duration::from_secs(30);
/// A removal is remembered for at least so long, since an absent node may yet write to the bucket.
const REMEMBERED: i64 = 7 * DAY.as_secs() as i64;

impl Fleet {
    pub(super) async fn remove_computer(&self, id: String) -> Result<Computer> {
        let thing = Thing::Computer(id.clone());
        let shown = self.remove(&thing, &Request::Act { id, action: Action::Remove }).await?;
        shown.ok_or_else(|| removed(&thing))
    }

    pub(super) async fn remove_volume(&self, id: String) -> Result<()> {
        self.remove(&Thing::Volume(id.clone()), &Request::Volume(volume::Request::Remove(id))).await.map(drop)
    }

    /// A lost node drops its copy when it returns.
    async fn remove(&self, thing: &Thing, request: &Request) -> Result<Option<Computer>> {
        let _turn = self.turns.take(thing).await;
        let Some(placed) = self.db.placement(thing).await? else { return Ok(None) };
        let (mut shown, mut _absence) = (placed.shown, None);
        if let Some(node) = &placed.node {
            match self.presence(node).await {
                Presence::Ready(link) => {
                    match link.call(request).await {
                        Ok(last) => shown = last,
                        Err(error) if error.kind == Kind::NotFound => {}
                        Err(error) => return Err(error),
                    }
                    let _ = self.unbrief(&link, thing.id()).await;
                }
                Presence::Lost(shut) => _absence = shut,
            }
        }
        self.forget(vec![thing.clone()]).await.map(|()| shown)
    }

    pub(super) async fn forget(&self, things: Vec<Thing>) -> Result<()> {
        self.db.remove_placements(&things).await?;
        self.untidy.lock().extend(things);
        self.to_tidy.notify_one();
        Ok(())
    }

    /// Forgets a thing that the server has not asked to have removed.
    pub(super) async fn lose(&self, thing: Thing) -> Result<()> {
        self.forget(vec![thing.clone()]).await?;
        if let Thing::Computer(id) = thing {
            let _ = self.deleted.send(id);
        }
        Ok(())
    }

    pub(super) async fn drop_copy(&self, link: &Link, thing: &Thing) -> Result<()> {
        link.order::<()>(Order::Drop(thing.clone())).await?;
        if let Thing::Image(id) = thing {
            link.images.lock().remove(id);
        }
        self.unbrief(link, thing.id()).await
    }

    /// Never returns. What a change of leader leaves behind goes at the next collection.
    pub(super) async fn keep_bucket_tidy(&self) {
        let mut collect_at = Instant::now() + SETTLING;
        loop {
            if timeout_at(collect_at, self.to_tidy.notified()).await.is_err() {
                let collected = self.collect().await;
                collect_at = Instant::now() + if collected.is_ok() { DAY } else { SETTLING };
                collected.unwrap_or_else(|error| tracing::warn!("cannot tidy the bucket: {error}"));
            }
            while let Err(error) = self.clear_out().await {
                tracing::warn!("what was removed is still in the bucket: {error}");
                sleep(RETRY).await;
            }
        }
    }

    async fn clear_out(&self) -> Result<()> {
        loop {
            let Some(thing) = self.untidy.lock().first().cloned() else { return Ok(()) };
            if self.db.placement(&thing).await?.is_none() {
                self.roster.any().await?.order::<()>(Order::Forget(thing.clone())).await?;
            }
            self.untidy.lock().remove(&thing);
        }
    }

    async fn collect(&self) -> Result<()> {
        let stored: HashSet<Thing> =
            self.roster.any().await?.list(Order::Collect).await?.into_iter().collect();
        let removed = self.db.removed().await?;
        self.untidy.lock().extend(removed.into_iter().filter(|thing| stored.contains(thing)));
        self.clear_out().await?;
        // One that is absent would take its copies for things that the database has lost.
        let all_know = self.roster.members().values().all(|member| member.ready().is_some());
        if all_know { self.db.forget_removed(REMEMBERED).await } else { Ok(()) }
    }
}
