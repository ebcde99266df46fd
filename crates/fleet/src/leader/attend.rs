//! A link from its first word to its last. The node gets a lease only once it has no stale copy.

use std::collections::HashMap;
use std::sync::Arc;

use roost_api::computer::{Computer, State};
use roost_api::node::Request;
use roost_api::node::fleet::{Held, Order, Standing, Thing, Upload};
use roost_wire::channel::{self, Stream};
use roost_wire::{Error, Kind, Result};
use tokio::time::{sleep, timeout};

use super::Fleet;
use super::link::Link;
use super::roster::machine;
use crate::db::Placement;
use crate::protocol::{self, Accepted, Linked, Part, disconnected};
use crate::timing::uptime;

pub fn unknown_node() -> Error {
    Error::new(Kind::Unauthorized, "this node has been removed from the fleet")
        .hint("to join again, give it an empty home and a new token")
}

impl Fleet {
    pub(crate) async fn attend(
        self: &Arc<Self>,
        node: String,
        version: String,
        connection: &mut Accepted,
    ) -> Result<()> {
        // A leader that has been replaced knows nothing of the nodes that joined since.
        self.sure().await?;
        let gate = self.roster.with(&node, |member| Arc::clone(&member.gate)).ok_or_else(unknown_node)?;
        protocol::send(connection, &Ok::<_, ()>(Linked { term: self.term, silence: self.timing.silence() }))
            .await?;
        let (reader, writer, carry) = protocol::flushing(connection);
        let mut own = None;
        let serve = async {
            let channel = timeout(self.timing.silence(), channel::connect(reader, writer)).await??;
            let link = &*own.insert(Arc::new(Link::new(node.clone(), channel)));
            let work = async {
                let shut = gate.write().await;
                let replaced = self.roster.with(&node, |member| {
                    member.known.version = version;
                    member.link.replace(Arc::clone(link))
                });
                drop(shut);
                self.roster.changed.send_replace(());
                replaced.ok_or_else(unknown_node)?.inspect(|old| old.ended.cancel());
                self.work_with(link).await
            };
            tokio::select! {
                ended = work => ended,
                ended = self.pulse(link) => ended,
                () = link.ended.cancelled() => Err(disconnected("its link was replaced")),
            }
        };
        let ended = tokio::select! { ended = serve => ended, () = carry => Err(disconnected("it hung up")) };
        let Some(link) = own else { return Ok(()) };
        link.ended.cancel();
        self.roster.with(&node, |member| member.link.take_if(|current| Arc::ptr_eq(current, &link)));
        self.roster.changed.send_replace(());
        ended.unwrap_or_else(|why| tracing::warn!("the node {} is away: {why}", self.roster.name(&node)));
        Ok(())
    }

    /// A leader that cannot confirm its place falls silent, so that its nodes look for another.
    async fn pulse(&self, link: &Link) -> Result<()> {
        let mut stream = link.channel.request(&Part::Pulse).await?;
        loop {
            let pulse = async {
                self.sure().await?;
                stream.tx.control(&()).await?;
                stream.rx.control::<()>().await
            };
            timeout(self.timing.silence(), pulse)
                .await
                .map_err(|_| disconnected("its link fell silent"))??;
            sleep(self.timing.silence() / 4).await;
        }
    }

    async fn follow_changes(&self, link: &Link, mut changes: Stream) -> Result<()> {
        loop {
            let computer: Computer = changes.rx.reply().await?;
            if matches!(computer.state, State::Running | State::Asleep | State::Stopped | State::Failed) {
                self.db.show(&link.node, &[computer]).await?;
            }
        }
    }

    async fn work_with(self: &Arc<Self>, link: &Arc<Link>) -> Result<()> {
        link.order::<()>(Order::Join(Box::new(self.config.depot.clone()))).await?;
        let changes = link.request(&Request::Fleet(Order::Watch)).await?;
        let placed = self.reconcile(link).await?;
        self.configure(link).await?;
        for thing in placed {
            self.brief(link, thing.id()).await?;
        }
        let follow = self.follow_changes(link, changes);
        let once_ready = async {
            link.ready.wait().await;
            self.teach(link).await?;
            tokio::try_join!(self.take_uploads(link), self.drain_when_told(link)).map(drop)
        };
        tokio::try_join!(follow, self.renew_lease(link), self.take_deletions(link), once_ready).map(drop)
    }

