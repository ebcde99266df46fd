//! What passes the gateway, and what does not.

use std::convert::Infallible;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::http::request::Parts;
use axum::routing::get;
use futures_util::StreamExt;
use tokio::sync::Semaphore;

use crate::support::{Ran, Roost, site};

fn describe_request() -> Router {
    let describe = async |request: Parts, body: String| {
        let credential = request.headers.get("authorization").map_or("none", |value| value.to_str().unwrap());
        format!(
            "{:?} {} {} {credential} {body}",
            request.version,
            request.method,
            request.uri.path_and_query().unwrap()
        )
    };
    Router::new().fallback(describe)
}

#[test]
fn allow_and_deny_take_effect_at_once() {
    let roost = Roost::with_computer("gvisor");
    let (url, ca) = site::serve_tls(describe_request());
    std::fs::write(roost.path("ca.pem"), ca).unwrap();
    roost.ok(&format!("route set api.site.test {url}"));
    let fetch = "curl -sS --path-as-is -u a:b -d body 'https://api.site.test/a/../%2f?q=%20'";
    roost.try_sh("a", fetch).fails(&["Could not resolve host"]);
    roost.ok("allow a *.Site.Test");
    assert!(roost.sh("a", fetch).contains("invalid peer certificate"));
    roost.ok(&format!("route set api.site.test {url} --ca ca.pem"));
    assert_eq!(roost.sh("a", fetch), "HTTP/2.0 POST /a/../%2f?q=%20 Basic YTpi body");
    assert!(
        roost
            .sh("a", "curl -sS -H 'Host: other.site.test' https://api.site.test")
            .contains("for api.site.test alone")
    );

    let clients = r#"python3 -c 'import urllib.request as r; print(r.urlopen("https://api.site.test/py").read().decode())'
        node -e 'fetch("https://api.site.test/node").then(r => r.text()).then(console.log)'"#;
    assert_eq!(roost.sh("a", clients), "HTTP/2.0 GET /py none \nHTTP/2.0 GET /node none");
    roost.ok("deny a api.site.test");
    roost.try_sh("a", fetch).fails(&["Could not resolve host"]);
}

#[test]
fn code_hosts_give_downloads_and_take_nothing() {
    let roost = Roost::with_computer("gvisor");
    roost.ok(&format!("route set github.com {}", site::serve(describe_request())));
    assert_eq!(roost.sh("a", "curl -sS -u a:b https://github.com/x"), "HTTP/1.1 GET /x none");
    assert!(
        roost
            .sh("a", "curl -sS -d x https://github.com/x/y.git/git-receive-pack")
            .contains("only for downloads")
    );
}

#[test]
fn each_event_arrives_before_the_next_is_sent() {
    let roost = Roost::with_computer("gvisor");
    let read = Arc::new(Semaphore::new(0));
    let gate = Arc::clone(&read);
    let events = async move || {
        let event = move |number: u32| {
            let gate = Arc::clone(&gate);
            async move {
                gate.acquire_many(number.min(1)).await.unwrap().forget();
                Ok::<_, Infallible>(format!("{number}\n"))
            }
        };
        Body::from_stream(futures_util::stream::iter(0..3).then(event))
    };
    roost.site("a", "events.test", Router::new().route("/", get(events)));
    for version in ["1.1", "2"] {
        let mut curl =
            roost.bash("a", &format!("curl -sSN --http{version} -w '%{{http_version}}' https://events.test"));
        let mut lines = BufReader::new(curl.stdout.take().unwrap()).lines().map(Result::unwrap);
        for number in 0..3 {
            assert_eq!(lines.next(), Some(number.to_string()));
            read.add_permits(usize::from(number < 2));
        }
        assert_eq!(lines.next().as_deref(), Some(version));
        Ran::of(curl).ok();
    }
}
