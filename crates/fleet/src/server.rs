//! One server's part in the fleet: it follows until it leads, and answers on the fleet's address.

use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use roost_api::node::fleet::Settings;
use roost_wire::{Error, Kind, Result};
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio::sync::{mpsc, watch};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::db::Db;
use crate::election::Election;
use crate::leader::Fleet;
use crate::protocol::{self, Accepted, GREETING, Hello, Leader, disconnected};
use crate::relay;
use crate::timing::Timing;
use crate::trust::{self, Authority};

#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    /// PostgreSQL's URL.
    pub database: String,
    /// The same on every server.
    pub secret: [u8; 32],
    /// Where nodes and other servers reach this one.
    pub address: String,
    pub lease: Duration,
    pub depot: Settings,
    /// What a node is given when it joins, and must have before it starts.
    pub charter: serde_json::Value,
}

/// None of them blocks.
pub struct Sockets {
    pub fleet: TcpListener,
    /// Copies of the server's own listeners.
    pub plain: TcpListener,
    pub https: Option<TcpListener>,
    /// To the gateway that runs the server's errands.
    pub gateway: UnixStream,
}

/// What the server needs to start. The sockets are those of a single machine, and do not block.
pub struct Lead {
    pub term: i64,
    pub fleet: Arc<Fleet>,
    pub node: UnixStream,
    pub gateway: UnixStream,
    pub gateway_calls: UnixStream,
}

/// It has a thread of its own, so that a busy server misses no beat. Dropping it ends that.
pub struct Server {
    news: mpsc::UnboundedReceiver<Result<Lead>>,
    _running: DropGuard,
}

impl Server {
    pub fn start(config: Config, sockets: Sockets) -> Result<Self> {
        let ((tell, news), ending) = (mpsc::unbounded_channel(), CancellationToken::new());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let running = ending.clone().drop_guard();
        std::thread::Builder::new().name("fleet".into()).spawn(move || {
            let elected = |lead| drop(tell.send(Ok(lead)));
            if let Some(Err(error)) =
                runtime.block_on(ending.run_until_cancelled(run(config, sockets, elected)))
            {
                let _ = tell.send(Err(error));
            }
        })?;
        Ok(Self { news, _running: running })
    }

    /// Until then, the listeners' connections are relayed to the server that does lead.
    pub async fn elected(&mut self) -> Result<Lead> {
        self.news.recv().await.unwrap_or_else(|| Err(Error::failed("the fleet's thread has ended")))
    }

    /// Once it has been elected, says why it leads no more. The process must then end.
    pub async fn deposed(&mut self) -> Error {
        loop {
            if let Err(error) = self.elected().await {
                return error;
            }
        }
    }
}

struct Door {
    tls: TlsAcceptor,
    leader: watch::Sender<Option<Leader>>,
    fleet: OnceLock<Arc<Fleet>>,
    plain: SocketAddr,
    https: Option<SocketAddr>,
}

async fn run(config: Config, sockets: Sockets, elected: impl FnOnce(Lead)) -> Result<()> {
    let authority = Authority::new(&config.secret)?;
    let (tls, connector) = authority.equip_server()?;
    let listen = tokio::net::TcpListener::from_std;
    let (fleet, plain, https) =
        (listen(sockets.fleet)?, listen(sockets.plain)?, sockets.https.map(listen).transpose()?);
    let door = Arc::new(Door {
        tls,
        leader: watch::Sender::new(None),
        fleet: OnceLock::new(),
        plain: plain.local_addr()?,
        https: https.as_ref().map(|https| https.local_addr()).transpose()?,
    });
    let relay = async |listener: Option<tokio::net::TcpListener>, is_https| {
        let Some(listener) = listener else { return std::future::pending().await };
        relay::accept(&listener, |client, peer| {
            let hello = Hello::Client { peer, is_https };
            tokio::spawn(relay::pass_on(client, hello, connector.clone(), door.leader.subscribe()));
        })
        .await
    };
    let lead = async {
        let db = Db::open(&config.database, &authority.fingerprint).await?;
        let election =
            Election { db, address: config.address.clone(), timing: Timing { lease: config.lease } };
        let won = tokio::select! {
            won = election.win(&door.leader) => won,
            _ = async { tokio::join!(relay(Some(plain), false), relay(https, true)) } => return Ok(()),
        };
        tracing::info!("this server leads, in term {}", won.term);
        let (confirm, confirmed) = watch::channel(Duration::ZERO);
        let serve = async {
            let db = election.db.for_term(won.term).await?;
            let fleet = Fleet::open(config, authority, db, won, confirmed, sockets.gateway).await?;
            door.fleet.get_or_init(|| Arc::clone(&fleet));
            door.leader.send_replace(Some(Leader { term: won.term, address: election.address.clone() }));
            fleet.serve(elected).await
        };
        let resumed = |since| door.fleet.get().into_iter().for_each(|fleet| fleet.excuse_since(since));
        tokio::select! { deposed = election.hold(won, &confirm, resumed) => Err(deposed), ended = serve => ended }
    };
    let answer = relay::accept(&fleet, |socket, _| drop(tokio::spawn(Arc::clone(&door).answer(socket))));
    tokio::select! { ended = lead => ended, () = answer => Ok(()) }
}

impl Door {
    async fn answer(self: Arc<Self>, socket: TcpStream) {
        let Ok(Ok(mut connection)) = tokio::time::timeout(GREETING, self.tls.accept(socket)).await else {
            return;
        };
        if let Err(error) = self.serve(&mut connection).await {
            let _ = protocol::send(&mut connection, &Err::<(), _>(error)).await;
        }
    }

    /// An error is the first reply, so none is returned after that.
    async fn serve(&self, connection: &mut Accepted) -> Result<()> {
        let hello = tokio::time::timeout(GREETING, protocol::hear(connection)).await??;
        let claimed = match &hello {
            Hello::Who | Hello::Join { .. } => None,
            Hello::Orders { node, .. } | Hello::Calls { node } => Some(trust::node_name(node)),
            Hello::Client { .. } => Some(trust::SERVER.to_owned()),
        };
        if claimed.is_some_and(|name| !trust::is_named(connection.get_ref().1.peer_certificates(), &name)) {
            return Err(Error::new(Kind::Forbidden, "that takes another certificate"));
        }
        let fleet = || self.fleet.get().ok_or_else(|| disconnected("that server does not lead"));
        match hello {
            Hello::Who => {
                let leader =
                    self.leader.borrow().clone().filter(|_| fleet().map_or(true, |fleet| fleet.is_sure()));
                protocol::send(connection, &leader.ok_or_else(|| disconnected("no server is known to lead")))
                    .await
            }
            Hello::Join { secret, name, public_key } => {
                protocol::send(connection, &fleet()?.enrol(&secret, name, &public_key).await).await
            }
            Hello::Orders { node, version } => fleet()?.attend(node, version, connection).await,
            Hello::Calls { node } => fleet()?.take_calls(&node, connection).await,
            Hello::Client { peer, is_https } => {
                let listener = fleet().map(|_| if is_https { self.https } else { Some(self.plain) })?;
                relay::let_in(
                    connection,
                    peer,
                    listener.ok_or_else(|| Error::invalid("the leader has no HTTPS"))?,
                )
                .await
            }
        }
    }
}
