//! Users' images. One never changes, so any number of nodes may have it. Its row names its maker.

use std::sync::Arc;

use futures_util::future::join_all;
use roost_api::image::{self, Stack};
use roost_api::node::Request;
use roost_api::node::fleet::{Held, Order, Thing};
use roost_wire::{Context, Result};
use serde_json::Value;

use super::Fleet;
use super::link::Link;
use super::making::New;
use super::roster::Needs;
use crate::db::Placement;

/// What nodes list its templates under.
pub fn image_key(reference: &str) -> &str {
    reference.split_once('@').map_or(reference, |(_, id)| id)
}

impl Fleet {
    pub(super) async fn about_images(&self, order: &image::Order, request: &Request) -> Result<Value> {
        match order {
            image::Order::Stock => self.ask_any(request).await,
            image::Order::List => Ok(self.ids(Thing::Image).await?.into()),
            // Always the same node, since each has its own build of a stock image.
            image::Order::Describe(image) if !image.contains('@') => self.ask_any(request).await,
            image::Order::Describe(image) => self.ask_where_image_is(image, request).await,
            image::Order::Builder { new, from, changes } => {
                self.create(New { named: new, image: Some(from), changes, volumes: Vec::new() }, request)
                    .await
            }
            image::Order::Commit { computer, id } | image::Order::Snapshot { computer, id, .. } => {
                let computer = Thing::Computer(computer.clone());
                let _turn = self.turns.take(&computer).await;
                self.make_image(&self.settle_in_turn(&computer, None).await?.0, id, request).await
            }
            image::Order::Finish { from, id, .. } => {
                self.make_image(&*self.node_with(from).await?, id, request).await
            }
            image::Order::Remove(ids) if ids.is_empty() => Ok(Value::Null),
            image::Order::Remove(ids) => {
                self.forget(ids.iter().cloned().map(Thing::Image).collect()).await?;
                // A node that misses this drops them when it links again.
                join_all(self.roster.links().iter().map(|link| self.remove_images(link, ids))).await;
                Ok(Value::Null)
            }
        }
    }

    async fn remove_images(&self, link: &Link, ids: &[String]) -> Result<()> {
        let held: Vec<_> = ids.iter().filter(|id| link.images.lock().remove(*id)).cloned().collect();
        for id in &held {
            self.unbrief(link, &Stack::network_name(id)).await?;
        }
        if held.is_empty() { Ok(()) } else { link.call(&Request::Image(image::Order::Remove(held))).await }
    }

    async fn make_image(&self, link: &Link, id: &str, request: &Request) -> Result<Value> {
        let made = self
            .make(link, &[Placement::new(Thing::Image(id.to_owned()), None, Vec::new())], request)
            .await?;
        link.images.lock().insert(id.to_owned());
        Ok(made)
    }

    pub(super) async fn ask_where_image_is(&self, reference: &str, request: &Request) -> Result<Value> {
        self.node_with(reference).await?.call(request).await
    }

    pub(super) async fn node_with(&self, reference: &str) -> Result<Arc<Link>> {
        let needs = Needs { image: Some(image_key(reference)), ..Needs::default() };
        self.supply_image(reference, self.roster.choose(&needs).await?).await
    }

    /// Returns the same node, which now has the image, if there is such an image.
    pub(super) async fn supply_image(&self, reference: &str, link: Arc<Link>) -> Result<Arc<Link>> {
        let Some((name, id)) = reference.split_once('@') else { return Ok(link) };
        let thing = Thing::Image(id.to_owned());
        // The node may have to make its template.
        self.brief(&link, &Stack::network_name(id)).await?;
        if link.images.lock().contains(id) {
            return Ok(link);
        }
        let Some(placed) = self.db.placement(&thing).await? else { return Ok(link) };
        let fetch = async {
            let manifest = self.manifest_of_image(placed).await?;
            link.order::<Held>(Order::Take { thing, fence: 0, manifest }).await
        };
        fetch.await.context(format_args!("cannot bring the image {name} to a node"))?;
        link.images.lock().insert(id.to_owned());
        Ok(link)
    }

    /// Waits for its maker to upload it.
    pub(super) async fn manifest_of_image(&self, mut placed: Placement) -> Result<String> {
        if placed.manifest.is_none()
            && let Some(maker) = self.holder(&placed).await
        {
            maker.order::<Held>(Order::Flush(placed.thing.clone())).await?;
            placed = self.placed(&placed.thing).await?;
        }
        placed.manifest.clone().ok_or_else(|| self.stranded(&placed))
    }
}
