use std::collections::BTreeMap;
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use roost_api::computer::{Changes, Computer};
use roost_api::gateway::{self, Policy};
use roost_api::node::fleet::{Settings, Thing};
use roost_api::node::{Action, Named, Reach, Request};
use roost_db::testing::Cluster;
use roost_wire::channel::{self, Channel};
use roost_wire::volume::Mount;
use roost_wire::{Error, Result};
use tokio::net::UnixStream;
use tokio_util::task::AbortOnDropHandle;

use crate::simulated::Host;
use crate::{Config, Fleet, Membership, NewJoinToken, NodeState, Server, Sockets, Token};

pub static POSTGRES: LazyLock<Cluster> = LazyLock::new(|| Cluster::start().unwrap());
/// For tests in which none is to end.
pub const LONG: Duration = Duration::from_secs(120);

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < Duration::from_secs(120), "it never happened that {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

pub fn computer(id: &str) -> Thing {
    Thing::Computer(id.into())
}

/// A server that may or may not lead. Dropping it is as if it were killed.
pub struct Candidate {
    pub server: Server,
    pub address: String,
    pub plain: TcpListener,
}

impl Candidate {
    pub fn start(database: &str, lease: Duration) -> Self {
        Self::with_secret(database, lease, [1; 32])
    }

    pub fn with_secret(database: &str, lease: Duration, secret: [u8; 32]) -> Self {
        let [fleet, plain] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        [&fleet, &plain].iter().for_each(|listener| listener.set_nonblocking(true).unwrap());
        let (gateway, errands) = UnixStream::pair().unwrap();
        tokio::spawn(async move {
            let (reader, writer) = errands.into_split();
            channel::serve(reader, writer, |mut stream| {
                tokio::spawn(async move { stream.tx.reply(stream.rx.next().await.map(drop)).await });
            })
            .await
        });
        let address = fleet.local_addr().unwrap().to_string();
        let depot =
            Settings { url: "s3://none".into(), aws: BTreeMap::new(), secret: String::new(), interval: LONG };
        let config = Config {
            database: database.into(),
            secret,
            address: address.clone(),
            lease,
            depot,
            charter: "charter".into(),
        };
        let sockets = Sockets {
            fleet,
            plain: plain.try_clone().unwrap(),
            https: None,
            gateway: gateway.into_std().unwrap(),
        };
        Self { server: Server::start(config, sockets).unwrap(), address, plain }
    }

    pub fn plain_address(&self) -> SocketAddr {
        self.plain.local_addr().unwrap()
    }

    pub async fn lead(mut self) -> Leader {
        let lead = self.server.elected().await.unwrap();
        let split = |socket| UnixStream::from_std(socket).unwrap().into_split();
        let [node, gateway, calls] = [lead.node, lead.gateway, lead.gateway_calls].map(split);
        // Each call is answered with the computer that it is for.
        tokio::spawn(channel::serve(calls.0, calls.1, |mut stream| {
            tokio::spawn(async move {
                stream.tx.reply(stream.rx.control::<gateway::Call>().await.map(|call| call.computer)).await;
            });
        }));
        let node = channel::connect(node.0, node.1).await.unwrap();
        Leader {
            own: self,
            fleet: lead.fleet,
            node,
            gateway: channel::connect(gateway.0, gateway.1).await.unwrap(),
        }
    }
}

pub struct Leader {
    pub own: Candidate,
    pub fleet: Arc<Fleet>,
    pub node: Channel,
    pub gateway: Channel,
}

pub struct Member {
    pub host: Arc<Host>,
    pub plug: Option<AbortOnDropHandle<Error>>,
}

impl Member {
    pub fn has(&self, thing: &Thing) -> bool {
        self.host.contents().things.contains_key(thing)
    }

    pub fn runs(&self, id: &str) -> bool {
        self.host.contents().copy(&computer(id)).is_ok_and(|copy| copy.is_running())
    }
}

impl Leader {
    pub async fn start(lease: Duration) -> Self {
        Candidate::start(&POSTGRES.database().unwrap(), lease).lead().await
    }

    pub fn servers(&self) -> Vec<String> {
        vec![self.own.address.clone()]
    }

    pub async fn token(&self) -> Token {
        self.fleet.new_token(NewJoinToken::default()).await.unwrap().token.parse().unwrap()
    }

    pub async fn join(&self, name: &str) -> Member {
        self.join_as(name, self.servers(), |_| {}).await
    }

    pub async fn join_as(&self, name: &str, servers: Vec<String>, prepare: impl FnOnce(&Host)) -> Member {
        let host = Host::new(Membership::join(&self.token().await, &servers, name).await.unwrap());
        prepare(&host);
        let member = Member { plug: Some(host.plug(servers)), host };
        self.becomes(name, NodeState::Ready).await;
        member
    }

    pub async fn becomes(&self, name: &str, state: NodeState) {
        let is_so = async || {
            self.fleet.nodes().await.unwrap().iter().any(|node| node.name == name && node.state == state)
        };
        eventually(&format!("{name} was {state}"), is_so).await;
    }

    pub async fn create(&self, id: &str) -> String {
        self.create_with(id, None, Changes::default(), &[]).await.unwrap()
    }

    /// Returns the node that it is on.
    pub async fn create_with(
        &self,
        id: &str,
        image: Option<&str>,
        changes: Changes,
        volumes: &[&str],
    ) -> Result<String> {
        let policy = Some(Box::new(Policy::default()));
        self.gateway.call::<()>(&gateway::Request::SetPolicy { computer: id.into(), policy }).await?;
        let create = Request::Create {
            new: Named { id: id.into(), name: id.into() },
            image: image.map(Into::into),
            changes,
            env: BTreeMap::new(),
            volumes: volumes.iter().map(|id| Mount { volume: id.to_string(), path: "/mnt".into() }).collect(),
        };
        self.node.call::<Computer>(&create).await?;
        Ok(self.node_of(id).await.unwrap())
    }

    pub async fn node_of(&self, id: &str) -> Option<String> {
        self.fleet.whereabouts(id).await.unwrap().node
    }

    pub async fn act(&self, id: &str, action: Action) -> Result<Computer> {
        self.node.call(&Request::Act { id: id.into(), action }).await
    }

    /// Returns how many writes its disk then has.
    pub async fn write(&self, id: &str) -> Result<u64> {
        Ok(self.node.call::<String>(&Request::Guest { id: id.into(), reach: Reach::Any }).await?.parse()?)
    }

    pub async fn list(&self) -> BTreeMap<String, Computer> {
        let (mut stream, mut all) = (self.node.request(&Request::List).await.unwrap(), BTreeMap::new());
        while let Some(computer) = stream.rx.reply::<Option<Computer>>().await.unwrap() {
            all.insert(computer.id.clone(), computer);
        }
        all
    }

    pub async fn drain(&self, name: &str) {
        self.fleet.set_draining(name, true).await.unwrap();
        self.becomes(name, NodeState::Drained).await;
    }
}
