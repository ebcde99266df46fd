//! The host's way to servers in the computer. It starts inside, so it reaches those on loopback too.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use roost_wire::channel::Stream;
use roost_wire::guest::{GUEST_ADDRESS, Listener};
use roost_wire::{Error, Kind, Result};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;

/// Leaves the agent the descriptors that commands need.
const MAX_CONNECTIONS: usize = 256;
static ROOM: Semaphore = Semaphore::const_new(MAX_CONNECTIONS);

pub async fn connect(port: Listener, stream: Stream) {
    let full =
        |_| Error::new(Kind::Exhausted, format_args!("{MAX_CONNECTIONS} connections are open already"));
    match async { Ok((ROOM.try_acquire().map_err(full)?, dial(port).await?)) }.await {
        Ok((_room, connection)) => {
            stream.tx.reply(Ok(())).await;
            roost_wire::tunnel::carry(stream, connection).await
        }
        Err(error) => stream.tx.reply::<()>(Err(error)).await,
    }
}

async fn dial(Listener { number: port, skips_loopback }: Listener) -> Result<TcpStream> {
    let addresses = [IpAddr::from(Ipv4Addr::LOCALHOST), Ipv6Addr::LOCALHOST.into(), GUEST_ADDRESS.into()];
    for address in addresses.into_iter().filter(|address| !(skips_loopback && address.is_loopback())) {
        if let Ok(connection) = TcpStream::connect((address, port)).await {
            connection.set_nodelay(true)?;
            return Ok(connection);
        }
    }
    Err(Error::not_found(format_args!("nothing in the computer listens on port {port}"))
        .hint("start the server, then load this page again"))
}

/// Runs as a command, which sees the same `/proc` as the servers do.
pub fn print_listening() -> Result<()> {
    const LISTEN: &str = "0A";
    let port = |line: &str| match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    let tables =
        ["/proc/net/tcp", "/proc/net/tcp6"].map(|path| std::fs::read_to_string(path).unwrap_or_default());
    let ports: BTreeSet<_> = tables.iter().flat_map(|table| table.lines().filter_map(port)).collect();
    Ok(serde_json::to_writer(std::io::stdout(), &ports)?)
}