    /// Brings the node and the database in line. Returns the node's computers.
    async fn reconcile(&self, link: &Link) -> Result<Vec<Thing>> {
        let (node, holdings) = (&link.node, link.list::<Held>(Order::Holdings).await?);
        if self.roster.with(node, |member| member.known.standing.is_none()) == Some(true) {
            // It has never been ready, so what it has is from its time as a single machine.
            let own = holdings.iter().filter(|held| held.fence == 0).cloned();
            let own: Vec<_> =
                own.map(|held| Placement::new(held.thing, held.computer, held.volumes)).collect();
            self.db.add_placements(Some(node), &own).await?;
        }
        let placed = self.db.placements_on(node).await?;
        let mut missing: HashMap<_, _> =
            placed.into_iter().map(|placed| (placed.thing.clone(), placed)).collect();
        let mut computers = Vec::new();
        for held in holdings {
            let own = missing.remove(&held.thing);
            let agrees = |own: &Placement| own.fence == held.fence && own.manifest >= held.manifest;
            if !own.as_ref().is_some_and(agrees) && !self.takes_word(link, &held).await? {
                tracing::info!("{} drops its stale copy of the {}", self.roster.name(node), held.thing);
                self.drop_copy(link, &held.thing).await?;
                missing.extend(own.map(|own| (held.thing, own)));
                continue;
            }
            computers.extend(held.computer);
            if let Thing::Image(id) = held.thing {
                link.images.lock().insert(id);
            }
        }
        for Placement { thing, manifest, .. } in missing.into_values() {
            match manifest {
                Some(_) => self.db.vacate(&thing, node).await?,
                // Its making was cut short, or it was not meant to outlast its node's process.
                None => self.lose(thing).await?,
            }
        }
        self.db.show(node, &computers).await?;
        Ok(computers.into_iter().map(|computer| Thing::Computer(computer.id)).collect())
    }

    /// Whether a copy counts that its row does not vouch for. The database may be behind, after a restore
    /// or a failover, so a copy is stale only if the database knows of a later move, or of a removal.
    ///
    /// It takes no turn, since a move that has one may be waiting for this node.
    async fn takes_word(&self, link: &Link, held: &Held) -> Result<bool> {
        let (thing, placed) = (&held.thing, self.db.placement(&held.thing).await?);
        if placed.is_none() && self.db.was_removed(thing).await? {
            return Ok(false);
        }
        if !self.db.catch_up(&link.node, held).await? {
            return Ok(matches!(thing, Thing::Image(_)));
        }
        let name = self.roster.name(&link.node);
        let Some(placed) = placed else {
            tracing::warn!("{name} keeps the {thing}, of which the database knew nothing");
            return Ok(true);
        };
        tracing::warn!("the database was behind {name} on the {thing}");
        let other = placed.node.filter(|other| *other != link.node);
        if let Some(other) = other.and_then(|other| self.roster.with(&other, |member| member.link.clone())?) {
            // If this fails, its next upload or link has the same effect.
            let _ = self.drop_copy(&other, thing).await;
        }
        Ok(true)
    }

    /// A node that is still preparing sends no standing. It keeps its computers, and is asked nothing.
    async fn renew_lease(&self, link: &Link) -> Result<()> {
        let mut stream = link.request(&Request::Fleet(Order::Lease)).await?;
        loop {
            let standing: Option<Standing> = stream.rx.control().await?;
            let is_first = standing.is_some() && !link.ready.initialized();
            if let Some(standing) = standing.as_ref().filter(|_| is_first) {
                let _ = link.info.set(link.call(&Request::Info).await?);
                let version = self.roster.with(&link.node, |member| member.known.version.clone());
                self.db.note_node(&link.node, standing, &version.unwrap_or_default()).await?;
            }
            self.sure().await?;
            let granted = self.roster.with(&link.node, |member| {
                member.expires = member.expires.max(uptime() + self.timing.tenure());
                member.known.standing = standing.or(member.known.standing.take());
                member.known.seen_at = roost_api::now();
            });
            granted.ok_or_else(unknown_node)?;
            stream.tx.reply(Ok(self.timing.lease)).await;
            if is_first {
                tracing::info!("the node {} is ready", self.roster.name(&link.node));
                let _ = link.ready.set(());
                self.roster.changed.send_replace(());
            }
        }
    }

    async fn take_uploads(self: &Arc<Self>, link: &Arc<Link>) -> Result<()> {
        let mut stream = link.request(&Request::Fleet(Order::Uploads)).await?;
        loop {
            let upload: Upload = stream.rx.control().await?;
            let made_on = self.roster.with(&link.node, |member| member.known.standing.as_ref().map(machine));
            let counts = self.db.accept(&upload, &link.node, &made_on.flatten().unwrap_or_default()).await;
            if counts == Ok(false) {
                // Elsewhere, since a move that has the thing's turn may be waiting for this stream.
                tokio::spawn(Arc::clone(self).drop_if_stale(Arc::clone(link), upload.thing));
            }
            stream.tx.reply(counts).await;
        }
    }

    async fn drop_if_stale(self: Arc<Self>, link: Arc<Link>, thing: Thing) -> Result<()> {
        let _turn = self.turns.take(&thing).await;
        let is_stale = match self.db.placement(&thing).await? {
            // An image is fetched again when it is needed.
            Some(placed) if matches!(thing, Thing::Image(_)) && placed.manifest.is_none() => false,
            Some(placed) => placed.node.as_ref() != Some(&link.node),
            None => self.db.was_removed(&thing).await?,
        };
        if is_stale { self.drop_copy(&link, &thing).await } else { Ok(()) }
    }

    async fn take_deletions(&self, link: &Link) -> Result<()> {
        let mut stream = link.channel.request(&Part::Deletions).await?;
        loop {
            let thing = Thing::Computer(stream.rx.control().await?);
            let turn = self.turns.take(&thing).await;
            if self.db.was_last_on(&thing, &link.node).await? {
                self.unbrief(link, thing.id()).await?;
                self.lose(thing).await?;
            }
            drop(turn);
            stream.tx.reply(Ok(())).await;
        }
    }
}
