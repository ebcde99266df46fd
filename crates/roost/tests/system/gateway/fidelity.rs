//! Streams and bodies pass as they are.

use std::convert::Infallible;
use std::io::{BufRead, BufReader, Write};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::routing::{get, post};
use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;

use super::SECRET;
use crate::support::host::status;
use crate::support::{Ran, Roost, scaled, site};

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
                tokio::time::sleep(Duration::from_secs(scaled(0, 300) * u64::from(number / 2))).await;
                Ok::<_, Infallible>(format!("{number}\n"))
            }
        };
        Body::from_stream(stream::iter(0..3).then(event))
    };
    roost.site("a", "events.test", Router::new().route("/", get(events)));
    roost.bind_secret("events.test");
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

#[test]
fn bodies_of_any_size_pass_whole_in_flat_memory() {
    let roost = Roost::with_computer("gvisor");
    let kept = roost.path("kept");
    let path = kept.clone();
    let store = async move |headers: HeaderMap, body: Body| {
        assert_eq!(headers["authorization"], format!("Bearer {SECRET}"));
        let (mut file, mut pieces) = (std::fs::File::create(path).unwrap(), body.into_data_stream());
        while let Some(piece) = pieces.next().await {
            file.write_all(&piece.unwrap()).unwrap();
        }
    };
    let load = async move |request: Parts| {
        let file = tokio::fs::File::open(&kept).await.unwrap();
        let said = [
            ("length", "content-length", kept.metadata().unwrap().len().to_string()),
            ("gzip", "content-encoding", "gzip".into()),
        ];
        let said = said.into_iter().filter(|(word, ..)| request.uri.path().contains(word));
        let response = said.fold(axum::response::Response::builder(), |response, (_, name, value)| {
            response.header(name, value)
        });
        response
            .body(Body::from_stream(tokio_util::io::ReaderStream::with_capacity(file, 256 << 10)))
            .unwrap()
    };
    let (url, ca) = site::serve_tls(Router::new().route("/{how}", get(load).put(store)));
    std::fs::write(roost.path("ca.pem"), ca).unwrap();
    roost.ok(&format!("route set files.test {url} --ca ca.pem"));
    roost.ok("allow a files.test");
    roost.bind_secret("files.test");

    let peak = || status(roost.gateway_pid(), "VmHWM:").trim_end_matches(" kB").parse::<u64>().unwrap();
    let round_trip = |size: &str| {
        let script = format!(
            "head -c {size} /dev/urandom >sent
            for version in --http1.1 --http2; do
                curl -sSf $version -T sent https://files.test/x; curl -sSf $version https://files.test/chunked | cmp - sent
                cat sent | curl -sSf $version -T - https://files.test/x; curl -sSf $version https://files.test/length | cmp - sent
            done"
        );
        roost.sh("a", &script);
    };
    round_trip("150K");
    let before = peak();
    round_trip(scaled("48M", "1G"));
    assert!(peak() < before + (24 << 10), "{before} kB grew to {}", peak());

    let compressed = "for size in 150K 3M; do head -c $size sent >plain; gzip -1 <plain >packed; curl -sSf -T packed https://files.test/x
        curl -sSf https://files.test/gzip-length | cmp - packed; curl -sSf --compressed https://files.test/gzip | cmp - plain; done";
    roost.sh("a", compressed);
}

#[test]
fn http2_is_carried_to_a_host_with_only_http1() {
    let roost = Roost::with_computer("gvisor");
    let describe = async |request: Parts, body: Bytes| {
        let cookies: Vec<_> = request.headers.get_all("cookie").iter().collect();
        format!("{:?} {} {:?} {cookies:?} {body:?}", request.version, request.uri, request.headers["host"])
    };
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    std::fs::write(
        roost.path("ca.pem"),
        site::serve_tls_on(listener, &["127.0.0.1"], &["http/1.1"], Router::new().fallback(post(describe))),
    )
    .unwrap();
    roost.ok(&format!("route set old.test {url} --ca ca.pem"));
    roost.ok("allow a old.test");
    roost.bind_secret("old.test");
    let said = roost.sh("a", r#"printf '\0\377' | curl -sSg --http2 -H 'Cookie: a=1' -H 'Cookie: b=2' --data-binary @- 'https://old.test//%7e/{x}?a=|&a=%zz+'"#);
    assert_eq!(said, r#"HTTP/1.1 //%7e/{x}?a=|&a=%zz+ "old.test" ["a=1; b=2"] b"\0\xff""#);
    roost.ok("allow a old.test:80");
    assert_eq!(
        roost.curl("--http2-prior-knowledge -d x http://old.test"),
        r#"HTTP/1.1 / "old.test" [] b"x""#
    );
}
