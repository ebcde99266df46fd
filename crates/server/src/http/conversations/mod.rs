//! Routes for conversations, their workspaces, and what a user saves for them.

pub mod events;
mod settings;
mod workspace;

use axum::Json;
use axum::extract::{Path, State};
use roost_api::conversation::{
    Attachment, Conversation, ConversationChanges, Entry, NewDecision, NewMessage, OpenConversation, Stored,
};
use roost_wire::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::{Download, Opened};
use super::extract::{Answer, Asked, Given, Theirs, Upload};
use super::{Routes, Shared, table};
use crate::conversation::MAX_ATTACHMENT;
use crate::db::User;

const PAGE: i64 = 500;

pub fn routes() -> Routes {
    let own = table! {
        GET "/conversations" => list, "List the conversations, the newest first";
        POST "/conversations" => open, "Find a conversation by its name, or start it";
        GET "/events" => events::of_list, "Follow changes to the list of conversations as server-sent events";
        GET "/conversations/{conversation}" => show, "Describe a conversation";
        PATCH "/conversations/{conversation}" => change, "Rename a conversation, or change its mode";
        DELETE "/conversations/{conversation}" => remove, "Delete a conversation's log";
        POST "/conversations/{conversation}/messages" => post, "Send a message, and answer once it is stored";
        POST "/conversations/{conversation}/approvals/{approval}" => decide, "Decide on an approval, or answer a question";
        POST "/conversations/{conversation}/stop" => stop, "End the running turn, or take back a queued message";
        GET "/conversations/{conversation}/entries" => entries, "Read a page of the log";
        GET "/conversations/{conversation}/events" => events::of_log, "Follow the log as server-sent events";
        PUT "/conversations/{conversation}/attachments" => attach, "Upload a file for a message to name";
        GET "/conversations/{conversation}/attachments/{attachment}" => attachment, "Read an attachment";
    };
    own.merge(settings::routes()).merge(workspace::routes())
}

async fn list(State(app): Shared, user: User) -> Answer<Json<Vec<Conversation>>> {
    Ok(Json(app.db.conversations(&user).await?))
}

async fn open(
    State(app): Shared,
    user: User,
    Given(open): Given<OpenConversation>,
) -> Answer<Opened<Conversation>> {
    let (value, is_new) = app.open_conversation(&user, open).await?;
    Ok(Opened { value, is_new })
}

async fn show(Theirs(conversation): Theirs) -> Json<Conversation> {
    Json(conversation)
}

async fn change(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Given(changes): Given<ConversationChanges>,
) -> Answer<Json<Conversation>> {
    Ok(Json(app.change_conversation(&conversation.id, changes).await?))
}

async fn remove(State(app): Shared, user: User, Theirs(conversation): Theirs) -> Answer<Json<Conversation>> {
    app.remove_conversation(user, &conversation).await?;
    Ok(Json(conversation))
}

async fn post(
    State(app): Shared,
    user: User,
    Theirs(conversation): Theirs,
    Given(message): Given<NewMessage>,
) -> Answer<Json<Stored>> {
    Ok(Json(Stored { seq: app.post(&user, conversation, message).await? }))
}

async fn decide(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Path((_, approval)): Path<(String, String)>,
    Given(decision): Given<NewDecision>,
) -> Answer<Json<Stored>> {
    let approval =
        approval.parse().map_err(|_| Error::invalid("an approval is named by its entry's number"))?;
    Ok(Json(Stored { seq: app.decide(&conversation.id, approval, decision).await? }))
}

#[derive(Deserialize, JsonSchema)]
struct Stopping {
    /// The message's place in the log. With it, sending this again stops no other turn.
    message: Option<i64>,
}

async fn stop(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Asked(which): Asked<Stopping>,
) -> Answer<Json<Stored>> {
    Ok(Json(Stored { seq: app.stop_turn(&conversation, which.message).await? }))
}

#[derive(Deserialize, JsonSchema)]
struct Paging {
    /// The first entries after this one.
    after: Option<i64>,
    /// The last entries before this one.
    before: Option<i64>,
    /// Up to 500. Alone, it gives the last entries.
    limit: Option<i64>,
}

async fn entries(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Asked(paging): Asked<Paging>,
) -> Answer<Json<Vec<Entry>>> {
    let (id, limit) = (&conversation.id, paging.limit.unwrap_or(PAGE).clamp(1, PAGE));
    Ok(Json(match paging {
        Paging { after: Some(_), before: Some(_), .. } => {
            Err(Error::invalid("give `after` or `before`, not both"))
        }
        Paging { after: Some(after), .. } => app.db.entries(id, after, limit).await,
        Paging { before: None, limit: None, .. } => app.db.entries(id, 0, limit).await,
        Paging { before, .. } => app.db.entries_before(id, before.unwrap_or(i64::MAX), limit).await,
    }?))
}

#[derive(Deserialize, JsonSchema)]
struct Naming {
    name: String,
}

async fn attach(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Asked(Naming { name }): Asked<Naming>,
    Upload(body): Upload,
) -> Answer<Json<Attachment>> {
    let bytes = axum::body::to_bytes(body, MAX_ATTACHMENT).await.map_err(|_| {
        Error::invalid(format_args!("the file was cut short, or is over {} MiB", MAX_ATTACHMENT >> 20))
            .hint("copy large files into the computer, with `roost cp`")
    })?;
    Ok(Json(app.attach(&conversation.id, name, &bytes).await?))
}

async fn attachment(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Path((_, id)): Path<(String, String)>,
) -> Answer<Download> {
    Ok(Download(app.db.attachment(&conversation.id, &id).await?.into()))
}
