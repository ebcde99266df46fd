//! What every harness must do alike.

use std::io::Read;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::model::KEY;
use crate::support::{RUNTIME, Ran, Roost, scaled};

with_each_agent!(
    a_turn_outlasts_a_killed_server_and_the_session_a_sleep_and_a_stop,
    a_message_or_an_approval_sent_twice_acts_once,
    stop_ends_a_hung_turn_and_the_next_message_runs,
    it_plans_asks_sees_photos_finds_skills_and_obeys_the_mode,
);

/// One grey pixel.
const PHOTO: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";

impl Roost {
    pub(super) fn upload(&self, name: &str, bytes: Vec<u8>) -> (u16, Value) {
        let request = self.request("PUT", "conversations/main/attachments").query(&[("name", name)]);
        RUNTIME.block_on(async {
            let response = request.body(bytes).send().await.unwrap();
            (response.status().as_u16(), response.json().await.unwrap())
        })
    }
}

fn a_turn_outlasts_a_killed_server_and_the_session_a_sleep_and_a_stop(agent: &str) {
    let mut roost = Roost::start("gvisor");
    let model = roost.models();
    let script = "once\nrun echo x >> count; while [ ! -e go ]; do sleep 0.1; done; wc -l < count";
    let mut chat = roost.spawn(&format!("chat --yes --agent {agent}"), &[script]);
    let mut start = [0; 8];
    assert!(chat.stdout.as_mut().unwrap().read_exact(&mut start).is_ok(), "{:?}", Ran::of(chat));
    assert_eq!(&start, b"Working.");
    roost.sh("main", "until [ -e count ]; do sleep 0.1; done");
    roost.restart(Signal::KILL);
    roost.sh("main", "touch go");
    assert_eq!(Ran::of(chat).ok(), "\nTold: once. Saw: 1.");
    assert_eq!((roost.entries("tool_call").len(), roost.entries("tool_result").len()), (1, 1));
    assert!(model.last().contains("You are in a roost computer"));

    let find = format!("pgrep -ox {agent}");
    let process = roost.sh("main", &find);
    assert_eq!(roost.json("sleep main")["state"], "asleep");
    assert_eq!(roost.processes("main"), [0; 0], "it is frozen, not saved");
    // Long enough for OpenCode to find its connections to itself idle.
    std::thread::sleep(Duration::from_secs(if agent == "opencode" { 8 } else { 0 }));
    assert_eq!(roost.chat("", "twice").ok(), "Told: once; twice. Saw: .");
    assert_eq!(roost.sh("main", &find), process);
    let token = roost.sh("main", "sudo cat /run/roost/token");
    let held = roost.sh("main", &format!("tr '\\0' ' ' < /proc/{process}/environ"));
    assert!(held.contains(&token) && !held.contains(KEY));

    roost.ok("stop main");
    assert_eq!(roost.chat("", "thrice").ok(), "Told: once; twice; thrice. Saw: .");
    assert_eq!(roost.entries("notice"), Vec::<Value>::new());
    assert!(roost.main("GET", "", json!(null))["cost"].as_f64().unwrap() > 0.0);
    let traffic = roost.json("traffic main");
    let is_inference = |line: &&Value| {
        line["method"] == "POST"
            && line["status"] == 200
            && line["host"].as_str().unwrap().starts_with("api.")
    };
    let others: Vec<_> = traffic.as_array().unwrap().iter().filter(|line| !is_inference(line)).collect();
    assert!(others.is_empty() && traffic[0].is_object(), "{others:?}");
}

fn a_message_or_an_approval_sent_twice_acts_once(agent: &str) {
    let (mut roost, _) = Roost::talking(json!({ "agent": agent }));
    let message = "careful\nrun echo x >> count\nrun touch denied\nrun touch lapsed";
    let seq = roost.post("same", message);
    assert_eq!(roost.post("same", message), seq);
    let approval = roost.nth_entry("approval", 0);
    assert_eq!((&approval["tool"], &approval["title"]), (&json!("Bash"), &json!("echo x >> count")));
    roost.restart(Signal::TERM);
    assert_eq!(roost.post("same", message), seq);
    assert_eq!(roost.main("GET", "", json!(null))["status"], "needs_you");
    roost.ok("sleep main");
    std::thread::sleep(Duration::from_secs(scaled(0, 400)));
    let yes = json!({ "allow": true });
    assert_eq!(roost.decide(&approval, yes.clone()), roost.decide(&approval, yes.clone()));

    roost.decide(&roost.nth_entry("approval", 1), json!({ "allow": false }));
    let last = roost.nth_entry("approval", 2);
    roost.main("POST", "/stop", json!(null));
    assert_eq!(roost.nth_entry("turn_ended", 0)["outcome"], "stopped");
    let (status, refusal) = roost.decide(&last, yes);
    assert!(status == 409 && refusal["message"].as_str().unwrap().contains("lapsed"), "{refusal}");
    assert_eq!(roost.entries("message").len(), 1);

    let unattended = roost.chat("", "nobody is there\nrun touch denied");
    assert!(unattended.code == 0 && unattended.stderr.contains("--yes"), "{unattended:?}");
    assert_eq!(roost.sh("main", "cat count; ls"), "x\ncount");
}

