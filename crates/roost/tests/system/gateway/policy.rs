//! Levels, rules, requests and the audit log.

use std::convert::Infallible;
use std::io::{BufRead, BufReader, Read};

use axum::Router;
use axum::body::Body;
use axum::http::HeaderMap;
use axum::routing::get;
use futures_util::{StreamExt, stream};
use rustix::process::Signal;
use serde_json::json;

use super::describe_request;
use crate::support::host::entries;
use crate::support::{Ran, Roost, site};

on_each_backend!(other_ports_open_by_rule_and_close_on_open_connections);

#[test]
fn rules_take_effect_at_once_and_are_kept() {
    let mut roost = Roost::with_computer("gvisor");
    let (url, ca) = site::serve_tls(describe_request());
    std::fs::write(roost.path("ca.pem"), ca).unwrap();
    roost.ok(&format!("route set api.site.test {url}"));
    let post = "--path-as-is -u a:b -d body 'https://api.site.test/a/../%2f?q=%20'";
    roost.assert_says(post, "api.site.test is not allowed. The user has been asked");
    roost.ok("allow --default *.Site.Test");
    assert_eq!(roost.json("requests"), json!([]));
    roost.assert_says(post, "invalid peer certificate");
    roost.ok(&format!("route set api.site.test {url} --ca ca.pem"));
    assert_eq!(roost.curl(post), "HTTP/2.0 POST /a/../%2f?q=%20 Basic YTpi body");
    for version in ["--http1.1", "--http2"] {
        roost.assert_says(
            &format!("{version} -H 'Host: other.site.test' https://api.site.test"),
            "for api.site.test alone",
        );
    }

    roost.ok("network a --level model");
    roost.ok("allow a GET api.site.test/public");
    for step in ["sleep a", "stop a", "restart"] {
        if step == "restart" {
            roost.restart(Signal::KILL)
        } else {
            drop(roost.ok(step))
        }
        assert_eq!(roost.curl("--http1.1 https://api.site.test/public/x"), "HTTP/1.1 GET /public/x none");
        roost.assert_says("--path-as-is https://api.site.test/public/../x", "roost: ");
        roost.assert_says("-d x https://api.site.test/public", "`roost allow a 'POST api.site.test/public'`");
    }
    roost.ok("network a --inherit --reset");
    assert_eq!(roost.curl("-d x https://api.site.test"), "HTTP/2.0 POST / none x");
    roost.ok("deny a api.site.test");
    roost.assert_says(post, "a rule denies this");
    assert_eq!(roost.json("requests"), json!([]));

    roost.run("allow a 10.0.0.0/8").fails(&["private address", "roost route set"]);
    roost.run("allow a good.test bad.test:0").fails(&["bad.test:0", "port"]);
    roost.run("forget a good.test").fails(&["no rule"]);
    roost.run("network a --cap lots").fails(&["--cap"]);
}

#[test]
fn a_refused_host_is_granted_once_or_always() {
    let mut roost = Roost::with_computer("gvisor");
    roost.ok(&format!("route set site.test {}", site::serve(describe_request())));
    let (fetch, allowed) = ("https://site.test", "HTTP/1.1 GET / none");
    roost.assert_says(fetch, "`roost allow a site.test`");
    roost.assert_says(fetch, "not allowed");
    assert_eq!(roost.json("requests").as_array().unwrap().len(), 1);
    let id = roost.open_request("rule", "site.test");
    roost.ok(&format!("answer {id} once"));
    roost.run(&format!("answer {id} always")).fails(&["has been answered"]);
    roost.restart(Signal::TERM);
    assert_eq!(roost.curl(fetch), allowed);
    roost.assert_says(fetch, "not allowed");

    roost.ok(&format!("answer {} always", roost.open_request("rule", "site.test")));
    assert_eq!([roost.curl(fetch), roost.curl(fetch)], [allowed; 2]);
    roost.assert_says("http://site.test", "site.test:80 is not allowed");
    roost.ok(&format!("answer {} no", roost.open_request("rule", "site.test:80")));
    roost.assert_says("http://site.test", "not allowed");
    assert_eq!(roost.json("requests"), json!([]));

    roost.try_sh("a", "curl -sS imaps://mail.test").fails(&["reset"]);
    roost.open_request("rule", "mail.test:993");
    roost.curl("'https://flood-[1-30].test'");
    assert_eq!(roost.json("requests").as_array().unwrap().len(), 20);
    roost.ok("rm a");
    assert_eq!((roost.json("requests"), entries(&roost.home.join("traffic"))), (json!([]), vec![]));
}

