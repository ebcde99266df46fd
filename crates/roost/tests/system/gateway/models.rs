//! What the boot token buys, and what that costs.

use serde_json::json;

use crate::support::model::{KEY, Model};
use crate::support::{Ran, Roost};

/// A script that asks the model, with `more` among the request's fields.
fn ask(more: &str) -> String {
    let body =
        format!(r#"{{"model":"m","stream":true,"messages":[{{"role":"user","content":"hello"}}]{more}}}"#);
    format!(
        "echo '{body}' | gzip | curl -sS --data-binary @- -H 'Content-Encoding: gzip' -H \"x-api-key: $(sudo cat /run/roost/token)\" https://api.anthropic.com/v1/messages"
    )
}

/// At which each of the scripted model's answers costs a dollar and a half.
fn with_priced_model() -> (Roost, Model) {
    let (roost, model) = (Roost::with_computer("gvisor"), Model::default());
    roost
        .feed(&format!("model set mock --api anthropic --url {} --price 1000,2500", model.url()), &[], KEY)
        .ok();
    (roost, model)
}

#[test]
fn the_token_buys_inference_and_nothing_that_reaches_out() {
    let (roost, model) = with_priced_model();
    let token = "-H \"Authorization: Bearer $(sudo cat /run/roost/token)\"";
    roost.assert_says(&format!("{token} -d x https://api.anthropic.com/v1/files"), "only for inference");
    roost.assert_says("-H 'x-api-key: sk-another' -d {} https://api.anthropic.com/v1/messages", "boot token");
    let outward =
        [r#","mcp_servers":[{"url":"https://a.test"}]"#, r#","tools":[{"type":"web_fetch_20250910"}]"#];
    for more in outward {
        assert!(roost.sh("a", &ask(more)).contains("may not reach addresses"), "{more}");
    }
    assert!(model.seen.lock().is_empty());

    roost.ok("network a --level open");
    roost.assert_says("-H 'x-api-key: sk-another' -d {} https://api.anthropic.com/v1/messages", "boot token");
    assert!(
        roost.sh("a", &(ask(outward[0]) + " -H 'Authorization: Bearer sk-another'")).contains("message_stop")
    );
    assert!(!format!("{:?}", model.seen.lock()).contains("sk-another"));
}

#[test]
fn a_runaway_is_paused_at_its_cap_until_the_user_answers() {
    let (roost, model) = with_priced_model();
    assert_eq!(roost.json("network")["cap"], 25.0);
    roost.ok("network a --cap 2");
    let runaway = roost
        .bash("a", &format!("while {} >said && grep -q message_stop said; do :; done; cat said", ask("")));
    for (answer, answered) in [("once", 2), ("always", 4), ("no", 6)] {
        let id = roost.open_request("kind", "spend");
        assert_eq!(
            (model.seen.lock().len(), &roost.json("spending")["cost"]),
            (answered, &json!(1.5 * answered as f64))
        );
        roost.ok(&format!("answer {id} {answer}"));
    }
    assert!(Ran::of(runaway).ok().contains("has spent $9.00 today"));
    assert_eq!(roost.json("network a")["cap"], 4.0);
    let spent = &roost.json("spending")["computers"][0];
    assert_eq!(
        (&spent["name"], &spent["tokens"]["input"], &spent["tokens"]["output"]),
        (&json!("a"), &json!(6000), &json!(1200))
    );
}

#[test]
fn an_agent_s_requests_and_spending_are_its_conversation_s() {
    let (roost, _) = with_priced_model();
    roost.ok("network --cap 1");
    let chat =
        roost.spawn("chat --yes --name main --computer a", &["fetch\nrun curl -sS https://wanted.test"]);
    let id = roost.open_request("kind", "spend");
    assert_eq!(roost.nth_entry("request", 0)["ask"], json!({ "kind": "host", "rule": "wanted.test" }));
    assert_eq!(roost.nth_entry("request", 1)["request"], id);
    roost.ok("network a --cap 10");
    assert!(Ran::of(chat).ok().contains("roost allow a wanted.test"));
    assert_eq!(roost.nth_entry("answer", 0)["request"], id);
    crate::support::eventually("both answers are charged", || {
        (roost.json("spending")["conversations"][0]["cost"] == 3.0).then_some(())
    });
}
