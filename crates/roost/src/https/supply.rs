//! Certificates that only root can get at, read here and passed to the server as they are renewed.

use std::path::PathBuf;
use std::time::Duration;

use roost_server::Certificate;
use roost_wire::{Context, Error, Result};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;

pub enum Source {
    Files(Vec<PathBuf>),
    Tailscale,
}

pub struct Supplied {
    source: Source,
    host: String,
    pem: String,
}

impl Source {
    /// The chain and its key.
    async fn read(&self, host: &str) -> Result<String> {
        match self {
            Self::Files(paths) => {
                Ok(paths.iter().map(crate::read_text).collect::<Result<Vec<_>>>()?.join("\n"))
            }
            Self::Tailscale => super::tailscale::certificate(host).await,
        }
    }
}

fn check(pem: &str, host: &str) -> Result<()> {
    let certificate = Certificate::parse(pem).context("the certificate cannot be used")?;
    if !certificate.covers(host) {
        return Err(Error::invalid(format_args!("the certificate is not for {host}")));
    }
    // Computers are still of use from this machine, so this ends nothing.
    if certificate.expires_at()? < roost_api::now() {
        eprintln!("warning: the certificate for {host} has expired");
    }
    Ok(())
}

impl Supplied {
    pub async fn first(source: Source, host: &str) -> Result<Self> {
        let pem = source.read(host).await?;
        check(&pem, host).map(|()| Self { source, host: host.to_owned(), pem })
    }

    pub fn covers(&self, host: &str) -> bool {
        Certificate::parse(&self.pem).is_ok_and(|certificate| certificate.covers(host))
    }

    /// Runs until the server is gone.
    pub async fn supply(mut self, mut server: UnixStream) -> Result<()> {
        loop {
            server.write_all(format!("{}\n", serde_json::to_string(&self.pem)?).as_bytes()).await?;
            self.pem = self.renewed().await;
            tracing::info!("took up a new certificate for {}", self.host);
        }
    }

    /// A renewal that is unfit, or half written, leaves the last certificate in use.
    async fn renewed(&self) -> String {
        let pause = Duration::from_secs(if let Source::Files(_) = self.source { 2 } else { 3600 });
        let mut last = Ok(self.pem.clone());
        loop {
            tokio::time::sleep(pause).await;
            let read = self.source.read(&self.host).await;
            if std::mem::replace(&mut last, read.clone()) == read {
                continue;
            }
            match read.and_then(|pem| check(&pem, &self.host).map(|()| pem)) {
                Ok(pem) => return pem,
                Err(error) => tracing::warn!("keeping the last certificate: {error}"),
            }
        }
    }
}
