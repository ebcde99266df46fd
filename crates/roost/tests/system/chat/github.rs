//! Tasks on a repository, from the clone to the pull request, against a stand-in for GitHub.

use std::process::Command;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use axum::{Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use parking_lot::Mutex;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::workspace::summary;
use crate::support::host::holds;
use crate::support::{Ran, Roost, site};

pub const TOKEN: &str = "github_pat_made_up_5b1e9c7a3f";

fn shows(headers: &HeaderMap, wanted: String) -> bool {
    headers.get("authorization").is_some_and(|shown| *shown == wanted)
}

impl Roost {
    /// Serves the private repository `example/project` with these files, for [`TOKEN`].
    /// Returns the pull requests that have been opened.
    pub fn github(&self, files: &[(&str, &str)]) -> Arc<Mutex<Vec<Value>>> {
        let guard = middleware::from_fn(async |mut request: Request, next: Next| {
            // GitHub takes a repository's name with or without its ending.
            *request.uri_mut() =
                request.uri().to_string().replace("/project/", "/project.git/").parse().unwrap();
            let login = BASE64_STANDARD.encode(format!("x-access-token:{TOKEN}"));
            match shows(request.headers(), format!("Basic {login}")) {
                true => next.run(request).await,
                false => (StatusCode::UNAUTHORIZED, [("www-authenticate", "Basic")]).into_response(),
            }
        });
        let git = site::git(&self.path("git"), files).layer(guard);
        self.upstream(&["branch", "next", "main"]);
        self.ok(&format!("route set github.com {}", site::serve(git)));

        let pulls = Arc::<Mutex<Vec<Value>>>::default();
        let opened = Arc::clone(&pulls);
        let api = Router::new().fallback(async move |head: Parts, body: String| {
            if !shows(&head.headers, format!("Bearer {TOKEN}")) || !head.headers.contains_key("user-agent") {
                return (StatusCode::UNAUTHORIZED, Json(json!({ "message": "Bad credentials" })));
            }
            let repository = |name: &str| {
                let (name, url) =
                    (format!("example/{name}"), format!("https://github.com/example/{name}.git"));
                json!({ "full_name": name, "clone_url": url, "private": true, "default_branch": "main" })
            };
            let pull = json!({ "html_url": "https://github.com/example/project/pull/1" });
            let answer = match (head.method.as_str(), head.uri.path()) {
                ("GET", "/user") => json!({ "login": "example", "id": 7, "name": null }),
                ("GET", "/user/repos") => json!([repository("project"), repository("website")]),
                ("GET", "/repos/example/project") => repository("project"),
                ("GET", "/repos/example/project/branches") => json!([{ "name": "main" }, { "name": "next" }]),
                ("GET", "/repos/example/project/pulls") => {
                    opened.lock().iter().map(|_| pull.clone()).collect()
                }
                ("POST", "/repos/example/project/pulls") => {
                    opened.lock().push(serde_json::from_str(&body).unwrap());
                    return (StatusCode::CREATED, Json(pull));
                }
                _ => return (StatusCode::NOT_FOUND, Json(json!({ "message": "Not Found" }))),
            };
            (StatusCode::OK, Json(answer))
        });
        self.ok(&format!("route set api.github.com {}", site::serve(api)));
        pulls
    }

    /// Runs git in the served repository.
    fn upstream(&self, words: &[&str]) -> String {
        let mut git = Command::new("git");
        git.arg("-C").arg(self.path("git/project.git")).args(words).stdout(std::process::Stdio::piped());
        Ran::of(git.spawn().unwrap()).ok()
    }
}

#[test]
fn a_task_goes_from_a_private_repository_to_a_pull_request() {
    let mut roost = Roost::start("gvisor");
    let (model, pulls) =
        (roost.models(), roost.github(&[("add.sh", "echo $(($1 - $2))\n"), (".gitignore", "built\n")]));
    std::fs::write(
        roost.path("setup"),
        "echo $FLAVOUR >> built; until [ -e ~/go ]; do sleep 0.1; done; echo ready",
    )
    .unwrap();
    roost.ok("environment set web --script setup FLAVOUR=mint");
    let opened =
        roost.open(json!({ "repository": "example/project", "environment": "web", "mode": "never" }));
    assert_eq!(opened["folder"], "/home/user/project");
    roost.chat("", "too early").fails(&["cannot clone", "needs GitHub connected"]);

    roost.feed("github connect", &[], "wrong").fails(&["Bad credentials", "hint:"]);
    assert_eq!(roost.feed("github connect", &[], format!("{TOKEN}\n")).ok(), "connected as example");
    assert_eq!(roost.ok("identity"), "example <7+example@users.noreply.github.com>");
    roost.ok("identity Tester tester@roost.invalid");
    let found = roost.http("GET", "github/repositories?q=PROJ", json!(null)).1;
    assert_eq!(
        found,
        json!([{ "name": "example/project", "url": "https://github.com/example/project.git", "private": true, "default_branch": "main" }])
    );
    assert_eq!(
        roost.http("GET", "github/branches?repository=example/project", json!(null)).1,
        json!(["main", "next"])
    );

    // The server is killed during the set-up script, which still runs once.
    roost.post("1", "fix\nedit add.sh echo $(($1 - $2)) => echo $(($1 + $2))\nrun git commit -qam Add; echo $FLAVOUR > new; cat built");
    roost.sh("main", "until [ -e project/built ]; do sleep 0.1; done");
    roost.restart(Signal::KILL);
    roost.sh("main", "touch go");
    assert_eq!(roost.nth_entry("turn_ended", 1)["outcome"], "done");
    assert!(roost.last_reply().ends_with("; mint."), "{}", roost.last_reply());
    assert_eq!(
        [&roost.entries("tool_call")[2]["title"], &roost.entries("tool_result")[2]["output"]],
        ["Set up", "ready\n"]
    );

    let changes = roost.main("GET", "/changes", json!(null));
    assert_eq!(summary(&changes), ["modified add.sh +1 -1", "added new +1 -0"]);
    assert_eq!(
        (&changes["base"], &changes["uncommitted"], &changes["unpushed"]),
        (&json!("main"), &json!(1), &json!(1))
    );
    assert_eq!(roost.sh("main", "git -C project status --short"), "?? new");
    let commit = roost.main("POST", "/commit", json!({ "message": "--amend $(id)" }));
    assert_eq!(roost.http("POST", "conversations/main/commit", json!({ "message": "again" })).0, 409);
    assert_eq!(roost.main("POST", "/push", json!({ "branch": "fix/add" }))["branch"], "fix/add");
    assert_eq!(roost.upstream(&["rev-parse", "fix/add"]), commit["commit"]);
    let log = roost.upstream(&["log", "--format=%an %ce %s", "main..fix/add"]);
    assert_eq!(log, "Tester tester@roost.invalid --amend $(id)\nTester tester@roost.invalid Add");
    for _ in 0..2 {
        let pull = roost.main("POST", "/pull-request", json!({ "title": "Add", "body": "Not subtract." }));
        assert_eq!(pull["url"], "https://github.com/example/project/pull/1");
    }
    assert_eq!(
        *pulls.lock(),
        [json!({ "title": "Add", "body": "Not subtract.", "head": "fix/add", "base": "main" })]
    );

    roost.sh("main", "cd project; git checkout -qB main");
    let (status, refusal) = roost.http("POST", "conversations/main/pull-request", json!({ "title": "Add" }));
    assert!(status == 409 && refusal["message"].as_str().unwrap().contains("on main itself"), "{refusal}");
    assert_eq!(roost.upstream(&["rev-list", "--count", "main"]), "1");

    // The stand-in serves the same repository under any owner, but the token is lent for one.
    assert_ne!(
        roost.try_sh("main", "GIT_TERMINAL_PROMPT=0 git ls-remote https://github.com/other/project.git").code,
        0
    );
    roost.ok("sleep main");
    assert!(
        !holds(&roost.folder("main"), TOKEN)
            && !holds(&roost.home.join("server"), TOKEN)
            && !model.last().contains(TOKEN)
    );
    roost.ok("github disconnect");
    assert_eq!(roost.http("POST", "conversations/main/push", json!({})).0, 409);
}

#[test]
fn any_url_is_cloned_and_a_set_up_may_fail_or_be_stopped() {
    let roost = Roost::with_computer("gvisor");
    let model = roost.models();
    roost.ok(&format!(
        "route set git.test {}",
        site::serve(site::git(&roost.path("git"), &[("file", "1\n")]))
    ));
    roost.upstream(&["branch", "next", "main"]);
    let task = "--computer a --repository https://git.test/team/project.git";
    roost.chat(&format!("{task} --name lost --branch none"), "hi").fails(&["cannot clone", "none"]);

    roost.http("PUT", "environments/e", json!({ "script": "sleep 1000" }));
    let open = json!({ "computer": "a", "repository": "git.test/team/project.git", "branch": "next", "environment": "e" });
    assert_eq!(roost.open(open)["folder"], "/home/user/project-2");
    roost.post("1", "slow");
    roost.sh("a", "until pgrep -f 'slee[p] 1000$'; do sleep 0.1; done");
    roost.main("POST", "/stop", json!(null));
    assert_eq!(roost.nth_entry("turn_ended", 0)["outcome"], "stopped");
    roost.sh("a", "while pgrep -f 'slee[p] 1000$'; do sleep 0.1; done");

    roost.http("PUT", "environments/e", json!({ "script": "echo no such tool; false\necho unreached" }));
    assert!(
        roost.chat("--yes", "go on\nrun echo 2 > file; git commit -qam Two").ok().contains("Told: go on.")
    );
    assert!(model.last().contains("It failed: no such tool</roost>"));
    let branch = roost.main("POST", "/push", json!({}))["branch"].as_str().unwrap().to_owned();
    assert!(branch.starts_with("roost/main-") && roost.upstream(&["show", &format!("{branch}:file")]) == "2");
    let changes = roost.main("GET", "/changes", json!(null));
    assert_eq!(
        (summary(&changes).len(), &changes["base"], &changes["unpushed"]),
        (1, &json!("next"), &json!(0))
    );
}
