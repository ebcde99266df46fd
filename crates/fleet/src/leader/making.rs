//! Placing what is new.

use std::sync::Arc;

use roost_api::computer::{Changes, Computer, State};
use roost_api::node::fleet::Thing;
use roost_api::node::{Named, Request};
use roost_wire::{Error, Kind, Result};
use serde_json::Value;

use super::Fleet;
use super::gateways::network_name;
use super::images::image_key;
use super::link::Link;
use super::moves::{ATTEMPTS, volumes};
use super::roster::{Needs, no_node};
use crate::db::Placement;

/// A computer that is about to be made.
pub struct New<'a> {
    pub named: &'a Named,
    pub image: Option<&'a str>,
    pub changes: &'a Changes,
    pub volumes: Vec<String>,
}

impl Fleet {
    pub(super) async fn create(&self, new: New<'_>, request: &Request) -> Result<Value> {
        let usual = self.roster.any().await?.info.get().map(|info| info.defaults.clone()).unwrap_or_default();
        let (reference, mut spec) = (new.image.unwrap_or(&usual.image), new.changes.applied_to(&usual)?);
        spec.image = reference.split('@').next().unwrap_or_default().to_owned();
        let (memory, image) = (new.changes.memory.unwrap_or_default(), Some(image_key(reference)));
        let (mut needs, mut refusal) = (Needs { memory, image, ..Needs::default() }, None);
        let _turns = self.turns.take_all(volumes(&new.volumes)).await;
        while needs.except.len() < ATTEMPTS {
            if refusal.is_some() && self.roster.choose_now(&needs).is_none() {
                break;
            }
            let link =
                self.place(&new.volumes, reference, &needs).await.map_err(|error| match error.kind {
                    // The server would keep the computer's row, for a start that may have happened.
                    Kind::Disconnected => Error { kind: Kind::Failed, ..error },
                    _ => error,
                })?;
            let shown = Computer {
                id: new.named.id.clone(),
                name: new.named.name.clone(),
                backend: link.info.get().ok_or_else(no_node)?.backend,
                state: State::Running,
                spec: spec.clone(),
                note: None,
                timeline: Vec::new(),
                checkpoints: Vec::new(),
            };
            let placement =
                Placement::new(Thing::Computer(shown.id.clone()), Some(shown), new.volumes.clone());
            let error = match self.make(&link, &[placement], request).await {
                Err(error) if error.kind != Kind::Disconnected => error,
                made => return made,
            };
            // Only the node can tell that an image needs a VM.
            let lacks_vm = !self.roster.suits(&link, &Needs { needs_vm: true, ..Needs::default() });
            if error.kind != Kind::Exhausted && !(error.kind == Kind::Invalid && lacks_vm) {
                return Err(error);
            }
            needs.needs_vm |= error.kind == Kind::Invalid;
            needs.except.push(link.node.clone());
            refusal = Some(error);
        }
        Err(refusal.unwrap_or_else(no_node))
    }

    async fn place(&self, volumes: &[String], image: &str, needs: &Needs<'_>) -> Result<Arc<Link>> {
        let link = self.gather(volumes, None, needs).await?;
        self.roster.count_start(&link.node);
        self.supply_image(image, link).await
    }

    pub(super) async fn fork(&self, id: &str, new: &[Named], request: &Request) -> Result<Value> {
        let source = Thing::Computer(id.to_owned());
        let _turn = self.turns.take(&source).await;
        let (link, source) = self.settle_in_turn(&source, None).await?;
        let copy = |Named { id, name }: &Named| {
            let shown =
                source.shown.clone().map(|shown| Computer { id: id.clone(), name: name.clone(), ..shown });
            Placement::new(Thing::Computer(id.clone()), shown, source.volumes.clone())
        };
        self.make(&link, &new.iter().map(copy).collect::<Vec<_>>(), request).await
    }

    /// The rows come first. If the link is cut, the node's return shows which of the things exist.
    pub(super) async fn make(&self, link: &Link, new: &[Placement], request: &Request) -> Result<Value> {
        let things: Vec<_> = new.iter().map(|new| new.thing.clone()).collect();
        // Or a drain could take a thing that is half made.
        let _turns = self.turns.take_all(things.clone()).await;
        self.db.add_placements(Some(&link.node), new).await?;
        // A drain that began meanwhile may have found the node empty.
        link.to_drain.notify_one();
        let make = async {
            for thing in &things {
                self.brief(link, &network_name(thing)).await?;
            }
            link.call(request).await
        };
        let made = make.await;
        if matches!(&made, Err(error) if error.kind != Kind::Disconnected) {
            for thing in &things {
                let _ = self.unbrief(link, &network_name(thing)).await;
            }
            self.forget(things).await?;
        }
        made
    }
}
