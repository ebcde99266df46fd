//! Keeps a node linked to whichever server leads.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use roost_wire::channel::{self, Channel, Stream};
use roost_wire::{Error, Kind, Result};
use tokio::sync::{mpsc, watch};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use super::Membership;
use crate::protocol::{self, Hello, Leader, Linked, Part, disconnected};

/// Between attempts. A failure is logged when it is another than the last.
#[derive(Default)]
pub struct Pause(Option<Error>);

impl Pause {
    pub async fn after(&mut self, error: Error) {
        if self.0.as_ref() != Some(&error) {
            tracing::warn!("looking for the fleet's leader: {error}");
        }
        self.0 = Some(error);
        // Spread out, since every node loses its leader at the same moment.
        tokio::time::sleep(Duration::from_millis(100 + u64::from(roost_wire::random::<1>()[0]))).await;
    }
}

/// Takes the first answer that is not of a term before `least`.
pub async fn find_leader(tls: &TlsConnector, servers: &[String], least: i64) -> Result<Leader> {
    if servers.is_empty() {
        return Err(Error::invalid("no server was named"));
    }
    let ask = |server| {
        Box::pin(async move {
            let (leader, _): (Leader, _) = protocol::dial(tls, server, &Hello::Who).await?;
            check_term(leader.term, least).map(|()| leader)
        })
    };
    select_ok(servers.iter().map(String::as_str).map(ask)).await.map(|(leader, _)| leader)
}

fn check_term(term: i64, least: i64) -> Result<()> {
    if term < least {
        Err(disconnected(format_args!("the leader of term {term} has been replaced")))
    } else {
        Ok(())
    }
}

/// Gives `answer` each stream that a leader opens, and `calls` the way to that leader while there is
/// one. Returns only if the fleet refuses the node.
pub async fn keep(
    membership: &Membership,
    servers: &[String],
    calls: &watch::Sender<Option<Arc<Channel>>>,
    answer: impl Fn(Part, Stream),
) -> Error {
    let tls = match membership.connector() {
        Ok(tls) => tls,
        Err(error) => return error,
    };
    let (mut known, mut term, mut pause) = (servers.to_vec(), 0, Pause::default());
    loop {
        let link = async {
            let Leader { address, .. } = find_leader(&tls, &known, term).await?;
            let hello =
                Hello::Orders { node: membership.id.clone(), version: env!("CARGO_PKG_VERSION").into() };
            let (linked, connection): (Linked, _) = protocol::dial(&tls, &address, &hello).await?;
            check_term(linked.term, term)?;
            (term, pause) = (linked.term, Pause::default());
            // The servers that were named may all have been replaced.
            known = servers.iter().filter(|server| **server != address).chain([&address]).cloned().collect();
            tracing::info!("linked to the server at {address}, in term {term}");
            Ok::<_, Error>(tokio::select! {
                ended = obey(connection, linked.silence, &answer) => ended,
                Err(ended) = call(&tls, &address, membership, calls) => ended,
            })
        };
        let ended = link.await;
        calls.send_replace(None);
        match ended {
            Err(refused) if refused.kind == Kind::Unauthorized => return refused,
            Ok(error) | Err(error) => pause.after(error).await,
        }
    }
}

async fn obey(connection: protocol::Dialled, silence: Duration, answer: &impl Fn(Part, Stream)) -> Error {
    let (reader, writer, carry) = protocol::flushing(connection);
    let ((name, mut named), (pulse, mut pulses)) = (mpsc::unbounded_channel(), mpsc::channel(1));
    let serve = channel::serve(reader, writer, |mut stream| {
        let (name, pulse) = (name.clone(), pulse.clone());
        tokio::spawn(async move {
            match stream.rx.control().await {
                Ok(Part::Pulse) => {
                    while stream.rx.control::<()>().await.is_ok() && pulse.send(()).await.is_ok() {
                        let _ = stream.tx.control(&()).await;
                    }
                }
                Ok(part) => drop(name.send((part, stream))),
                Err(_) => {}
            }
        });
    });
    let hand_out = async {
        while let Some((part, stream)) = named.recv().await {
            answer(part, stream);
        }
    };
    let listen = async { while timeout(silence, pulses.recv()).await.is_ok() {} };
    tokio::select! {
        ended = serve => ended,
        () = carry => disconnected("the leader hung up"),
        () = hand_out => disconnected("the link was closed"),
        () = listen => disconnected("the leader has fallen silent"),
    }
}

async fn call(
    tls: &TlsConnector,
    address: &str,
    membership: &Membership,
    calls: &watch::Sender<Option<Arc<Channel>>>,
) -> Result<()> {
    let ((), connection) =
        protocol::dial(tls, address, &Hello::Calls { node: membership.id.clone() }).await?;
    let (reader, writer, carry) = protocol::flushing(connection);
    let offer = async {
        let channel = Arc::new(channel::connect(reader, writer).await?);
        calls.send_replace(Some(Arc::clone(&channel)));
        Err(channel.ended().await)
    };
    tokio::select! { ended = offer => ended, () = carry => Err(disconnected("the leader hung up")) }
}
