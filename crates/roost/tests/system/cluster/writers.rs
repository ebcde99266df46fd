//! Clients that write until the run is over, and check what was acknowledged to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::Progress;
use super::rig::Cluster;
use crate::support::host::{entries, processes_of};

impl Progress {
    /// Counts up until the run is over.
    fn rounds(&self, pause_ms: u64) -> impl Iterator<Item = usize> {
        let pause = move |_: &usize| std::thread::sleep(Duration::from_millis(pause_ms));
        (0..).inspect(pause).take_while(|_| !self.is_over.load(SeqCst))
    }
}

/// Sends each message until it is acknowledged, as a phone does. The log must hold each once, in order.
pub fn messages(cluster: &Cluster, progress: &Progress, count: &AtomicUsize) {
    cluster.insist("POST", "conversations", &json!({ "name": "talk", "agent": "assistant" }));
    let send = |round| {
        let message = json!({ "id": format!("message-{round}"), "text": format!("say {round}") });
        cluster.insist("POST", "conversations/talk/messages", &message);
        count.fetch_add(1, SeqCst);
        message["text"].clone()
    };
    let sent: Vec<_> = progress.rounds(2000).map(send).collect();
    let (mut stored, mut after) = (Vec::new(), json!(0));
    loop {
        let page = cluster.insist("GET", &format!("conversations/talk/entries?after={after}"), &Value::Null);
        let Some(last) = page.as_array().unwrap().last() else { break };
        after = last["seq"].clone();
        let messages = page.as_array().unwrap().iter().filter(|entry| entry["type"] == "message");
        stored.extend(messages.map(|entry| entry["text"].clone()));
    }
    assert_eq!(stored, sent);
    println!("{} messages were acknowledged, and each is stored once", sent.len());
}

pub fn notes(cluster: &Cluster, progress: &Progress, count: &AtomicUsize) {
    let save = |round| {
        let note =
            json!({ "path": format!("knowledge/note-{round}.md"), "text": format!("Round {round}.\n") });
        cluster.attempt("PUT", "notes/note", &note)?;
        count.fetch_add(1, SeqCst);
        Some(round)
    };
    let saved: Vec<_> = progress.rounds(2000).filter_map(save).collect();
    cluster.roost(&["memory", "clone", &cluster.folder.join("memory").to_string_lossy()]);
    for round in &saved {
        let text = std::fs::read_to_string(cluster.folder.join(format!("memory/knowledge/note-{round}.md")));
        assert!(text.is_ok_and(|text| text.contains(&format!("Round {round}."))), "note {round} is lost");
    }
    println!("{} commits were acknowledged, and each is in a clone", saved.len());
}

/// Adds lines to a file. One may vanish only when the computer moves, and only if no upload held it.
pub fn disk(cluster: &Cluster, progress: &Progress, count: &AtomicUsize, computer: &str) {
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    // Each line, with when it was written and the fence that was seen before that.
    let mut lines = BTreeMap::<usize, (u64, Value)>::new();
    let (mut uploaded, mut lost, mut last) = (BTreeSet::new(), 0, cluster.whereabouts(computer));
    for round in progress.rounds(1000) {
        let run = json!({ "argv": ["sh", "-c", format!("echo {round} >>log; cat log")] });
        let ran = cluster.attempt("POST", &format!("computers/{computer}/exec"), &run);
        let (written, place) = (now(), cluster.whereabouts(computer));
        if let Some(ran) = ran.filter(|ran| ran["code"] == 0) {
            let read = ran["stdout"].as_str().unwrap().lines().map(|line| line.parse().unwrap());
            let read: BTreeSet<usize> = read.collect();
            assert!(read.is_superset(&uploaded), "{computer} has lost some of {uploaded:?}: {read:?}");
            for (line, (_, fence)) in lines.extract_if(.., |line, _| !read.contains(line)) {
                assert_ne!(fence, place["fence"], "{computer} has lost line {line} without moving");
                lost += 1;
            }
            lines.insert(round, (written, last["fence"].clone()));
            count.fetch_add(1, SeqCst);
        }
        // An upload begins after the one before it is accepted, so it holds all that is older than that.
        if place["fence"] == last["fence"] && place["uploaded_at"] != last["uploaded_at"] {
            let held = |(written, fence): &(u64, Value)| {
                *fence == place["fence"] && Some(*written) < last["uploaded_at"].as_u64()
            };
            uploaded.extend(lines.iter().filter(|(_, line)| held(line)).map(|(line, _)| *line));
        }
        last = place;
    }
    assert!(!uploaded.is_empty());
    let (kept, uploaded, moves) = (lines.len(), uploaded.len(), &last["fence"]);
    println!(
        "{computer} kept {kept} lines, {uploaded} known to be uploaded, and lost {lost} in {moves} moves"
    );
}

/// Looks at the hosts' processes, and takes nobody's word.
pub fn watch_for_twins(cluster: &Cluster, progress: &Progress) {
    let mut most = 0;
    for _ in progress.rounds(500) {
        let homes = entries(&cluster.folder).into_iter().map(|host| host.join("home/node/machines"));
        let id_of = |folder: &std::path::PathBuf| {
            let record: Value =
                serde_json::from_slice(&std::fs::read(folder.join("computer.json")).ok()?).ok()?;
            Some(record["id"].as_str()?.to_owned())
        };
        let mut running = BTreeMap::new();
        for folder in homes.flat_map(|home| entries(&home)) {
            if let Some(id) = id_of(&folder).filter(|_| !processes_of(&folder).is_empty())
                && let Some(other) = running.insert(id, folder.clone())
            {
                assert_eq!(processes_of(&other), [0; 0], "{other:?} and {folder:?} are one computer");
            }
        }
        most = most.max(running.len());
    }
    assert!(most >= super::COMPUTERS.len());
}
