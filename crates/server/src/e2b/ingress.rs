//! Requests that are for a sandbox: for its agent, or for one of its ports.

use std::sync::Arc;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use roost_wire::{Error, Kind, Result};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::agent::{self, Visit};
use super::{Sandbox, failure, in_words};
use crate::App;
use crate::access::origin::{Origin, Site, host_of, text};
use crate::access::revocable::until;
use crate::http::guarded;
use crate::ports::Port;
use crate::previews::headers::Crossing;

const AGENT: u16 = 49983;
const INTERPRETER: u16 = 49999;
const ACCESS_TOKEN: &str = "x-access-token";
const TRAFFIC_TOKEN: &str = "e2b-traffic-access-token";

/// Where such a request is going.
pub struct Bound {
    /// A signed URL may name none.
    id: Option<String>,
    port: u16,
    /// Whether it has an origin of its own, and is not on the app's.
    is_by_name: bool,
}

impl Bound {
    pub fn of(request: &Request, site: &Site) -> Option<Self> {
        let by_name = || {
            let (port, id) = host_of(request).split_once('.')?.0.split_once('-')?;
            let id = Some(id.to_ascii_lowercase()).filter(|id| Sandbox::is_id(id))?;
            Some(Self { id: Some(id), port: port.parse().ok()?, is_by_name: true })
        };
        let by_header = || {
            let id = text(request.headers(), "e2b-sandbox-id")?.to_owned();
            let port =
                text(request.headers(), "e2b-sandbox-port").map_or(AGENT, |port| port.parse().unwrap_or(0));
            Some(Self { id: Some(id), port, is_by_name: false })
        };
        let is_signed = || request.uri().path() == "/files" && !matches!(site, Site::Preview(..));
        by_name()
            .or_else(by_header)
            .or_else(|| is_signed().then_some(Self { id: None, port: AGENT, is_by_name: false }))
    }
}

#[derive(Clone)]
pub struct Ingress {
    app: Arc<App>,
    agent: TowerToHyperService<Router>,
}

impl Ingress {
    pub fn new(app: &Arc<App>) -> Self {
        Self {
            app: Arc::clone(app),
            agent: TowerToHyperService::new(agent::routes().with_state(Arc::clone(app))),
        }
    }

    pub async fn enter(&self, bound: Bound, request: Request) -> Response {
        let is_call = agent::is_call(&request) && bound.port == AGENT;
        let entered = if bound.port == AGENT {
            self.to_agent(&bound, request).await
        } else {
            self.to_port(&bound, request).await
        };
        entered.unwrap_or_else(|error| {
            guarded(match error.kind {
                Kind::Unauthorized if is_call => agent::refused_call(&error),
                Kind::Unauthorized | Kind::Forbidden | Kind::Invalid => {
                    failure(crate::http::status_of(&error), &in_words(&error))
                }
                _ if bound.id.as_ref().is_some_and(|id| self.app.sandboxes.find(id).is_err()) => {
                    let gone =
                        json!({ "code": 502, "message": "The sandbox was not found", "sandboxId": bound.id });
                    (StatusCode::BAD_GATEWAY, Json(gone)).into_response()
                }
                _ => failure(StatusCode::BAD_GATEWAY, &in_words(&error)),
            })
        })
    }

    async fn to_agent(&self, bound: &Bound, mut request: Request) -> Result<Response> {
        let named = bound.id.as_ref().map(|id| self.app.sandboxes.find(id)).transpose()?;
        let sandbox = match named {
            Some(sandbox) if request.uri().path() == "/health" => {
                let is_running = !sandbox.run().is_cancelled();
                return if is_running { Ok(guarded(agent::healthy())) } else { Err(sandbox.not_running()) };
            }
            Some(sandbox) if shows(&request, ACCESS_TOKEN, &sandbox.record().access_token) => sandbox,
            Some(_) if request.uri().path() != "/files" => return Err(no_access()),
            named => {
                agent::signer(named.map_or_else(|| self.app.sandboxes.all(), |one| vec![one]), &request)?
            }
        };
        self.app.check_active(&sandbox.user)?;
        let run = sandbox.receive(&self.app).await?;
        request.extensions_mut().insert(Visit(sandbox.clone()));
        let Ok(response) =
            during(&run, self.agent.call(request)).await.ok_or_else(|| sandbox.not_running())?;
        Ok(guarded(response.map(|body| until(&run, body))))
    }

