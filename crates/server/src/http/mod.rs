//! The HTTP API, which `docs/api.md` describes.

mod computers;
mod conversations;
mod extract;
mod files;
mod leashed;
mod processes;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{get, post, put};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use roost_api::node::{self, Info};
use roost_wire::{Error, Kind, Result};

use self::extract::{Answer, Refusal};
use crate::App;

const MAX_JSON: usize = 8 << 20;

type Shared = State<Arc<App>>;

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
    let computer = Router::new()
        .route("/", get(computers::show).patch(computers::change).delete(computers::remove))
        .route("/sleep", post(computers::sleep))
        .route("/wake", post(computers::wake))
        .route("/stop", post(computers::stop))
        .route("/fork", post(computers::fork))
        .route("/checkpoints/{label}", put(computers::checkpoint).delete(computers::remove_checkpoint))
        .route("/checkpoints/{label}/rollback", post(computers::roll_back))
        .route("/console", get(computers::console))
        .route("/allow", post(computers::allow))
        .route("/deny", post(computers::deny))
        .route("/exec", get(processes::socket).post(processes::run))
        .route("/file", get(files::read).put(files::write))
        .route("/archive", get(files::pack).put(files::unpack));
    let conversation = Router::new()
        .route("/", get(conversations::show).delete(conversations::remove))
        .route("/messages", post(conversations::post))
        .route("/approvals/{approval}", post(conversations::decide))
        .route("/stop", post(conversations::stop))
        .route("/entries", get(conversations::entries))
        .route("/events", get(conversations::events));
    let api = Router::new()
        .route("/info", get(info))
        .route("/down", post(down))
        .route("/computers", get(computers::list).post(computers::create))
        .nest("/computers/{computer}", computer)
        .route("/conversations", get(conversations::list).post(conversations::open))
        .nest("/conversations/{conversation}", conversation)
        .route("/models", get(settings::models))
        .route("/models/{name}", put(settings::set_model).delete(settings::remove_model))
        .route("/routes", get(settings::routes))
        .route("/routes/{host}", put(settings::set_route).delete(settings::remove_route))
        .layer(middleware::from_fn_with_state(Arc::clone(&app), admit));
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
