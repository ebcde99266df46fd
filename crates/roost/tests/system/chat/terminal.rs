//! `roost chat` on a terminal.

use std::fs::File;
use std::io::{Read, Write};

use axum::Router;
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use crate::support::{Ran, Roost, site};

#[test]
fn approvals_questions_and_requests_are_put_to_the_terminal() {
    let roost = Roost::start("gvisor");
    roost.models();
    roost.ok(&format!("route set wiki.test {}", site::serve(Router::new().fallback(async || "found"))));
    let mut terminal = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::CLOEXEC).unwrap());
    pty::unlockpt(&terminal).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let near = rustix::fs::open(pty::ptsname(&terminal, Vec::new()).unwrap(), flags, Mode::empty()).unwrap();
    let script = "hi\nplan [>] think\nask Which?: red | blue\nrun touch one; echo 1\nrun touch two; echo 2; \
        until curl -sf https://wiki.test; do sleep 0.2; done";
    let chat =
        roost.command("chat", &[script]).stdin(near.try_clone().unwrap()).stderr(near).spawn().unwrap();
    let mut answer = |prompt: &str, typed: &str| {
        let (mut shown, mut byte) = (Vec::new(), [0]);
        while !shown.ends_with(prompt.as_bytes()) {
            terminal.read_exact(&mut byte).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&shown)));
            shown.extend(byte);
        }
        terminal.write_all(typed.as_bytes()).unwrap();
    };
    answer("[>] think", "");
    answer("your own words: ", "2\n");
    // The phone is quicker this time.
    answer("[y/N] ", "");
    roost.decide(&roost.nth_entry("approval", 0), json!({ "allow": true }));
    answer("done\r\nAllow this use of Bash? [y/N] ", "y\n");
    answer("Allow wiki.test? [o]nce, [a]lways, [N]o: ", "");
    assert_eq!(roost.main("GET", "", json!(null))["status"], "needs_you");
    answer("", "a\n");
    let reply = Ran::of(chat).ok();
    assert!(reply.contains("blue") && reply.contains("; 1; 2\nfound"), "{reply}");

    // `--yes` is for tools alone.
    let unattended = roost.chat("--yes", "more\nrun curl -s https://other.test");
    assert!(unattended.stderr.contains("Allow other.test? Answer in the app"), "{unattended:?}");
    assert_eq!(roost.json("requests").as_array().unwrap().len(), 1);
}
