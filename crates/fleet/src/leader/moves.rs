//! Getting a computer or a volume onto a node that can be reached.
//!
//! A thing leaves a node in one of two ways: the node releases it, or the node's lease ends. Either
//! way it then comes from the last upload that was accepted, under a higher fence.

use std::sync::Arc;

use roost_api::node::fleet::{Held, Order, Thing};
use roost_wire::{Context, Error, Kind, Result};

use super::Fleet;
use super::link::Link;
use super::roster::{Needs, Presence};
use crate::db::Placement;
use crate::protocol::disconnected;

/// How many nodes are tried, when each says that it is full.
pub const ATTEMPTS: usize = 3;

pub fn removed(thing: &Thing) -> Error {
    Error::not_found(format_args!("the {} was removed", thing.kind()))
}

impl Placement {
    pub(super) fn needs(&self) -> Needs<'_> {
        let Some(shown) = &self.shown else { return Needs::default() };
        Needs {
            backend: Some(shown.backend),
            memory: shown.spec.shape.memory,
            image: Some(&shown.spec.image),
            machine: self.machine.as_deref(),
            ..Needs::default()
        }
    }
}

pub fn volumes(ids: &[String]) -> Vec<Thing> {
    ids.iter().cloned().map(Thing::Volume).collect()
}

impl Fleet {
    pub(super) async fn placed(&self, thing: &Thing) -> Result<Placement> {
        self.db.placement(thing).await?.ok_or_else(|| removed(thing))
    }

    /// Its node, once that can be reached. Nothing if it has none, or that one is lost.
    pub(super) async fn holder(&self, placed: &Placement) -> Option<Arc<Link>> {
        match self.presence(placed.node.as_ref()?).await {
            Presence::Ready(link) => Some(link),
            Presence::Lost(_) => None,
        }
    }

    /// A node that has the thing and its volumes. It stays where it is, unless that is the node `shun`.
    pub(super) async fn settle(&self, thing: &Thing, shun: Option<&str>) -> Result<(Arc<Link>, Placement)> {
        let _turn = self.turns.take(thing).await;
        self.settle_in_turn(thing, shun).await
    }