fn stop_ends_a_hung_turn_and_the_next_message_runs(agent: &str) {
    let (roost, _) = Roost::talking(json!({ "agent": agent }));
    let find = format!("pgrep -ox {agent}");
    for (turn, is_frozen) in [(0, false), (3, true)] {
        let texts = roost.entries("text").len();
        let hung = roost.post(&format!("hung {turn}"), "first\nhang");
        let unwanted = roost.post(&format!("unwanted {turn}"), "unwanted");
        roost.post(&format!("queued {turn}"), "queued");
        roost.nth_entry("text", texts);
        let process = roost.sh("main", &find);
        if is_frozen {
            roost.sh("main", &format!("kill -STOP {process}"));
        }
        for message in [&unwanted, &hung, &hung] {
            roost.main("POST", &format!("/stop?message={message}"), json!(null));
        }
        let outcomes = [0, 1, 2].map(|later| roost.nth_entry("turn_ended", turn + later)["outcome"].clone());
        assert_eq!(outcomes, ["stopped", "stopped", "done"]);
        let reply = roost.last_reply();
        assert!(reply.ends_with("queued. Saw: .") && !reply.contains("unwanted"), "{reply}");
        assert_eq!(roost.sh("main", &find) != process, is_frozen, "only one that does not answer is killed");
    }
}

fn it_plans_asks_sees_photos_finds_skills_and_obeys_the_mode(agent: &str) {
    let roost = Roost::start("gvisor");
    let model = roost.models();
    roost.ok(&format!("skill add {}", roost.skill("zebra-care", "Use stripes.")));
    roost.open(json!({ "agent": agent, "mode": "edits" }));
    let photo = roost.upload("my photo.png", BASE64_STANDARD.decode(PHOTO).unwrap()).1;
    let notes = roost.upload("$(notes).txt", b"from the phone".to_vec()).1;
    assert_eq!([&photo["media_type"], &notes["media_type"]], ["image/png", "application/octet-stream"]);

    let script = "look\nplan [x] read; [>] write; test\nask Which colour?: red | blue\nwrite new.txt one\\n\n\
        run cat ~/.roost/attachments/*/*.txt > got\nrun cat new.txt got; touch more";
    roost.main(
        "POST",
        "/messages",
        json!({ "id": "1", "text": script, "attachments": [photo["id"], notes["id"]] }),
    );
    let question = roost.nth_entry("question", 0);
    let asked = &question["questions"][0];
    assert_eq!([&asked["text"], &asked["options"][1]["label"]], ["Which colour?", "blue"]);
    let request = model.last();
    assert!(request.contains("image/png") && request.contains("iVBORw0KGgo"), "the photo is not an image");
    assert!(request.contains("zebra-care") && request.contains("/$(notes).txt"));
    let steps = json!([{ "text": "read", "status": "done" }, { "text": "write", "status": "active" }, { "text": "test", "status": "pending" }]);
    assert_eq!(roost.nth_entry("plan", 0)["steps"], steps);
    roost.decide(&question, json!({ "allow": true, "answers": [["teal"]] }));

    // The edit needs no approval, and a new mode settles the command that is waiting.
    assert_eq!(roost.nth_entry("approval", 0)["tool"], "Bash");
    assert!(roost.entries("tool_call")[0]["title"].as_str().unwrap().ends_with(" new.txt"));
    roost.main("PATCH", "", json!({ "mode": "never" }));
    assert_eq!(roost.nth_entry("turn_ended", 0)["outcome"], "done");
    let reply = roost.last_reply();
    assert!(reply.contains("teal") && reply.ends_with("one\nfrom the phone."), "{reply}");
    assert_eq!((roost.entries("approval").len(), roost.entries("tool_call").len()), (1, 3));

    roost.main("POST", "/undo", json!({ "message": 1 }));
    assert_eq!(roost.sh("main", "ls"), "");
    // A subagent's tools are not lost on their way to being approved.
    assert!(roost.chat("", "again\ndelegate help\\nrun touch more").ok().contains("Told: look; again."));
    assert!(model.last().contains("undone some of your turns"));

    for api in ["mock --api anthropic", "mock-openai --api openai"] {
        roost.model_with(api, "sk-wrong", model.clone());
    }
    // OpenCode passes on only the model's words.
    let why = if agent == "opencode" { "invalid x-api-key" } else { "roost model set" };
    roost.chat("", "hello").fails(&[why]);
    assert_eq!(roost.main("GET", "", json!(null))["status"], "failed");
}

impl Roost {
    /// Makes a skill's folder, and returns its path.
    pub(super) fn skill(&self, name: &str, description: &str) -> String {
        let folder = self.path(name);
        std::fs::create_dir_all(&folder).unwrap();
        let title = name.rsplit('/').next().unwrap();
        std::fs::write(
            folder.join("SKILL.md"),
            format!("---\nname: {title}\ndescription: {description}\n---\nDo it.\n"),
        )
        .unwrap();
        folder.display().to_string()
    }
}
