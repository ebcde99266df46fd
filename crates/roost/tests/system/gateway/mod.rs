//! What passes the gateway, and what does not.

mod clients;
mod fidelity;
mod internet;
mod models;
mod policy;
mod secrets;

use axum::Router;
use axum::http::request::Parts;
use serde_json::Value;

use crate::support::{Roost, eventually};

const SECRET: &str = "made-up/5f0c1e7a9b3d+42e8";

/// Answers with the request's version, method, path, credential and body.
fn describe_request() -> Router {
    let describe = async |request: Parts, body: String| {
        let credential = request.headers.get("authorization").map_or("none", |value| value.to_str().unwrap());
        let path = request.uri.path_and_query().unwrap();
        format!("{:?} {} {path} {credential} {body}", request.version, request.method)
    };
    Router::new().fallback(describe)
}

impl Roost {
    /// What curl prints, with no check of the status.
    #[track_caller]
    fn curl(&self, arguments: &str) -> String {
        self.sh("a", &format!("curl -sS {arguments}"))
    }

    #[track_caller]
    fn assert_says(&self, arguments: &str, words: &str) {
        let said = self.curl(arguments);
        assert!(said.contains(words), "{arguments}: {said}");
    }

    /// Binds [`SECRET`] to the host, as `KEY`, for the computer `a`.
    fn bind_secret(&self, host: &str) {
        self.feed(&format!("secret set key --host {host} --computer a"), &[], format!("{SECRET}\n")).ok();
    }

    /// The id of the request with this value in its `ask`.
    fn open_request(&self, field: &str, value: &str) -> String {
        let find = || {
            Some(self.json("requests").as_array()?.iter().find(|request| request["ask"][field] == value)?["id"].as_str()?.to_owned())
        };
        eventually(&format!("{value} is asked for"), find)
    }

    /// The first line of `a`'s audit log that has all of these fields.
    fn logged(&self, fields: Value) -> Value {
        let matches =
            |line: &&Value| fields.as_object().unwrap().iter().all(|(name, value)| line[name] == *value);
        eventually(&format!("{fields} is logged"), || {
            self.json("traffic a").as_array()?.iter().find(matches).cloned()
        })
    }
}
