//! The router, which to the leading server is its one node and its one gateway.
//!
//! The database says where each thing is, and the `roster` which nodes can be reached. `orders` joins
//! each of the server's streams to the right node, after `moves` has made sure that one has the thing.

mod admin;
mod attend;
mod drain;
mod gateways;
mod images;
mod link;
mod lists;
mod making;
mod moves;
mod orders;
mod removal;
mod roster;
mod skills;
mod turns;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use roost_api::node::fleet::Thing;
use roost_wire::channel::{self, Channel, Stream};
use roost_wire::{Error, Result};
use tokio::net::UnixStream;
use tokio::sync::{Notify, SetOnce, mpsc, watch};

use self::roster::{Presence, Roster};
use self::turns::Turns;
use crate::db::Db;
use crate::election::Won;
use crate::server::{Config, Lead};
use crate::timing::{Timing, uptime};
use crate::trust::Authority;

/// How long a new leader lets the nodes find it, before its server asks about their computers.
const MUSTER: Duration = Duration::from_secs(3);

pub struct Fleet {
    config: Config,
    term: i64,
    timing: Timing,
    authority: Authority,
    db: Db,
    /// The [`uptime`] at which this server last certainly led.
    confirmed: watch::Receiver<Duration>,
    roster: Roster,
    turns: Turns,
    /// The gateway beside this server, which has no computers.
    errands: Channel,
    /// For the gateways' calls, once the server has started.
    server: SetOnce<Channel>,
    /// The server's last `Configure`, and its last `SetPolicy` for each name, as it sent them.
    settings: Mutex<Option<Bytes>>,
    policies: Mutex<HashMap<String, Bytes>>,
    /// Computers that have gone without the server's asking.
    deleted: mpsc::UnboundedSender<String>,
    deletions: tokio::sync::Mutex<mpsc::UnboundedReceiver<String>>,
    /// Held while skills change, or are brought to a node.
    teaching: tokio::sync::RwLock<()>,
    /// What was removed, and may still be in the bucket.
    untidy: Mutex<BTreeSet<Thing>>,
    to_tidy: Notify,
}

async fn connect(socket: UnixStream) -> Result<Channel> {
    let (reader, writer) = socket.into_split();
    channel::connect(reader, writer).await
}

impl Fleet {
    pub(crate) async fn open(
        config: Config,
        authority: Authority,
        db: Db,
        Won { term, inherited_until }: Won,
        confirmed: watch::Receiver<Duration>,
        gateway: std::os::unix::net::UnixStream,
    ) -> Result<Arc<Self>> {
        let (deleted, deletions) = mpsc::unbounded_channel();
        Ok(Arc::new(Self {
            timing: Timing { lease: config.lease },
            roster: Roster::new(db.nodes().await?, inherited_until),
            errands: connect(UnixStream::from_std(gateway)?).await?,
            config,
            term,
            authority,
            db,
            confirmed,
            turns: Turns::default(),
            server: SetOnce::new(),
            settings: Mutex::default(),
            policies: Mutex::default(),
            deleted,
            deletions: deletions.into(),
            teaching: Default::default(),
            untidy: Mutex::default(),
            to_tidy: Notify::new(),
        }))
    }

    /// Gives `elected` the server's sockets, and answers on them until it hangs up.
    pub(crate) async fn serve(self: &Arc<Self>, elected: impl FnOnce(Lead)) -> Result<()> {
        let _ = tokio::time::timeout(MUSTER, self.roster.mustered()).await;
        let pair = || {
            let (ours, theirs) = UnixStream::pair()?;
            Ok::<_, Error>((ours, theirs.into_std()?))
        };
        let ((orders, node), (briefs, gateway), (calls, gateway_calls)) = (pair()?, pair()?, pair()?);
        elected(Lead { term: self.term, fleet: Arc::clone(self), node, gateway, gateway_calls });
        let answer = async |socket: UnixStream, answer: fn(Arc<Self>, Stream)| {
            let (reader, writer) = socket.into_split();
            channel::serve(reader, writer, |stream| answer(Arc::clone(self), stream)).await
        };
        let call = async { connect(calls).await.map(|server| drop(self.server.set(server))) };
        tokio::select! {
            ended = answer(orders, |fleet, stream| drop(tokio::spawn(fleet.answer_as_node(stream)))) => Err(ended),
            ended = answer(briefs, |fleet, stream| drop(tokio::spawn(fleet.answer_as_gateway(stream)))) => Err(ended),
            ended = self.errands.ended() => Err(ended),
            Err(failed) = call => Err(failed),
            () = self.keep_bucket_tidy() => Ok(()),
        }
    }

    pub(crate) fn is_sure(&self) -> bool {
        uptime() < *self.confirmed.borrow() + self.timing.fresh()
    }

    /// No node could renew its lease since then, so that time does not count against any.
    pub(crate) fn excuse_since(&self, since: Duration) {
        let gap = uptime().saturating_sub(since);
        for member in self.roster.members().values_mut().filter(|member| member.expires > since) {
            member.expires += gap;
        }
    }

    /// While this server is not sure of its place, a node may only seem lost.
    async fn presence(&self, node: &str) -> Presence {
        loop {
            match self.roster.presence(node).await {
                Presence::Lost(shut) if !self.is_sure() => drop(shut),
                presence => return presence,
            }
            if self.sure().await.is_err() {
                // It has been deposed, and its process is ending.
                return std::future::pending().await;
            }
        }
    }

    /// Waits until no other server can have been elected more than a moment ago.
    async fn sure(&self) -> Result<()> {
        let mut confirmed = self.confirmed.clone();
        while !self.is_sure() {
            confirmed.changed().await?;
        }
        Ok(())
    }
}
