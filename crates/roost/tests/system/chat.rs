//! Conversations with the real Claude Code.

use std::io::Read;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::host::holds;
use crate::support::model::{KEY, Model};
use crate::support::{Ran, Roost, eventually, scaled, site};

on_each_backend!(an_agent_fixes_a_test_and_goes_on_after_a_sleep_and_a_stop, a_working_agent_is_not_idle);

impl Roost {
    pub fn chat(&self, options: &str, text: &str) -> Ran {
        Ran::of(self.spawn(&format!("chat {options}"), &[text]))
    }

    fn post(&self, id: &str, text: &str) -> Value {
        self.http("POST", "conversations/main/messages", json!({ "id": id, "text": text })).1["seq"].clone()
    }

    pub fn entries(&self, kind: &str) -> Vec<Value> {
        let all = self.http("GET", "conversations/main/entries", json!(null)).1;
        all.as_array().into_iter().flatten().filter(|entry| entry["type"] == kind).cloned().collect()
    }

    pub fn nth_entry(&self, kind: &str, index: usize) -> Value {
        eventually(&format!("there is a {kind}"), || self.entries(kind).get(index).cloned())
    }
}

fn an_agent_fixes_a_test_and_goes_on_after_a_sleep_and_a_stop(backend: &'static str) {
    let roost = Roost::start_with(backend, "pool = 1\ncomputer.idle = '3s'");
    let model = roost.model(KEY);
    let files = [("add.sh", "echo $(($1 - $2))\n"), ("test.sh", "[ $(sh add.sh 2 3) = 5 ] && echo passed\n")];
    roost.ok(&format!("route set github.com {}", site::serve(site::git(&roost.path("git"), &files))));

    let task = "clone this repository, fix the failing test and commit\n\
        run git clone -q https://github.com/example/project.git && cd project && (sh test.sh || echo failed)\n\
        run sed -i 's/ - / + /' add.sh && sh test.sh && git commit -qam 'Add, not subtract'";
    let reply = roost.chat("--yes", task).ok();
    assert!(reply.ends_with("Saw: failed; passed."), "{reply}");
    assert_eq!(
        roost.sh("main", "git -C project log -1 --format='%an: %s'"),
        "Roost Agent: Add, not subtract"
    );
    assert!(roost.ok("show main").contains(", harness "));
    let harness = roost.sh("main", "pgrep -x claude");
    let token = roost.sh("main", "sudo cat /run/roost/token");

    roost.becomes("main", "asleep");
    assert_eq!(roost.processes("main"), [0; 0]);
    assert!(
        model
            .seen
            .lock()
            .iter()
            .all(|headers| headers["x-api-key"] == KEY && !format!("{headers:?}").contains(&token))
    );
    let (disk, memory) = (roost.folder("main").join("disk"), roost.folder("main").join("snapshot"));
    assert!(holds(&disk, "Add, not subtract") && holds(&memory, &token), "the search finds nothing at all");
    assert!(!holds(&disk, KEY) && !holds(&memory, KEY) && !holds(&roost.home.join("server"), KEY));

    let reply = roost.chat("--yes", "second\nrun cat ~/project/add.sh").ok();
    assert!(
        reply.ends_with(
            "Told: clone this repository, fix the failing test and commit; second. Saw: echo $(($1 + $2))."
        ),
        "{reply}"
    );
    assert_eq!(roost.sh("main", "pgrep -x claude"), harness);

    roost.ok("stop main");
    let reply = roost.chat("", "third").ok();
    assert!(reply.contains("commit; second; third."), "{reply}");
}

fn a_working_agent_is_not_idle(backend: &'static str) {
    let roost = Roost::start(backend);
    roost.model(KEY);
    roost.ok(&format!("create a --idle {}", scaled(2, 10)));
    roost.http("POST", "conversations", json!({ "name": "main", "computer": "a" }));
    roost.post("1", &format!("slow\nwait {}", scaled(6, 60)));
    roost.nth_entry("text", 0);
    roost.becomes("a", "asleep");
    assert_eq!(roost.entries("turn_ended")[0]["outcome"], "done");
}

