//! What is said on a connection to a server's fleet address, inside TLS.

use std::net::SocketAddr;
use std::time::Duration;

use roost_wire::{Context, Error, Kind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, DuplexStream, ReadHalf, WriteHalf};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

/// Of all that servers and nodes say to each other.
const VERSION: u32 = 1;
const MAX_MESSAGE: u32 = 16 << 10;
const BUFFER: usize = 64 << 10;
const HANDSHAKE: Duration = Duration::from_secs(3);
/// For the first message, and for its reply.
pub const GREETING: Duration = Duration::from_secs(10);

pub type Dialled = tokio_rustls::client::TlsStream<TcpStream>;
pub type Accepted = tokio_rustls::server::TlsStream<TcpStream>;

/// Only the leader answers any but the first.
#[derive(Serialize, Deserialize)]
pub enum Hello {
    /// Replies with the [`Leader`].
    Who,
    /// Replies with [`Joined`].
    Join { secret: [u8; 20], name: String, public_key: Vec<u8> },
    /// Replies with [`Linked`]. The leader then opens streams, each of which starts with a [`Part`].
    Orders { node: String, version: String },
    /// Replies with nothing. The node's gateway then opens streams.
    Calls { node: String },
    /// From another server. Replies with nothing, and goes on as the client's connection.
    Client { peer: SocketAddr, is_https: bool },
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Leader {
    pub term: i64,
    pub address: String,
}

#[derive(Serialize, Deserialize)]
pub struct Joined {
    pub id: String,
    pub name: String,
    pub certificate: Vec<u8>,
    pub charter: serde_json::Value,
}

#[derive(Serialize, Deserialize)]
pub struct Linked {
    pub term: i64,
    pub silence: Duration,
}

/// Whom on a node's host a stream is for.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Part {
    Node,
    Gateway,
    /// The leader sends an empty message now and then, and each is sent back.
    Pulse,
    /// The node sends the id of each computer that has deleted itself, until that is replied to.
    Deletions,
}

pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec(message)?;
    to.write_all(&[&(json.len() as u32).to_be_bytes()[..], &json].concat()).await?;
    Ok(to.flush().await?)
}

async fn receive<T: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin)) -> Result<T> {
    let length = from.read_u32().await?;
    if length > MAX_MESSAGE {
        return Err(Error::invalid("a greeting is too long"));
    }
    let mut json = vec![0; length as usize];
    from.read_exact(&mut json).await?;
    Ok(serde_json::from_slice(&json)?)
}

pub async fn hear(connection: &mut Accepted) -> Result<Hello> {
    match receive::<(u32, serde_json::Value)>(connection).await? {
        (VERSION, hello) => Ok(serde_json::from_value(hello)?),
        (other, _) => Err(Error::invalid(format_args!(
            "the server speaks version {VERSION} of the fleet's protocol, not {other}"
        ))
        .hint("run the same release of roost on both")),
    }
}

/// A failure to get an answer is `Disconnected`. Any other is the server's own word.
pub async fn dial<T: DeserializeOwned>(
    tls: &TlsConnector,
    address: &str,
    hello: &Hello,
) -> Result<(T, Dialled)> {
    let connect = async {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        Ok::<_, Error>(tls.connect(crate::trust::SERVER.try_into()?, socket).await?)
    };
    let greet = async {
        let mut connection = tokio::time::timeout(HANDSHAKE, connect).await??;
        send(&mut connection, &(VERSION, hello)).await?;
        let reply: Result<T> = tokio::time::timeout(GREETING, receive(&mut connection)).await??;
        Ok::<_, Error>((reply, connection))
    };
    let greeted = greet.await.context(format_args!("cannot reach the server at {address}"));
    let (reply, connection) = greeted.map_err(|error| Error { kind: Kind::Disconnected, ..error })?;
    Ok((reply?, connection))
}

/// A channel never flushes, which TLS needs. The future moves the bytes, until either side ends.
pub fn flushing(
    connection: impl AsyncRead + AsyncWrite,
) -> (ReadHalf<DuplexStream>, WriteHalf<DuplexStream>, impl Future<Output = ()>) {
    let (near, far) = tokio::io::duplex(BUFFER);
    let carry = async move {
        let ((mut from_far, mut to_far), (mut from_peer, mut to_peer)) =
            (tokio::io::split(far), tokio::io::split(connection));
        tokio::select! {
            _ = tokio::io::copy(&mut from_far, &mut to_peer) => {}
            _ = tokio::io::copy(&mut from_peer, &mut to_far) => {}
        }
    };
    let (reader, writer) = tokio::io::split(near);
    (reader, writer, carry)
}

pub fn disconnected(message: impl std::fmt::Display) -> Error {
    Error::new(Kind::Disconnected, message)
}
