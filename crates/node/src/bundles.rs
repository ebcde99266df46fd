//! The files that make up a computer, an image or a volume, as they leave the node.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use roost_api::image::Stack;
use roost_api::node::fleet::Thing;
use roost_depot::{Bundle, Part};
use roost_wire::{Context, Error, Result};
use tokio::sync::oneshot;

use crate::computer::Order;
use crate::host::Host;
use crate::service::Node;
use crate::snapshot::{Snapshot, processor};
use crate::{blocking, files};

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What is at rest is read in place. Should it be used meanwhile, the upload fails and is repeated.
    Upload,
    /// It cannot be repeated, so what it reads in place is held still. It leaves saved memory out.
    Backup,
}

pub struct Gathered {
    pub bundle: Bundle,
    /// Whether the thing is in use, and so goes on changing.
    pub is_live: bool,
}

/// A bundle in the making. Shared files are named by their paths in the node's folder.
pub struct Gathering<'a> {
    host: &'a Host,
    pub bundle: Bundle,
}

impl<'a> Gathering<'a> {
    pub fn new(host: &'a Host) -> Self {
        Self { host, bundle: Bundle { processor: processor(), ..Bundle::default() } }
    }

    pub fn file(&mut self, name: &str, path: &Path) -> Result<()> {
        self.bundle.own.push(Part::new(name.to_owned(), files::open_regular(path)?, false)?);
        Ok(())
    }

    /// What lies under a disk.
    pub fn stack(&mut self, base: Option<&String>, layers: &[String]) -> Result<()> {
        let names = base.map(|id| format!("images/{id}")).into_iter();
        for name in names.chain(layers.iter().map(|id| format!("layers/{id}"))) {
            self.bundle.shared.push(self.shared(name, false)?);
        }
        Ok(())
    }

    /// Saved memory is a cache, so it is left out unless it is whole. Returns whether it is.
    pub fn memory(&mut self, folder: &str, snapshot: &Snapshot) -> bool {
        let gather = || -> Result<(Vec<_>, Vec<_>)> {
            let own = |name: String| {
                Part::new(format!("{folder}/{name}"), files::open_regular(&snapshot.path().join(name))?, true)
            };
            let disks =
                snapshot.blueprint()?.disks.into_iter().map(|id| self.shared(format!("images/{id}"), true));
            Ok((
                snapshot.files()?.into_iter().map(own).collect::<Result<_>>()?,
                disks.collect::<Result<_>>()?,
            ))
        };
        let Ok((own, shared)) = gather() else { return false };
        self.bundle.own.extend(own);
        self.bundle.shared.extend(shared);
        true
    }

    fn shared(&self, name: String, is_memory: bool) -> Result<Part> {
        let file =
            File::open(self.host.config.root.join(&name)).context(format_args!("cannot open {name}"))?;
        Part::new(name, file, is_memory)
    }
}

impl Node {
    /// All that the node has, browsers and builders too.
    pub(crate) fn things(&self) -> Vec<Thing> {
        let computers: Vec<_> = self.computers.lock().keys().cloned().map(Thing::Computer).collect();
        let images = self.host.shelf.ids().into_iter().map(Thing::Image);
        images.chain(self.host.volumes.list().into_iter().map(Thing::Volume)).chain(computers).collect()
    }

    pub(crate) fn holds(&self, thing: &Thing) -> bool {
        match thing {
            Thing::Computer(id) => self.computers.lock().contains_key(id),
            Thing::Image(id) => self.host.shelf.has(id),
            Thing::Volume(id) => self.host.volumes.has(id),
        }
    }

    /// A consistent copy. There is none of a computer that does not outlive the node.
    pub(crate) async fn gather(&self, thing: &Thing, purpose: Purpose) -> Result<Option<Gathered>> {
        let (host, id) = (Arc::clone(&self.host), thing.id().to_owned());
        match thing {
            Thing::Computer(_) => {
                let (reply, gathered) = oneshot::channel();
                self.find(&id)?.order(Order::Gather(purpose, reply)).await?;
                Ok(gathered.await.ok())
            }
            Thing::Image(_) => {
                blocking(move || gather_image(&host, &host.shelf.find(&format!("image@{id}"))?))
                    .await
                    .map(Some)
            }
            Thing::Volume(_) => {
                blocking(move || {
                    let is_live = host.volumes.is_mounted(&id)?;
                    let file = match is_live || purpose == Purpose::Backup {
                        true => host.volumes.copy(&id, |path| host.check_space_for_copy(path))?,
                        false => File::open(host.volumes.path(&id)?)?,
                    };
                    let bundle = volume_bundle(&id, file)?;
                    // The stamp is from after the look, so a mount in between must be noticed.
                    if !is_live && purpose == Purpose::Upload && host.volumes.is_mounted(&id)? {
                        return Err(Error::conflict("it was mounted while it was being read"));
                    }
                    Ok(Some(Gathered { bundle, is_live }))
                })
                .await
            }
        }
    }
}

pub fn volume_bundle(id: &str, file: File) -> Result<Bundle> {
    Ok(Bundle { own: vec![Part::new(format!("{id}.ext4"), file, false)?], ..Bundle::default() })
}

fn gather_image(host: &Host, stack: &Stack) -> Result<Gathered> {
    let mut gathering = Gathering::new(host);
    gathering.bundle.own.push(Part::holding(crate::shelf::RECORD, &serde_json::to_vec_pretty(stack)?)?);
    gathering.stack(stack.base.as_ref(), &stack.layers)?;
    if let Some(saved) = host.shelf.saved(stack) {
        gathering.file("saved/disk", &saved.disk())?;
        gathering.memory("saved", &saved);
    }
    Ok(Gathered { bundle: gathering.bundle, is_live: false })
}
