//! The conversation API as the app uses it.

use std::sync::mpsc;

use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use serde_json::{Value, json};

use crate::support::{RUNTIME, Ran, Roost, eventually};

struct Events(mpsc::Receiver<(String, Value)>);

impl Events {
    /// Returns once the first ping has come.
    fn of(request: reqwest::RequestBuilder) -> Self {
        let (sender, events) = mpsc::channel();
        RUNTIME.spawn(async move {
            let mut stream = request.send().await.unwrap().bytes_stream().eventsource();
            while let Some(Ok(event)) = stream.next().await {
                let _ = sender.send((event.event, serde_json::from_str(&event.data).unwrap()));
            }
        });
        assert_eq!(events.recv().unwrap().0, "ping");
        Self(events)
    }

    /// Passes over events until one is wanted.
    #[track_caller]
    fn until(&self, kind: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("the {kind} comes"), || {
            self.0.try_iter().find(|(name, data)| name == kind && is_wanted(data)).map(|(_, data)| data)
        })
    }
}

#[test]
fn the_list_follows_each_conversation_and_a_cut_stream_loses_nothing() {
    let roost = Roost::start_on_postgres("gvisor");
    roost.models();
    let list = Events::of(roost.request("GET", "events"));
    let id = roost.open(json!({}))["id"].clone();
    let becomes = |status: &str| list.until("message", |now| now["id"] == id && now["status"] == status);
    becomes("idle");
    let other = roost.open(json!({ "name": "Grüße 🌱", "computer": "main" }));
    let log = Events::of(roost.request("GET", "conversations/main/events"));
    roost.post("1", "tidy\nrun touch x\nsay **All** tidy.\\n\\nBye.");
    becomes("working");
    assert_eq!(becomes("needs_you")["preview"], "touch x");
    let approval = log.until("message", |entry| entry["type"] == "approval");
    roost.decide(&approval, json!({ "allow": true }));
    let done = becomes("done");
    assert_eq!(
        (&done["preview"], &*roost.last_reply()),
        (&json!("**All** tidy. Bye."), "**All** tidy.\n\nBye.")
    );
    if done["cost"] == 0.0 {
        list.until("message", |now| now["cost"] != 0.0);
    }

    let resumed = roost
        .request("GET", "conversations/main/events")
        .header("last-event-id", approval["seq"].to_string());
    let (resumed, stored) =
        (Events::of(resumed), roost.main("GET", &format!("/entries?after={}", approval["seq"]), json!(null)));
    for entry in stored.as_array().unwrap() {
        assert_eq!(resumed.until("message", |_| true), *entry);
    }
    resumed.until("ping", |_| true);

    let all = roost.http("GET", "conversations", json!(null)).1;
    assert_eq!([&all[0]["id"], &all[1]["id"]], [&id, &other["id"]]);
    assert_eq!(roost.http("PATCH", "conversations/main", json!({ "name": other["name"] })).0, 409);
    assert_eq!(roost.sh("main", "ls .roost/conversations | wc -l"), "1");
    roost.main("DELETE", "", json!(null));
    list.until("removed", |gone| gone["id"] == id);
    assert_eq!(roost.sh("main", "ls .roost/conversations; pgrep -x claude || true"), "");
}

#[test]
fn a_long_log_is_read_in_pages_from_either_end() {
    let roost = Roost::with_own_agent();
    roost.chat("", "many").ok();
    let last = roost.main("GET", "", json!(null))["last_seq"].as_i64().unwrap();
    assert_eq!(last, 10_003);
    let page = |query: &str| -> Vec<i64> {
        let page = roost.main("GET", &format!("/entries?{query}"), json!(null));
        page.as_array().unwrap().iter().map(|entry| entry["seq"].as_i64().unwrap()).collect()
    };
    assert_eq!(page("limit=3"), [last - 2, last - 1, last]);
    assert_eq!(page("before=5000&limit=2"), [4998, 4999]);
    assert_eq!(page("after=5000&limit=2"), [5001, 5002]);
    assert_eq!((page("before=2"), page("limit=99999").len(), page("")[0]), (vec![1], 500, 1));
}

