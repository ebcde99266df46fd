//! Things that come to the node from the bucket, and things that leave it.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use roost_api::node::fleet::{Held, Thing};
use roost_depot::{Depot, Stamp};
use roost_wire::{Context, Error, Kind, Result};
use tokio::sync::RwLockReadGuard;

use super::Member;
use super::claims::Claim;
use super::schedule::Turn;
use crate::bundles::Purpose;
use crate::computer::{GRACE, Handle, Order, Record, State, lost};
use crate::folder::Folder;
use crate::service::Node;
use crate::snapshot::processor;
use crate::{blocking, files};

const STANDS_IN: &str = "it came from its newest upload, since the one that the database names is gone";

impl Member {
    /// A leader that has listed the holdings since it ordered a release, or its successor, counts on the
    /// thing being here. None lists them while this is held.
    async fn still_unlisted(&self, listings: u64) -> Result<RwLockReadGuard<'_, u64>> {
        let now = Some(self.listings.read().await).filter(|now| **now == listings);
        now.ok_or_else(|| Error::new(Kind::Disconnected, "the node was linked anew during the move"))
    }
}

impl Node {
    pub(super) async fn take(
        self: &Arc<Self>,
        member: &Member,
        thing: Thing,
        fence: u64,
        manifest: String,
    ) -> Result<Held> {
        self.check_open()?;
        let _turn = member.schedule.turn(thing.clone()).await;
        let known = self.holds(&thing).then(|| member.claims.of(&thing).fence);
        if known.is_some_and(|known| known > fence) {
            return Err(Error::conflict(format_args!("the node has a later copy of the {thing}")));
        }
        // An image never changes, so no copy of one is stale.
        if known.is_none_or(|known| known < fence && !matches!(thing, Thing::Image(_))) {
            self.drop_copy(member, &thing).await?;
            let found = member.depot()?.accepted_or_newest(&thing, &manifest).await?;
            let stands_in = found != manifest;
            let draft = Folder::create(&self.host.config.root)?;
            let claim = Claim { fence, manifest: Some(found), signature: None };
            let arrived = self.fetch(member, &thing, claim, &draft, stands_in.then_some(STANDS_IN)).await;
            blocking(move || draft.delete())
                .await
                .and(arrived)
                .context(format_args!("cannot fetch the {thing}"))?;
            if stands_in {
                tracing::warn!("the {thing}: {STANDS_IN}");
                member.schedule.add(thing.clone(), Duration::ZERO);
            } else if let Some(gathered) = self.gather(&thing, Purpose::Upload).await? {
                // So that it is not read again only to find that the bucket has it.
                let signature = Some(gathered.bundle.signature());
                member.claims.set(&thing, Claim { signature, ..member.claims.of(&thing) }).await?;
            }
        }
        self.held(member, thing)
    }

    /// All arrives in `draft`, which a restart clears, and is then put in its place by one rename.
    async fn fetch(
        self: &Arc<Self>,
        member: &Member,
        thing: &Thing,
        claim: Claim,
        draft: &Folder,
        note: Option<&str>,
    ) -> Result<()> {
        let (depot, files) = (member.depot()?, draft.scratch());
        let manifest = depot.manifest(thing, claim.manifest.as_deref().unwrap_or_default()).await?;
        let with_memory = manifest.processor == processor();
        self.host.check_space(manifest.size())?;
        let _arriving = self.arrivals.read().await;
        for (name, _) in manifest.shared.iter().filter(|(_, is_memory)| with_memory || !**is_memory) {
            self.fetch_shared(member, &depot, name, &draft.scratch()).await?;
        }
        depot.fetch(&manifest, &files, with_memory).await?;
        member.claims.set(thing, claim).await?;
        let (host, id) = (Arc::clone(&self.host), thing.id().to_owned());
        match thing {
            Thing::Image(_) => blocking(move || host.shelf.adopt(&id, &files)).await,
            Thing::Volume(_) => blocking(move || host.volumes.adopt(&id, &files)).await,
            Thing::Computer(_) => self.adopt(Folder::at(files), with_memory, note).await,
        }
    }

