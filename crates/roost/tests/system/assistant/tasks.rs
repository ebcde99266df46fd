//! Task agents.

use serde_json::json;

use super::{Talk, gate};
use crate::support::model::KEY;
use crate::support::{Ran, Roost};

#[test]
fn task_agents_work_side_by_side_report_hold_and_are_cleaned_up() {
    let roost = Roost::start_on_postgres("gvisor");
    let (model, talk) = (roost.model(KEY), Talk(&roost, "assistant"));
    model.script(
        "add",
        &format!(
            "run {}; cat .roost/attachments/*/sum | sh\nrun tools agent_message list 2>&1 | head -1",
            gate("add")
        ),
    );
    model.script(
        "draw",
        &format!("run {}; echo picture >made; tools agent_message report Drawn --file made", gate("draw")),
    );
    model.script("from task left", "say Left is done.");
    model.script(
        "from task right",
        "run cat .roost/attachments/*/made\nrun tools agent_message cleanup right\nsay Right is done.",
    );
    let spawn = "split\nrun echo 'expr 40 + 2' >sum; tools agent_message spawn left add --file sum\n\
        run tools agent_message spawn right draw\nrun tools agent_message spawn left again\nsay Started.";
    let chat = roost.spawn("chat --agent assistant", &[spawn]);
    crate::support::eventually("it has a conversation", || {
        (roost.http("GET", "conversations/assistant", json!(null)).0 == 200).then_some(())
    });
    let [left, right] =
        ["left", "right"].map(|name| talk.sees("task", name)["conversation"].as_str().unwrap().to_owned());
    let (left, right) = (Talk(&roost, &left), Talk(&roost, &right));
    left.reaches("add");
    right.reaches("draw");
    talk.sees("tool_result", "already have a task agent named left");
    talk.sees("turn_ended", "done");
    assert_eq!((talk.field("status"), roost.json("ls").as_array().unwrap().len()), ("working".into(), 3));
    assert_eq!(roost.http("GET", "conversations", json!(null)).1.as_array().unwrap().len(), 1);

    left.open("add");
    let report = talk.sees("message", "Told: add. Saw: 42;");
    assert!(report["source"] == "task left" && !report.to_string().contains("holding"), "{report}");
    right.open("draw");
    let said = Ran::of(chat).ok();
    assert!(said.contains("Started.\nLeft is done.") && said.ends_with("Right is done."), "{said}");
    talk.sees("tool_result", "\"picture\\n\"");
    assert_eq!(talk.entries("message").len(), 3, "each reported once");
    assert_eq!((right.field("computer"), right.entries("tool_call").len()), (String::new(), 1));
    assert_eq!(
        roost
            .http("POST", &format!("conversations/{}/messages", right.1), json!({ "id": "1", "text": "hi" }))
            .0,
        409
    );
    let tasks = talk.call("GET", "/tasks", json!(null));
    assert!(
        tasks.as_array().unwrap().iter().all(|task| task["is_dismissed"] == (task["task"] == "right")),
        "{tasks}"
    );

    // The one that holds still knows its job. A stop ends its work, and wakes nobody.
    model.script("more", &format!("run {}", gate("more")));
    let sent = talk.post("steer\nrun tools agent_message list\nrun tools agent_message send left more");
    left.reaches("more");
    assert_eq!(talk.outcome(&sent), "done");
    talk.sees("tool_result", "holding");
    talk.call("POST", "/stop", json!(null));
    left.becomes("idle");
    assert_eq!((talk.field("status"), talk.entries("message").len()), ("done".into(), 4));

    roost.run("tools agent_message list").fails(&["only the assistant's agents"]);
    talk.call("DELETE", "", json!(null));
    assert_eq!(roost.json("ls"), json!([]));
}
