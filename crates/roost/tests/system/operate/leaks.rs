//! Mixed work, again and again, after which the host holds no more than it did.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{Client, answer, text};
use crate::support::host::{entries, status};
use crate::support::model::KEY;
use crate::support::{Roost, eventually};

/// Caches and pools of connections have filled by then.
const WARMING_ROUNDS: usize = 5;
/// What each process may gain, in KiB. An allocator keeps some of what a burst took.
const MEMORY_SLACK: u64 = 16 << 10;
/// The database opens its readers as it needs them.
const DESCRIPTOR_SLACK: u64 = 8;

fn round(roost: &Roost, owner: &Client, number: usize) {
    let name = format!("work-{number}");
    roost.ok(&format!("create {name}"));
    roost.sh(&name, "head -c 5M /dev/urandom >noise; curl -s https://denied.test || true");
    roost.ok(&format!("cp {name}:noise noise"));
    for step in
        ["checkpoint NAME before", "sleep NAME", "fork NAME copy", "rollback NAME before", "stop NAME"]
    {
        roost.ok(&step.replace("NAME", &name));
    }
    roost.chat(&format!("--agent claude --computer copy --name {name} --yes"), "run wc -c noise").ok();
    roost.chat(&format!("--agent assistant --name errand-{number}"), "run tools schedule list").ok();
    owner.ok("PUT /v1/notes/note", json!({ "path": format!("notes/{name}.md"), "text": "# Done" }));

    let volume = text(&owner.ok("POST /volumes", json!({ "name": name }))["volumeID"]);
    let new = json!({ "templateID": "base", "volumeMounts": [{ "name": name, "path": "/mnt/data" }] });
    let sandbox = text(&owner.ok("POST /sandboxes", new)["sandboxID"]);
    owner.ok(&format!("POST /sandboxes/{sandbox}/pause"), json!({}));
    owner.ok(&format!("POST /sandboxes/{sandbox}/connect"), json!({ "timeout": 60 }));
    // A client that hangs up on a stream.
    assert_eq!(answer(owner.request("GET /v1/events")).0, 200);
    owner.get("/metrics");
    for path in [
        format!("/sandboxes/{sandbox}"),
        format!("/volumes/{volume}"),
        format!("/v1/conversations/{name}"),
        format!("/v1/conversations/errand-{number}"),
        format!("/v1/computers/{name}"),
        "/v1/computers/copy".into(),
    ] {
        owner.ok(&format!("DELETE {path}"), json!({}));
    }
}

fn descendants(pid: u32) -> Vec<u32> {
    let tasks = entries(Path::new(&format!("/proc/{pid}/task")));
    let children: String =
        tasks.iter().filter_map(|task| fs::read_to_string(task.join("children")).ok()).collect();
    children.split_whitespace().flat_map(|child| descendants(child.parse().unwrap())).chain([pid]).collect()
}

fn tasks(roost: &Roost) -> u64 {
    let metrics = answer(roost.owners_client().request("GET /metrics")).1;
    let count = metrics.lines().find_map(|line| line.strip_prefix("roost_tasks "));
    count.unwrap().parse::<f64>().unwrap() as u64
}

/// Each count, with how much it may grow.
fn holdings(roost: &Roost) -> BTreeMap<String, (u64, u64)> {
    let (all, mut held, mut namespaces) = (descendants(roost.pid()), BTreeMap::new(), BTreeSet::new());
    for pid in &all {
        let file = |name: &str| Path::new("/proc").join(pid.to_string()).join(name);
        let links = |folder| entries(&file(folder)).into_iter().filter_map(|link| fs::read_link(link).ok());
        // A descriptor keeps a namespace as well as a process does.
        let is_namespace = |to: &std::path::PathBuf| {
            ["net:", "mnt:", "pid:", "user:"].iter().any(|kind| to.to_string_lossy().starts_with(kind))
        };
        namespaces.extend(links("ns").chain(links("fd")).filter(is_namespace));
        let line = fs::read_to_string(file("cmdline")).unwrap_or_default();
        let role = ["server", "gateway"].into_iter().find(|role| line.contains(&format!("service\0{role}")));
        let Some(role) = role.or((*pid == roost.pid()).then_some("node")) else { continue };
        let mounts = fs::read_to_string(file("mounts")).unwrap();
        let is_own = |mount: &&str| role != "node" || mount.contains(roost.home.to_str().unwrap());
        let memory = status(*pid, "RssAnon:").trim_end_matches(" kB").parse().unwrap();
        held.insert(format!("{role}'s mounts"), (mounts.lines().filter(is_own).count() as u64, 0));
        held.insert(format!("{role}'s descriptors"), (links("fd").count() as u64, DESCRIPTOR_SLACK));
        held.insert(format!("{role}'s KiB"), (memory, MEMORY_SLACK));
    }
    held.insert("server's tasks".into(), (tasks(roost), DESCRIPTOR_SLACK));
    held.insert("processes".into(), (all.len() as u64, 0));
    held.insert("namespaces".into(), (namespaces.len() as u64, 0));
    held
}

/// Work goes on in the background for a moment, such as preparing an image of the memory.
fn settle(roost: &Roost, owner: &Client) {
    eventually("only the node, the server and the gateway are left", || {
        let is_quiet =
            owner.get("/v1/memory/computers")["is_preparing"] == false && roost.folders().is_empty();
        (is_quiet && descendants(roost.pid()).len() == 3).then_some(())
    });
    roost.assert_nothing_left_behind();
}

#[test]
#[ignore = "it takes an hour, or ROOST_SOAK_MINUTES"]
fn mixed_work_leaks_nothing() {
    let minutes: u64 = std::env::var("ROOST_SOAK_MINUTES").map_or(60, |minutes| minutes.parse().unwrap());
    let roost = Roost::start("gvisor");
    let (owner, _model) = (roost.owners_client(), roost.model(KEY));
    roost.ok("network --cap 1000000");
    (0..WARMING_ROUNDS).for_each(|number| round(&roost, &owner, number));
    settle(&roost, &owner);
    let (before, started) = (holdings(&roost), Instant::now());
    let rounds = (WARMING_ROUNDS..).take_while(|_| started.elapsed() < Duration::from_secs(60 * minutes));
    let rounds = rounds.map(|number| round(&roost, &owner, number)).count();
    settle(&roost, &owner);
    let after = holdings(&roost);
    println!("after {rounds} rounds in {minutes} minutes:");
    after.iter().for_each(|(what, (count, _))| println!("{what}: {} -> {count}", before[what].0));
    let grown: Vec<_> =
        after.iter().filter(|(what, (count, slack))| *count > before[*what].0 + slack).collect();
    assert!(grown.is_empty(), "{grown:?}");
}
