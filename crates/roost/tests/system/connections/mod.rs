//! Connections, from `roost connect` to a call.

pub mod provider;

use std::fs;

use axum::Router;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use rustix::process::Signal;
use serde_json::{Value, json};

use self::provider::{KEY, ORIGIN, Shared};
use crate::support::site::serve;
use crate::support::{RUNTIME, Ran, Roost, eventually};

/// Serves the provider under these names, and returns where it really is.
pub fn provide(roost: &Roost, hosts: &[&str]) -> (Shared, String) {
    let provider = Shared::default();
    let url = serve(provider::router(&provider));
    hosts.iter().for_each(|host| drop(roost.ok(&format!("route set {host} {url}"))));
    (provider, url)
}

/// Plays a browser that has no cookie. Returns the page that it ends on, and that page's address.
fn sign_in(connection: &Value, real: &str) -> (String, String) {
    let url: url::Url = connection["sign_in_url"].as_str().unwrap().parse().unwrap();
    open(&format!("{real}{}", &url[url::Position::BeforePath..]))
}

fn open(url: &str) -> (String, String) {
    RUNTIME.block_on(async {
        let response = reqwest::get(url).await.unwrap();
        let url = response.url().to_string();
        (response.text().await.unwrap(), url)
    })
}

#[test]
fn an_oauth_login_is_made_refreshed_once_and_kept_sealed() {
    let mut roost = Roost::start_on_postgres("gvisor");
    let (provider, real) = provide(&roost, &["tracker.test", "slack.com", "mcp.slack.com"]);
    let waiting = roost.json(&format!("connect mcp url={ORIGIN}/mcp --name tracker"));
    assert_eq!(waiting["status"], "needs_sign_in");
    roost.run("tools tracker who-am-i").fails(&["has yet to sign in"]);

    let (page, callback) = sign_in(&waiting, &real);
    assert!(page.starts_with("Connected tracker"), "{page}");
    assert_eq!(provider.lock().asked["scope"], "issues");
    assert!(open(&callback).0.contains("this sign-in is over"));
    assert_eq!(roost.ok("tools tracker who_am_i"), "you are [hidden]");

    provider.lock().has_expired = true;
    let calls: Vec<_> = (0..8).map(|_| roost.spawn("tools tracker close-issue --issueId 7", &[])).collect();
    calls.into_iter().for_each(|call| assert_eq!(Ran::of(call).ok(), "closed"));
    assert_eq!(provider.lock().issued, 2);
    assert_eq!(provider.lock().closed, vec![json!({ "issueId": 7 }); 8]);

    // Help needs no server, and the newest refresh token outlives a crash.
    roost.restart(Signal::KILL);
    provider.lock().has_expired = true;
    assert!(roost.ok("tools help tracker").contains("Close an issue"));
    assert_eq!(provider.lock().issued, 2);
    roost.ok("tools tracker who-am-i");
    let found = std::process::Command::new("grep")
        .args(["-rqs", "refresh-3"])
        .arg(roost.home.join("server"))
        .status();
    assert_eq!((found.unwrap().code(), provider.lock().issued), (Some(1), 3));

    (provider.lock().has_expired, provider.lock().is_revoked) = (true, true);
    roost.run("tools tracker who-am-i").fails(&["invalid_grant", "roost connections sign-in tracker"]);
    assert_eq!(roost.json("connections")[0]["status"], "needs_sign_in");
    sign_in(&roost.json("connections sign-in tracker"), &real);
    roost.ok("tools tracker who-am-i");

    // A client that the owner registered serves the next connection too.
    roost.feed("connect slack client_id=owners", &[], "owners-secret\n").ok();
    assert!(sign_in(&roost.json("connect slack --name work"), &real).0.starts_with("Connected work"));
    assert_eq!(roost.json("connections show work")["tools"][1]["needs_approval"], false);

    // And other users, who see nothing else of the owner's, and cannot have its secret sent elsewhere.
    roost.ok("people set owner --allowance 1");
    let link = roost.ok("invite add family");
    let member = roost.join(&link, "Neighbour");
    assert_eq!(member.json("connections"), json!([]));
    member.run("connections rm tracker").fails(&["no connection named"]);
    member.run("tools tracker who-am-i").fails(&["no tool named"]);
    member.run("connect slack token_url=https://tracker.test/token").fails(&["no field"]);
    // A link that they pass on gives them nothing until its opener has been told who would get the login.
    let (page, callback) = sign_in(&member.json("connect slack"), &real);
    assert!(page.contains("Neighbour") && provider.lock().asked["client_id"] == "owners", "{page}");
    assert_eq!(member.json("connections")[0]["status"], "needs_sign_in");
    let denied = reqwest::Client::new().post(callback.replace("code=granted", "error=access_denied"));
    let page = RUNTIME.block_on(async { denied.send().await.unwrap().text().await.unwrap() });
    assert!(page.contains("the provider said access_denied"), "{page}");
}

