//! The HTTP API, which `docs/api.md` describes.

mod computers;
mod conversations;
mod egress;
mod extract;
mod files;
mod leashed;
mod processes;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use aide::axum::ApiRouter;
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use roost_api::node::{self, Info};
use roost_wire::{Error, Kind, Result};

use self::extract::{Answer, Refusal};
use crate::App;

const MAX_JSON: usize = 8 << 20;

type Shared = State<Arc<App>>;
type Routes = ApiRouter<Arc<App>>;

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
use table;

fn routes() -> Routes {
    let own = table! {
        GET "/info" => info, "Describe the server";
        POST "/down" => down, "Put every computer to sleep, and end the server";
    };
    let parts = [
        computers::routes,
        conversations::routes,
        egress::routes,
        files::routes,
        processes::routes,
        settings::routes,
    ];
    parts.into_iter().fold(own, |all, part| all.merge(part()))
}

/// Answers while the node is still preparing.
pub async fn serve_starting(listener: std::net::TcpListener) -> Result<()> {
    let starting = async || {
        let error =
            Error::new(Kind::Disconnected, "roost is still starting").hint("`roost up` shows how far it is");
        ([("connection", "close")], Refusal(error))
    };
    Ok(axum::serve(tokio::net::TcpListener::from_std(listener)?, Router::new().fallback(starting)).await?)
}

pub async fn serve(app: Arc<App>, listener: std::net::TcpListener) -> Result<()> {
    let api = Router::from(routes()).layer(middleware::from_fn_with_state(Arc::clone(&app), admit));
    let router = Router::new()
        .route("/healthz", get(async |app| info(app).await.map(|_| "ok\n")))
        .nest("/v1", api)
        .fallback(async |request: Request| {
            Refusal(Error::not_found(format_args!("roost does not serve {}", request.uri().path())))
        })
        .layer(DefaultBodyLimit::max(MAX_JSON))
        .with_state(Arc::clone(&app));

    let listener =
        tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, router).with_graceful_shutdown(app.closing.clone().cancelled_owned());
    let overdue = async {
        app.closing.cancelled().await;
        // Event streams never end by themselves.
        tokio::time::sleep(Duration::from_millis(300)).await;
    };
    tokio::select! { served = serving.into_future() => Ok(served?), () = overdue => Ok(()) }
}

/// Checks the key, and sees the request through even if its client hangs up halfway.
async fn admit(State(app): Shared, mut request: Request, next: Next) -> Answer<Response> {
    let key =
        request.headers().get("authorization").and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let user = app.db.user_with_key(key.unwrap_or_default()).await?.ok_or_else(|| {
        Error::new(Kind::Unauthorized, "the API key is missing or wrong")
            .hint("send `Authorization: Bearer KEY`, with the ROOST_TOKEN that `roost env` prints")
    })?;
    request.extensions_mut().insert(user);
    if request.method().is_safe() || request.uri().path().ends_with("/exec") {
        return Ok(next.run(request).await);
    }
    Ok(tokio::spawn(next.run(request)).await?)
}

async fn info(State(app): Shared) -> Answer<Json<Info>> {
    Ok(Json(app.node.call(&node::Request::Info).await?))
}

async fn down(State(app): Shared) -> Answer<Json<()>> {
    let outcome = app.node.call(&node::Request::Down).await;
    app.closing.cancel();
    Ok(Json(outcome?))
}
