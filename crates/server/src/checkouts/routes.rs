//! What a guest asks to keep its checkout in step, and what a user sees of that.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, FromRequestParts, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::TryStreamExt;
use roost_api::access::Scope;
use roost_api::computer::{Checkout, Checkouts, Computer, NewComputer};
use roost_api::node::Named;
use roost_wire::door::{CHANGES, CHANGES_HEADER, Changes, TROUBLE, WAIT};
use roost_wire::{Error, Kind};
use serde::Deserialize;

use super::{Known, from_guest};
use crate::App;
use crate::access::Caller;
use crate::db::{Owned, User};
use crate::door::Inside;
use crate::http::answers::Created;
use crate::http::extract::{Answer, Asked, Given, Refusal};
use crate::http::{Routes, Shared, table};
use crate::notify::Notification;

const GRANT: &str = "memory";

pub fn routes() -> Routes {
    table! {
        GET "/memory/computers" => list, "List the computers that hold the memory, and why any cannot sync";
        POST "/memory/computers" => create, "Create a computer, and answer when it holds the memory";
        DELETE "/memory/computers/{computer}" => abandon, "Take the memory from a computer, without its unsaved work";
    }
}

pub fn inside_routes() -> Router<Arc<App>> {
    let trouble = post(trouble).layer(DefaultBodyLimit::max(64 << 10));
    Router::new().route(CHANGES, get(changes)).route(WAIT, get(wait)).route(TROUBLE, trouble)
}

async fn list(State(app): Shared, user: User) -> Answer<Json<Checkouts>> {
    let describe = |(Named { id, name }, is_assistants): (Named, bool)| {
        let trouble = app.checkouts.of(&id).trouble.lock().clone();
        Checkout { id, name, is_assistants, trouble }
    };
    Ok(Json(Checkouts {
        computers: app.db.checkouts(&user).await?.into_iter().map(describe).collect(),
        prepared_images: app.db.seeds(&user).await?.into_iter().map(|seed| seed.image).collect(),
        is_preparing: app.checkouts.seeding.try_lock().is_err(),
    }))
}

async fn create(
    State(app): Shared,
    caller: Caller,
    Given(new): Given<NewComputer>,
) -> Answer<Created<Computer>> {
    caller.check_scope(Scope::Computers)?;
    // In a task, so that a client which hangs up leaves no computer half made.
    let create = async move {
        let computer = app.create_with_memory(&caller.user, new, false).await?;
        app.db.set_tool_grants(&computer.id, &[GRANT.to_owned()]).await.map(|()| computer)
    };
    Ok(Created(tokio::spawn(create).await??))
}

async fn abandon(State(app): Shared, Owned { id, .. }: Owned) -> Answer<Json<()>> {
    let mut grants = app.db.tool_grants(&id).await?;
    grants.retain(|grant| grant != GRANT);
    app.db.set_tool_grants(&id, &grants).await?;
    Ok(Json(app.abandon_memory(&id).await?))
}

/// A guest that has been given the memory.
struct Holder {
    inside: Inside,
    known: Arc<Known>,
    rollbacks: u32,
}

impl FromRequestParts<Arc<App>> for Holder {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let inside = Inside::from_request_parts(parts, app).await?;
        let known = app.checkouts.of(&inside.computer);
        drop(known.rolling_back.lock().await);
        let holding = app.db.checkout(&inside.computer).await?.ok_or_else(|| {
            Error::new(Kind::Forbidden, "this computer has not been given the memory")
                .hint("its user can give it, with `roost permit COMPUTER memory`")
        })?;
        Ok(Self { inside, known, rollbacks: holding.rollbacks })
    }
}

#[derive(Deserialize)]
struct Held {
    have: Option<String>,
    pushed: Option<String>,
}

async fn changes(
    State(app): Shared,
    holder: Holder,
    Asked(Held { have, pushed }): Asked<Held>,
) -> Answer<Response> {
    let memory = app.memory(&holder.inside.user).await?;
    let (was, head) = (have.as_deref().is_some_and(|have| memory.is_forgotten(have)), memory.head());
    // One that is merely unknown was lost with the server's copy, and the guest will push it again.
    let common = match have.as_deref() {
        Some(have) if pushed.as_ref() == Some(&head) || memory.contains(have).await => Some(have),
        _ => None,
    };
    let is_rewritten = have.as_deref().is_some_and(|have| memory.is_forgotten(have));
    if is_rewritten != was || memory.is_forgotten(&head) {
        return Err(Error::new(Kind::Disconnected, "the memory is being rewritten").into());
    }
    let pack = match [&have, &pushed].into_iter().flatten().any(|held| *held == head) {
        true => Body::empty(),
        false => {
            let pack = memory.pack(&head, common)?;
            Body::from_stream(pack.map_err(|error| error.message))
        }
    };
    let changes = serde_json::to_string(&Changes { head, is_rewritten, rollbacks: holder.rollbacks })?;
    Ok(([(CHANGES_HEADER, changes)], pack).into_response())
}

/// A guest asks this when it is in step.
async fn wait(State(app): Shared, holder: Holder, Asked(Held { have, .. }): Asked<Held>) -> Answer<()> {
    holder.known.trouble.lock().take();
    let mut heads = app.memory(&holder.inside.user).await?.watch();
    Ok(heads.wait_for(|head| Some(head) != have.as_ref()).await.map(drop)?)
}

async fn trouble(State(app): Shared, holder: Holder, Given(error): Given<Error>) -> Answer<()> {
    let (Inside { user, computer }, error) = (holder.inside, from_guest(error));
    let was_in_step = holder.known.trouble.lock().replace(error).is_none();
    // The user is told of a failing bucket once, and not by each computer.
    if was_in_step
        && app.memory(&user).await.is_ok_and(|memory| memory.failure().is_none())
        && let Some(standing) = app.db.network_standing(&computer).await?
    {
        let title = format!("{} cannot sync its memory", standing.name);
        let (body, tag) = ("Its work is kept, and it goes on trying.".into(), format!("checkout {computer}"));
        app.notify(&user, Notification { title, body, url: "/#/memory".into(), tag });
    }
    Ok(())
}
