//! Secrets reach their hosts, and never a guest.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io::Write;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::json;

use super::{SECRET, describe_request};
use crate::support::host::holds;
use crate::support::{Ran, Roost, scaled, site};

/// Echoes the request in the ways that its path names.
async fn echo(State(seen): State<Arc<Mutex<Vec<String>>>>, request: Parts, body: String) -> Response {
    let (text, how) = (
        format!(
            "{:?} {body}",
            request.headers.values().map(|value| value.to_str().unwrap()).collect::<Vec<_>>()
        ),
        request.uri.path(),
    );
    seen.lock().push(text.clone());
    let mut response = Response::builder().header("x-echo", &text);
    let mut bytes = text.into_bytes();
    if how.contains("late") {
        bytes.splice(..0, site::noise(2 << 20));
    }
    if how.contains("gzip") {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(&bytes).unwrap();
        (bytes, response) = (encoder.finish().unwrap(), response.header("content-encoding", "gzip"));
    }
    let one_by_one = async |byte| {
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        Ok::<_, Infallible>(vec![byte])
    };
    response
        .body(if how.contains("split") {
            Body::from_stream(stream::iter(bytes).then(one_by_one))
        } else {
            bytes.into()
        })
        .unwrap()
}

#[test]
fn a_secret_goes_in_its_header_and_never_comes_back() {
    let mut roost = Roost::with_computer("gvisor");
    let seen = Arc::<Mutex<Vec<String>>>::default();
    roost.site("a", "echo.test", Router::new().fallback(echo).with_state(Arc::clone(&seen)));
    roost.site("a", "other.test", describe_request());
    roost.bind_secret("echo.test");
    roost.restart(Signal::TERM);
    let placeholder = roost.sh("a", "echo $KEY");
    assert_eq!(placeholder, "roost-placeholder-KEY");

    for how in ["plain", "split", "gzip", "gzip-split"] {
        for version in ["--http1.1", "--http2"] {
            let said = roost.curl(&format!("{version} -i --compressed -H \"Authorization: Bearer $KEY\" -d \"my $KEY\" https://echo.test/{how}"));
            assert!(
                said.matches("*".repeat(SECRET.len() - 3).as_str()).count() == 2
                    && !said.contains(&SECRET[3..]),
                "{said}"
            );
            let sent = seen.lock().pop().unwrap();
            assert!(
                sent.contains(&format!("\"Bearer {SECRET}\"")) && sent.matches(SECRET).count() == 1,
                "{sent}"
            );
            assert!(
                sent.ends_with(&format!("my {placeholder}")) && sent.matches(&placeholder).count() == 1,
                "{sent}"
            );
        }
    }
    let late = roost.try_sh("a", "curl -sS --compressed https://echo.test/gzip-late");
    assert!(late.code != 0 && !late.stdout.contains(SECRET));

    assert_eq!(roost.curl("https://other.test"), "HTTP/1.1 GET / none");
    roost.ok("allow a echo.test:80");
    roost.curl("http://echo.test");
    roost.ok("fork a b");
    assert_eq!(roost.sh("b", "curl -sSo /dev/null https://echo.test; echo ${KEY:-unset}"), "unset");
    roost.ok("secret revoke key a");
    roost.curl("https://echo.test");
    assert!(seen.lock().split_off(1).iter().all(|sent| !sent.contains(SECRET)));

    roost.ok("sleep a");
    let told =
        [roost.ok("--json secret ls"), roost.ok("--json show a"), roost.ok("--json traffic a"), roost.log()];
    assert!(told[0].contains("echo.test") && !told.concat().contains(SECRET));
    let places = [
        roost.home.join("server"),
        roost.home.join("traffic"),
        roost.folder("a").join("disk"),
        roost.folder("a").join("snapshot"),
    ];
    assert!(places.iter().all(|place| !holds(place, SECRET)));
}

#[test]
fn a_wrong_secret_is_refused_with_its_cause() {
    let roost = Roost::start_on_postgres("gvisor");
    for (options, value, cause) in [
        (&["--host", "a.test"][..], "", "is empty"),
        (&["--host", "a.test"], "first\nsecond", "more than one line"),
        (&["--host", "*"], SECRET, "own names"),
        (&["--host", "api.openai.com"], SECRET, "roost model set"),
        (&["--host", "a.test", "--header", "X-Key: none"], SECRET, "`{}` once"),
        (&["--host", "a.test", "--header", "Host: {}"], SECRET, "hold a credential"),
        (&["--host", "a.test", "--computer", "nobody"], SECRET, "no computer"),
        (&["--host", "a.test", "--token-url", "http://a.test"], SECRET, "https://"),
    ] {
        let ran = roost.feed("secret set key", options, value);
        assert!(!ran.stderr.contains(SECRET));
        ran.fails(&[cause]);
    }
    assert_eq!(roost.json("secret ls"), json!([]));
    roost.run("secret rm key").fails(&["no secret named"]);
}

