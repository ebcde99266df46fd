//! Commands: over a WebSocket as they run, or in one request.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream::SplitSink;
use futures_util::{SinkExt, StreamExt};
use roost_api::http::{FromClient, Ran, Run, ToClient};
use roost_wire::channel::MAX_CONTROL;
use roost_wire::guest::Control;
use roost_wire::{Error, Result};

use super::extract::{Answer, Given};
use super::leashed::Leashed;
use super::{Routes, Shared, table};
use crate::App;
use crate::access::{Caller, revoked};
use crate::db::Owned;
use crate::process::{Address, Output, Process};

const PING_AFTER: Duration = Duration::from_secs(5);

pub fn routes() -> Routes {
    table! {
        POST "/computers/{computer}/exec" => run, "Run a command, and answer with its output";
        GET "/computers/{computer}/exec" => socket, "Run a command over a WebSocket";
    }
}

async fn run(State(app): Shared, computer: Owned, Given(run): Given<Run>) -> Answer<Json<Ran>> {
    let mut process = Leashed::start(&app, &computer, run.command);
    let input = process.input()?;
    tokio::spawn(async move { input.send(run.stdin.into()).await.and(input.send(Bytes::new()).await) });
    Ok(Json(process.collect().await?))
}

async fn socket(State(app): Shared, caller: Caller, computer: Owned, upgrade: WebSocketUpgrade) -> Response {
    upgrade.max_message_size(MAX_CONTROL).on_upgrade(async move |socket| {
        let (mut to_client, mut from_client) = socket.split();
        let attended =
            caller.revoked.run_until_cancelled(attend(&app, &computer, &mut to_client, &mut from_client));
        let last = match attended.await.unwrap_or_else(|| Err(revoked())) {
            Ok(None) => None,
            Ok(Some(exit)) => Some(ToClient::Exit(exit)),
            Err(error) => Some(ToClient::Error(error)),
        };
        if let Some(last) = last {
            let _ = tell(&mut to_client, &last).await;
        }
        let _ = to_client.close().await;
        // Closing with input unread would reset the connection, and could take the exit with it.
        let _ = tokio::time::timeout(Duration::from_secs(30), from_client.count()).await;
    })
}

type Sink = SplitSink<WebSocket, Message>;

async fn tell(client: &mut Sink, message: &ToClient) -> Result<()> {
    Ok(client.send(serde_json::to_string(message)?.into()).await?)
}

fn parse(text: &str) -> Result<FromClient> {
    serde_json::from_str(text).map_err(|error| Error::invalid(format_args!("a message is wrong: {error}")))
}

/// Returns the exit, unless the client leaves first.
async fn attend(
    app: &Arc<App>,
    computer: &Owned,
    to_client: &mut Sink,
    from_client: &mut futures_util::stream::SplitStream<WebSocket>,
) -> Result<Option<roost_wire::guest::Exit>> {
    let Some(Ok(Message::Text(first))) = from_client.next().await else { return Ok(None) };
    let mut leashed = match parse(&first)? {
        FromClient::Start(command) => Leashed::start(app, computer, command),
        FromClient::Attach(process) => {
            let address = Address { computer: computer.id.clone(), process, boot: None };
            Leashed::new(app, Process::attach(app, address, None, None))
        }
        _ => return Err(Error::invalid("the first message must be `start` or `attach`")),
    };
    let (input, Output::Attached { pid, .. }) = (leashed.input()?, leashed.next().await?) else {
        return Ok(None);
    };
    let Some(address) = leashed.process.as_ref().map(|process| process.address.clone()) else {
        return Ok(None);
    };
    tell(to_client, &ToClient::Started { process: address.process.clone(), pid }).await?;

    let output = async {
        loop {
            let Ok(next) = tokio::time::timeout(PING_AFTER, leashed.next()).await else {
                // While the process takes no input the socket is not read, so only a write finds it closed.
                to_client.send(Message::Ping(Bytes::new())).await?;
                continue;
            };
            match next? {
                Output::Attached { .. } => {}
                Output::Data(lane, bytes) => {
                    to_client.send([&[lane as u8 + 1], &bytes[..]].concat().into()).await?
                }
                Output::Exited(exit) => return Ok(Some(exit)),
            }
        }
    };
    let mut is_detached = false;
    let listen = async {
        while let Some(Ok(message)) = from_client.next().await {
            // A process that has ended takes no more input, and its exit is on its way.
            match message {
                Message::Binary(bytes) if !bytes.is_empty() => drop(input.send(bytes).await),
                Message::Text(text) => match parse(&text)? {
                    FromClient::EndInput => drop(input.send(Bytes::new()).await),
                    FromClient::Signal(number) => drop(app.control(&address, Control::Signal(number)).await),
                    FromClient::Kill => drop(app.control(&address, Control::Kill).await),
                    FromClient::Resize(size) => drop(app.control(&address, Control::Resize(size)).await),
                    FromClient::Detach => {
                        is_detached = true;
                        break;
                    }
                    _ => return Err(Error::invalid("a socket serves one process")),
                },
                _ => {}
            }
        }
        Ok(None)
    };
    let ended = tokio::select! { ended = output => ended, left = listen => left };
    leashed.process.take_if(|_| is_detached);
    ended
}
