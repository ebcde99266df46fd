//! One message to each kind of agent, as traces, metrics, logs and the overview tell of it.

use std::process::{Command, Stdio};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Client, answer};
use crate::phone::{Daemon, free_port};
use crate::support::model::KEY;
use crate::support::{Roost, eventually, site};

const PRIVATE: &str = "private-7f3a91";

fn varint(bytes: &mut &[u8]) -> usize {
    let length = 1 + bytes.iter().position(|byte| *byte < 0x80).unwrap();
    bytes.split_off(..length).unwrap().iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f))
}

/// The values of one field of a protobuf message.
fn fields(mut message: &[u8], number: usize) -> Vec<&[u8]> {
    let mut found = Vec::new();
    while !message.is_empty() {
        let tag = varint(&mut message);
        let length = match tag & 7 {
            0 => varint(&mut &*message).max(1).ilog2() as usize / 7 + 1,
            1 => 8,
            2 => varint(&mut message),
            _ => 4,
        };
        found.extend(message.split_off(..length).filter(|_| tag >> 3 == number));
    }
    found
}

/// For each span of a trace, its name after those of the spans that it is within.
fn lineages(exported: &[u8], trace: [u8; 16]) -> Vec<String> {
    let spans = [1, 2, 2].into_iter().fold(vec![exported], |outer, number| {
        outer.into_iter().flat_map(|message| fields(message, number)).collect()
    });
    let parent = |span: &&&[u8]| spans.iter().find(|other| fields(other, 2) == fields(span, 4));
    let lineage = |span| {
        let names =
            std::iter::successors(Some(span), parent).map(|span| str::from_utf8(fields(span, 5)[0]).unwrap());
        names.collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join(" > ")
    };
    spans.iter().filter(|span| fields(span, 1) == [trace]).map(lineage).collect()
}

/// The real one, which scrapes roost with a key for nothing else.
fn prometheus(roost: &Roost) -> (Daemon, Client) {
    let job = json!({
        "job_name": "roost",
        "scrape_interval": "1s",
        "authorization": { "credentials": roost.ok("key add prometheus --scope metrics") },
        "static_configs": [{ "targets": [roost.owner("url")[7..].trim_end_matches('/')] }],
    });
    std::fs::write(roost.path("prometheus.yml"), json!({ "scrape_configs": [job] }).to_string()).unwrap();
    let (mut command, port) = (Command::new(roost_outside::loopback::program("prometheus")), free_port());
    command.current_dir(roost.path("")).arg(format!("--web.listen-address=127.0.0.1:{port}"));
    let client = Client { url: format!("http://127.0.0.1:{port}/"), key: String::new() };
    (Daemon::start(command.stderr(Stdio::null()), port), client)
}

#[test]
fn a_message_is_followed_to_the_model_and_nothing_private_is_told() {
    let exported = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&exported);
    let collect = async move |headers: HeaderMap, batch: Bytes| {
        sink.lock().extend(batch.iter().filter(|_| headers["x-collector-key"] == "open"));
    };
    let mut roost = Roost::new("gvisor");
    roost.env.extend([
        ("OTEL_EXPORTER_OTLP_ENDPOINT", site::serve(Router::new().route("/v1/traces", post(collect)))),
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-collector-key=open".into()),
        ("OTEL_BSP_SCHEDULE_DELAY", "200".into()),
        ("ROOST_LOG", "debug".into()),
        ("ROOST_LOG_FORMAT", "json".into()),
    ]);
    roost.configure("pool = 0");
    roost.up();
    roost.model(KEY);
    let (owner, (_running, prometheus)) = (roost.owners_client(), prometheus(&roost));
    for (agent, script, digit, steps) in [
        ("assistant", format!("run echo {PRIVATE}"), 1, &["chat", "execute_tool"][..]),
        ("claude", format!("say {PRIVATE}"), 2, &["chat"]),
    ] {
        let name = format!("{PRIVATE}-{agent}");
        owner.ok("POST /v1/conversations", json!({ "name": name, "agent": agent }));
        let message = owner.request(&format!("POST /v1/conversations/{name}/messages"));
        let parent = format!("00-{}-00000000000000aa-01", digit.to_string().repeat(32));
        assert_eq!(
            answer(message.header("traceparent", parent).json(&json!({ "id": "1", "text": script }))).0,
            200
        );
        let turn = format!(
            "POST /v1/conversations/{{conversation}}/messages > store message > invoke_agent {agent}"
        );
        let seen = eventually("the turn is exported", || {
            Some(lineages(&exported.lock(), [digit * 0x11; 16])).filter(|seen| seen.contains(&turn))
        });
        assert!(steps.iter().all(|step| seen.contains(&format!("{turn} > {step}"))), "{seen:#?}");
    }

    let value = |series: &str| {
        let query = prometheus.request("GET /api/v1/query").query(&[("query", format!("roost_{series}"))]);
        let found: Value = serde_json::from_str(&answer(query).1).ok()?;
        found.pointer("/data/result/0/value/1")?.as_str()?.parse::<f64>().ok()
    };
    let posts = r#"http_requests_total{method="POST",route="/v1/conversations/{conversation}/messages",status="200"}"#;
    let turns = r#"turn_duration_seconds_count{agent="claude",outcome="done"}"#;
    eventually("Prometheus has seen the last turn", || value(turns));
    assert_eq!([posts, turns, r#"computers{state="running"}"#].map(value), [2.0, 1.0, 2.0].map(Some));

    let (overview, spent) =
        (roost.json("overview --hours 1"), roost.json("account")["spent"].as_f64().unwrap());
    let points = overview["points"].as_array().unwrap();
    let plotted: f64 = points.iter().map(|point| point["cost"].as_f64().unwrap()).sum();
    let told = [
        plotted,
        value(r#"model_cost_dollars_total{api="anthropic"}"#).unwrap(),
        overview["spenders"][0]["cost"].as_f64().unwrap(),
    ];
    assert!(spent > 0.0 && told.iter().all(|cost| (cost - spent).abs() < 1e-9), "{spent} {told:?}");
    assert_eq!((points.len(), &points[0]["running"], &points[59]["running"]), (60, &json!(0), &json!(2)));
    assert!(points[59]["memory"].as_u64() > Some(10 << 20), "{overview}");

    let log = roost.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    let ended =
        lines.iter().find(|line| line["message"] == "a turn ended" && line["agent"] == "claude").unwrap();
    assert_eq!(
        json!([ended["level"], ended["outcome"], ended["trace_id"]]),
        json!(["INFO", "done", "2".repeat(32)])
    );
    let traces = String::from_utf8_lossy(&exported.lock()).into_owned();
    let metrics = answer(owner.request("GET /v1/metrics")).1;
    for secret in [PRIVATE, KEY, &owner.key] {
        assert_eq!([&traces, &metrics, &log].map(|told| told.contains(secret)), [false; 3], "{secret}");
    }
}

#[test]
fn a_quiet_log_changes_nothing_else() {
    let mut roost = Roost::new("gvisor");
    roost.env.extend([("ROOST_LOG", "error".into())]);
    roost.configure("pool = 0");
    roost.up();
    roost.ok("create quiet");
    assert_eq!(roost.sh("quiet", "printf here"), "here");
    assert_eq!(roost.log(), "");
}
