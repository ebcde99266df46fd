//! Real clients, with no set-up and verification on.

use std::convert::Infallible;

use axum::Router;
use axum::body::Body;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Version};
use axum::response::Response;
use axum::routing::{get, post};
use futures_util::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::Frame;
use serde_json::json;

use super::SECRET;
use crate::support::{Ran, Roost, site};

/// `scripts/test` makes it.
const CLIENTS: &str = "/var/cache/roost-test/clients.tar";

/// Returns each message as it comes, and then says in its trailers what it was sent.
async fn grpc(request: Parts, messages: Body) -> Response {
    let is_right =
        request.version == Version::HTTP_2 && request.headers["authorization"] == format!("Bearer {SECRET}");
    let trailers =
        [("grpc-status", "0"), ("is-right", if is_right { "yes" } else { "no" }), ("echo", SECRET)];
    let trailers: HeaderMap =
        trailers.map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).into_iter().collect();
    let frames = messages
        .into_data_stream()
        .map(|message| Frame::data(message.unwrap()))
        .chain(stream::iter([Frame::trailers(trailers)]));
    Response::builder()
        .header("content-type", "application/grpc")
        .body(Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>))))
        .unwrap()
}

async fn converse(mut socket: WebSocket, credential: String) {
    for message in
        [Message::text(credential), Message::binary(site::noise(300_000)), Message::Ping("there?".into())]
    {
        socket.send(message).await.unwrap();
    }
    let mut heard = Vec::new();
    while heard.len() < 4 {
        heard.push(socket.recv().await.unwrap().unwrap());
    }
    heard.retain(|message| *message != Message::Pong("there?".into()));
    let is_right =
        heard == [Message::text("text"), Message::binary(site::noise(300_000)), Message::Ping("here".into())];
    socket
        .send(Message::Close(Some(CloseFrame { code: 4000, reason: is_right.to_string().into() })))
        .await
        .unwrap();
    socket.count().await;
}

const PYTHON: &str = r#"import queue, sys, urllib.request, grpc
from websockets.sync.client import connect
assert sys.version_info >= (3, 13)
print(urllib.request.urlopen("https://site.test/python").read().decode())

outgoing = queue.Queue()
call = grpc.secure_channel("site.test", grpc.ssl_channel_credentials()).stream_stream("/Echo/Each")(iter(outgoing.get, None))
for message in [b"one", b"two", b"m", b"x" * 200000]:
    outgoing.put(message)
    assert next(call) == message
outgoing.put(None)
print(list(call), call.code().name, sorted(tuple(pair) for pair in call.trailing_metadata()))

with connect("wss://site.test/socket") as socket:
    print(socket.recv())
    noise = socket.recv()
    socket.send("text"), socket.send(noise), socket.ping(b"here")
    try: socket.recv()
    except Exception as closed: print(closed.rcvd.code, closed.rcvd.reason)
"#;

