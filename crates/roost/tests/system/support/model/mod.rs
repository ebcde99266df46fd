//! A model server, with Anthropic's API and both of OpenAI's, that does as the user's last message
//! says. `script.rs` has the words that it knows.

mod anthropic;
mod openai;
mod script;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::script::{Heard, Reply};
use super::{Roost, site};

pub const KEY: &str = "sk-made-up-7c1f0e5d9b3a4c2e8f60";

#[derive(Clone, Default)]
pub struct Model {
    /// The headers of every request.
    pub seen: Arc<Mutex<Vec<HeaderMap>>>,
    pub bodies: Arc<Mutex<Vec<String>>>,
    scripts: Arc<Mutex<HashMap<String, String>>>,
    /// The bytes of the longest request that it takes, if there is a limit.
    pub context: Arc<Mutex<Option<usize>>>,
}

/// A reply as one API's events: those before its text, one for each piece of that, and the rest.
type Events = [Vec<Value>; 3];

impl Model {
    pub fn url(&self) -> String {
        let paths = ["/v1/messages", "/v1/responses", "/v1/chat/completions"];
        let router =
            paths.into_iter().fold(Router::new(), |all, path| all.route(path, axum::routing::post(answer)));
        site::serve(router.with_state(self.clone()))
    }

    /// Follows `script` for a message whose first line is `prompt`.
    pub fn script(&self, prompt: &str, script: &str) {
        self.scripts.lock().insert(prompt.to_owned(), script.to_owned());
    }

    /// The body of the last request.
    pub fn last(&self) -> String {
        self.bodies.lock().last().cloned().unwrap_or_default()
    }
}

impl Roost {
    pub fn model(&self, key: &str) -> Model {
        self.model_with("mock --api anthropic", key, Model::default())
    }

    /// One for each API, so that every agent is ready.
    pub fn models(&self) -> Model {
        self.model_with("mock-openai --api openai", KEY, self.model(KEY))
    }

    pub fn model_with(&self, options: &str, key: &str, model: Model) -> Model {
        self.feed(&format!("model set {options} --url {}", model.url()), &[], format!("{key}\n")).ok();
        model
    }
}

async fn answer(State(model): State<Model>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    model.seen.lock().push(headers.clone());
    let (header, key) = match uri.path() {
        "/v1/messages" => ("x-api-key", KEY.to_owned()),
        _ => ("authorization", format!("Bearer {KEY}")),
    };
    if headers.get(header).is_none_or(|shown| *shown != key) {
        let error = json!({ "type": "authentication_error", "message": "invalid x-api-key" });
        return (StatusCode::UNAUTHORIZED, axum::Json(json!({ "type": "error", "error": error })))
            .into_response();
    }
    let mut json = body.to_vec();
    if headers.contains_key("content-encoding") {
        json.clear();
        flate2::read::GzDecoder::new(&body[..]).read_to_end(&mut json).unwrap();
    }
    if model.context.lock().is_some_and(|context| json.len() > context) {
        let error = json!({ "type": "invalid_request_error", "message": "prompt is too long" });
        return (StatusCode::BAD_REQUEST, axum::Json(json!({ "type": "error", "error": error })))
            .into_response();
    }
    let request: Value = serde_json::from_slice(&json).unwrap();
    let (heard, render): (Heard, fn(&Value, &Reply) -> Events) = match uri.path() {
        "/v1/messages" => (anthropic::hear(&request), anthropic::render),
        "/v1/responses" => (openai::hear(&request["input"]), openai::response),
        _ => (openai::hear(&request["messages"]), openai::completion),
    };
    let reply = heard.reply(&request, &model.scripts.lock());
    let [start, pieces, end] = render(&request, &reply);
    model.bodies.lock().push(request.to_string());

    let at_once = |events: Vec<Value>| events.into_iter().map(|event| (Duration::ZERO, event));
    let pauses = [Duration::ZERO, reply.pause].into_iter().chain(std::iter::repeat(reply.pace));
    let timed = at_once(start).chain(pauses.zip(pieces)).chain(at_once(end));
    Sse::new(stream::iter(timed).then(async |(pause, data)| {
        if !pause.is_zero() {
            tokio::time::sleep(pause).await;
        }
        let event = data["type"].as_str().map_or(Event::default(), |kind| Event::default().event(kind));
        Ok::<_, Infallible>(event.data(data.as_str().map_or(data.to_string(), str::to_owned)))
    }))
    .into_response()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Content is a string, or a list of parts of which some have text.
fn texts(content: &Value) -> Vec<&str> {
    content.as_str().into_iter().chain(items(content).filter_map(|part| part["text"].as_str())).collect()
}
