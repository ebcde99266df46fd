//! A lease's screen over a WebSocket: pictures out, and the user's own input in.
//!
//! A dropped socket hands nothing back, since people switch apps to fetch a code.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State};
use axum::response::Response;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use roost_browser::Sight;
use roost_browser::lease::{FromViewer, Phase, ToViewer};
use roost_wire::{Error, Result};
use tokio::sync::{Notify, mpsc};

use super::lease::Lease;
use crate::access::Caller;
use crate::db::User;
use crate::http::Shared;
use crate::http::extract::Answer;

const MAX_MESSAGE: usize = 64 << 10;
/// The orders that may wait for a slow page.
const BACKLOG: usize = 256;
const PING_AFTER: Duration = Duration::from_secs(20);
/// A viewer makes its browser draw, so one that has stopped answering is dropped.
const PATIENCE: Duration = Duration::from_secs(60);
/// A lease does not expire within this time of the user's last touch.
const IN_USE: Duration = Duration::from_secs(10 * 60);

pub async fn socket(
    State(app): Shared,
    (user, caller): (User, Caller),
    Path(id): Path<String>,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    let lease = app.browsers.of(&user).with_id(&id)?;
    Ok(upgrade.max_message_size(MAX_MESSAGE).on_upgrade(async move |socket| {
        caller.revoked.run_until_cancelled(carry(socket, lease)).await;
    }))
}

fn said(message: &ToViewer) -> Result<Message> {
    Ok(serde_json::to_string(message)?.into())
}

async fn carry(socket: WebSocket, lease: Arc<Lease>) -> Result<()> {
    let (mut to_viewer, mut from_viewer) = socket.split();
    let ((outbox, mut outgoing), (orders, mut ordered)) = (mpsc::channel(1), mpsc::channel(BACKLOG));
    let seen = Notify::new();
    let listen = async {
        while let Ok(Some(Ok(message))) = tokio::time::timeout(PATIENCE, from_viewer.next()).await {
            let Message::Text(text) = message else { continue };
            match serde_json::from_str(&text) {
                Ok(FromViewer::Seen) => seen.notify_one(),
                Ok(order) => orders.send(order).await?,
                // The parser's words might quote what was typed.
                Err(_) => {
                    outbox
                        .send(said(&ToViewer::Error(Error::invalid("that is no message of a viewer's")))?)
                        .await?
                }
            }
        }
        Ok::<_, Error>(())
    };
    // On a task of its own, so that a socket that drops leaves no order half done.
    let (obeying, errors) = (Arc::clone(&lease), outbox.clone());
    tokio::spawn(async move {
        while let Some(order) = ordered.recv().await {
            if let Err(error) = obey(&obeying, order).await {
                errors.send(said(&ToViewer::Error(error))?).await?;
            }
        }
        Ok::<_, Error>(())
    });
    let speak = async {
        let (mut pings, mut shown) = (tokio::time::interval(PING_AFTER), lease.shown.subscribe());
        shown.mark_changed();
        loop {
            let message = tokio::select! {
                _ = pings.tick() => Message::Ping(Bytes::new()),
                _ = shown.changed() => said(&ToViewer::Lease(lease.listed()))?,
                Some(message) = outgoing.recv() => message,
                outcome = lease.ended.wait() => {
                    let why = outcome.as_ref().map_or_else(|error| Some(&error.message), |()| lease.ending.get());
                    to_viewer.send(said(&ToViewer::Ended(why.cloned().unwrap_or_default()))?).await?;
                    return Ok::<_, Error>(to_viewer.close().await?);
                }
            };
            to_viewer.send(message).await?;
        }
    };
    tokio::select! { left = listen => left, ended = speak => ended, failed = show(&lease, &outbox, &seen) => failed }
}

/// Each picture waits until the last has been seen, so that a slow phone gets the newest and no backlog.
async fn show(lease: &Lease, outbox: &mpsc::Sender<Message>, seen: &Notify) -> Result<()> {
    lease.until(|shown| shown.state == Phase::Active).await;
    if let Ok(browser) = lease.browser() {
        let mut sights = std::pin::pin!(browser.watch());
        while let Some(sight) = sights.next().await {
            match sight {
                Sight::Status(status) => outbox.send(said(&ToViewer::Status(status))?).await?,
                Sight::Picture(picture) => {
                    outbox.send(Message::Binary(picture.jpeg)).await?;
                    seen.notified().await;
                }
            }
        }
    }
    std::future::pending().await
}

async fn obey(lease: &Lease, order: FromViewer) -> Result<()> {
    lease.keep_for(IN_USE);
    match order {
        FromViewer::Seen => Ok(()),
        FromViewer::TakeOver => lease.take_over().await,
        FromViewer::HandBack => lease.hand_back().await,
        FromViewer::Input(input) => lease.browser()?.input(input).await,
    }
}
