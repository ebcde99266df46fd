//! Who is who on the fleet's links: one authority, which signs the servers' and the nodes' keys.
//!
//! The authority's key is derived from the servers' shared secret, so it is stored nowhere, and a
//! server with another secret can speak to nobody.

use std::sync::Arc;

use aws_lc_rs::hmac;
use aws_lc_rs::signature::Ed25519KeyPair;
use rcgen::ExtendedKeyUsagePurpose::{ClientAuth, ServerAuth};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    PKCS_ED25519, PublicKeyData, SignatureAlgorithm,
};
use roost_wire::{Result, sha256};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer, ServerName};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

/// Every server has this name. No node's certificate does, so no node can pass for a server.
pub const SERVER: &str = "server.roost.internal";

pub fn node_name(id: &str) -> String {
    format!("n{id}.node.roost.internal")
}

/// A key for one purpose, which says nothing of the secret or of the keys for others.
pub fn derive(secret: &[u8; 32], purpose: &str) -> [u8; 32] {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), purpose.as_bytes());
    std::array::from_fn(|at| tag.as_ref()[at])
}

pub fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&PKCS_ED25519)?)
}

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    pub certificate: Vec<u8>,
    pub fingerprint: String,
}

impl Authority {
    pub fn new(secret: &[u8; 32]) -> Result<Self> {
        let pkcs8 = Ed25519KeyPair::from_seed_unchecked(&derive(secret, "fleet authority"))?.to_pkcs8v1()?;
        let key = KeyPair::from_pkcs8_der_and_sign_algo(&pkcs8.as_ref().into(), &PKCS_ED25519)?;
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "roost fleet");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let (certificate, fingerprint) = (params.self_signed(&key)?.der().to_vec(), sha256(key.der_bytes()));
        Ok(Self { issuer: Issuer::new(params, key), certificate, fingerprint })
    }

    /// It does not expire: a node is let in only while the database lists it.
    pub fn certify_node(&self, id: &str, public_key: &[u8]) -> Result<Vec<u8>> {
        self.certify(node_name(id), public_key, vec![ClientAuth])
    }

    /// What a server takes connections with, and what it relays to the leader with.
    pub fn equip_server(&self) -> Result<(TlsAcceptor, TlsConnector)> {
        let key = new_key()?;
        let certificate = self.certify(SERVER.into(), key.der_bytes(), vec![ServerAuth, ClientAuth])?;
        // A node that joins has no certificate yet. All other calls are refused without one.
        let clients = WebPkiClientVerifier::builder_with_provider(roots(&self.certificate)?, cryptography())
            .allow_unauthenticated()
            .build()?;
        let config = ServerConfig::builder_with_provider(cryptography())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![certificate.clone().into()], private(key.serialized_der()))?;
        let connector = connector(&self.certificate, Some((&certificate, key.serialized_der())))?;
        Ok((Arc::new(config).into(), connector))
    }

    fn certify(&self, name: String, key: &[u8], uses: Vec<ExtendedKeyUsagePurpose>) -> Result<Vec<u8>> {
        let mut params = CertificateParams::new([name.clone()])?;
        params.distinguished_name.push(DnType::CommonName, name);
        params.extended_key_usages = uses;
        Ok(params.signed_by(&PublicKey(key), &self.issuer)?.der().to_vec())
    }
}

/// Trusts this authority alone. `own` is a certificate and its key.
pub fn connector(authority: &[u8], own: Option<(&[u8], &[u8])>) -> Result<TlsConnector> {
    let builder = ClientConfig::builder_with_provider(cryptography())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_root_certificates(roots(authority)?);
    let config = match own {
        Some((certificate, key)) => {
            builder.with_client_auth_cert(vec![certificate.to_vec().into()], private(key))?
        }
        None => builder.with_no_client_auth(),
    };
    Ok(Arc::new(config).into())
}

/// Whether the certificate that a handshake has verified is for this name.
pub fn is_named(chain: Option<&[CertificateDer<'_>]>, name: &str) -> bool {
    let certificate = chain.and_then(|chain| ParsedCertificate::try_from(chain.first()?).ok());
    let both = certificate.zip(ServerName::try_from(name).ok());
    both.is_some_and(|(certificate, name)| rustls::client::verify_server_name(&certificate, &name).is_ok())
}

struct PublicKey<'a>(&'a [u8]);

impl PublicKeyData for PublicKey<'_> {
    fn der_bytes(&self) -> &[u8] {
        self.0
    }

    fn algorithm(&self) -> &'static SignatureAlgorithm {
        &PKCS_ED25519
    }
}

fn private(key: &[u8]) -> PrivateKeyDer<'static> {
    PrivatePkcs8KeyDer::from(key.to_vec()).into()
}

fn roots(authority: &[u8]) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add(authority.into())?;
    Ok(Arc::new(roots))
}

fn cryptography() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}
