//! The control plane's routes for sandboxes.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use axum::routing::{get, post, put};
use percent_encoding::percent_decode_str;
use roost_api::node::Action;
use roost_wire::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::birth::{New, Size};
use super::life::{check_retention, deadline};
use super::{DEFAULT_TIMEOUT, Keep, Sandbox};
use crate::access::origin::{Site, text};
use crate::db::User;
use crate::e2b::network::Egress;
use crate::e2b::pages::Page;
use crate::e2b::{Routes, time};
use crate::http::Shared;
use crate::http::extract::{Answer, Asked, Given, Refusal};
use crate::{App, PreviewOrigins};

type Created = Answer<(StatusCode, Json<Value>)>;

pub fn routes() -> Routes {
    Routes::new()
        .route("/sandboxes", get(list).post(create))
        .route("/v2/sandboxes", get(list).post(create))
        .route("/sandboxes/{sandbox}", get(show).delete(kill))
        .route("/sandboxes/{sandbox}/connect", post(connect))
        .route("/v2/sandboxes/{sandbox}/connect", post(connect))
        .route("/sandboxes/{sandbox}/resume", post(connect))
        .route("/sandboxes/{sandbox}/timeout", post(set_timeout))
        .route("/sandboxes/{sandbox}/pause", post(pause))
        .route("/sandboxes/{sandbox}/paused-retention", put(set_retention))
        .route("/sandboxes/{sandbox}/network", put(set_network))
        .route("/sandboxes/{sandbox}/fork", post(fork))
        .route("/sandboxes/{sandbox}/metrics", get(metrics))
        .route("/sandboxes/{sandbox}/logs", get(logs))
}

/// What follows `PORT-ID.` in the names of sandboxes' ports.
struct Domain(String);

impl FromRequestParts<Arc<App>> for Domain {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let with_port =
            |host: &str, port| if port == 443 { host.to_owned() } else { format!("{host}:{port}") };
        Ok(Self(match (&app.origins.0, Site::from_request_parts(parts, app).await?) {
            (Some(crate::Address { previews: PreviewOrigins::Names(domain), port, .. }), _) => {
                with_port(domain, *port)
            }
            (_, Site::App(origin)) if !origin.is_https => with_port("localhost", origin.port),
            (_, Site::App(origin) | Site::Preview(origin, _)) => with_port(&origin.host, origin.port),
            (_, Site::Unknown(host)) => host,
        }))
    }
}

