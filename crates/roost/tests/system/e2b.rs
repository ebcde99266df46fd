//! Programs written for E2B. The tests themselves are in `tests/e2b`, and use its SDKs and CLI.

use rustix::process::Signal;

use crate::support::e2b::Sdk;
use crate::support::{Roost, eventually, scaled};

const SANDBOXES: [&str; 6] = [
    "test_sandboxes.py",
    "test_commands.py",
    "test_files.py",
    "test_network.py",
    "test_async.py",
    "test_node.py",
];

/// Emulation is slow, so only a soak runs everything on a VM.
fn run(backend: &'static str, files: &[&str]) {
    Roost::start(backend).pytest(
        Sdk::Current,
        files,
        scaled(if backend == "gvisor" { "not soak" } else { "vm" }, ""),
    );
}

fn sandboxes_commands_files_and_networks(backend: &'static str) {
    run(backend, &SANDBOXES);
}

on_each_backend!(sandboxes_commands_files_and_networks);

#[test]
fn an_older_sdk_works_too() {
    Roost::start("gvisor").pytest(Sdk::Older, &SANDBOXES, "old");
}

#[test]
fn a_sandbox_keeps_its_tokens_processes_and_deadline_through_a_crash() {
    let mut roost = Roost::start("gvisor");
    let made = roost.python(
        "running, paused, doomed = (Sandbox.create(envs={'KEPT': 'yes'}) for _ in range(3))
paused.pause()
running.files.write('note', 'signed')
print(running.sandbox_id, paused.sandbox_id, doomed.sandbox_id, running.commands.run('cat', stdin=True, background=True, timeout=0).pid, running.download_url('note'))
doomed.set_timeout(2)",
    );
    let [running, paused, doomed, pid, url] = made.split(' ').collect::<Vec<_>>()[..] else {
        panic!("{made}")
    };
    roost.restart(Signal::KILL);
    eventually("the third has timed out", || (roost.run(&format!("show {doomed}")).code != 0).then_some(()));
    let seen = roost.python(&format!(
        "import urllib.request
print(Sandbox.get_info('{paused}').state.value, urllib.request.urlopen('{url}').read().decode())
sandbox = Sandbox.connect('{running}')
cat = sandbox.commands.connect({pid})
sandbox.commands.send_stdin({pid}, 'again')
sandbox.commands.close_stdin({pid})
print(cat.wait().stdout, Sandbox.connect('{paused}').commands.run('echo $KEPT').stdout)"
    ));
    assert_eq!(seen, "paused signed\nagain yes");
}