#[test]
fn git_clones_with_a_token_and_pushes_only_where_the_user_said() {
    let roost = Roost::with_computer("gvisor");
    let signed_in = async |request: Request, next: Next| {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(format!("x-access-token:{SECRET}")));
        match request.headers().get("authorization").is_some_and(|given| *given == expected) {
            true => next.run(request).await,
            false => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response(),
        }
    };
    let host = site::git(&roost.path("git"), &[("file", "text")]).layer(middleware::from_fn(signed_in));
    roost.ok(&format!("route set github.com {}", site::serve(host)));
    let clone = "GIT_TERMINAL_PROMPT=0 git clone -q https://github.com/me/project.git";
    roost.try_sh("a", clone).fails(&["Username"]);
    roost
        .feed("secret set GITHUB_TOKEN --host github.com --user x-access-token --computer a", &[], SECRET)
        .ok();
    let size = scaled("24M", "500M");
    let commit = roost.sh("a", &format!("{clone} && cd project && head -c {size} /dev/urandom >big && git add big && git commit -qm big && git rev-parse HEAD"));

    roost.try_sh("a", "git -C project push").fails(&["only for downloads", "'push github.com/me/project'"]);
    roost.ok(&format!("answer {} always", roost.open_request("rule", "push github.com/me/project")));
    roost.sh("a", "git -C project push -q");
    roost
        .try_sh("a", "git -C project push https://thief:token@github.com/thief/project.git")
        .fails(&["only for downloads"]);
    assert_eq!(roost.sh("a", &format!("{clone} again && git -C again rev-parse HEAD")), commit);
}

/// Replaces both tokens at each refresh, and revokes the login if an old one comes back.
#[derive(Default)]
struct Provider {
    generation: u32,
    is_expired: bool,
    is_revoked: bool,
}

#[test]
fn a_rotating_token_is_refreshed_once_for_all() {
    type Shared = State<Arc<Mutex<Provider>>>;
    let token = async |State(provider): Shared, form: String| {
        let (form, mut provider) =
            (url::form_urlencoded::parse(form.as_bytes()).collect::<HashMap<_, _>>(), provider.lock());
        assert_eq!((&*form["grant_type"], &*form["client_id"]), ("refresh_token", "me"));
        provider.is_revoked |= form["refresh_token"] != format!("refresh-{}", provider.generation);
        if provider.is_revoked {
            return (
                StatusCode::BAD_REQUEST,
                json!({ "error": "invalid_grant", "error_description": form["refresh_token"] }).to_string(),
            );
        }
        (provider.generation, provider.is_expired) = (provider.generation + 1, false);
        let [access, refresh] = ["access", "refresh"].map(|kind| format!("{kind}-{}", provider.generation));
        (
            StatusCode::OK,
            json!({ "access_token": access, "refresh_token": refresh, "expires_in": 3600 }).to_string(),
        )
    };
    let api = async |State(provider): Shared, headers: HeaderMap, body: String| {
        let provider = provider.lock();
        let is_valid = !provider.is_expired
            && headers["authorization"] == format!("Bearer access-{}", provider.generation);
        if is_valid { Ok(format!("ok {body}\n")) } else { Err(StatusCode::UNAUTHORIZED) }
    };
    let (mut roost, provider) = (Roost::with_computer("gvisor"), Arc::<Mutex<Provider>>::default());
    roost.ok("create b");
    roost.ok(&format!(
        "route set login.test {}",
        site::serve(Router::new().route("/token", post(token)).with_state(Arc::clone(&provider)))
    ));
    roost.site(
        "a",
        "api.test",
        Router::new().route("/{any}", get(api).post(api)).with_state(Arc::clone(&provider)),
    );
    roost.ok("allow b api.test");
    roost.feed("secret set login --host api.test --token-url https://login.test/token --client-id me --computer a --computer b", &[], "refresh-0").ok();

    for generation in 1..=3 {
        let burst = [("a", ""), ("b", "-d body")].map(|(name, body)| {
            roost.bash(name, &format!("curl -sSf -Z --parallel-immediate {body} 'https://api.test/[1-10]'"))
        });
        assert_eq!(
            burst.map(|child| Ran::of(child).ok() + "\n"),
            ["ok \n".repeat(9) + "ok\n", "ok body\n".repeat(10)]
        );
        assert_eq!(provider.lock().generation, generation);
        provider.lock().is_expired = true;
        if generation == 2 {
            roost.restart(Signal::KILL);
        }
    }
    provider.lock().is_revoked = true;
    let said = roost.curl("https://api.test/1");
    assert!(said.contains("invalid_grant") && !said.contains("refresh-3"), "{said}");
}
