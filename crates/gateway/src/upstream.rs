//! Where a permitted request really goes, and the pooled clients that take it there.

use std::collections::HashMap;

use hyper::body::Incoming;
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use roost_api::gateway::{Api, Provider, Settings};
use roost_wire::{Context, Error, Result};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use url::Url;

use crate::dial::{Dialler, dialler};
use crate::policy::{Access, Permit};

pub type Pool = Client<HttpsConnector<Dialler>, Incoming>;

/// The host's own trust store, as `SSL_CERT_FILE` and `SSL_CERT_DIR` amend it.
pub fn system_roots() -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
}

pub struct Upstreams {
    internet: Pool,
    /// For a model's own URL, which is the operator's word just as a route is.
    anywhere: Pool,
    routes: HashMap<String, (Url, Pool)>,
    models: Vec<Provider>,
}

pub struct Target<'a> {
    pub pool: &'a Pool,
    /// What goes in front of the request's path.
    pub base: String,
}

fn pool(roots: RootCertStore, anywhere: bool) -> Result<Pool> {
    let tls = ClientConfig::builder_with_provider(crate::cryptography())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    let connector = builder.enable_all_versions().wrap_connector(dialler(anywhere));
    Ok(Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector))
}

impl Upstreams {
    pub fn new(settings: Settings, system: &RootCertStore) -> Result<Self> {
        let (internet, anywhere) = (pool(system.clone(), false)?, pool(system.clone(), true)?);
        let mut routes = HashMap::new();
        for route in settings.routes {
            let own = route
                .ca
                .as_deref()
                .map(roots_from)
                .transpose()
                .context(format_args!("the CA for {}", route.host))?;
            routes.insert(
                route.host,
                (route.url, own.map_or_else(|| Ok(anywhere.clone()), |roots| pool(roots, true))?),
            );
        }
        Ok(Self { internet, anywhere, routes, models: settings.models })
    }

    pub fn model(&self, api: Api) -> Option<&Provider> {
        self.models.iter().find(|model| model.api == api)
    }

    pub fn target(&self, permit: &Permit) -> Target<'_> {
        let model = if let Access::Model(api) = permit.access() { self.model(api) } else { None };
        let host = model.and_then(|model| model.url.host_str()).unwrap_or(permit.host());
        // Every path of these APIs starts with /v1, whether or not the URL was given with it.
        let prefix = model.map_or("", |model| model.url.path().trim_end_matches('/').trim_end_matches("/v1"));
        match (self.routes.get(host), model) {
            (Some((url, pool)), _) => {
                Target { pool, base: format!("{}{prefix}", url.as_str().trim_end_matches('/')) }
            }
            (None, Some(model)) => Target {
                pool: &self.anywhere,
                base: format!("{}{prefix}", model.url.origin().ascii_serialization()),
            },
            (None, None) => Target { pool: &self.internet, base: format!("https://{host}") },
        }
    }
}

fn roots_from(pem: &str) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    if roots.is_empty() {
        return Err(
            Error::invalid("it holds no certificate").hint("give a PEM file, with `BEGIN CERTIFICATE` in it")
        );
    }
    Ok(roots)
}
