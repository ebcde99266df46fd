//! A node's end of its link: it joins once, and from then on dials whichever server leads.

mod membership;
pub(crate) mod uplink;

use std::sync::Arc;

use roost_api::node::Request;
use roost_wire::channel::{self, Channel, Stream};
use roost_wire::{Error, Result};
use tokio::net::UnixStream;
use tokio::sync::watch;

pub use self::membership::Membership;
use crate::protocol::Part;

struct Local {
    node: Channel,
    gateway: Channel,
    /// Computers that have deleted themselves, until a leader has heard of it.
    deleted: watch::Sender<Vec<String>>,
}

/// Plays the server to a node and its gateway, with whatever the leader says. Returns if either of
/// them ends, or if the fleet no longer knows the node.
pub async fn serve_node(
    membership: &Membership,
    servers: &[String],
    [node, gateway, gateway_calls]: [UnixStream; 3],
) -> Result<()> {
    let connect = |socket: UnixStream| {
        let (reader, writer) = socket.into_split();
        channel::connect(reader, writer)
    };
    let local = Arc::new(Local {
        node: connect(node).await?,
        gateway: connect(gateway).await?,
        deleted: Default::default(),
    });
    let calls = watch::Sender::new(None);
    let follow_deletions = async {
        let mut deletions = local.node.request(&Request::WatchDeletions).await?;
        loop {
            let id = deletions.rx.reply().await?;
            local.deleted.send_modify(|deleted| deleted.push(id));
        }
    };
    let pass_calls = async {
        // The gateway holds its guests' connections until it has been answered, and so has their policies.
        leader(calls.subscribe()).await;
        let (reader, writer) = gateway_calls.into_split();
        channel::serve(reader, writer, |call| drop(tokio::spawn(pass_call(call, calls.subscribe())))).await
    };
    let answer = |part, stream| drop(tokio::spawn(Arc::clone(&local).answer(part, stream)));
    tokio::select! {
        refused = uplink::keep(membership, servers, &calls, answer) => Err(refused),
        ended = follow_deletions => ended,
        ended = pass_calls => Err(Error::failed(format_args!("the gateway has gone: {ended}"))),
    }
}

async fn leader(mut calls: watch::Receiver<Option<Arc<Channel>>>) -> Option<Arc<Channel>> {
    calls.wait_for(Option::is_some).await.ok()?.clone()
}

/// A call waits through a change of leader, for as long as its guest does.
async fn pass_call(mut call: Stream, calls: watch::Receiver<Option<Arc<Channel>>>) -> Option<()> {
    let first = call.rx.next().await.ok()??;
    let mut said = vec![first];
    let mut finding = std::pin::pin!(leader(calls));
    let leader = loop {
        tokio::select! {
            leader = &mut finding => break leader?,
            more = call.rx.next(), if said.len() < 4 => said.push(more.ok()??),
        }
    };
    let stream = leader.open().ok()?;
    drop(leader);
    for message in said {
        stream.tx.send(message).await.ok()?;
    }
    call.relay(stream).await;
    Some(())
}

impl Local {
    async fn answer(self: Arc<Self>, part: Part, mut stream: Stream) -> Result<()> {
        match part {
            Part::Node => stream.relay(self.node.open()?).await,
            Part::Gateway => stream.relay(self.gateway.open()?).await,
            Part::Pulse => {}
            Part::Deletions => loop {
                let mut deleted = self.deleted.subscribe();
                let next = async {
                    Ok::<_, Error>(deleted.wait_for(|deleted| !deleted.is_empty()).await?[0].clone())
                };
                let id = tokio::select! { id = next => id?, _ = stream.rx.next() => break };
                stream.tx.control(&id).await?;
                stream.rx.reply::<()>().await?;
                self.deleted.send_modify(|deleted| deleted.retain(|other| *other != id));
            },
        }
        Ok(())
    }
}
