//! Emptying a node. What was awake wakes elsewhere, and the rest waits in the bucket for its next use.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use roost_api::computer::{Computer, State};
use roost_api::node::fleet::Thing;
use roost_api::node::{Action, BROWSER_IMAGE, Request};
use roost_wire::{Context, Error, Result};

use super::Fleet;
use super::link::Link;
use super::roster::Needs;
use crate::db::Placement;

const AT_ONCE: usize = 4;
const RETRY: Duration = Duration::from_secs(2);

impl Fleet {
    /// Lasts as long as the link.
    pub(super) async fn drain_when_told(self: &Arc<Self>, link: &Arc<Link>) -> Result<()> {
        loop {
            while self.roster.is_draining(&link.node) {
                let placed = self.db.placements_on(&link.node).await?;
                if placed.is_empty() {
                    break;
                }
                self.roster.with(&link.node, |member| member.evacuations += 1);
                // On its own, since a move must not be dropped halfway if this link ends.
                let (fleet, from) = (Arc::clone(self), Arc::clone(link));
                let evacuation = tokio::spawn(async move {
                    let outcome = fleet.evacuate(&from, placed).await;
                    fleet.roster.with(&from.node, |member| member.evacuations -= 1);
                    outcome
                });
                let note = evacuation.await?.err().map(|error| error.message);
                let is_held_up = note.is_some();
                self.roster.with(&link.node, |member| member.note = note);
                if is_held_up {
                    tokio::time::sleep(RETRY).await;
                }
            }
            self.roster.with(&link.node, |member| member.note = None);
            link.to_drain.notified().await;
        }
    }

    async fn evacuate(&self, link: &Link, placed: Vec<Placement>) -> Result<()> {
        let (mut groups, mut sharing, mut images) = (Vec::new(), Vec::new(), Vec::new());
        for placed in placed {
            match &placed.thing {
                Thing::Image(_) => images.push(placed),
                Thing::Computer(_) if placed.volumes.is_empty() => groups.push(vec![placed.thing]),
                _ => sharing.push(placed.thing),
            }
        }
        groups.push(sharing);
        let moves: Vec<_> = groups.into_iter().map(|group| self.move_away(link, group)).collect();
        let outcomes: Vec<_> = stream::iter(moves).buffer_unordered(AT_ONCE).collect().await;
        for placed in images {
            self.manifest_of_image(placed.clone()).await?;
            self.db.vacate(&placed.thing, &link.node).await?;
        }
        outcomes.into_iter().collect()
    }

    /// Computers go before their volumes, and none wakes until all have gone.
    async fn move_away(&self, link: &Link, mut things: Vec<Thing>) -> Result<()> {
        things.sort();
        let mut turns = self.turns.take_all(things.clone()).await;
        let mut leaving = Vec::new();
        for thing in &things {
            let placed =
                self.db.placement(thing).await?.filter(|placed| placed.node.as_ref() == Some(&link.node));
            let Some(placed) = placed.filter(|_| self.roster.is_draining(&link.node)) else { continue };
            let awake = self.awake(link, &placed).await?;
            if let Some(Computer { name, .. }) = &awake
                && self.roster.choose_now(&Needs { needs_room: true, ..placed.needs() }).is_none()
            {
                return Err(Error::failed(format_args!(
                    "no other node has the room and the backend for {name}"
                )));
            }
            leaving.push((placed, awake));
        }
        let (mut outcome, mut to_wake) = (Ok(()), Vec::new());
        for (placed, awake) in leaving {
            to_wake.extend(awake);
            outcome = self.release(&placed, link).await.context(format_args!("the {}", placed.thing));
            if outcome.is_err() {
                break;
            }
        }
        // Settling a computer takes its volumes' turns.
        turns.truncate(things.iter().filter(|thing| matches!(thing, Thing::Computer(_))).count());
        for Computer { id, name, .. } in to_wake {
            let wake = async {
                let (link, _) = self.settle_in_turn(&Thing::Computer(id.clone()), None).await?;
                link.call::<Computer>(&Request::Act { id, action: Action::Wake }).await
            };
            if let Err(error) = wake.await {
                tracing::warn!("{name} is left asleep by a drain: {error}");
            }
        }
        outcome
    }

    /// A leased browser is never saved, so it just ends.
    async fn awake(&self, link: &Link, placed: &Placement) -> Result<Option<Computer>> {
        let Thing::Computer(id) = &placed.thing else { return Ok(None) };
        let mut views: Vec<Computer> = link.call(&Request::Describe { ids: vec![id.clone()] }).await?;
        Ok(views.pop().filter(|view| {
            matches!(view.state, State::Starting | State::Running) && view.spec.image != BROWSER_IMAGE
        }))
    }
}
