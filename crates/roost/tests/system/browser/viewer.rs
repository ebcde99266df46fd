//! A lease's screen, as the app uses it.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::NOTES;
use crate::support::{RUNTIME, Roost, patience};

pub struct Viewer(WebSocketStream<reqwest::Upgraded>);

impl Viewer {
    pub fn of(roost: &Roost, lease: &str) -> Self {
        let headers = [("connection", "upgrade"), ("upgrade", "websocket"), ("sec-websocket-version", "13")];
        let request = roost.request("GET", &format!("browser/leases/{lease}/screen"));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        RUNTIME.block_on(async {
            let response = request.header("sec-websocket-key", generate_key()).send().await.unwrap();
            Self(
                WebSocketStream::from_raw_socket(response.upgrade().await.unwrap(), Role::Client, None).await,
            )
        })
    }

    pub fn send(&mut self, message: Value) {
        RUNTIME.block_on(self.0.send(message.to_string().into())).unwrap();
    }

    fn next(&mut self) -> Message {
        let next = async { tokio::time::timeout(Duration::from_secs(patience()), self.0.next()).await };
        let message = RUNTIME.block_on(next).unwrap().unwrap().unwrap();
        if message.is_binary() {
            // The lease may have ended meanwhile.
            let _ = RUNTIME.block_on(self.0.send(r#""seen""#.into()));
        }
        message
    }

    pub fn sees_a_picture(&mut self) {
        let picture = std::iter::repeat_with(|| self.next()).find(Message::is_binary).unwrap();
        assert!(picture.into_data().starts_with(b"\xff\xd8"));
    }

    #[track_caller]
    pub fn hears(&mut self, kind: &str, is_it: impl Fn(&Value) -> bool) {
        let started = std::time::Instant::now();
        while started.elapsed().as_secs() < patience() {
            let Message::Text(text) = self.next() else { continue };
            let message: Value = serde_json::from_str(&text).unwrap();
            if message.get(kind).is_some_and(&is_it) {
                return;
            }
            assert!(message.get("error").or(message.get("ended")).is_none(), "{message}");
        }
        panic!("no such {kind} came");
    }
}

/// It finds what an expired lease saved.
pub fn the_user_opens_one_by_hand(roost: &Roost) {
    let lease = roost.json(&format!("browser open {NOTES} --profile other"));
    let mut viewer = Viewer::of(roost, lease["id"].as_str().unwrap());
    let at = |part: &'static str| move |status: &Value| status["url"].as_str().unwrap().contains(part);
    viewer.hears("status", at("#two/two/two"));
    roost.browse("read").fails(&["taken this browser over"]);
    for kind in ["down", "up"] {
        viewer.send(json!({ "input": { "type": "mouse", "kind": kind, "x": 20, "y": 10 } }));
    }
    viewer.send(json!({ "input": { "type": "text", "text": "four" } }));
    viewer.hears("status", at("#typed-4"));
    viewer.send(json!({ "input": { "type": "open", "url": "admin.example.org/admin/" } }));
    viewer.hears("status", at("/admin/login/"));
    viewer.send(json!("hand_back"));
    viewer.hears("ended", |why| why == "you closed it");
    let sites = &roost.json("browser profiles")[1]["sites"];
    assert_eq!((&sites[0]["site"], &sites[1]["site"]), (&json!("example.org"), &json!(NOTES)));
}
