//! Users' images. The database has their names, builds and tags, and the node has their disks.
//!
//! A row is written before the node makes what it stands for, and a sweep removes from the node
//! whatever has neither a row nor a running build that needs it.

mod builder;
pub mod builds;
mod log;
pub mod names;
mod oci;
mod steps;
pub mod uploads;
mod work;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_api::gateway::{self, Policy};
use roost_api::image::{self, Order, Stack, Status, Stock};
use roost_api::node::{BROWSER_IMAGE, Request};
use roost_wire::{Error, Result};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;

use self::builds::Running;
use self::names::{DEFAULT_TAG, Name};
use self::uploads::Uploads;
use crate::db::User;
use crate::db::images::{Build, Image};
use crate::{App, Boxed};

const BUILDS_AT_ONCE: usize = 4;

pub struct Images {
    pub uploads: Uploads,
    /// By the build's id.
    running: Mutex<HashMap<String, Arc<Running>>>,
    turns: Semaphore,
    /// Also held from looking an image up until a build has claimed it.
    sweeping: tokio::sync::Mutex<()>,
}

impl Images {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self {
            uploads: Uploads::open(folder.join("uploads"))?,
            running: Mutex::default(),
            turns: Semaphore::new(BUILDS_AT_ONCE),
            sweeping: Default::default(),
        })
    }
}

/// An image that a user may make computers from.
pub struct Found {
    /// E2B's `templateID` and `alias`.
    pub id: String,
    pub alias: Option<String>,
    /// What the node knows it by.
    pub for_node: String,
}

impl Image {
    /// A build's id serves as a tag too.
    pub fn tagged(&self, tag: Option<&str>) -> Result<&Build> {
        let (name, tag) = (&self.name, tag.unwrap_or(DEFAULT_TAG));
        let id = self.tags.iter().find(|known| known.name == tag).map_or(tag, |known| &known.build);
        let tags: Vec<_> = self.tags.iter().map(|known| &*known.name).collect();
        self.builds.iter().find(|build| build.id == id && build.status == Status::Ready).ok_or_else(|| {
            match &tags[..] {
                [] => Error::not_found(format_args!("the image {name} has no finished build with a tag"))
                    .hint("`roost image ls` shows how its last build went"),
                _ => Error::not_found(format_args!("the image {name} has no tag {tag:?}"))
                    .hint(format_args!("its tags are: {}", tags.join(", "))),
            }
        })
    }
}

impl App {
    /// The builders of an earlier run are already gone, with the node that had them.
    pub async fn resume_images(self: &Arc<Self>) -> Result<()> {
        for mut build in self.db.unfinished_builds().await? {
            let error = Error::failed("roost was restarted during the build");
            build.details.error = Some(error.hint("build it again; the steps that had finished are cached"));
            self.db.end_build(&build, &[]).await?;
        }
        let app = Arc::clone(self);
        tokio::spawn(async move {
            loop {
                app.tidy_images().await;
                tokio::time::sleep(Duration::from_secs(3600)).await;
            }
        });
        Ok(())
    }

    /// For a computer that is about to be made. A name that is not the user's is left for the node to judge.
    pub async fn find_image(&self, user: &User, name: &str) -> Result<Found> {
        let (found, build) = self.look_up(user, &Name::to_find(name)?).await?;
        if let Some(build) = build {
            // The node may have to make its template again.
            self.let_image_online(user, &build).await?;
            self.db.count_use(&found.id).await?;
        }
        Ok(found)
    }

    /// With the build's id, unless it is a stock image.
    async fn look_up(&self, user: &User, name: &Name) -> Result<(Found, Option<String>)> {
        let Some(image) = self.db.images(user, Some(&name.image)).await?.pop() else {
            let has_tag = name.tag.as_deref().is_some_and(|tag| tag != DEFAULT_TAG && tag != "latest");
            if has_tag || name.image == BROWSER_IMAGE {
                return Err(name.missing());
            }
            let stock = || name.image.clone();
            return Ok((Found { id: stock(), alias: Some(stock()), for_node: stock() }, None));
        };
        let build = image.tagged(name.tag.as_deref())?.id.clone();
        let for_node =
            image::reference(&Name { image: image.name.clone(), tag: name.tag.clone() }.to_string(), &build);
        Ok((
            Found { alias: (image.name != image.id).then_some(image.name), id: image.id, for_node },
            Some(build),
        ))
    }

