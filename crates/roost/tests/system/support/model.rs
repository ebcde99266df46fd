//! A Messages server that does as the user's last message says, one line a step:
//! `run COMMAND`, `wait SECONDS`, `hang`. Then it tells what it was told and what the tools said.

use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Roost, site};

pub const KEY: &str = "sk-made-up-7c1f0e5d9b3a4c2e8f60";

#[derive(Clone, Default)]
pub struct Model {
    /// The headers of every request.
    pub seen: Arc<Mutex<Vec<HeaderMap>>>,
}

impl Model {
    pub fn url(&self) -> String {
        site::serve(Router::new().route("/v1/messages", axum::routing::post(answer)).with_state(self.clone()))
    }
}

impl Roost {
    pub fn model(&self, key: &str) -> Model {
        let model = Model::default();
        self.feed(&format!("model set mock --api anthropic --url {}", model.url()), &[], format!("{key}\n"))
            .ok();
        model
    }
}

async fn answer(State(model): State<Model>, headers: HeaderMap, body: Bytes) -> Response {
    model.seen.lock().push(headers.clone());
    if headers.get("x-api-key").is_none_or(|key| key != KEY) {
        let error = json!({ "type": "error", "error": { "type": "authentication_error", "message": "invalid x-api-key" } });
        return (StatusCode::UNAUTHORIZED, axum::Json(error)).into_response();
    }
    let mut json = body.to_vec();
    if headers.contains_key("content-encoding") {
        json.clear();
        flate2::read::GzDecoder::new(&body[..]).read_to_end(&mut json).unwrap();
    }
    let request: Value = serde_json::from_slice(&json).unwrap();
    let (mut prompts, mut results) = (Vec::new(), Vec::new());
    for message in request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "user")
    {
        let whole = vec![json!({ "text": message["content"] })];
        for block in message["content"].as_array().unwrap_or(&whole) {
            if let Some(text) = block["text"].as_str().filter(|text| !text.starts_with(['<', '['])) {
                prompts.push(text.trim().to_owned());
                results.clear();
            } else if block["type"] == "tool_result" {
                results.push(block["content"].as_str().unwrap_or_default().to_owned());
            }
        }
    }
    let script = prompts.last().cloned().unwrap_or_default();
    let command = script.lines().filter_map(|line| line.strip_prefix("run ")).nth(results.len());
    let titles: Vec<_> = prompts.iter().map(|prompt| prompt.lines().next().unwrap_or_default()).collect();
    let text = if command.is_some() {
        "Working.".to_owned()
    } else {
        format!("Told: {}. Saw: {}.", titles.join("; "), results.join("; "))
    };
    let waits = script.lines().filter_map(|line| {
        if line == "hang" { Some(3600) } else { line.strip_prefix("wait ")?.parse().ok() }
    });
    let pause = Duration::from_secs(waits.filter(|_| command.is_none()).sum());

    let id = roost_wire::random_hex::<8>();
    let usage = json!({ "input_tokens": 1000, "output_tokens": 1 });
    let message = json!({ "id": id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage });
    let delta = |text: &str| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } });
    let first = vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
        delta(&text[..4]),
    ];
    let mut rest = vec![delta(&text[4..]), json!({ "type": "content_block_stop", "index": 0 })];
    if let Some(command) = command {
        let call = json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": "Bash", "input": {} });
        let input =
            json!({ "type": "input_json_delta", "partial_json": json!({ "command": command }).to_string() });
        rest.push(json!({ "type": "content_block_start", "index": 1, "content_block": call }));
        rest.push(json!({ "type": "content_block_delta", "index": 1, "delta": input }));
        rest.push(json!({ "type": "content_block_stop", "index": 1 }));
    }
    let reason = if command.is_some() { "tool_use" } else { "end_turn" };
    rest.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 200 } }));
    rest.push(json!({ "type": "message_stop" }));
    let later = stream::once(tokio::time::sleep(pause)).flat_map(move |()| stream::iter(rest.clone()));
    let event = |data: Value| {
        Ok::<_, Infallible>(Event::default().event(data["type"].as_str().unwrap()).data(data.to_string()))
    };
    Sse::new(stream::iter(first).chain(later).map(event)).into_response()
}
