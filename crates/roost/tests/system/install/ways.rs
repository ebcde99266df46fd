//! Each way to install gives a program that needs nothing of the checkout.

use std::process::Command;

use super::shell;
use crate::support::model::KEY;
use crate::support::{Roost, eventually};

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Changes to the system's folders stay in the test's own, and systemd is out of reach.
const PRIVATE_SYSTEM: &str = r#"
    for folder in /usr /etc /var/lib /var/log; do
        mkdir -p "$PWD"/{upper,work}$folder
        mount -t overlay overlay -o "lowerdir=$folder,upperdir=$PWD/upper$folder,workdir=$PWD/work$folder" $folder
    done
    mount -t tmpfs none /var/lib/roost --mkdir
    mount -t tmpfs none /run/systemd --mkdir
"#;

/// Runs `install` and then `serve` where the checkout is hidden, and `afterwards` once the server is down.
fn journey(roost: &Roost, install: &str, serve: &str, afterwards: &str) {
    let script = format!(
        "{PRIVATE_SYSTEM}\nmount -t tmpfs none {CHECKOUT}\n{install}
        ROOST_OPTIONS='--listen 127.0.0.1:0 --backend gvisor'; eval \"{serve}\"\n{afterwards}"
    );
    let log = std::fs::File::create(roost.path("log")).unwrap();
    let mut command = Command::new("unshare");
    roost.isolate(&mut command).args(["--mount", "bash", "-euo", "pipefail", "-c", &script]);
    let mut installed = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    eventually("it is up", || {
        assert!(installed.try_wait().unwrap().is_none(), "{}", roost.log());
        (roost.run("ls").code == 0).then_some(())
    });

    let _model = roost.model(KEY);
    let reply = roost.chat("--yes", "keep a note\nrun echo kept | tee note").ok();
    assert!(reply.ends_with("Saw: kept."), "{reply}");
    for way in ["sleep", "stop"] {
        roost.ok(&format!("{way} main"));
        let reply = roost.chat("--yes", "read it\nrun cat note").ok();
        assert!(reply.ends_with("Saw: kept."), "{reply}");
    }
    assert!(roost.home.join("roost.toml").exists());
    roost.ok("down");
    assert!(installed.wait().unwrap().success(), "{}", roost.log());
}

#[test]
#[ignore = "packs the program and builds a template; run by scripts/soak"]
fn the_debian_package_runs_an_agent_by_its_unit_and_is_removed_whole() {
    let roost = Roost::new("gvisor");
    let package = shell(&roost, &format!("ROOST_PROGRAM=$0 {CHECKOUT}/scripts/package .")).ok();
    // The tests' npm need not be Debian's.
    let install = format!(
        "dpkg --ignore-depends=npm --install {package}
        systemd-analyze verify --man=no /usr/lib/systemd/system/roost*.service
        test -s /usr/share/man/man1/roost.1.gz -a -s /usr/share/bash-completion/completions/roost"
    );
    let serve = "$(sed -n s/^ExecStart=//p /usr/lib/systemd/system/roost.service)";
    journey(&roost, &install, serve, "dpkg --purge roost; test ! -e /usr/bin/roost -a ! -e /usr/share/roost");
}

#[test]
#[ignore = "makes a release build; run by scripts/soak"]
fn cargo_installs_it_from_a_git_url() {
    let roost = Roost::new("gvisor");
    shell(&roost, &format!("cargo install --locked --root . --git file://$(realpath {CHECKOUT}) roost")).ok();
    journey(&roost, "", "bin/roost up $ROOST_OPTIONS", "");
}
