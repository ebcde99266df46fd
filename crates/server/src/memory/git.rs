//! A memory as a git remote: for guests behind the door, and for its user's own clones.

use std::sync::Arc;

use async_compression::tokio::bufread::GzipDecoder;
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use roost_memory::{CloneKey, Memory};
use roost_outside::Chunks;
use roost_wire::{Error, Kind, Result};
use tokio::io::AsyncReadExt;

use crate::App;
use crate::access::origin::text;
use crate::access::scopes::not_full;
use crate::access::{Caller, revoked};
use crate::db::{Holder, User};
use crate::door::Inside;
use crate::http::{Peer, Routes, Shared, status_of};

const PATH: &str = "/memory.git/{*rest}";
const PURPOSE: &str = "memory clone";
const MAX_FETCH: usize = 16 << 20;

pub fn inside_routes() -> Router<Arc<App>> {
    Router::new().route(PATH, any(from_guest))
}

/// A clone's key opens nothing else, so it is checked here.
pub fn open_routes() -> Routes {
    Routes::new().route(PATH, any(from_clone))
}

async fn from_guest(State(app): Shared, Inside { user, computer }: Inside, request: Request) -> Response {
    let served = async {
        if !app.has_memory(&computer).await? {
            return Err(Error::new(Kind::Forbidden, "this computer has not been given memory"));
        }
        app.serve_git(user, false, request).await
    };
    served.await.unwrap_or_else(told)
}

async fn from_clone(State(app): Shared, Peer(from): Peer, request: Request) -> Response {
    let token = text(request.headers(), "authorization").and_then(|value| value.strip_prefix("Bearer "));
    let token = token.unwrap_or_default().to_owned();
    // At a 401 git would ask for a password, and hide this.
    let unknown =
        || Error::new(Kind::Forbidden, "the key is missing, or was revoked").hint("run `roost memory clone`");
    let caller = match holder_of(&app, &token).await {
        Ok(Some(caller)) if caller.is_full() => caller,
        Ok(Some(_)) => return told(not_full()),
        Err(error) if error.kind != Kind::Unauthorized => return told(error),
        _ if token.is_empty() => return told(unknown()),
        _ => return retold(app.refuse_sign_in(from, unknown()).await),
    };
    if let Some(refusal) = app.over_rate(&caller) {
        return retold(refusal);
    }
    let serve = app.serve_git(caller.user.clone(), true, request.map(|body| caller.until_revoked(body)));
    match caller.revoked.run_until_cancelled(serve).await {
        Some(Ok(response)) => response.map(|body| caller.until_revoked(body)),
        Some(Err(error)) => told(error),
        None => told(Error { kind: Kind::Forbidden, ..revoked() }),
    }
}

async fn holder_of(app: &App, token: &str) -> Result<Option<Caller>> {
    match app.sealer.open(PURPOSE, token) {
        Ok(id) => app.caller(&id).await,
        Err(_) => app.caller_with(Holder::Key, token).await,
    }
}

/// One of the API's refusals, with its status and headers.
fn retold(mut refusal: Response) -> Response {
    let Some(error) = refusal.extensions_mut().remove() else { return refusal };
    refusal.headers_mut().remove(header::CONTENT_TYPE);
    (refusal.into_parts().0, told(error)).into_response()
}

/// Git shows an error only if it is plain text.
fn told(error: Error) -> Response {
    let hint = error.hint.iter().map(|hint| format!("hint: {hint}\n")).collect::<String>();
    (status_of(&error), format!("{error}\n{hint}")).into_response()
}

fn streamed(chunks: Chunks) -> Body {
    Body::from_stream(chunks.map_err(|error| std::io::Error::other(error.message)))
}

async fn read_fetch(request: Request) -> Result<Bytes> {
    let is_packed = text(request.headers(), "content-encoding") == Some("gzip");
    let body = axum::body::to_bytes(request.into_body(), MAX_FETCH).await.map_err(Error::invalid)?;
    if !is_packed {
        return Ok(body);
    }
    let mut plain = Vec::new();
    GzipDecoder::new(&body[..])
        .take(MAX_FETCH as u64)
        .read_to_end(&mut plain)
        .await
        .map_err(Error::invalid)?;
    Ok(plain.into())
}

impl App {
    /// It is listed and revoked as a key, whose own secret nobody has.
    pub(super) async fn issue_clone_key(&self, user: &User, name: &str) -> Result<CloneKey> {
        let (key, _) = self.issue(user, Holder::Key, &format!("memory clone {name:.80}")).await?;
        Ok(CloneKey { token: self.sealer.seal(PURPOSE, &key.id)?, id: key.id })
    }

    async fn serve_git(self: &Arc<Self>, user: User, is_users: bool, request: Request) -> Result<Response> {
        let memory = self.memory(&user).await?;
        let protocol = text(request.headers(), "git-protocol").unwrap_or_default().to_owned();
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let asked = uri.path().split_once("/memory.git/").unwrap_or_default().1;
        let (kind, body) = match (method, asked, uri.query()) {
            (Method::GET, "info/refs", Some("service=git-upload-pack")) => {
                ("upload-pack-advertisement", streamed(memory.advertise_fetch(&protocol)))
            }
            (Method::GET, "info/refs", Some("service=git-receive-pack")) => {
                ("receive-pack-advertisement", memory.advertise_push().into())
            }
            (Method::POST, "git-upload-pack", _) => {
                ("upload-pack-result", streamed(memory.fetch(&protocol, read_fetch(request).await?)))
            }
            (Method::POST, "git-receive-pack", _) => {
                let body = request.into_body().into_data_stream().err_into().boxed();
                // It is seen through even if its client hangs up.
                let taken = tokio::spawn(Arc::clone(self).take_push(user, is_users, memory, body));
                ("receive-pack-result", taken.await??.into())
            }
            _ => return Err(Error::not_found("only git's smart protocol is served here")),
        };
        Ok((StatusCode::OK, [(header::CONTENT_TYPE, format!("application/x-git-{kind}"))], body)
            .into_response())
    }

    async fn take_push(
        self: Arc<Self>,
        user: User,
        is_users: bool,
        memory: Arc<Memory>,
        body: Chunks,
    ) -> Result<Bytes> {
        let (push, committed) = match memory.receive(body).await? {
            (push, Ok(committed)) => (push, committed),
            (push, Err(refusal)) => return Ok(push.answer(Err(&refusal), &[])),
        };
        if !is_users && committed.before != committed.head {
            crate::notes::on_commit(&self, &user, &committed.before, &committed.head);
        }
        let problems = crate::notes::problems_in(&self, &user, &committed.changed);
        let (saved, problems) = tokio::join!(memory.save(&committed.head), problems);
        Ok(push.answer(saved.as_ref().map(|()| &committed), &problems))
    }
}