    pub(super) async fn settle_in_turn(
        &self,
        thing: &Thing,
        shun: Option<&str>,
    ) -> Result<(Arc<Link>, Placement)> {
        let mut except: Vec<_> = shun.map(str::to_owned).into_iter().collect();
        let mut attempts = 0;
        loop {
            let placed = self.placed(thing).await?;
            if let Some(node) = placed.node.as_ref().filter(|node| self.roster.ready(node).is_none())
                && let Presence::Ready(_) = self.presence(node).await
            {
                // It has come back, and may have turned out not to have the thing.
                continue;
            }
            if placed.manifest.is_none()
                && placed.node.as_ref().is_none_or(|node| self.roster.ready(node).is_none())
            {
                return Err(self.stranded(&placed));
            }
            let holder = placed.node.as_ref().filter(|node| !except.contains(node));
            let holder = holder.and_then(|node| self.roster.ready(node));
            if let Some(link) = holder.clone().filter(|_| placed.volumes.is_empty()) {
                return Ok((link, placed));
            }
            let needs = Needs { except: except.clone(), ..placed.needs() };
            let _turns = self.turns.take_all(volumes(&placed.volumes)).await;
            let link = self.gather(&placed.volumes, holder, &needs).await?;
            attempts += 1;
            match self.bring(thing, &link).await {
                Ok(placed) => return Ok((link, placed)),
                Err(error) if attempts < ATTEMPTS && error.kind == Kind::Exhausted => {
                    except.push(link.node.clone())
                }
                Err(error) if attempts < ATTEMPTS && error.kind == Kind::Disconnected => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// A node that meets these needs, and now has these volumes. The caller has their turns.
    pub(super) async fn gather(
        &self,
        ids: &[String],
        own: Option<Arc<Link>>,
        needs: &Needs<'_>,
    ) -> Result<Arc<Link>> {
        let mut candidates: Vec<_> = own.into_iter().collect();
        let (mut present, mut failure) = (Vec::new(), None);
        for volume in volumes(ids) {
            // The computer's node says so, if it minds that one has been removed.
            let Some(placed) = self.db.placement(&volume).await? else { continue };
            candidates.extend(self.holder(&placed).await.filter(|link| self.roster.suits(link, needs)));
            present.push(volume);
        }
        if candidates.is_empty() {
            candidates.push(self.roster.choose(needs).await?);
        }
        // A volume that an awake computer mounts cannot move, so the others must come to it.
        for link in candidates {
            let bring_all = async {
                for volume in &present {
                    self.bring(volume, &link).await.context("its volumes must all be on one node")?;
                }
                Ok::<_, Error>(())
            };
            match bring_all.await {
                Ok(()) => return Ok(link),
                Err(error) => failure = Some(error),
            }
        }
        Err(failure.unwrap_or_else(super::roster::no_node))
    }

    /// The caller has its turn.
    async fn bring(&self, thing: &Thing, to: &Link) -> Result<Placement> {
        let placed = self.placed(thing).await?;
        if placed.node.as_ref() == Some(&to.node) {
            return Ok(placed);
        }
        let mut absence = None;
        if let Some(node) = &placed.node {
            match self.presence(node).await {
                Presence::Ready(from) => self.release(&placed, &from).await?,
                Presence::Lost(shut) => absence = shut,
            }
        }
        let placed = self.placed(thing).await?;
        if placed.manifest.is_none() {
            return Err(self.stranded(&placed));
        }
        let fence = placed.fence + 1;
        let manifest = self.db.assign(thing, &to.node, fence).await?;
        let manifest = manifest.ok_or_else(|| disconnected("a node has turned up with a later copy"))?;
        drop(absence);
        to.to_drain.notify_one();
        let take = async {
            self.brief(to, thing.id()).await?;
            to.order::<Held>(Order::Take { thing: thing.clone(), fence, manifest }).await
        };
        if let Err(error) = take.await {
            // Nothing has woken it there.
            self.db.vacate(thing, &to.node).await?;
            let _ = self.unbrief(to, thing.id()).await;
            return Err(error).context(format_args!("cannot fetch the {} from the bucket", thing.kind()));
        }
        self.roster.count_start(&to.node);
        tracing::info!("the {thing} has moved to {}", self.roster.name(&to.node));
        Ok(Placement { node: Some(to.node.clone()), fence, ..placed })
    }

    /// Leaves it in the bucket alone, or removes one that is never uploaded. The caller has its turn.
    pub(super) async fn release(&self, placed: &Placement, from: &Link) -> Result<()> {
        let thing = &placed.thing;
        match from.order::<Option<Held>>(Order::Release(thing.clone())).await {
            Ok(held) => self.db.show(&from.node, held.and_then(|held| held.computer).as_slice()).await?,
            Err(error) if error.kind == Kind::NotFound => {}
            Err(error) => return Err(error),
        }
        self.db.vacate(thing, &from.node).await?;
        if let Thing::Computer(id) = thing {
            // The move does not depend on these.
            let _ = self.keep_traffic(placed, from).await;
            let _ = self.unbrief(from, id).await;
        }
        if self.placed(thing).await?.manifest.is_none() { self.lose(thing.clone()).await } else { Ok(()) }
    }

    pub(super) fn stranded(&self, Placement { thing, node, .. }: &Placement) -> Error {
        let node = node.as_ref().map_or("that has yet to join".into(), |node| {
            format!("{}, which is lost", self.roster.name(node))
        });
        Error::conflict(format_args!(
            "the {} is not in the bucket, but only on the node {node}",
            thing.kind()
        ))
        .hint(format_args!("start that node, or remove the {}", thing.kind()))
    }
}
