//! Templates, forks and checkpoints.

use std::collections::HashSet;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::host::processes_of;
use crate::support::{Roost, eventually, scaled};

on_each_backend! {
    slow copies_of_a_template_share_no_randomness,
    slow the_next_computer_of_an_unusual_size_is_staged,
    a_fork_has_the_processes_and_a_life_of_its_own,
    slow a_rollback_restores_memory_and_disk_together,
}

fn copies_of_a_template_share_no_randomness(backend: &'static str) {
    let (roost, count) = (Roost::start_with(backend, "pool = 1"), scaled(3, 8));
    let mut seen = HashSet::new();
    for number in 0..count {
        roost.ok(&format!("create c{number}"));
        let script =
            "od -An -N16 -tx8 /dev/urandom; echo $SRANDOM $RANDOM; hostname; sudo cat /run/roost/token";
        seen.extend(roost.sh(&format!("c{number}"), script).lines().map(str::to_owned));
        roost.ok(&format!("rm c{number}"));
    }
    assert_eq!(seen.len(), 4 * count, "{seen:?}");
}

fn the_next_computer_of_an_unusual_size_is_staged(backend: &'static str) {
    let mut roost = Roost::start_with(backend, "pool = 1");
    let pooled = roost.folders();
    // Nobody's, and with only its keeper running. Firecracker's process is there too, as in the pool.
    let staged = |roost: &Roost| {
        let count = 1 + usize::from(backend == "firecracker");
        let is_staged = |folder: &std::path::PathBuf| {
            let is_owned = folder.join("computer.json").exists();
            !is_owned && !pooled.contains(folder) && processes_of(folder).len() == count
        };
        eventually("a machine is staged, and stays so", || {
            let found = roost.folders().into_iter().find(is_staged)?;
            std::thread::sleep(std::time::Duration::from_secs(1));
            Some(found).filter(is_staged)
        })
    };
    roost.ok("create a --memory 512M");
    let ahead = staged(&roost);
    roost.ok("create b --memory 512M");
    assert_eq!(roost.folder("b"), ahead);

    // One whose jail has ended is passed over.
    let spoiled = staged(&roost);
    for pid in processes_of(&spoiled) {
        let _ = kill_process(Pid::from_raw(pid as i32).unwrap(), Signal::KILL);
    }
    roost.ok("create c --memory 512M");
    let script = "hostname; od -An -N16 -tx8 /dev/urandom; sudo cat /run/roost/token";
    let said = ["a", "b", "c"].map(|name| roost.sh(name, script)).join("\n");
    assert_eq!(said.lines().collect::<HashSet<_>>().len(), 9, "{said}");

    staged(&roost);
    roost.configure("pool = 0");
    roost.restart(Signal::KILL);
    assert_eq!(roost.sh("b", "hostname"), "b");
    roost.assert_nothing_left_behind();
}

/// A process whose memory holds a count, which each question raises.
fn start_counter(roost: &Roost) -> impl Fn(&str) -> String {
    roost.sh("a", "mkdir /dev/shm/c");
    roost.background(
        "a",
        "cd /dev/shm/c; while sleep 0.1; do if [ -e ask ]; then rm ask; echo $((++count)) > answer; fi; done",
    );
    |name| {
        roost.sh(
            name,
            "cd /dev/shm/c; rm -f answer; touch ask; until [ -s answer ]; do sleep 0.1; done; cat answer",
        )
    }
}

fn a_fork_has_the_processes_and_a_life_of_its_own(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    let count = start_counter(&roost);
    assert_eq!(count("a"), "1");
    roost.ok("allow a kept.test");
    roost.sh("a", "echo before > file");
    let names: Vec<_> = (0..scaled(2, 20)).map(|number| format!("f{number}")).collect();
    assert_eq!(roost.json(&format!("fork a {}", names.join(" "))).as_array().unwrap().len(), names.len());

    let mut identities = HashSet::new();
    for name in names.iter().map(String::as_str).chain(["a"]) {
        assert_eq!(count(name), "2");
        assert_eq!(roost.sh(name, "hostname >> file; cat file"), format!("before\n{name}"));
        identities.extend(
            roost
                .sh(name, "od -An -N16 -tx8 /dev/urandom; sudo cat /run/roost/token")
                .lines()
                .map(str::to_owned),
        );
    }
    assert_eq!(identities.len(), 2 * (names.len() + 1));
    assert_eq!(roost.json("show f0")["network"]["allow"][0], "kept.test");
    roost.run("fork a new f0").fails(&["already a computer named f0"]);
    roost.ok("rm a");
    roost.ok("sleep f0");
    assert_eq!(count("f0"), "3");
    roost.assert_nothing_left_behind();
}

fn a_rollback_restores_memory_and_disk_together(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    let count = start_counter(&roost);
    roost.sh("a", "echo early > file");
    assert_eq!(count("a"), "1");
    roost.ok("checkpoint a early");
    assert_eq!(count("a"), "2");
    roost.ok("checkpoint a late");
    for rest in ["wake a", "sleep a", "stop a"] {
        roost.sh("a", "echo spoiled > file");
        roost.ok(rest);
        roost.ok("rollback a early");
        assert_eq!((count("a"), roost.sh("a", "cat file")), ("2".into(), "early".into()), "after `{rest}`");
    }
    roost.ok("rollback a late");
    assert_eq!(count("a"), "3");
    roost.run("checkpoint a early").fails(&["already has"]);
    roost.run("rollback a ../early").fails(&["no checkpoint", "early, late"]);
    roost.assert_nothing_left_behind();
}
