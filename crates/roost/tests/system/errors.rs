//! Mistakes get a cause and a hint, and leave nothing behind.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{PROGRAM, RUNTIME, Ran, Roost, read_json};

#[test]
fn bad_requests_change_nothing() {
    let roost = Roost::with_computer("gvisor");
    for (words, cause) in [
        ("create bad/name", "it holds '/'"),
        ("create _x", "does not start with a letter"),
        (&format!("create {}", "x".repeat(64)), "longer than 63"),
        ("create a", "already a computer named a"),
        ("create b --memory 512", "512 B is not between 256 MiB and 1 TiB"),
        ("create b --memory 1000G", "more than this host's"),
        ("create b --disk 99999T", "is not between"),
        ("create b --cpus 0", "cannot have 0 cpus"),
        ("create b --image nope", "no image named \"nope\""),
        ("exec ghost -- true", "no computer named \"ghost\""),
        ("allow a example.com:ssh", "its port is not a number"),
        ("allow a 0x7f.1", "does not start with a host name"),
        ("route set x.test ftp://127.0.0.1", "does not start with http"),
        ("route set x.test https://127.0.0.1 --ca /etc/passwd", "holds no certificate"),
        ("model set m --api anthropic", "is empty"),
        ("chat --agent nobody hi", "no agent \"nobody\""),
        ("cp one two", "neither side"),
        ("up", "already up"),
    ] {
        roost.run(words).fails(&["error: ", cause, "hint: "]);
    }
    roost.run("create b --memory lots").fails(&["\"lots\" is not a size", "512M"]);
    roost.run("create b --idle soon").fails(&["\"soon\" is not a length of time", "5m"]);
    roost.run("--json rm ghost").fails(&[r#""kind":"not_found""#]);
    assert_eq!([roost.json("route ls"), roost.json("model ls")], [json!([]), json!([])]);
    assert_eq!(roost.json("ls").as_array().unwrap().len(), 1);
    assert_eq!(roost.sh(&roost.field("a", "id"), "hostname"), "a");
    roost.assert_nothing_left_behind();
}

#[test]
fn up_refuses_before_it_writes_anything() {
    let roost = Roost::new("gvisor");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    roost.run(&format!("up --listen {}", taken.local_addr().unwrap())).fails(&[
        "cannot listen",
        "in use",
        "hint:",
        "--listen",
    ]);
    roost.run("ls").fails(&["never been up", "hint:"]);

    // Through its descriptor, since another user may not be able to enter the build folder.
    let mut as_nobody = Command::new("/proc/self/fd/0");
    as_nobody
        .arg("up")
        .env("ROOST_HOME", &roost.home)
        .current_dir("/")
        .uid(65534)
        .gid(65534)
        .stdin(fs::File::open(PROGRAM).unwrap());
    Ran::of(as_nobody.stderr(Stdio::piped()).spawn().unwrap()).fails(&[
        "needs root",
        "hint:",
        "sudo roost up",
    ]);
    assert!(!roost.home.exists());

    roost.configure("pool = 1\nlisten_on = 'x'");
    roost.run("up").fails(&["roost.toml", "listen_on", "line"]);
    assert_eq!(fs::read_dir(&roost.home).unwrap().count(), 1);
}

#[test]
fn the_api_wants_the_key_that_env_prints() {
    let mut roost = Roost::start("gvisor");
    let url = roost.owner("url");
    for key in ["", "roost_wrong"] {
        let refused = RUNTIME
            .block_on(reqwest::Client::new().get(format!("{url}v1/computers")).bearer_auth(key).send());
        assert_eq!(refused.unwrap().status(), 401);
    }
    assert_eq!(roost.http("POST", "computers", json!({ "name": 5 })).1["kind"], "invalid");
    let env = roost.json("env");
    assert!(roost.ok("env").contains(&format!("export ROOST_TOKEN={}\n", roost.owner("token"))[..50]));
    roost.env =
        ["ROOST_URL", "ROOST_TOKEN"].map(|name| (name, env[name].as_str().unwrap().to_owned())).to_vec();
    roost.env.push(("ROOST_HOME", "/nonexistent".into()));
    assert_eq!(roost.json("ls"), json!([]));
    roost.env.clear();
}

#[test]
fn a_home_of_a_newer_release_is_refused_untouched() {
    let mut roost = Roost::with_computer("gvisor");
    roost.signal(Signal::TERM);
    let path = roost.folder("a").join("computer.json");
    let mut record = read_json(&path);
    record["format"] = json!(99);
    fs::write(&path, record.to_string()).unwrap();
    roost.run("up --listen 127.0.0.1:0").fails(&["format 99", "hint:"]);
    assert_eq!(read_json(&path), record);
}

#[test]
fn doctor_and_auto_agree_on_what_boots() {
    let roost = Roost::start("auto");
    let findings = roost.json("doctor");
    let working: Vec<_> = findings
        .as_array()
        .unwrap()
        .iter()
        .filter(|found| found["works"] == true)
        .map(|found| &found["backend"])
        .collect();
    assert!(working.ends_with(&[&json!("gvisor"), &json!("qemu")]), "{findings}");
    assert!(findings[0]["works"] == true || findings[0]["hint"].is_string(), "{findings}");
    assert_eq!(&roost.json("create a")["backend"], working[0]);
}

#[test]
fn bench_reports_roost_beside_its_peer() {
    let rows = Roost::new("gvisor").json("bench create exec wake --backend gvisor --rounds 1");
    let peers: Vec<_> = rows.as_array().unwrap().iter().map(|row| row["peer"].as_str().unwrap()).collect();
    assert_eq!(peers, ["runsc run", "runsc exec", "bare restore"]);
    let figure = |name: &str| rows[0][name].as_f64().unwrap();
    assert!((figure("ratio") - figure("peer_value") / figure("roost")).abs() < 1e-6);
}
