//! Keys, roles, limits and what the owner watches.

mod access;
mod belongings;
mod leaks;
mod routes;
mod telemetry;

use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{RUNTIME, Ran, Roost};

/// Someone who calls the server with one key, or with none if it is empty.
#[derive(Clone)]
pub struct Client {
    url: String,
    pub key: String,
}

impl Roost {
    pub fn with_key(&self, key: &str) -> Client {
        Client { url: self.owner("url"), key: key.to_owned() }
    }

    pub fn owners_client(&self) -> Client {
        self.with_key(&self.owner("token"))
    }

    pub fn new_member(&self, name: &str) -> Client {
        self.with_key(&self.join(&self.ok("invite add"), name).token)
    }
}

impl Client {
    /// `line` is a method and a path, as in `GET /v1/me`.
    pub fn request(&self, line: &str) -> reqwest::RequestBuilder {
        static HTTP: LazyLock<reqwest::Client> =
            LazyLock::new(|| reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap());
        let (method, path) = line.split_once(" /").unwrap();
        let request = HTTP.request(method.parse().unwrap(), format!("{}{path}", self.url));
        if self.key.is_empty() { request } else { request.bearer_auth(&self.key) }
    }

    pub fn send(&self, line: &str, body: &Value) -> (u16, String) {
        answer(self.request(line).json(body))
    }

    pub fn status(&self, line: &str) -> u16 {
        answer(self.request(line)).0
    }

    #[track_caller]
    pub fn ok(&self, line: &str, body: Value) -> Value {
        let (status, text) = self.send(line, &body);
        assert!((200..300).contains(&status), "{line}: {status} {text}");
        serde_json::from_str(&text).unwrap_or(text.into())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.ok(&format!("GET {path}"), Value::Null)
    }

    #[track_caller]
    pub fn is_refused(&self, line: &str, body: Value, status: u16, saying: &str) {
        let answer = self.send(line, &body);
        assert!(answer.0 == status && answer.1.contains(saying), "{line}: {answer:?}");
    }

    #[track_caller]
    pub fn run(&self, roost: &Roost, words: &str) -> String {
        Ran::of(roost.command(words, &[]).env("ROOST_TOKEN", &self.key).spawn().unwrap()).ok()
    }

    /// The same user, with a new key that has these limits.
    #[track_caller]
    pub fn limited(&self, mut limits: Value) -> Self {
        limits["label"] = "limited".into();
        Self { key: text(&self.ok("POST /v1/keys", limits)["key"]), ..self.clone() }
    }
}

/// The status, and the text unless it is a stream that never ends.
pub fn answer(request: reqwest::RequestBuilder) -> (u16, String) {
    RUNTIME.block_on(async {
        let response = request.send().await.unwrap();
        let status = response.status().as_u16();
        let is_endless =
            response.headers().get("content-type").is_some_and(|kind| kind == "text/event-stream");
        (status, if is_endless || status == 101 { String::new() } else { response.text().await.unwrap() })
    })
}

#[track_caller]
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.as_i64().unwrap().to_string(), str::to_owned)
}