    pub async fn image(&self, user: &User, name: &Name) -> Result<Image> {
        self.db.images(user, Some(&name.image)).await?.pop().ok_or_else(|| name.missing())
    }

    pub async fn stock_images(&self) -> Result<Stock> {
        self.about_images(Order::Stock).await
    }

    pub async fn is_stock(&self, name: &str) -> Result<bool> {
        Ok(name == image::SCRATCH || self.stock_images().await?.images.iter().any(|(stock, _)| stock == name))
    }

    /// With a tag, it leaves whatever else has one. Builds that are under way end.
    pub async fn remove_image(&self, user: &User, name: &Name) -> Result<()> {
        if self.is_stock(&name.image).await? {
            return Err(Error::invalid(format_args!("{} is a stock image, and stays", name.image)));
        }
        let image = self.image(user, name).await?;
        let named = name.tag.as_deref().map(|tag| image.tagged(Some(tag))).transpose()?;
        let others: Vec<_> = image.tags.iter().filter(|tag| Some(&tag.name) != name.tag.as_ref()).collect();
        let is_building = image.builds.iter().any(|build| self.images.running.lock().contains_key(&build.id));
        let is_tag = others.len() < image.tags.len();
        match named.filter(|_| !others.is_empty() || is_building) {
            Some(build) if is_tag && others.iter().any(|tag| tag.build == build.id) => {
                self.db.set_tags(&image, name.tag.as_slice(), None).await?;
            }
            Some(build) => self.db.remove_build(&build.id).await?,
            None => {
                self.db.remove_image(&image.id).await?;
                let running = self.images.running.lock();
                image
                    .builds
                    .iter()
                    .filter_map(|build| running.get(&build.id))
                    .for_each(|running| running.doomed.cancel());
            }
        }
        self.sweep_images().await
    }

    pub async fn clear_build_cache(&self, user: &User) -> Result<()> {
        self.db.clear_cached_steps(user).await?;
        if self.images.running.lock().is_empty() {
            self.images.uploads.clear(user)?;
        }
        self.sweep_images().await
    }

    async fn tidy_images(&self) {
        if let Err(error) = self.sweep_images().await.and(self.images.uploads.expire().await) {
            tracing::warn!("cannot remove unused images: {error}");
        }
    }

    pub fn sweep_images(&self) -> Boxed<'_, ()> {
        Box::pin(async move {
            let _turn = self.images.sweeping.lock().await;
            // In this order: a build claims an id before the node has it, and lets go after its row is written.
            let mut unused: HashSet<String> = self.about_images(Order::List).await?;
            for running in self.images.running.lock().values() {
                unused.retain(|id| !running.claimed.lock().contains(id));
            }
            for id in self.db.expire_builds().await? {
                unused.remove(&id);
            }
            for seed in self.db.seed_ids().await? {
                // A seed's layer is an image only until the seed is.
                if !unused.remove(&seed) {
                    unused.remove(&crate::checkouts::layer_of(&seed));
                }
            }
            for id in &unused {
                self.set_image_policy(id, None).await?;
            }
            self.about_images(Order::Remove(unused.into_iter().collect())).await
        })
    }

    /// The start command gets the network that the steps had, and no secret.
    async fn let_image_online(&self, user: &User, build: &str) -> Result<()> {
        let (mut own, defaults) = (crate::e2b::open_network(), self.db.default_network(user).await?);
        own.deny.extend(self.own_sites());
        let policy =
            Policy { name: Stack::network_name(build), own, defaults, is_sandbox: true, ..Policy::default() };
        self.set_image_policy(build, Some(Box::new(policy))).await
    }

    async fn set_image_policy(&self, build: &str, policy: Option<Box<Policy>>) -> Result<()> {
        self.gateway.call(&gateway::Request::SetPolicy { computer: Stack::network_name(build), policy }).await
    }

    pub async fn about_images<T: DeserializeOwned>(&self, order: Order) -> Result<T> {
        self.node.call(&Request::Image(order)).await
    }
}
