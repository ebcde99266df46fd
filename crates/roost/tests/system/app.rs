//! The web app in Chromium. Each test here starts a server, and runs one file of `web/tests` against it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use axum::http::HeaderMap;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use crate::support::{PROGRAM, Ran, Roost, read_json, site};

/// The repository that tasks work on, and what the model does about some prompts for it.
#[derive(Deserialize)]
struct Project {
    files: BTreeMap<String, String>,
    scripts: BTreeMap<String, Vec<String>>,
}

fn web() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../web")
}

fn github() -> Router {
    let url = "https://github.com/example/project";
    let user = json!({ "id": 1, "login": "example", "name": "Owner", "email": "owner@roost.invalid" });
    let project = json!({
        "full_name": "example/project", "clone_url": format!("{url}.git"), "private": true, "default_branch": "main",
    });
    Router::new()
        .route("/user", get(Json(user)))
        .route("/user/repos", get(Json(json!([project]))))
        .route("/repos/example/project", get(Json(project)))
        .route("/repos/example/project/branches", get(Json(json!([{ "name": "main" }, { "name": "next" }]))))
        .route(
            "/repos/example/project/pulls",
            post(Json(json!({ "html_url": format!("{url}/pull/1") }))).get(Json(json!([]))),
        )
}

fn docs() -> Router {
    let private = async |headers: HeaderMap| match headers.get("authorization") {
        Some(given) if given == "Bearer made-up-token" => "the private docs",
        _ => "who is asking?",
    };
    Router::new().route("/", get("the docs")).route("/private", get(private))
}

/// With models, a git host and a site.
fn furnished() -> Roost {
    let roost = Roost::start("gvisor");
    let project: Project =
        serde_json::from_value(read_json(&web().join("tests/support/project.json"))).unwrap();
    let model = roost.models();
    for (prompt, lines) in &project.scripts {
        model.script(prompt, &lines.join("\n"));
    }
    let files: Vec<_> = project.files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let git = site::git(&roost.path("git"), &files);
    for (host, router) in [("github.com", git), ("api.github.com", github()), ("docs.example.com", docs())] {
        roost.ok(&format!("route set {host} {}", site::serve(router)));
    }
    roost
}

fn browse(roost: &Roost, file: &str, env: &[(&str, &str)]) {
    let mut node = Command::new("node");
    node.args(["--test-reporter=spec", &format!("tests/{file}.test.js")])
        .current_dir(web())
        .envs([("ROOST_URL", roost.owner("url")), ("ROOST_TOKEN", roost.owner("token"))])
        .env("ROOST_HOME", &roost.home)
        .env("GITHUB_TOKEN", "github_pat_made_up")
        .envs(env.to_owned());
    let ran = Ran::of(node.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    println!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(ran.code, 0, "web/tests/{file}.test.js failed");
}

#[test]
fn a_task_with_claude_code() {
    browse(&furnished(), "task", &[("AGENT", "claude")]);
}

#[test]
fn a_task_with_codex() {
    browse(&furnished(), "task", &[("AGENT", "codex")]);
}

#[test]
fn a_task_with_opencode() {
    browse(&furnished(), "task", &[("AGENT", "opencode")]);
}

#[test]
fn the_screens_of_tasks() {
    browse(&furnished(), "screens", &[]);
}

#[test]
fn a_computer_and_the_settings() {
    browse(&furnished(), "computer", &[]);
}

#[test]
fn hostile_text_and_strangers_get_nowhere() {
    browse(&furnished(), "guards", &[]);
}

#[test]
fn long_conversations_and_replies() {
    browse(&furnished(), "long", &[]);
}

#[test]
fn getting_in_and_installing() {
    let roost = Roost::start("gvisor");
    roost.ok(&format!("route set push.example.com {}", site::serve(Router::new())));
    browse(&roost, "install", &[]);
}

#[test]
fn its_types_are_those_of_the_api() {
    let description = Command::new(PROGRAM).arg("openapi").stdout(Stdio::piped()).spawn();
    let mut check = Command::new("npm");
    check.args(["run", "types", "--", "--check"]).current_dir(web());
    let ran = Ran::of(check.stdin(description.unwrap().stdout.unwrap()).spawn().unwrap());
    assert_eq!(ran.code, 0, "they are stale: in web, run `roost openapi | npm run types`");
}
