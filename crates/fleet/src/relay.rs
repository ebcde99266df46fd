//! A follower's clients. Each connection is carried to the leader unread, and enters by its listener.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use parking_lot::Mutex;
use roost_wire::Result;
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsConnector;

use crate::protocol::{self, Accepted, Hello, Leader};

/// How long a client waits for a server to lead.
const PATIENCE: Duration = Duration::from_secs(60);

/// By the address of the socket of this process that stands in for each.
static CLIENTS: Mutex<BTreeMap<SocketAddr, SocketAddr>> = Mutex::new(BTreeMap::new());

/// Who is really at the other end of a connection that the server has accepted from `peer`.
pub fn client_of(peer: SocketAddr) -> SocketAddr {
    CLIENTS.lock().get(&SocketAddr::new(peer.ip().to_canonical(), peer.port())).copied().unwrap_or(peer)
}

/// Never returns.
pub async fn accept(listener: &TcpListener, mut take: impl FnMut(TcpStream, SocketAddr)) {
    loop {
        match listener.accept().await {
            Ok((socket, peer)) if socket.set_nodelay(true).is_ok() => take(socket, peer),
            Ok(_) => {}
            // Out of descriptors, most likely, until some connection ends.
            Err(_) => sleep(Duration::from_millis(50)).await,
        }
    }
}

pub async fn pass_on(
    mut client: TcpStream,
    hello: Hello,
    tls: TlsConnector,
    mut leader: watch::Receiver<Option<Leader>>,
) {
    let find = async {
        loop {
            let current = leader.borrow_and_update().clone();
            let dial = async { protocol::dial(&tls, &current?.address, &hello).await.ok() };
            tokio::select! {
                dialled = dial => match dialled {
                    Some(((), connection)) => return connection,
                    None => sleep(Duration::from_millis(100)).await,
                },
                // A leader that has hung must not keep the client from the next one.
                Ok(()) = leader.changed() => {}
            }
        }
    };
    let Ok(mut upstream) = timeout(PATIENCE, find).await else { return };
    tokio::select! { _ = copy_bidirectional(&mut client, &mut upstream) => {}, _ = leader.changed() => {} }
}

/// On the leader.
pub async fn let_in(connection: &mut Accepted, peer: SocketAddr, mut listener: SocketAddr) -> Result<()> {
    struct StandIn(SocketAddr);
    impl Drop for StandIn {
        fn drop(&mut self) {
            CLIENTS.lock().remove(&self.0);
        }
    }
    if listener.ip().is_unspecified() {
        listener.set_ip(if listener.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let socket = if listener.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // Known before the server can accept it.
    socket.bind((listener.ip(), 0).into())?;
    let stand_in = StandIn(socket.local_addr()?);
    CLIENTS.lock().insert(stand_in.0, peer);
    let mut server = socket.connect(listener).await?;
    server.set_nodelay(true)?;
    protocol::send(connection, &Ok::<_, ()>(())).await?;
    let _ = copy_bidirectional(connection, &mut server).await;
    drop(stand_in);
    Ok(())
}
