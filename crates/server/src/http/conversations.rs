use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use roost_api::conversation::{Body, Conversation, Entry, NewDecision, NewMessage, OpenConversation, Stored};
use roost_wire::Error;
use serde::Deserialize;

use super::extract::{Answer, Asked, Given, Theirs};
use super::{Routes, Shared, table};
use crate::db::User;

const PAGE: i64 = 500;

#[derive(Deserialize, schemars::JsonSchema)]
pub struct Cursor {
    #[serde(default)]
    after: i64,
}

pub fn routes() -> Routes {
    table! {
        GET "/conversations" => list, "List the conversations";
        POST "/conversations" => open, "Find a conversation by its name, or start it";
        GET "/conversations/{conversation}" => show, "Describe a conversation";
        DELETE "/conversations/{conversation}" => remove, "Delete a conversation's log";
        POST "/conversations/{conversation}/messages" => post, "Send a message, and answer once it is stored";
        POST "/conversations/{conversation}/approvals/{approval}" => decide, "Decide on an approval";
        POST "/conversations/{conversation}/stop" => stop, "End the running turn";
        GET "/conversations/{conversation}/entries" => entries, "Read a page of the log";
        GET "/conversations/{conversation}/events" => events, "Follow the log as server-sent events";
    }
}

async fn list(State(app): Shared, user: User) -> Answer<Json<Vec<Conversation>>> {
    Ok(Json(app.db.conversations(&user).await?))
}

async fn open(
    State(app): Shared,
    user: User,
    Given(open): Given<OpenConversation>,
) -> Answer<(StatusCode, Json<Conversation>)> {
    let (conversation, is_new) = app.open_conversation(&user, open).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(conversation)))
}

async fn show(Theirs(conversation): Theirs) -> Json<Conversation> {
    Json(conversation)
}

async fn remove(State(app): Shared, Theirs(conversation): Theirs) -> Answer<Json<Conversation>> {
    app.remove_conversation(&conversation.id).await?;
    Ok(Json(conversation))
}

async fn post(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Given(message): Given<NewMessage>,
) -> Answer<Json<Stored>> {
    Ok(Json(Stored { seq: app.post(&conversation.id, message).await? }))
}

async fn decide(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Path((_, approval)): Path<(String, String)>,
    Given(decision): Given<NewDecision>,
) -> Answer<Json<Stored>> {
    let approval =
        approval.parse().map_err(|_| Error::invalid("an approval is named by its entry's number"))?;
    Ok(Json(Stored { seq: app.decide(&conversation.id, approval, decision.allow).await? }))
}

async fn stop(State(app): Shared, Theirs(conversation): Theirs) -> Answer<Json<Stored>> {
    Ok(Json(Stored { seq: app.append(&conversation.id, None, &Body::Stop).await? }))
}

async fn entries(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Asked(cursor): Asked<Cursor>,
) -> Answer<Json<Vec<Entry>>> {
    Ok(Json(app.db.entries(&conversation.id, cursor.after, PAGE).await?))
}

async fn events(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Asked(cursor): Asked<Cursor>,
    headers: HeaderMap,
) -> Response {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let (live, id) = (app.conversations.live(&conversation.id), Arc::<str>::from(conversation.id));
    let pages = stream::unfold(resumed.unwrap_or(cursor.after), move |after| {
        let (app, live, id) = (Arc::clone(&app), Arc::clone(&live), Arc::clone(&id));
        async move {
            let mut appended = live.appended.subscribe();
            loop {
                let page = app.db.entries(&id, after, PAGE).await.ok()?;
                if let Some(last) = page.last().map(|entry| entry.seq) {
                    return Some((stream::iter(page), last));
                }
                // The stream ends with its conversation.
                app.db.standing(&id).await.ok()?;
                appended.changed().await.ok()?;
            }
        }
    });
    Sse::new(pages.flatten().map(|entry| Event::default().id(entry.seq.to_string()).json_data(entry)))
        .keep_alive(KeepAlive::default())
        .into_response()
}
