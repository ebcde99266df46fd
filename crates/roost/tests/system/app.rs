//! The web app in Chromium. Each test here starts a server, and runs one file of `web/tests` against it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use axum::Router;
use axum::http::HeaderMap;
use axum::routing::get;
use serde::Deserialize;

use crate::assistant::errand::desk::Desk;
use crate::assistant::errand::servers::PASSWORD;
use crate::chat::github::TOKEN;
use crate::connections::provide;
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

fn docs() -> Router {
    let private = async |headers: HeaderMap| match headers.get("authorization") {
        Some(given) if given == "Bearer made-up-token" => "the private docs",
        _ => "who is asking?",
    };
    Router::new().route("/", get("the docs")).route("/private", get(private))
}

/// With models, GitHub and a site.
fn furnished() -> Roost {
    let roost = Roost::start("gvisor");
    let project: Project =
        serde_json::from_value(read_json(&web().join("tests/support/project.json"))).unwrap();
    let model = roost.models();
    for (prompt, lines) in &project.scripts {
        model.script(prompt, &lines.join("\n"));
    }
    let files: Vec<_> = project.files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    roost.github(&files);
    roost.feed("github connect", &[], TOKEN).ok();
    roost.ok(&format!("route set docs.example.com {}", site::serve(docs())));
    roost
}

pub fn browse(roost: &Roost, file: &str, env: &[(&str, &str)]) {
    let mut node = Command::new("node");
    node.args(["--test-reporter=spec", &format!("tests/{file}.test.js")])
        .current_dir(web())
        .envs([("ROOST_URL", roost.owner("url")), ("ROOST_TOKEN", roost.owner("token"))])
        .env("ROOST_HOME", &roost.home)
        .env("ROOST_DATABASE", roost.database.as_deref().unwrap_or_default())
        .env("PSQL", roost_outside::loopback::program("psql"))
        .env("ROOST", PROGRAM)
        .env("GITHUB_TOKEN", TOKEN)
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
#[ignore = "the same screens as with Claude Code; run by scripts/soak"]
fn a_task_with_codex() {
    browse(&furnished(), "task", &[("AGENT", "codex")]);
}

#[test]
#[ignore = "the same screens as with Claude Code; run by scripts/soak"]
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
fn memory_is_read_corrected_and_forgotten() {
    browse(&Roost::start("gvisor"), "memory", &[]);
}

#[test]
fn the_assistant_its_connections_and_other_users() {
    let desk = Desk::new(&[]);
    desk.roost.ok("connections rm mail");
    let scripts: BTreeMap<String, Vec<String>> =
        serde_json::from_value(read_json(&web().join("tests/support/errand.json"))).unwrap();
    scripts.iter().for_each(|(prompt, lines)| desk.model.script(prompt, &lines.join("\n")));
    let (_, tracker) = provide(&desk.roost, &["tracker.test"]);
    browse(&desk.roost, "assistant", &[("MAIL_PASSWORD", PASSWORD), ("TRACKER", &tracker)]);
    let sent = desk.mailpit.caught();
    assert_eq!(sent.iter().map(|mail| &mail["Subject"]).collect::<Vec<_>>(), ["Landing in Lisbon"]);
}

#[test]
fn the_vault_and_a_request_for_a_login() {
    let roost = Roost::start("gvisor");
    roost.models();
    browse(&roost, "vault", &[]);
}

#[test]
#[ignore = "saves a template of Chromium, and runs a second as the phone; run by scripts/soak"]
fn a_browser_is_watched_and_taken_over() {
    let roost = Roost::start("gvisor");
    roost.models();
    browse(&roost, "browser", &[]);
}

#[test]
fn its_types_are_those_of_the_api() {
    let description = Command::new(PROGRAM).arg("openapi").stdout(Stdio::piped()).spawn();
    let mut check = Command::new("npm");
    check.args(["run", "types", "--", "--check"]).current_dir(web());
    let ran = Ran::of(check.stdin(description.unwrap().stdout.unwrap()).spawn().unwrap());
    assert_eq!(ran.code, 0, "they are stale: in web, run `roost openapi | npm run types`");
}