    async fn to_port(&self, bound: &Bound, mut request: Request) -> Result<Response> {
        if bound.port == 0 {
            return Err(Error::invalid("a port is a number from 1 to 65535"));
        }
        let sandbox = self.app.sandboxes.find(bound.id.as_deref().unwrap_or_default())?;
        let record = sandbox.record();
        let has_access = shows(&request, ACCESS_TOKEN, &record.access_token);
        let is_public = record.network.allow_public_traffic != Some(false);
        if !is_public && !has_access && !shows(&request, TRAFFIC_TOKEN, &record.traffic_token) {
            return Err(Error::new(Kind::Forbidden, "the sandbox's ports need its E2B-Traffic-Access-Token"));
        }
        // Or whoever is shown a page of the sandbox could run code in it. The SDK sends none for contexts.
        if bound.port == INTERPRETER && !has_access && !is_about_contexts(request.uri().path()) {
            return Err(no_access());
        }
        self.app.check_active(&sandbox.user)?;
        let run = sandbox.receive(&self.app).await?;

        let origin = Origin { is_https: true, host: host_of(&request).to_owned(), port: 443 };
        let crossing = Crossing { origin: &origin, port: bound.port, shares_host: false };
        let host = record.network.host_for(bound.port)?.map_or_else(|| origin.host.parse(), Ok)?;
        let headers = request.headers_mut();
        crossing.withhold(headers)?;
        headers.insert(header::HOST, host);
        headers.remove(TRAFFIC_TOKEN);
        if has_access {
            headers.remove(ACCESS_TOKEN);
        }
        let port = Port {
            speaks_tls: record.network.https_ports.contains(&bound.port),
            skips_loopback: record.network.expose_localhost_ports == Some(false) && bound.port != INTERPRETER,
            ..Port::plain(sandbox.computer.clone(), bound.port)
        };
        let forwarded = during(&run, self.app.forward(&port, request, run.clone())).await;
        let mut response =
            forwarded.ok_or_else(|| sandbox.not_running())?.map_err(|error| match error.kind {
                Kind::NotFound => Error::failed(format_args!(
                    "the sandbox is running, but its port is not open: {}",
                    bound.port
                )),
                _ => Error::failed(error),
            })?;
        crossing.contain(response.headers_mut());
        if !bound.is_by_name {
            // It came over the app's own origin, where no guest's page may run or be kept.
            for name in ["cache-control", "content-security-policy", "set-cookie", "x-content-type-options"] {
                response.headers_mut().remove(name);
            }
            response = guarded(response);
        }
        Ok(response.map(|body| until(&run, body)))
    }
}

/// Takes no further step once the run has ended, since that could wake the computer.
async fn during<T>(run: &CancellationToken, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! { biased; () = run.cancelled() => None, done = work => Some(done) }
}

fn is_about_contexts(path: &str) -> bool {
    let is_plain = |rest: &str| rest.bytes().all(|c| c.is_ascii_alphanumeric() || b"/-_".contains(&c));
    path == "/contexts" || path.strip_prefix("/contexts/").is_some_and(is_plain)
}

fn shows(request: &Request, header: &str, token: &str) -> bool {
    request
        .headers()
        .get(header)
        .is_some_and(|shown| verify_slices_are_equal(shown.as_bytes(), token.as_bytes()).is_ok())
}

fn no_access() -> Error {
    Error::new(Kind::Unauthorized, "the sandbox's X-Access-Token is missing or wrong")
}
