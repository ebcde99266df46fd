//! The answer to each request that the server makes of its gateway, and the gateways' own calls.
//!
//! A node's gateway is told the settings, and the policies of that node's computers alone.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::join_all;
use roost_api::gateway::{Call, Request};
use roost_api::image::Stack;
use roost_api::network::Traffic;
use roost_api::node::fleet::Thing;
use roost_wire::channel::{self, Message, Stream};
use roost_wire::{Error, Kind, Result};

use super::Fleet;
use super::link::Link;
use crate::db::Placement;
use crate::protocol::{self, Accepted, disconnected};

/// How many lines of its audit log move with a computer.
const KEPT_LINES: usize = 1000;
/// Each node counts a log's bytes from zero, so a cursor starts with the fence.
const CURSOR_BITS: u32 = 36;

/// What gateways know it by.
pub fn network_name(thing: &Thing) -> String {
    if let Thing::Image(id) = thing { Stack::network_name(id) } else { thing.id().to_owned() }
}

fn json(request: &Request) -> Result<Bytes> {
    Ok(serde_json::to_vec(request)?.into())
}

/// A node that is cut off is told when it links again, unless its lease ends first.
fn unless_cut(told: Result<()>) -> Result<()> {
    told.or_else(|error| if error.kind == Kind::Disconnected { Ok(()) } else { Err(error) })
}

impl Fleet {
    pub(super) async fn answer_as_gateway(self: Arc<Self>, mut stream: Stream) -> Result<()> {
        let Some(Message::Control(said)) = stream.rx.next().await? else { return Ok(()) };
        let tx = &stream.tx;
        match serde_json::from_slice(&said)? {
            Request::Configure(_) => tx.reply(self.configure_all(said).await).await,
            Request::SetPolicy { computer, policy } => {
                tx.reply(self.set_policy(computer, policy.map(|_| said)).await).await
            }
            Request::Traffic { computer, after, limit, wait } => tokio::select! {
                lines = self.traffic(computer, after, limit, wait) => tx.reply(lines).await,
                _ = stream.rx.next() => {}
            },
            Request::Fetch(_) | Request::Dial { .. } => {
                let errand = self.errands.open()?;
                errand.tx.send(Message::Control(said)).await?;
                stream.relay(errand).await;
            }
        }
        Ok(())
    }

    async fn configure_all(&self, settings: Bytes) -> Result<()> {
        let mut own = self.errands.open()?;
        own.tx.send(Message::Control(settings.clone())).await?;
        own.rx.reply::<()>().await?;
        *self.settings.lock() = Some(settings);
        join_all(self.roster.links().iter().map(|link| self.configure(link)))
            .await
            .into_iter()
            .try_for_each(unless_cut)
    }

    pub(super) async fn configure(&self, link: &Link) -> Result<()> {
        let _briefing = link.briefing.lock().await;
        let Some(settings) = self.settings.lock().clone() else { return Ok(()) };
        link.ask_gateway(settings).await
    }

    /// It is kept before the node is looked up, and a move looks for it after the node is stored.
    async fn set_policy(&self, name: String, policy: Option<Bytes>) -> Result<()> {
        let is_withdrawn = policy.is_none();
        match policy {
            Some(policy) => self.policies.lock().insert(name.clone(), policy),
            None => self.policies.lock().remove(&name),
        };
        let node = self.db.placement(&Thing::Computer(name.clone())).await?.and_then(|placed| placed.node);
        let Some(link) = node.and_then(|node| self.roster.with(&node, |member| member.link.clone())?) else {
            return Ok(());
        };
        unless_cut(if is_withdrawn {
            self.unbrief(&link, &name).await
        } else {
            self.brief(&link, &name).await
        })
    }

    /// Gives the node's gateway the policy for this name, if the server has given one.
    pub(super) async fn brief(&self, link: &Link, name: &str) -> Result<()> {
        let _briefing = link.briefing.lock().await;
        let Some(policy) = self.policies.lock().get(name).cloned() else { return Ok(()) };
        link.ask_gateway(policy).await
    }

    pub(super) async fn unbrief(&self, link: &Link, name: &str) -> Result<()> {
        let _briefing = link.briefing.lock().await;
        link.ask_gateway(json(&Request::SetPolicy { computer: name.to_owned(), policy: None })?).await
    }

    async fn traffic(
        &self,
        computer: String,
        after: Option<u64>,
        limit: usize,
        wait: bool,
    ) -> Result<Vec<Traffic>> {
        loop {
            let Some(placed) = self.db.placement(&Thing::Computer(computer.clone())).await? else {
                return Ok(Vec::new());
            };
            let mut lines = self.db.traffic(&computer).await?;
            lines.retain(|line| after.is_none_or(|after| line.cursor > after));
            if let Some(link) = placed.node.as_ref().and_then(|node| self.roster.ready(node)) {
                match traffic_on(&link, &placed, after, limit, wait && lines.is_empty()).await {
                    Ok(own) => lines.extend(own),
                    Err(_) if link.is_cut() => {}
                    Err(error) => return Err(error),
                }
            }
            if !(wait && lines.is_empty()) {
                lines.truncate(if after.is_some() { limit } else { usize::MAX });
                return Ok(lines.split_off(lines.len().saturating_sub(limit)));
            }
            // It is between two nodes.
            tokio::time::sleep(self.timing.silence()).await;
        }
    }

    pub(super) async fn keep_traffic(&self, placed: &Placement, from: &Link) -> Result<()> {
        let mut lines = self.db.traffic(placed.thing.id()).await?;
        lines.extend(traffic_on(from, placed, None, KEPT_LINES, false).await?);
        self.db.set_traffic(placed.thing.id(), &lines[lines.len().saturating_sub(KEPT_LINES)..]).await
    }

    pub(crate) async fn take_calls(self: &Arc<Self>, node: &str, connection: &mut Accepted) -> Result<()> {
        let link = self.roster.link(node).await.ok_or_else(|| disconnected("the node has no link"))?;
        protocol::send(connection, &Ok::<_, ()>(())).await?;
        let (reader, writer, carry) = protocol::flushing(connection);
        let serve = async {
            link.ready.wait().await;
            let pass = |call| drop(tokio::spawn(Arc::clone(self).pass_call(node.to_owned(), call)));
            channel::serve(reader, writer, pass).await
        };
        tokio::select! { _ = serve => {}, () = carry => {}, () = link.ended.cancelled() => {} }
        Ok(())
    }

    /// A node speaks for its own computers alone.
    async fn pass_call(self: Arc<Self>, node: String, mut stream: Stream) {
        let open = async {
            let call: Call = stream.rx.control().await?;
            let placed = self.db.placement(&Thing::Computer(call.computer.clone())).await?;
            if placed.and_then(|placed| placed.node) != Some(node) {
                return Err(Error::new(Kind::Forbidden, "the computer is not on that node"));
            }
            self.server.wait().await.request(&call).await
        };
        match open.await {
            Ok(server) => stream.relay(server).await,
            Err(error) => stream.tx.reply::<()>(Err(error)).await,
        }
    }
}

async fn traffic_on(
    link: &Link,
    placed: &Placement,
    after: Option<u64>,
    limit: usize,
    wait: bool,
) -> Result<Vec<Traffic>> {
    let (start, computer) = (placed.fence << CURSOR_BITS, placed.thing.id().to_owned());
    let after = after.map(|after| after.saturating_sub(start));
    let lines: Vec<Traffic> =
        link.ask_gateway(json(&Request::Traffic { computer, after, limit, wait })?).await?;
    Ok(lines.into_iter().map(|line| Traffic { cursor: start + line.cursor, ..line }).collect())
}
