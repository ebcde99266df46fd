//! `message-wake`: from a message for a sleeping computer to the harness's request at the model.
//!
//! Its peer is the same message for the same conversation on a stopped computer, which boots and
//! starts the harness. That is Claude Code, the quickest to start, unless `ROOST_BENCH_AGENT` names another.

use std::time::{Duration, Instant};

use axum::Router;
use axum::http::Uri;
use reqwest::Method;
use roost_api::computer::Changes;
use roost_api::conversation::{Conversation, NewMessage, OpenConversation, Status};
use roost_api::gateway::Api;
use roost_wire::{Error, Result};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::rig::Rig;
use super::{Sample, ms};

/// Of the conversation and its computer.
const NAME: &str = "message";

/// Lasts for all of the benchmark's rounds.
pub struct Bench {
    /// When each request had arrived whole.
    arrivals: mpsc::UnboundedReceiver<Instant>,
    _model: AbortOnDropHandle<std::io::Result<()>>,
}

/// The shortest reply that ends a turn.
fn reply(path: &str) -> String {
    let (id, usage) =
        (roost_wire::random_hex::<8>(), json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 }));
    let events = if path.ends_with("/responses") {
        vec![json!({ "type": "response.completed", "response": { "id": id, "usage": usage } })]
    } else {
        vec![
            json!({ "type": "message_start", "message": { "id": id, "role": "assistant", "content": [], "usage": usage } }),
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
            json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": "Hello." } }),
            json!({ "type": "content_block_stop", "index": 0 }),
            json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" }, "usage": usage }),
            json!({ "type": "message_stop" }),
        ]
    };
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default()))
        .collect()
}

impl Bench {
    pub async fn start(rig: &Rig) -> Result<Self> {
        let (arrived, arrivals) = mpsc::unbounded_channel();
        let model =
            Router::new().fallback(axum::routing::post(async move |uri: Uri, _whole: bytes::Bytes| {
                let _ = arrived.send(Instant::now());
                ([("content-type", "text/event-stream")], reply(uri.path()))
            }));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let model = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, model).into_future()));
        for api in Api::ALL {
            let new = json!({ "api": api, "url": url, "key": "made-up" });
            rig.client.call_with::<Value>(Method::PUT, &["models", &api.to_string()], &new).await?;
        }
        rig.create(NAME, Changes { idle_seconds: Some(0), ..Changes::default() }).await?;
        let agent = Some(std::env::var("ROOST_BENCH_AGENT").unwrap_or_else(|_| "claude".into()));
        let open =
            OpenConversation { name: NAME.into(), agent, computer: Some(NAME.into()), ..Default::default() };
        rig.client.call_with::<Value>(Method::POST, &["conversations"], &open).await?;
        Ok(Self { arrivals, _model: model })
    }

    /// The cold message leaves the harness running for the warm one.
    pub async fn round(&mut self, rig: &Rig) -> Result<Sample> {
        let cold = self.message_after("stop", rig).await?;
        let warm = self.message_after("sleep", rig).await?;
        // Later benchmarks measure memory.
        rig.client.call::<Value>(Method::POST, &["computers", NAME, "stop"]).await?;
        Ok(Sample { roost: warm, peer: Some(("cold boot", cold)) })
    }

    /// Returns the milliseconds, once the turn has ended.
    async fn message_after(&mut self, verb: &str, rig: &Rig) -> Result<f64> {
        rig.client.call::<Value>(Method::POST, &["computers", NAME, verb]).await?;
        rig.settle().await?;
        while self.arrivals.try_recv().is_ok() {}
        let message =
            NewMessage { id: roost_wire::random_hex::<8>(), text: "Hello.".into(), ..Default::default() };
        let started = Instant::now();
        rig.client.call_with::<Value>(Method::POST, &["conversations", NAME, "messages"], &message).await?;
        let arrival = tokio::time::timeout(Duration::from_secs(300), self.arrivals.recv()).await;
        loop {
            let Conversation { status, preview, .. } =
                rig.client.call(Method::GET, &["conversations", NAME]).await?;
            match (status, &arrival) {
                (Status::Done, Ok(Some(arrived))) => return Ok(ms(*arrived - started)),
                (Status::Working, Ok(_)) => tokio::time::sleep(Duration::from_millis(50)).await,
                _ => return Err(Error::failed(format_args!("the turn did not go through: {preview}"))),
            }
        }
    }
}