#[test]
fn a_computer_calls_what_it_is_granted_and_writes_only_with_approval() {
    let roost = Roost::with_computer("gvisor");
    let (provider, _) = provide(&roost, &["tracker.test"]);
    let connect =
        |name: &str, key: &str| roost.feed("connect mcp url=tracker.test/mcp key=- --name", &[name], key);
    connect("tracker", "wrong-key").fails(&["401"]);
    connect("web", KEY).fails(&["is taken"]);
    roost.run("connect github key=made-up").fails(&["command line"]);
    roost.run("connect mcp url=http://tracker.test").fails(&["https://", "roost route set"]);
    roost.run("connect mcp").fails(&["url is missing"]);
    assert_eq!(roost.json("connections"), json!([]));
    assert!(
        connect("tracker", &format!("\u{feff}{KEY}\r\n")).ok().contains("roost connections trust tracker")
    );
    roost.feed("connections sign-in tracker", &[], "wrong-key").fails(&["401"]);

    let over_mcp = |method: &str, params: Value| {
        let request = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let curl = "curl -sS http://roost.internal/mcp -H 'accept: application/json, text/event-stream'";
        roost.bash(
            "a",
            &format!("{curl} --oauth2-bearer $(sudo cat /run/roost/token).chat --json '{request}'"),
        )
    };
    let close =
        || over_mcp("tools/call", json!({ "name": "tracker_close-issue", "arguments": { "issueId": 9 } }));
    assert!(Ran::of(over_mcp("tools/list", json!({}))).ok().contains(r#""tools":[]"#));
    assert!(Ran::of(close()).ok().contains("is not granted"));
    roost.ok("permit a tracker");
    assert!(Ran::of(over_mcp("tools/list", json!({}))).ok().contains("tracker_who-am-i"));

    let asked = || eventually("the user is asked", || roost.json("requests").get(0).cloned());
    let answer = |request: Value, how| roost.ok(&format!("answer {} {how}", request["id"].as_str().unwrap()));
    let unbelieved = roost.bash("a", "tools tracker who-am-i");
    answer(asked(), "no");
    assert_ne!(Ran::of(unbelieved).code, 0);
    roost.ok("connections trust tracker");
    assert_eq!(roost.sh("a", "tools tracker who-am-i"), "you are [hidden]");
    let (closing, request) = (close(), asked());
    assert!(
        request.to_string().contains(r#""shown":{"issueId":9}"#) && provider.lock().closed.is_empty(),
        "{request}"
    );
    answer(request, "always");
    assert!(Ran::of(closing).ok().contains("closed"));

    // What takes the name next inherits nothing.
    roost.ok("connections rm tracker");
    connect("tracker", KEY).ok();
    assert!(Ran::of(close()).ok().contains("is not granted"));

    let shelf = "openapi: 3.1.0\nservers: [{url: 'https://shelf.test'}]\npaths:\n  /books/{id}/cover:\n    put:\n      \
        operationId: covers/set\n      requestBody: {content: {image/png: {}}}\n";
    fs::write(roost.path("shelf.yaml"), shelf).unwrap();
    fs::write(roost.path("cover.png"), "PNG").unwrap();
    let echo = Router::new().fallback(async |request: Parts, body: String| format!("{} {body}", request.uri));
    roost.ok(&format!("route set shelf.test {}", serve(echo)));
    roost.ok("connect openapi description=@shelf.yaml --name shelf");
    assert_eq!(roost.ok("tools shelf covers set --id a/b --body cover.png"), "/books/a%2Fb/cover PNG");

    // A request that never left is not in doubt.
    let unheard = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    roost.ok(&format!("route set shelf.test http://{unheard}"));
    let refused = roost.run("tools shelf covers set --id 1 --body cover.png").stderr;
    assert!(refused.contains("cannot reach") && !refused.contains("uncertain"), "{refused}");
}

#[test]
fn a_program_runs_in_its_own_computer_without_its_key() {
    let roost = Roost::start("gvisor");
    let judge = async |headers: HeaderMap| (headers["authorization"] == format!("Bearer {KEY}")).to_string();
    roost.ok(&format!("route set api.test {}", serve(Router::new().fallback(judge))));
    let connect = "connect stdio hosts=api.test variable=API_TOKEN key=- --name program";
    roost.feed(connect, &["command=python3 program.py"], KEY).fails(&["can't open file", "exited with 2"]);

    let computer = || roost.json("connections")[0]["computer"].as_str().unwrap().to_owned();
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/system/connections/program.py");
    roost.ok(&format!("cp {program} {}:program.py", computer()));
    roost.ok("connections refresh program");
    let ask = || serde_json::from_str::<Value>(&roost.ok("tools program ask")).unwrap();
    let first = ask();
    assert_eq!((&first["has"], &first["heard"]), (&json!("roost-placeholder-API_TOKEN"), &json!("true")));

    roost.ok(&format!("sleep {}", computer()));
    assert_eq!(ask(), first);
    roost.ok(&format!("stop {}", computer()));
    roost.ok("connections refresh program");
    assert_eq!(ask()["heard"], "true");

    roost.ok("connections rm program");
    assert_eq!((roost.json("ls"), roost.json("secret ls")), (json!([]), json!([])));
}
