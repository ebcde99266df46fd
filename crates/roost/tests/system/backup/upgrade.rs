//! Another build takes over a home.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use roost_wire::guest::PROGRAM as GUEST;
use rustix::process::Signal;

use crate::support::{PROGRAM, Roost};

/// Words of the guest program's, and those of the other build's.
const OLD: &str = "is started by roost, and";
const NEW: &str = "comes from a later build";

on_each_backend! {
    slow an_upgrade_leaves_computers_running_and_able_to_wake,
}

/// It differs in its guest program, and so in its platform disk and templates.
fn other_build(roost: &Roost) -> std::path::PathBuf {
    let (mut program, path) = (fs::read(PROGRAM).unwrap(), roost.path("roost"));
    for place in memchr::memmem::find_iter(&program, OLD).collect::<Vec<_>>() {
        program[place..][..NEW.len()].copy_from_slice(NEW.as_bytes());
    }
    fs::write(path.with_extension("bytes"), program).unwrap();
    // Written by another process, since a fork of this one could hold it open for writing when it is run.
    let mut copy = std::process::Command::new("cp");
    assert!(copy.arg(path.with_extension("bytes")).arg(&path).status().unwrap().success());
    fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    path
}

fn an_upgrade_leaves_computers_running_and_able_to_wake(backend: &'static str) {
    let mut roost = Roost::start(backend);
    let [awake, asleep] = ["awake", "asleep"].map(|name| {
        roost.ok(&format!("create {name}"));
        roost.sh(name, "echo kept > note");
        roost.background(name, "sleep infinity")
    });
    roost.ok("checkpoint awake before");
    roost.ok("sleep asleep");
    let processes = roost.processes("awake");

    roost.program = other_build(&roost);
    roost.restart(Signal::TERM);
    let says = |computer, words| roost.try_sh(computer, &format!("{GUEST} unknown")).fails(&[words]);
    assert_eq!([roost.field("awake", "state"), roost.field("asleep", "state")], ["running", "asleep"]);
    assert!(roost.processes("awake").iter().any(|pid| processes.contains(pid)));
    for (computer, runs) in [("awake", &awake), ("asleep", &asleep)] {
        assert_eq!(roost.sh(computer, &format!("{runs}; cat note")), "kept");
        says(computer, OLD);
    }
    roost.ok("rollback awake before");
    roost.sh("awake", &awake);

    // The new guest program comes with the next cold boot.
    roost.ok("stop asleep");
    assert_eq!(roost.sh("asleep", "cat note"), "kept");
    says("asleep", NEW);
}
