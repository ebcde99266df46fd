//! The HTTP API, the app and the previews, told apart by the name that a request asks for.

pub mod access;
pub mod admit;
pub mod answers;
mod computers;
mod conversations;
mod egress;
pub mod extract;
mod files;
mod images;
pub mod leashed;
mod listen;
mod measure;
mod openapi;
mod processes;
mod screen;
mod settings;
mod web;

use std::sync::Arc;

use aide::axum::ApiRouter;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::HeaderValue;
use axum::middleware;
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use roost_api::node::{self, Info};
use roost_wire::{Error, Kind, Result};
use tokio::net::TcpListener;

pub use self::extract::status_of;
use self::extract::{Answer, Refusal};
pub use self::listen::{Peer, listen};
pub use self::openapi::openapi;
use crate::App;
use crate::access::origin::Site;

pub const MAX_JSON: usize = 8 << 20;

pub type Shared = State<Arc<App>>;
pub type Routes = ApiRouter<Arc<App>>;

/// `GET "/path" => handler, "What it does";` for each route. The summary goes into the OpenAPI description.
macro_rules! table {
    ($($method:ident $path:literal => $handler:expr, $summary:literal;)*) => {
        $crate::http::Routes::new()$(.api_route($path, table!(@$method)($handler, |operation| operation.summary($summary))))*
    };
    (@GET) => { aide::axum::routing::get_with };
    (@POST) => { aide::axum::routing::post_with };
    (@PUT) => { aide::axum::routing::put_with };
    (@PATCH) => { aide::axum::routing::patch_with };
    (@DELETE) => { aide::axum::routing::delete_with };
}
pub(crate) use table;

fn routes() -> Routes {
    let own = table! {
        GET "/info" => info, "Describe the server";
        POST "/down" => down, "Put every computer to sleep, and end the server";
    };
    let parts = [
        access::routes,
        computers::routes,
        conversations::routes,
        egress::routes,
        files::routes,
        images::routes,
        processes::routes,
        screen::routes,
        settings::routes,
        crate::memory::routes,
        crate::checkouts::routes,
        crate::observations::routes,
        crate::notes::routes,
        crate::assistant::routes,
        crate::connections::routes,
        crate::mcp::routes,
        crate::voice::routes,
        crate::people::routes,
        crate::schedule::routes,
        crate::tools::routes,
        crate::web::routes,
        crate::backup::routes,
        crate::fleet::routes,
        crate::operate::routes,
        crate::vault::routes,
        crate::browser::routes,
    ];
    parts.into_iter().fold(own, |all, part| all.merge(part()))
}

/// The routes that take neither a key nor a cookie.
fn open_routes() -> Routes {
    table! {
        GET "/openapi.json" => openapi::serve, "Describe this API";
        POST "/pair" => access::pair, "Spend a pairing, and set the new device's cookie";
    }
    .merge(crate::connections::open_routes())
    .merge(crate::memory::open_routes())
    .merge(crate::people::open_routes())
}

/// Answers while the node is still preparing.
pub async fn serve_starting(listener: std::net::TcpListener) -> Result<()> {
    let starting = async || {
        let error =
            Error::new(Kind::Disconnected, "roost is still starting").hint("`roost up` shows how far it is");
        ([("connection", "close")], Refusal(error))
    };
    Ok(axum::serve(
        TcpListener::from_std(listener)?,
        Router::new().fallback(starting).layer(middleware::from_fn(crate::e2b::say_starting)),
    )
    .await?)
}

pub async fn serve(
    app: &Arc<App>,
    plain: std::net::TcpListener,
    https: Option<std::net::TcpListener>,
) -> Result<()> {
    let admit = middleware::from_fn_with_state(Arc::clone(app), admit::admit);
    let api = Router::from(routes()).route_layer(admit.clone());
    let open = Router::from(open_routes())
        .route_layer(middleware::from_fn_with_state(Arc::clone(app), admit::count_failure));
    let own = Router::new()
        .route("/healthz", get(async |app| info(app).await.map(|_| "ok\n")))
        // Where Prometheus looks unless it is told otherwise.
        .route("/metrics", get(crate::operate::metrics).route_layer(admit))
        .nest("/v1", api.merge(open))
        .merge(crate::e2b::routes(app))
        .route_layer(middleware::from_fn_with_state(Arc::clone(app), measure::measure))
        .fallback(web::file)
        .layer(middleware::from_fn(crate::e2b::say_unserved))
        .layer(DefaultBodyLimit::max(MAX_JSON))
        .with_state(Arc::clone(app));
    let router = by_site(app, own);
    let on = |listener, tls| {
        Ok::<_, Error>(listen(TcpListener::from_std(listener)?, tls, router.clone(), app.closing.clone()))
    };
    let mut serving = vec![on(plain, None)?];
    if let Some(https) = https {
        serving.push(on(https, Some(app.certificates.acceptor()?))?);
    }
    futures_util::future::join_all(serving).await;
    app.watch.traces.flush().await;
    Ok(())
}

/// Nothing on a preview's origin gets to `own`, and nothing on another gets to a guest's server.
pub fn by_site(app: &Arc<App>, own: Router) -> Router {
    let (app, own) = (Arc::clone(app), TowerToHyperService::new(own));
    let sandboxes = crate::e2b::Ingress::new(&app);
    Router::new().fallback(async move |mut request: Request| {
        app.watch.stir();
        let site = app.origins.site_of(&request);
        match (crate::e2b::Bound::of(&request, &site), site) {
            (Some(bound), _) => sandboxes.enter(bound, request).await,
            (None, Site::Preview(origin, named)) => {
                crate::previews::visit(&app, origin, named, request).await
            }
            (None, site) => {
                request.extensions_mut().insert(site);
                let Ok(response) = own.call(request).await;
                guarded(response)
            }
        }
    })
}

/// Some answers are a guest's files. Unless a route says otherwise, none runs as a page, is read by
/// another origin, or is kept.
pub fn guarded(mut response: Response) -> Response {
    for (name, value) in [
        ("cache-control", "no-store"),
        ("content-security-policy", "sandbox; default-src 'none'; frame-ancestors 'none'"),
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("referrer-policy", "same-origin"),
        // nginx would hold events back.
        ("x-accel-buffering", "no"),
        ("x-content-type-options", "nosniff"),
        ("x-dns-prefetch-control", "off"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn info(State(app): Shared) -> Answer<Json<Info>> {
    Ok(Json(app.node.call(&node::Request::Info).await?))
}

async fn down(State(app): Shared, _: crate::people::Owner) -> Answer<Json<()>> {
    app.put_browsers_away().await;
    let outcome = app.node.call(&node::Request::Down).await;
    // A fleet refuses.
    if app.fleet.is_none() {
        app.put_memory_away().await;
        app.closing.cancel();
    }
    Ok(Json(outcome?))
}
