//! The gateway is a guest's only neighbour, and so its only way out.
//!
//! It answers DNS by itself, ends each TLS connection under the install's own authority, checks
//! every request against the computer's policy, and swaps the boot token for the model's real key.
//! It knows a computer by the listener that a connection arrives on.

mod authority;
mod dial;
mod dns;
mod policy;
mod proxy;
mod site;
mod upstream;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::RwLock;
use roost_api::gateway::{Handover, Request, Rules};
use roost_wire::channel::{self, Stream};
use roost_wire::{Result, descriptors};
use tokio::net::{UnixDatagram, UnixStream};

pub use crate::authority::Authority;
use crate::authority::Certificates;
use crate::upstream::Upstreams;

pub struct Outside(rustls::RootCertStore);

impl Outside {
    pub fn from_env() -> Result<Self> {
        Ok(Self(upstream::system_roots()))
    }
}

struct Gateway {
    certificates: Certificates,
    roots: rustls::RootCertStore,
    upstreams: RwLock<Arc<Upstreams>>,
    /// A computer that is not here reaches nothing.
    rules: RwLock<HashMap<String, Arc<Rules>>>,
}

/// Serves until the server hangs up. `roots` are the authorities that upstreams are checked against.
pub async fn run(
    authority: &Authority,
    Outside(roots): Outside,
    _traffic: std::path::PathBuf,
    [server, _calls]: [UnixStream; 2],
    node: UnixDatagram,
) -> Result<()> {
    let upstreams = RwLock::new(Arc::new(Upstreams::new(Default::default(), &roots)?));
    let gateway = Arc::new(Gateway {
        certificates: Certificates::new(authority)?,
        roots,
        upstreams,
        rules: RwLock::default(),
    });
    let (reader, writer) = server.into_split();
    let answer = |stream| drop(tokio::spawn(Arc::clone(&gateway).answer(stream)));
    tokio::select! {
        _ = channel::serve(reader, writer, answer) => Ok(()),
        failed = gateway.take_listeners(node) => failed,
    }
}

fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

impl Gateway {
    async fn answer(self: Arc<Self>, mut stream: Stream) {
        let outcome = stream.rx.control().await.and_then(|request| {
            match request {
                Request::Configure(settings) => {
                    *self.upstreams.write() = Arc::new(Upstreams::new(settings, &self.roots)?)
                }
                Request::SetRules { computer, rules: Some(rules) } => {
                    drop(self.rules.write().insert(computer, Arc::new(rules)))
                }
                Request::Fetch(_) => return Err(roost_wire::Error::failed("the gateway cannot fetch yet")),
                Request::SetRules { computer, rules: None } => drop(self.rules.write().remove(&computer)),
            }
            Ok(())
        });
        stream.tx.reply(outcome).await;
    }

    async fn take_listeners(self: &Arc<Self>, node: UnixDatagram) -> Result<()> {
        let mut sites = HashMap::new();
        loop {
            let (json, listeners) = descriptors::receive(&node).await?;
            let handover: Handover = serde_json::from_slice(&json)?;
            sites.remove(&handover.computer);
            if let Ok(listeners) = listeners.try_into() {
                sites.insert(handover.computer.clone(), site::open(self, handover, listeners)?);
            }
        }
    }
}