async fn create(
    State(app): Shared,
    user: User,
    Domain(domain): Domain,
    headers: HeaderMap,
    Given(new): Given<New>,
) -> Created {
    let sandbox = app.create_sandbox(&user, new, text(&headers, "idempotency-key")).await?;
    Ok((StatusCode::CREATED, Json(sandbox.connection(&domain))))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Filter {
    metadata: Option<String>,
    state: Option<String>,
    template: Option<String>,
    started_after: Option<String>,
}

async fn list(
    State(app): Shared,
    user: User,
    Domain(domain): Domain,
    Asked(filter): Asked<Filter>,
    Asked(page): Asked<Page>,
) -> Answer<Response> {
    // Clients encode each key and value once more than the form needs.
    let plain = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pairs = url::form_urlencoded::parse(filter.metadata.as_deref().unwrap_or_default().as_bytes());
    let pairs: Vec<_> = pairs.map(|(key, value)| (plain(&key), plain(&value))).collect();
    let states: Vec<_> =
        filter.state.iter().flat_map(|list| list.split(',')).filter(|state| !state.is_empty()).collect();
    if let Some(state) = states.iter().find(|state| !["running", "paused"].contains(state)) {
        Err(Error::invalid(format_args!("a sandbox is running or paused, and never {state:?}")))?;
    }
    let after = filter.started_after.as_deref().map_or(Ok(i64::MIN), time::parse)?;
    let computers = app.node_computers().await?;
    let wanted = |sandbox: Sandbox| {
        let (record, shape) = (sandbox.record(), computers.get(&sandbox.computer)?.spec.shape);
        let is_wanted = sandbox.user == user
            && app.sandboxes.find(&sandbox.id).is_ok()
            && record.started_ms >= after
            && (states.is_empty() || states.contains(&sandbox.state()))
            && filter
                .template
                .as_ref()
                .is_none_or(|name| *name == record.template || Some(name) == record.alias.as_ref())
            && pairs.iter().all(|(key, value)| record.metadata.get(key) == Some(value));
        is_wanted.then_some((sandbox, shape))
    };
    let all = app.sandboxes.all().into_iter().filter_map(wanted).collect();
    Ok(page.of(
        all,
        |(sandbox, _)| (sandbox.record().started_ms, sandbox.id.clone()),
        |(sandbox, shape)| sandbox.listed(&domain, shape),
    )?)
}

async fn show(State(app): Shared, sandbox: Sandbox, Domain(domain): Domain) -> Answer<Json<Value>> {
    Ok(Json(sandbox.detail(&domain, sandbox.ask(&app, Action::Show).await?.spec.shape)))
}

async fn kill(State(app): Shared, sandbox: Sandbox) -> Answer<StatusCode> {
    // Without the turn, so that it ends whatever is stuck.
    done(sandbox.kill(&app).await)
}

#[derive(Deserialize)]
struct Connect {
    timeout: Option<u64>,
    memory: Option<bool>,
    #[serde(flatten)]
    size: Size,
}

async fn connect(
    State(app): Shared,
    sandbox: Sandbox,
    Domain(domain): Domain,
    Given(wish): Given<Connect>,
) -> Created {
    let (paused, changes) = (sandbox.record().paused, wish.size.changes());
    let reboots = paused == Some(Keep::Disk) || (paused.is_some() && wish.memory == Some(false));
    if !reboots && (changes.cpus.is_some() || changes.memory.is_some()) {
        let spec = sandbox.ask(&app, Action::Show).await?.spec;
        if changes.applied_to(&spec)? != spec {
            Err(Error::invalid("a sandbox's size changes only at a boot")
                .hint("pause it, and connect without its memory"))?;
        }
    }
    sandbox.resume(&app, wish.timeout.unwrap_or(DEFAULT_TIMEOUT), reboots.then_some(changes)).await?;
    Ok((
        if paused.is_some() { StatusCode::CREATED } else { StatusCode::OK },
        Json(sandbox.connection(&domain)),
    ))
}

#[derive(Deserialize)]
struct Timeout {
    timeout: u64,
}

async fn set_timeout(
    State(app): Shared,
    sandbox: Sandbox,
    Given(Timeout { timeout }): Given<Timeout>,
) -> Answer<StatusCode> {
    let (_turn, ends_ms) = (sandbox.take_turn().await?, deadline(timeout)?);
    if sandbox.record().paused.is_some() {
        Err(Error { kind: roost_wire::Kind::NotFound, ..sandbox.not_running() })?;
    }
    done(sandbox.change(&app, |record| record.ends_ms = ends_ms).await)
}

#[derive(Deserialize)]
struct Pause {
    memory: Option<bool>,
}

async fn pause(
    State(app): Shared,
    sandbox: Sandbox,
    Given(Pause { memory }): Given<Pause>,
) -> Answer<StatusCode> {
    let _turn = sandbox.take_turn().await?;
    done(sandbox.pause(&app, if memory == Some(false) { Keep::Disk } else { Keep::Memory }).await)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Retention {
    paused_retention_seconds: Option<u64>,
}

async fn set_retention(
    State(app): Shared,
    sandbox: Sandbox,
    Given(wish): Given<Retention>,
) -> Answer<StatusCode> {
    let (_turn, seconds) = (sandbox.take_turn().await?, check_retention(wish.paused_retention_seconds)?);
    done(sandbox.change(&app, |record| record.retention = seconds).await)
}

#[derive(Deserialize)]
struct NewEgress {
    #[serde(flatten)]
    egress: Egress,
    #[serde(alias = "allowInternetAccess")]
    allow_internet_access: Option<bool>,
}

async fn set_network(
    State(app): Shared,
    sandbox: Sandbox,
    Given(new): Given<NewEgress>,
) -> Answer<StatusCode> {
    let (_turn, network) = (sandbox.take_turn().await?, new.egress.network(new.allow_internet_access)?);
    app.check_transforms(&sandbox.user, &new.egress).await?;
    sandbox
        .change(&app, |record| {
            (record.network.egress, record.allows_internet) = (new.egress, new.allow_internet_access)
        })
        .await?;
    app.db.set_network(&sandbox.computer, &network).await?;
    done(app.introduce(std::slice::from_ref(&sandbox.computer)).await)
}

#[derive(Deserialize)]
struct Fork {
    count: Option<usize>,
    timeout: Option<u64>,
}

async fn fork(
    State(app): Shared,
    sandbox: Sandbox,
    Domain(domain): Domain,
    Given(wish): Given<Fork>,
) -> Created {
    let forks =
        app.fork_sandbox(&sandbox, wish.count.unwrap_or(1), wish.timeout.unwrap_or(DEFAULT_TIMEOUT)).await?;
    Ok((
        StatusCode::CREATED,
        Json(forks.iter().map(|fork| json!({ "sandbox": fork.connection(&domain) })).collect()),
    ))
}

#[derive(Deserialize)]
struct Span {
    start: Option<i64>,
    end: Option<i64>,
    limit: Option<usize>,
}

async fn metrics(State(app): Shared, sandbox: Sandbox, Asked(span): Asked<Span>) -> Answer<Json<Vec<Value>>> {
    let shape = sandbox.ask(&app, Action::Show).await?.spec.shape;
    Ok(Json(sandbox.journal.metrics(shape, span.start.unwrap_or(0)..=span.end.unwrap_or(i64::MAX))))
}

async fn logs(sandbox: Sandbox, Asked(span): Asked<Span>) -> Json<Value> {
    let (logs, entries) = sandbox.journal.logs(span.start.unwrap_or(0), span.limit.unwrap_or(usize::MAX));
    Json(json!({ "logs": logs, "logEntries": entries }))
}

fn done(outcome: Result<()>) -> Answer<StatusCode> {
    Ok(outcome.map(|()| StatusCode::NO_CONTENT)?)
}