#[test]
fn a_reply_streams_and_outlasts_a_killed_server() {
    let mut roost = Roost::new("gvisor");
    roost.env = vec![("ANTHROPIC_API_KEY", KEY.into()), ("ANTHROPIC_BASE_URL", Model::default().url())];
    roost.configure("pool = 0");
    roost.up();
    let mut chat = roost.spawn(
        "chat --yes",
        &["once\nrun echo x >> count; while [ ! -e go ]; do sleep 0.1; done; wc -l < count"],
    );
    let mut start = [0; 8];
    chat.stdout.as_mut().unwrap().read_exact(&mut start).unwrap();
    assert_eq!(&start, b"Working.");
    roost.sh("main", "until [ -e count ]; do sleep 0.1; done");
    roost.restart(Signal::KILL);
    roost.sh("main", "touch go");
    assert_eq!(Ran::of(chat).ok(), "\nTold: once. Saw: 1.");
    assert_eq!(roost.entries("tool_call").len(), 1);
}

#[test]
fn a_message_or_an_approval_sent_twice_acts_once() {
    let mut roost = Roost::start("gvisor");
    roost.model(KEY);
    roost.http("POST", "conversations", json!({ "name": "main" }));
    let message = "careful\nrun echo x >> count\nrun touch denied";
    let seq = roost.post("same", message);
    let approval = format!("conversations/main/approvals/{}", roost.nth_entry("approval", 0)["seq"]);
    roost.restart(Signal::TERM);
    assert_eq!(roost.post("same", message), seq);
    roost.ok("sleep main");
    assert_eq!(
        roost.http("POST", &approval, json!({ "allow": true })),
        roost.http("POST", &approval, json!({ "allow": true }))
    );

    let second = format!("conversations/main/approvals/{}", roost.nth_entry("approval", 1)["seq"]);
    roost.http("POST", &second, json!({ "allow": false }));
    assert_eq!(roost.nth_entry("turn_ended", 0)["outcome"], "done");
    assert_eq!(roost.sh("main", "cat count; ls"), "x\ncount");
    assert_eq!(roost.entries("message").len(), 1);

    let unattended = roost.chat("", "nobody is there\nrun touch denied");
    assert!(unattended.stderr.contains("--yes"), "{unattended:?}");
    assert_eq!(roost.sh("main", "ls"), "count");
}

#[test]
fn stop_ends_a_hung_turn_and_the_next_message_runs() {
    let roost = Roost::start("gvisor");
    roost.model(KEY);
    roost.http("POST", "conversations", json!({ "name": "main" }));
    for (turn, freeze) in [(0, "true"), (2, "pkill -STOP -x claude")] {
        let texts = roost.entries("text").len();
        roost.post(&format!("hung {turn}"), "first\nhang");
        roost.post(&format!("queued {turn}"), "queued");
        roost.nth_entry("text", texts);
        roost.sh("main", freeze);
        roost.http("POST", "conversations/main/stop", json!(null));
        assert_eq!(roost.nth_entry("turn_ended", turn)["outcome"], "stopped");
        assert_eq!(roost.nth_entry("turn_ended", turn + 1)["outcome"], "done");
    }
}

#[test]
fn a_rollback_voids_open_approvals_and_repeats_nothing() {
    let roost = Roost::start("gvisor");
    roost.model(KEY);
    roost.chat("", "before").ok();
    roost.ok("checkpoint main early");
    roost.post("risky", "risky\nrun touch done");
    let approval = format!("conversations/main/approvals/{}", roost.nth_entry("approval", 0)["seq"]);
    roost.ok("rollback main early");
    assert_eq!(roost.nth_entry("turn_ended", 1)["outcome"], "failed");
    assert_eq!(roost.http("POST", &approval, json!({ "allow": true })).0, 409);
    assert!(roost.nth_entry("notice", 0)["text"].as_str().unwrap().contains("early"));
    assert_eq!(roost.chat("", "after").ok(), "Told: before; after. Saw: .");
    assert_eq!(roost.sh("main", "ls; pgrep -cx claude"), "1");
}

#[test]
fn a_missing_model_or_a_wrong_key_says_what_to_do_and_leaves_nothing() {
    let roost = Roost::start("gvisor");
    roost.chat("", "hello").fails(&["no model", "hint:", "roost model set"]);
    roost.model("sk-wrong");
    roost.chat("", "hello").fails(&["refused its API key", "401", "hint:", "roost model set"]);
    assert_eq!((roost.json("ls"), roost.http("GET", "conversations", json!(null)).1), (json!([]), json!([])));
    roost.assert_nothing_left_behind();

    roost.model(KEY);
    assert_eq!(
        roost.feed("chat", &["--name", "Two / lines"], "one\n\ntwo\n").ok(),
        "Told: one. Saw: .\nTold: one; two. Saw: ."
    );
    assert_eq!(roost.json("ls")[0]["name"], "two-lines");
}
