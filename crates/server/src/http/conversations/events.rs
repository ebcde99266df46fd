//! Server-sent events. Each stream pings at once and then every 10 seconds, since a browser shows
//! its page neither comments nor a connection that has silently died.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures_util::{Stream, StreamExt, stream};
use roost_api::conversation::{Conversation, Entry};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::broadcast::error::TryRecvError;

use super::PAGE;
use crate::conversation::Change;
use crate::db::User;
use crate::http::Shared;
use crate::http::answers::Events;
use crate::http::extract::{Asked, Theirs};

/// A streaming reply changes its conversation many times a second, and a list needs fewer.
const LIST_PACE: Duration = Duration::from_millis(200);

/// The id of the last event that a reconnecting client saw.
pub fn resumed_from<T: std::str::FromStr>(headers: &HeaderMap) -> Option<T> {
    headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok())
}

pub fn pinged<T>(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Events<T> {
    let ping = || Event::default().event("ping").data("{}");
    let keep_alive = KeepAlive::new().interval(Duration::from_secs(10)).event(ping());
    Events::new(Sse::new(stream::iter([Ok(ping())]).chain(events)).keep_alive(keep_alive))
}

#[derive(Deserialize, JsonSchema)]
pub struct Cursor {
    #[serde(default)]
    after: i64,
}

pub async fn of_log(
    State(app): Shared,
    Theirs(conversation): Theirs,
    Asked(cursor): Asked<Cursor>,
    headers: HeaderMap,
) -> Events<Entry> {
    let resumed = resumed_from(&headers);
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
    pinged(pages.flatten().map(|entry| Event::default().id(entry.seq.to_string()).json_data(entry)))
}

/// A reader that falls behind has its stream ended, and lists the conversations again.
pub async fn of_list(State(app): Shared, user: User) -> Events<Conversation> {
    let batches = stream::unfold(
        (app.conversations.changes.subscribe(), Duration::ZERO),
        move |(mut changes, pause)| {
            let (app, user) = (Arc::clone(&app), user.clone());
            async move {
                tokio::time::sleep(pause).await;
                let (mut next, mut updated, mut events) =
                    (Ok(changes.recv().await.ok()?), BTreeSet::new(), Vec::new());
                loop {
                    match next {
                        Ok(Change::Updated { id }) => drop(updated.insert(id)),
                        Ok(Change::Removed { user: owner, id }) if owner.0 == user.0 => {
                            events.push(
                                Event::default().event("removed").json_data(serde_json::json!({ "id": id })),
                            );
                        }
                        Ok(Change::Removed { .. }) => {}
                        Err(TryRecvError::Empty) => break,
                        Err(_) => return None,
                    }
                    next = changes.try_recv();
                }
                for id in updated {
                    events.extend(
                        app.db
                            .conversation(&user, &id)
                            .await
                            .ok()?
                            .map(|found| Event::default().json_data(found)),
                    );
                }
                Some((stream::iter(events), (changes, LIST_PACE)))
            }
        },
    );
    pinged(batches.flatten())
}