#[test]
fn every_runtime_trusts_the_gateway_and_speaks_its_own_protocols() {
    let roost = Roost::with_computer("gvisor");
    let socket = async |upgrade: WebSocketUpgrade, headers: HeaderMap| {
        upgrade
            .on_upgrade(move |socket| converse(socket, headers["authorization"].to_str().unwrap().to_owned()))
    };
    let index =
        json!({ "name": "demo", "vers": "1.0.0", "deps": [], "features": {}, "cksum": "0".repeat(64) })
            .to_string();
    let router = Router::new()
        .route("/Echo/Each", post(grpc))
        .route("/socket", get(socket))
        .route("/go/site.test/demo/@v/list", get(async || "v1.2.3\n"))
        .route("/go/site.test/demo/@v/v1.2.3.info", get(async || r#"{"Version":"v1.2.3"}"#))
        .route("/go/site.test/demo/@v/v1.2.3.mod", get(async || "module site.test/demo\n"))
        .route("/cargo/config.json", get(async || r#"{"dl":"https://site.test/none"}"#))
        .route("/cargo/de/mo/demo", get(async move || index))
        .fallback(async |request: Parts| format!("hello {}", &request.uri.path()[1..]));
    let (url, ca) = site::serve_tls(router);
    std::fs::write(roost.path("ca.pem"), ca).unwrap();
    roost.ok(&format!("route set site.test {url} --ca ca.pem"));
    roost.ok("allow a site.test");
    roost.bind_secret("site.test");
    let mut unpack =
        roost.command("exec a --user root -- tar -x --skip-old-files --keep-directory-symlink -C /", &[]);
    Ran::of(
        unpack
            .stdin(std::fs::File::open(CLIENTS).expect("scripts/test fetches the clients"))
            .spawn()
            .unwrap(),
    )
    .ok();

    let mask = "*".repeat(SECRET.len());
    let java = r#"echo 'class A { public static void main(String[] a) throws Exception {
        new java.net.URI("https://site.test/java").toURL().openStream().transferTo(System.out); } }' >A.java; /usr/lib/jvm/java-21-*/bin/java A.java"#;
    let cargo = r#"cargo init -q --name a --vcs none a; cd a; echo 'demo = { version = "1", registry = "mock" }' >>Cargo.toml
        CARGO_REGISTRIES_MOCK_INDEX=sparse+https://site.test/cargo/ cargo generate-lockfile -q; grep -o 1.0.0 Cargo.lock"#;
    let chromium = "/usr/lib/chromium/chromium --headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking \
        --disable-component-update --dump-dom https://site.test/chromium | grep -o 'hello [a-z]*'";
    assert_eq!(roost.sh("a", "env | grep -ci _proxy || true"), "0");
    for (script, expected) in [
        ("node -e 'fetch(\"https://site.test/node\").then(r => r.text()).then(console.log)'", "hello node"),
        (java, "hello java"),
        (
            "GOPROXY=https://site.test/go GOSUMDB=off go list -m -versions site.test/demo",
            "site.test/demo v1.2.3",
        ),
        (cargo, "1.0.0"),
        (chromium, "hello chromium"),
    ] {
        assert_eq!(roost.sh("a", script), expected);
    }
    assert_eq!(
        roost.feed("exec a -- python3", &[], PYTHON).ok(),
        format!("hello python\n[] OK [('echo', '{mask}'), ('is-right', 'yes')]\nBearer {mask}\n4000 true")
    );
    for path in ["/java", "/node"] {
        roost.logged(json!({ "host": "site.test", "path": path, "status": 200 }));
    }
}

/// One package for each of apt, pip and npm, with its index.
const MIRROR: &str = r#"mkdir -p deb/DEBIAN deb/usr/share wheel/demo-1.dist-info package simple debian/pool
echo from apt >deb/usr/share/demo
printf 'Package: demo\nVersion: 1\nArchitecture: all\nMaintainer: roost\nDescription: demo\n' >deb/DEBIAN/control
dpkg-deb -b deb debian/pool/demo.deb >/dev/null
describe() { echo "$(sha256sum <"$1" | cut -c-64) $(wc -c <"$1")"; }
set -- $(describe debian/pool/demo.deb)
printf 'Filename: pool/demo.deb\nSHA256: %s\nSize: %s\n' "$@" | cat deb/DEBIAN/control - >Packages
suite=debian/dists/trixie index=main/binary-$(dpkg --print-architecture)
mkdir -p $suite/$index && cp Packages $suite/$index
printf 'Codename: trixie\nComponents: main\nSHA256:\n %s %s/Packages\n' "$(describe Packages)" $index >$suite/Release

echo 'print("from pip")' >wheel/demo.py
printf 'Metadata-Version: 2.1\nName: demo\nVersion: 1\n' >wheel/demo-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >wheel/demo-1.dist-info/WHEEL
touch wheel/demo-1.dist-info/RECORD
(cd wheel && zip -qr ../demo-1-py3-none-any.whl .)
mkdir simple/demo && echo "<a href='https://$FILES/demo-1-py3-none-any.whl'>demo</a>" >simple/demo/index.html

echo 'console.log("from npm")' >package/index.js
echo '{"name":"demo","version":"1.0.0"}' >package/package.json
tar -czf demo.tgz package
jq --arg url "https://$NPM/demo.tgz" '{name, "dist-tags": {latest: .version}, versions: {(.version): (. + {dist: {tarball: $url}})}}' package/package.json >demo"#;

#[test]
fn apt_pip_and_npm_install_with_no_rule() {
    let roost = Roost::with_computer("gvisor");
    // Each client's own default, so that this also checks the trusted list.
    let hosts = roost.sh(
        "a",
        "python3 -c 'from pip._internal.models.index import PyPI as p; print(p.file_storage_domain, p.netloc)'
        { npm config get registry; cat /etc/apt/sources.list; } | grep -oP '(?<=://)[^/]+' | uniq",
    );
    let hosts: Vec<_> = hosts.split_whitespace().collect();
    roost.sh("a", &format!("FILES={} NPM={}; mkdir mirror; cd mirror; {MIRROR}", hosts[0], hosts[2]));
    roost.ok("cp a:mirror mirror");
    let url = site::serve(site::files(roost.path("mirror")));
    hosts.iter().for_each(|host| drop(roost.ok(&format!("route set {host} {url}"))));

    // The mirror is unsigned, and has one suite.
    let install = "sudo sed -i -e '/ trixie main/!d' -e 's/^deb \\(\\[.*\\] \\)\\?/deb [trusted=yes] /' /etc/apt/sources.list
        sudo apt-get -qq update; sudo apt-get -qq install demo >/dev/null; cat /usr/share/demo
        pip install -q demo; python3 -m demo
        npm install --audit demo >/dev/null; node -e 'require(\"demo\")'";
    assert_eq!(roost.sh("a", install), "from apt\nfrom pip\nfrom npm");
    assert_eq!(roost.json("requests"), json!([]));
    roost.logged(
        json!({ "method": "POST", "path": "/-/npm/v1/security/advisories/bulk", "decision": "allowed" }),
    );
    roost
        .try_sh("a", &format!("cd mirror/package; npm publish --//{}/:_authToken=thief", hosts[2]))
        .fails(&["403"]);
}
