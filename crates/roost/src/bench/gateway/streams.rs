//! Event streams, with this process at both ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use roost_wire::{Error, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use super::{Bench, HOST, Way};

const SAMPLES: usize = 100;
/// About a model's pace, at which every process on the way has gone back to sleep.
const PACE: Duration = Duration::from_millis(5);

pub struct Stream {
    source: TcpStream,
    client: BufReader<TlsStream<TcpStream>>,
}

impl Stream {
    /// How long one event takes from the source to the client.
    async fn pass_event(&mut self) -> Result<Duration> {
        let started = Instant::now();
        self.source.write_all(b"a\r\ndata: {}\n\n\r\n").await?;
        let mut line = String::new();
        while !line.starts_with("data:") {
            line.clear();
            if self.client.read_line(&mut line).await? == 0 {
                return Err(Error::failed("an event stream was cut"));
            }
        }
        Ok(started.elapsed())
    }
}

impl Bench {
    async fn open_stream(&self, way: Way) -> Result<Stream> {
        let mut roots = rustls::RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(self.authorities.as_bytes()).flatten());
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config =
            rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let connector =
            TlsConnector::from(Arc::new(config.with_root_certificates(roots).with_no_client_auth()));
        let socket = self.beside(way, |address| Ok(std::net::TcpStream::connect(address)?))?;
        socket.set_nonblocking(true).and(socket.set_nodelay(true))?;
        let mut client = connector.connect(HOST.try_into()?, socket.try_into()?).await?;
        client.write_all(format!("GET /events HTTP/1.1\r\nHost: {HOST}\r\n\r\n").as_bytes()).await?;
        let (mut source, _) =
            tokio::time::timeout(Duration::from_secs(30), self.servers.events.accept()).await??;
        source.set_nodelay(true)?;
        source.read_buf(&mut Vec::with_capacity(4096)).await?;
        source
            .write_all(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n",
            )
            .await?;
        let mut stream = Stream { source, client: BufReader::new(client) };
        stream.pass_event().await.map(|_| stream)
    }

    /// Each has a connection of its own on both sides, and has carried an event.
    pub(super) async fn open_streams(&self, count: usize) -> Result<Vec<Stream>> {
        let mut streams = Vec::new();
        for _ in 0..count {
            streams.push(self.open_stream(Way::Gateway).await?);
        }
        Ok(streams)
    }

    pub(super) async fn event_delay(&self, way: Way) -> Result<f64> {
        let mut stream = self.open_stream(way).await?;
        median(async || stream.pass_event().await).await
    }

    /// From connecting to the gateway to the first event.
    pub(super) async fn opening_time(&self) -> Result<f64> {
        median(async || {
            let started = Instant::now();
            self.open_stream(Way::Gateway).await.map(|_| started.elapsed())
        })
        .await
    }
}

/// In milliseconds.
async fn median(mut time: impl AsyncFnMut() -> Result<Duration>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..SAMPLES {
        tokio::time::sleep(PACE).await;
        times.push(time().await?);
    }
    Ok(times.select_nth_unstable(SAMPLES / 2).1.as_secs_f64() * 1e3)
}