    async fn adopt(self: &Arc<Self>, draft: Folder, with_memory: bool, note: Option<&str>) -> Result<()> {
        let mut record = Record::load(&draft)?;
        self.host.usable(record.backend).await?;
        if record.state == State::Asleep && !with_memory {
            record.stop(lost("it moved to a node with another processor"));
        }
        if let Some(note) = note {
            record.note =
                Some(record.note.take().map_or(note.to_owned(), |first| format!("{first}; {note}")));
        }
        let folder = Folder::create(&self.host.config.root)?;
        let (folder, record) = blocking(move || {
            files::store(&draft.record(), &record)?;
            fs::rename(draft.path(), folder.path())?;
            files::sync_parent(folder.path())?;
            Ok((folder, record))
        })
        .await?;
        let (id, computer) = (record.id.clone(), Handle::recover(self, folder, record));
        self.computers.lock().insert(id, computer.clone());
        computer.settled().await;
        Ok(())
    }

    async fn fetch_shared(&self, member: &Member, depot: &Depot, name: &str, draft: &Path) -> Result<()> {
        let path = self.host.config.root.join(name);
        if let Some(id) = name.strip_prefix("images/") {
            self.host.pin_if_cached(id);
        }
        if path.exists() {
            return Ok(());
        }
        let _turn = member.fetching.lock().await;
        if !path.exists() {
            self.host.check_space(0)?;
            depot.fetch_shared(name, draft).await?;
            fs::rename(draft.join(name), &path)?;
            blocking(move || Ok(files::sync_parent(&path)?)).await?;
        }
        Ok(())
    }

    pub(super) async fn release(self: &Arc<Self>, member: &Member, thing: Thing) -> Result<Held> {
        let listings = *member.listings.read().await;
        let turn = member.schedule.turn(thing).await;
        let (held, _unlisted) = match &turn.thing {
            Thing::Computer(id) => {
                let computer = self.find(id)?;
                computer.set_leaving(true);
                let leave = async {
                    let held = self.put_away(member, &turn, &computer).await?;
                    Ok::<_, Error>((held, member.still_unlisted(listings).await?))
                };
                leave.await.inspect_err(|_| computer.set_leaving(false))?
            }
            Thing::Volume(id) => {
                let stamp = self.put_volume_away(member, &turn, id).await?;
                let leaving =
                    (self.held(member, turn.thing.clone())?, member.still_unlisted(listings).await?);
                let (volumes, id) = (self.host.volumes.clone(), id.clone());
                blocking(move || volumes.give_up(&id, stamp)).await.map(|()| leaving)?
            }
            Thing::Image(_) => return Err(Error::invalid("an image is copied, and never moved")),
        };
        self.drop_copy(member, &turn.thing).await.map(|()| held)
    }

    async fn put_away(&self, member: &Member, turn: &Turn<'_>, computer: &Handle) -> Result<Held> {
        if !computer.view().record.is_passing() {
            member.depot()?.probe().await?;
            computer
                .put_away(Order::Park(GRACE), "it moved to another node, and its memory could not be saved")
                .await?;
            self.upload(member, turn).await?;
        }
        self.held(member, turn.thing.clone())
    }

    async fn put_volume_away(&self, member: &Member, turn: &Turn<'_>, id: &str) -> Result<Stamp> {
        for computer in self.all().iter().filter(|computer| computer.is_awake()) {
            if computer.folder.mounts()?.iter().any(|mount| mount.volume == id) {
                return Err(crate::volumes::in_use());
            }
        }
        let (volumes, name) = (self.host.volumes.clone(), id.to_owned());
        let stamp = blocking(move || {
            volumes.unmount(&name)?;
            Ok(Stamp::of(&volumes.path(&name)?.metadata()?))
        })
        .await?;
        self.upload(member, turn).await.map(|()| stamp)
    }

    /// It waits for no upload, since the bucket may be away.
    pub(super) async fn drop_copy(self: &Arc<Self>, member: &Member, thing: &Thing) -> Result<()> {
        let (volumes, id) = (self.host.volumes.clone(), thing.id().to_owned());
        let dropped = match thing {
            _ if !self.holds(thing) => Ok(()),
            Thing::Computer(_) => {
                // Not `find`, since stale copies go while the node is still being prepared.
                let computer = self.computers.lock().get(&id).cloned();
                let Some(computer) = computer else { return member.claims.remove(thing) };
                computer.set_leaving(true);
                computer.order(Order::Remove).await
            }
            Thing::Image(_) => self.remove_images(vec![id]).await,
            Thing::Volume(_) => blocking(move || volumes.remove(&id)).await,
        };
        match dropped {
            Err(error) if self.holds(thing) => Err(Error { kind: Kind::Failed, ..error }),
            _ => member.claims.remove(thing),
        }
    }
}
