//! The certificates that the server shows, and the choice of one for each handshake.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roost_wire::{Context, Error, Result};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::UnixStream;
use tokio_rustls::TlsAcceptor;

/// What a certificate authority speaks to check that this server has a name (RFC 8737).
const CHALLENGE_PROTOCOL: &[u8] = b"acme-tls/1";

/// A chain and its key.
#[derive(Clone, Debug)]
pub struct Certificate(pub(super) Arc<CertifiedKey>);

impl Certificate {
    pub fn parse(pem: &str) -> Result<Self> {
        let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>()?;
        if chain.is_empty() {
            return Err(Error::invalid("there is no certificate in PEM form"));
        }
        let key = PrivateKeyDer::from_pem_slice(pem.as_bytes())
            .map_err(|_| Error::invalid("there is no unencrypted private key in PEM form"))?;
        let both = CertifiedKey::from_der(chain, key, &default_provider());
        Ok(Self(Arc::new(both.context("the key does not suit the certificate")?)))
    }

    pub fn covers(&self, host: &str) -> bool {
        let check = || -> Result<()> {
            let leaf = ParsedCertificate::try_from(self.0.end_entity_cert()?)?;
            Ok(rustls::client::verify_server_name(&leaf, &host.try_into()?)?)
        };
        check().is_ok()
    }

    /// In seconds since 1970.
    pub fn expires_at(&self) -> Result<u64> {
        let (_, leaf) = x509_parser::parse_x509_certificate(self.0.end_entity_cert()?)?;
        Ok(leaf.validity().not_after.timestamp().try_into()?)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Issued {
    pub certificate: Certificate,
    pub renew_at: u64,
    pub expires_at: u64,
}

#[derive(Debug, Default)]
pub struct Certificates {
    /// The user's own or Tailscale's, for every name.
    given: Mutex<Option<Certificate>>,
    pub(super) issued: Mutex<HashMap<String, Issued>>,
    /// Held through an order, which is why one challenge is enough.
    pub(super) ordering: tokio::sync::Mutex<()>,
    pub(super) challenge: Mutex<Option<Certificate>>,
}

impl Certificates {
    pub fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(Arc::clone(self) as _);
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec(), CHALLENGE_PROTOCOL.to_vec()];
        Ok(Arc::new(config).into())
    }

    /// The server cannot read the host's files, so its parent sends each new PEM as a line of JSON.
    pub async fn follow(&self, given: UnixStream) -> Result<()> {
        let mut lines = BufReader::new(given).lines();
        while let Some(line) = lines.next_line().await? {
            *self.given.lock() = Some(Certificate::parse(&serde_json::from_str::<String>(&line)?)?);
        }
        Ok(())
    }
}

impl ResolvesServerCert for Certificates {
    /// A handshake never starts an order, so strangers cannot use up the authority's limits.
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        if hello.alpn().is_some_and(|mut offered| offered.any(|protocol| protocol == CHALLENGE_PROTOCOL)) {
            return Some(self.challenge.lock().clone()?.0);
        }
        let issued = || Some(self.issued.lock().get(hello.server_name()?)?.certificate.clone());
        Some(self.given.lock().clone().or_else(issued)?.0)
    }
}
