//! The install's certificate authority, and the certificates that it issues to guests' clients.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use roost_wire::Result;
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use serde::{Deserialize, Serialize};
use time::{Duration, OffsetDateTime};

/// A guest can ask for any number of names.
const MAX_CACHED: usize = 4096;
const VALID_FOR: Duration = Duration::days(30);

#[derive(Serialize, Deserialize)]
pub struct Authority {
    name: String,
    /// As PEM. This is all of the authority that a guest ever gets.
    pub certificate: String,
    key: String,
}

impl Authority {
    pub fn generate() -> Result<Self> {
        let (name, key) = (format!("roost gateway {}", roost_wire::random_hex::<4>()), new_key()?);
        let certificate = describe(&name).self_signed(&key)?.pem();
        Ok(Self { name, certificate, key: key.serialize_pem() })
    }
}

/// On P-256, whose handshakes cost both ends a small part of those on the default curve.
fn new_key() -> Result<KeyPair> {
    Ok(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?)
}

fn describe(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    params
}

pub struct Certificates {
    issuer: Issuer<'static, KeyPair>,
    /// One key serves every name, and lives only as long as this process.
    key: KeyPair,
    issued: Mutex<HashMap<String, (OffsetDateTime, Arc<ServerConfig>)>>,
}

impl Certificates {
    pub fn new(authority: &Authority) -> Result<Self> {
        let issuer = Issuer::new(describe(&authority.name), KeyPair::from_pem(&authority.key)?);
        Ok(Self { issuer, key: new_key()?, issued: Mutex::default() })
    }

    pub fn config_for(&self, host: &str) -> Result<Arc<ServerConfig>> {
        let now = OffsetDateTime::now_utc();
        if let Some((_, config)) =
            self.issued.lock().get(host).filter(|(at, _)| (now - *at).abs() < Duration::DAY)
        {
            return Ok(Arc::clone(config));
        }
        let mut params = CertificateParams::new([host.to_owned()])?;
        params.distinguished_name.push(DnType::CommonName, "roost gateway");
        (params.not_before, params.not_after) = (now - Duration::days(2), now + VALID_FOR);
        // The key is shared, and the default serial number is derived from it.
        params.serial_number = Some(roost_wire::random::<16>().to_vec().into());
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 and later insist on it.
        params.use_authority_key_identifier_extension = true;
        let chain = vec![params.signed_by(&self.key, &self.issuer)?.into()];
        let key = PrivatePkcs8KeyDer::from(self.key.serialize_der()).into();
        let mut config = ServerConfig::builder_with_provider(crate::cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];

        let (config, mut issued) = (Arc::new(config), self.issued.lock());
        if issued.len() >= MAX_CACHED {
            issued.clear();
        }
        issued.insert(host.to_owned(), (now, Arc::clone(&config)));
        Ok(config)
    }
}
