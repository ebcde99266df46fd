//! A desktop's screen: VNC, carried unread over a WebSocket.

use std::time::Duration;

use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use roost_api::node::Reach;
use roost_wire::channel::{self, Lane, MAX_PAYLOAD, Stream};
use roost_wire::{Error, Kind, Result, guest};

use super::extract::Answer;
use super::{Routes, Shared, table};
use crate::access::Caller;
use crate::db::Owned;

/// Where the image `desktop` serves VNC. E2B's SDK takes 5900 for a server of its own.
const PORT: u16 = 5899;
const PING_AFTER: Duration = Duration::from_secs(20);
/// A viewer keeps its computer awake, so one that has stopped answering is dropped.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn routes() -> Routes {
    table! {
        GET "/computers/{computer}/screen" => socket, "Show and control a desktop, by VNC over a WebSocket";
    }
}

async fn socket(
    State(app): Shared,
    caller: Caller,
    computer: Owned,
    upgrade: WebSocketUpgrade,
) -> Answer<Response> {
    let (_, mut stream) = app.reach(&computer.id, Reach::Any).await?;
    stream
        .tx
        .control(&guest::Request::Connect { port: guest::Listener { number: PORT, skips_loopback: false } })
        .await?;
    stream.rx.reply::<()>().await.map_err(|error| match error.kind {
        Kind::NotFound => Error::not_found("this computer has no screen")
            .hint(format_args!("make one from the image `desktop`, or serve VNC on its port {PORT}")),
        _ => error,
    })?;
    Ok(upgrade.max_message_size(MAX_PAYLOAD).on_upgrade(async move |socket| {
        caller.revoked.run_until_cancelled(carry(socket, stream)).await;
    }))
}

async fn carry(socket: WebSocket, Stream { tx, mut rx }: Stream) -> Result<()> {
    let (mut to_viewer, mut from_viewer) = socket.split();
    let picture = async {
        let mut pings = tokio::time::interval(PING_AFTER);
        loop {
            let message = tokio::select! {
                _ = pings.tick() => Message::Ping(Bytes::new()),
                next = rx.next() => match next {
                    Ok(Some(channel::Message::Data(_, bytes))) => Message::Binary(bytes),
                    _ => return Ok(to_viewer.close().await?),
                },
            };
            to_viewer.send(message).await?;
        }
    };
    let input = async {
        while let Ok(Some(Ok(message))) = tokio::time::timeout(PATIENCE, from_viewer.next()).await {
            if let Message::Binary(bytes) = message {
                tx.send(channel::Message::Data(Lane::Main, bytes)).await?;
            }
        }
        Ok(())
    };
    tokio::select! { ended = picture => ended, left = input => left }
}