#[test]
fn conversations_run_side_by_side() {
    let roost = Roost::with_computer("gvisor");
    roost.models();
    // Each waits for the others, so they end only if all run at once.
    let script = |name| {
        format!("{name}\nrun touch {name}; until [ -e one -a -e two -a -e three ]; do sleep 0.1; done")
    };
    let chats = [("one", "claude"), ("two", "claude"), ("three", "codex")].map(|(name, agent)| {
        (
            name,
            roost.spawn(&format!("chat --yes --computer a --name {name} --agent {agent}"), &[&script(name)]),
        )
    });
    assert_eq!(roost.chat("--name elsewhere", "four").ok(), "Told: four. Saw: .");
    for (name, chat) in chats {
        assert!(Ran::of(chat).ok().contains(&format!("Told: {name}. Saw:")));
    }
}

#[test]
fn bad_input_is_refused_with_its_cause_and_makes_nothing() {
    let (roost, _) = Roost::talking(json!({}));
    let (messages, new) = ("conversations/main/messages", "conversations");
    for (method, path, body, status, cause) in [
        ("POST", new, json!({ "name": "a\nb" }), 400, "one line"),
        ("POST", new, json!({ "name": "x", "agent": "clod" }), 400, "no agent"),
        ("POST", new, json!({ "name": "x", "mode": "always" }), 400, "never"),
        ("POST", new, json!({ "name": "x", "repository": "https://me:key@git.test/r" }), 400, "login"),
        ("POST", new, json!({ "name": "x", "repository": "o/r", "branch": "--force" }), 400, "branch's name"),
        ("POST", new, json!({ "name": "x", "branch": "main" }), 400, "needs a repository"),
        ("POST", new, json!({ "name": "x", "folder": "../.." }), 400, "without `..`"),
        ("POST", new, json!({ "name": "x", "environment": "none" }), 404, "no environment"),
        ("POST", messages, json!({ "id": "1", "text": " " }), 400, "1 MiB"),
        (
            "POST",
            messages,
            json!({ "id": "1", "text": "", "attachments": ["none"] }),
            404,
            "no such attachment",
        ),
        ("PUT", "conversations/main/attachments?name=../x", json!(1), 400, "no slash"),
        ("GET", "conversations/main/entries?after=1&before=3", json!(null), 400, "not both"),
        ("POST", "conversations/main/undo", json!({ "message": 1 }), 409, "no snapshot"),
        ("POST", "conversations/main/commit", json!({ "message": "x" }), 409, "name and email"),
        ("POST", "conversations/main/push", json!({}), 409, "not a git repository"),
        ("POST", "conversations/main/pull-request", json!({ "title": "x" }), 409, "no repository"),
        ("PUT", "environments/e", json!({ "variables": { "A=B": "" } }), 400, "variable's name"),
        ("PUT", "identity", json!({ "name": "A\nB", "email": "a@roost.invalid" }), 400, "one line"),
        ("GET", "github/repositories", json!(null), 409, "no GitHub account"),
    ] {
        let (answered, error) = roost.http(method, path, body);
        assert!(answered == status && error["message"].as_str().unwrap().contains(cause), "{path}: {error}");
    }
    assert_eq!(roost.upload("large", vec![0; (25 << 20) + 1]).0, 400);
    let page = roost.upload("page.png", b"<script>alert(1)</script>".to_vec()).1;
    let path = format!("conversations/main/attachments/{}", page["id"].as_str().unwrap());
    let served = RUNTIME.block_on(roost.request("GET", &path).send()).unwrap();
    assert_eq!(served.headers()["content-type"], "application/octet-stream");
    assert_eq!(RUNTIME.block_on(served.text()).unwrap(), "<script>alert(1)</script>");
    assert_eq!(roost.main("POST", "/stop", json!(null))["seq"], 0);
    assert_eq!(roost.json("ls").as_array().unwrap().len(), 1);

    // A conversation outlasts its computer.
    roost.ok("rm main");
    roost.post("1", "anew");
    assert_eq!(roost.nth_entry("turn_ended", 0)["outcome"], "done");
}