#[test]
fn trusted_hosts_give_downloads_to_nobody_and_take_nothing() {
    let roost = Roost::with_computer("gvisor");
    let names = async |headers: HeaderMap| headers.keys().map(|name| format!("{name} ")).collect::<String>();
    roost
        .ok(&format!("route set github.com {}", site::serve(describe_request().route("/names", get(names)))));
    assert_eq!(
        roost.curl("-u a:b 'https://github.com/x?sig=%2f&Private_Token=t&a'"),
        "HTTP/1.1 GET /x?sig=%2f&a none"
    );
    let sent = roost.curl("-b c=d -H 'X-Unheard-Of-Token: t' -r 0-9 https://github.com/names");
    assert!(sent.contains("range") && !sent.contains("cookie") && !sent.contains("token"), "{sent}");
    let upgrade = "--http1.1 -H 'Connection: upgrade' -H 'Upgrade: websocket' https://github.com/x";
    for writing in [
        "-T /etc/passwd https://github.com/x",
        "-X GET -d x https://github.com/x",
        "-d x https://github.com/x/git-upload-pack",
        "--http1.1 -d x -H 'Content-Type: application/x-git-upload-pack-request' -H 'Connection: content-type' https://github.com/x/git-upload-pack",
        upgrade,
    ] {
        roost.assert_says(writing, "only for downloads");
    }
    roost.ok("network a --level none");
    roost.assert_says("https://github.com/x", "not allowed");
    roost.assert_says("https://api.anthropic.com/v1/models", "not allowed");
}

fn other_ports_open_by_rule_and_close_on_open_connections(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    let endless =
        async || Body::from_stream(stream::iter([Ok::<_, Infallible>("first\n")]).chain(stream::pending()));
    roost.site("a", "web.test", Router::new().route("/", get(endless)));
    roost.ok(&format!("route set raw.test:22 tcp://{}", site::greet_and_echo()));
    roost.try_sh("a", "ssh raw.test").fails(&["raw.test:22 is not allowed", "roost allow a raw.test:22"]);
    roost.ok("allow a raw.test:22 http://web.test");

    // A port that is read as HTTP is not talked into being a tunnel.
    let disguised =
        r"exec 3<>/dev/tcp/web.test/80; printf '\r\nGET / HTTP/1.0\r\nHost: other.test\r\n\r\n' >&3; cat <&3";
    assert!(roost.sh("a", disguised).contains("for web.test alone"));

    let tunnel = "exec 3<>/dev/tcp/raw.test/22; read -r greeting <&3; echo first >&3; cat <&3";
    for (script, change) in [
        (tunnel, "deny a raw.test"),
        ("curl -sSN http://web.test", "forget a web.test:80"),
        ("curl -sSN https://web.test", "route rm web.test"),
    ] {
        let mut client = roost.bash("a", script);
        let mut first = [0; 6];
        client.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
        assert_eq!(&first, b"first\n");
        roost.ok("allow a unrelated.test");
        assert!(client.try_wait().unwrap().is_none());
        roost.ok(change);
        assert_ne!(Ran::of(client).code, 124, "{script}");
    }
    let line = roost.logged(json!({ "kind": "connection", "note": "it was cut by a change of policy" }));
    assert_eq!(
        (&line["host"], &line["port"], &line["sent"], &line["received"]),
        (&json!("raw.test"), &json!(22), &json!(6), &json!(12))
    );
}

#[test]
fn traffic_is_shown_and_followed() {
    let mut roost = Roost::with_computer("gvisor");
    roost.site("a", "site.test", describe_request());
    let mut follower = roost.spawn("traffic a --follow", &[]);
    roost.curl("-d 12345 -H 'Authorization: private' \"https://site.test/$(sudo cat /run/roost/token)?key=private\" https://other.test");
    let lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    let seen: Vec<_> = lines.take_while(|line| !line.contains("POST other.test")).collect();
    assert!(
        seen.iter().any(|line| line.contains("a  allowed  POST site.test/TOKEN  200  5 B out")),
        "{seen:#?}"
    );
    assert!(seen.iter().any(|line| line.contains("a  refused  lookup other.test A")), "{seen:#?}");

    roost.restart(Signal::TERM);
    Ran::of(follower).fails(&["went away"]);
    let line = roost
        .logged(json!({ "kind": "request", "host": "other.test", "decision": "refused", "status": 403 }));
    assert!(line["at"].as_u64().unwrap() > 0 && !roost.ok("--json traffic a").contains("private"));
    assert_eq!(roost.json("traffic a -n 1"), json!([line]));
}

#[test]
fn a_computer_that_floods_and_stalls_holds_up_only_itself() {
    let roost = Roost::with_computer("gvisor");
    roost.ok("create b");
    roost.site("a", "site.test", describe_request());
    roost.ok("allow b site.test");
    let flood = r#"import resource, socket, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (3000, 3000))
address = socket.gethostbyname("site.test")
held = [socket.create_connection((address, 443)) for _ in range(2200)]
for connection in held: connection.send(b"\x16\x03\x01")
print("held", flush=True)
while True: socket.socket(type=socket.SOCK_DGRAM).sendto(b"\0\0\1\0\0\1\0\0\0\0\0\0\1x\4test\0\0\1\0\1", ("192.0.2.1", 53))"#;
    let mut flooder = roost.spawn("exec b -- python3 -c", &[flood]);
    assert_eq!(BufReader::new(flooder.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "held");
    assert_eq!(roost.curl("'https://site.test/[1-50]'").matches("GET").count(), 50);
    assert!(flooder.try_wait().unwrap().is_none());
    roost.ok("rm b");
    Ran::of(flooder);
}
