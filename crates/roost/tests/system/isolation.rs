//! What a guest, and its root, cannot reach.

use std::fs;
use std::path::{Path, PathBuf};

use axum::routing::get;

use crate::support::host::{entries, status};
use crate::support::model::KEY;
use crate::support::{Ran, Roost, eventually, scaled, site};

on_each_backend! {
    a_guest_has_its_own_kernel_and_only_the_gateway_for_a_neighbour,
    slow root_cannot_reach_the_guest_program,
    slow root_cannot_starve_the_guest_program,
    slow only_this_boot_s_token_is_honoured,
    each_machine_has_its_own_user_namespaces_and_limits,
}

/// Checks that each script, run by the guest's root, fails.
#[track_caller]
fn assert_refused(roost: &Roost, scripts: &[&str]) {
    let all: String = scripts
        .iter()
        .map(|script| format!("if ({script}) &>/dev/null; then cat <<'END'\n{script}\nEND\nfi\n"))
        .collect();
    assert_eq!(roost.feed("exec a --user root -- bash", &[], all).ok(), "", "these were not refused");
}

fn a_guest_has_its_own_kernel_and_only_the_gateway_for_a_neighbour(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    let identity = "uname -rv; cat /proc/sys/kernel/random/boot_id 2>/dev/null || true";
    let on_host = std::process::Command::new("sh").args(["-c", identity]).output().unwrap().stdout;
    assert_ne!(roost.sh("a", identity), String::from_utf8_lossy(&on_host).trim_end());

    let url = site::serve(axum::Router::new().route("/", get(async || "private")));
    let (port, api_port) =
        (url.rsplit(':').next().unwrap(), roost.owner("url").rsplit(':').next().unwrap().replace('/', ""));
    roost.ok(&format!("route set routed.test {url}"));
    roost.ok("allow a localhost");
    roost.ok("create b");
    roost.background("b", "perl -MIO::Socket::INET -e \"\\$s = IO::Socket::INET->new(Listen => 9, LocalPort => 8000); sleep 3600\"");
    roost.sh("b", "until (: >/dev/tcp/192.0.2.2/8000) 2>/dev/null; do sleep 0.2; done");
    let connects = [
        ("127.0.0.1", port),
        ("192.0.2.1", port),
        ("192.0.2.1", &api_port),
        ("192.0.2.2", "8000"),
        ("192.0.2.1", "8000"),
    ];
    let connects = connects.map(|(address, port)| format!(": >/dev/tcp/{address}/{port}"));
    assert_refused(&roost, &connects.each_ref().map(String::as_str));
    assert_refused(
        &roost,
        &[
            "touch /opt/roost/new",
            "echo >> /opt/roost/platform/.mountpoint",
            "mount -o remount,rw /opt/roost/claude; touch /opt/roost/claude/new",
        ],
    );
    let through_gateway =
        |host: &str| roost.sh("a", &format!("curl -sS --connect-to ::192.0.2.1: https://{host}"));
    assert!(through_gateway("routed.test").contains("routed.test is not allowed"));
    assert!(through_gateway("localhost").contains("private or denied address"));
}

fn root_cannot_reach_the_guest_program(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    let sleeper = roost.background("a", "exec sleep 3600");
    let capability =
        |bit: u32| format!("(( 0x$(awk '/CapBnd/ {{print $2}}' /proc/self/status) >> {bit} & 1 ))");
    assert_refused(
        &roost,
        &[
            ": </proc/1/mem",
            "timeout 9 strace -p 1; [ $? = 124 ]",
            "umount -l /proc; mount -t proc proc /proc; pgrep -f '^(/init|.*roost-guest sandbox)$' ",
            "mknod /tmp/mem c 1 1 && head -c1 /tmp/mem",
            "mknod /tmp/drive b 254 0 && head -c1 /tmp/drive",
            "mkdir -p /tmp/dev && mount -t devtmpfs none /tmp/dev && ls /tmp/dev | grep -E 'vport|vd|mem'",
            "ls /dev | grep -E 'vport|vsock|^vd|mem|kmsg'",
            "head -c1 /proc/kcore",
            "echo '|/bin/true' >/proc/sys/kernel/core_pattern",
            "unshare -pfm --mount-proc sh -c 'echo /x >/proc/sys/kernel/modprobe'",
            "echo h >/proc/sysrq-trigger",
            "perl -e 'syscall(`uname -m` =~ /x86/ ? 175 : 105, 0, 0, 0); exit($!{EPERM} || $!{ENOSYS})'",
            &capability(24),
        ],
    );
    // A user namespace keeps the capability and makes it harmless. gVisor has to go without it.
    assert_eq!(roost.try_sh("a", &capability(19)).code == 0, backend != "gvisor");
    roost.sh("a", &format!("sudo bash -c 'kill -KILL 1; kill -STOP 1; kill -TERM 1' || true; {sleeper}"));
    let pid = sleeper.rsplit(' ').next().unwrap();
    assert!(roost.try_sh("a", &format!("timeout 5 strace -p {pid}")).stderr.contains("attached"));
    let package = "mkdir -p p/DEBIAN p/opt/p; echo installed > p/opt/p/f; \
        printf 'Package: p\nVersion: 1\nArchitecture: all\nMaintainer: test\nDescription: test\n' > p/DEBIAN/control; \
        dpkg-deb -b p >/dev/null; sudo apt-get -qq install ./p.deb &>/dev/null; cat /opt/p/f";
    assert_eq!(roost.sh("a", package), "installed");
}

fn root_cannot_starve_the_guest_program(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    let attempts = [
        "kill -KILL -1",
        "perl -e 'syscall(`uname -m` =~ /x86/ ? 234 : 131, 1, 1, $_) for 19, 9'",
        "renice -n 19 -p 1; prlimit --pid 1 --nofile=0; echo 1000 >/proc/1/oom_score_adj",
        "rm /etc/hosts /etc/group; mkfifo /etc/hosts /etc/group",
        "for i in 1 2 3 4 5 6; do (timeout 5 nice -n -20 sh -c 'while :; do :; done' &); done",
    ];
    for attempt in attempts {
        roost.feed("exec a --user root -- bash", &[], attempt);
        eventually("a command runs", || {
            (roost.run("exec a -- echo alive").stdout == "alive\n").then_some(())
        });
    }
    if backend == "gvisor" || scaled(false, true) {
        // Emulation takes minutes to reach a VM's limit.
        let bomb =
            "while (defined($child = fork)) { $child or sleep 3600, exit } print 'refused'; kill KILL, 0";
        assert_eq!(
            Ran::of(roost.spawn("exec a --user root -- perl -e", &[&format!("$| = 1; {bomb}")])).code,
            137
        );
        eventually("a command runs", || (roost.run("exec a -- pgrep perl").code == 1).then_some(()));
    }
    roost.ok("fork a b");
    assert_eq!((roost.sh("b", "hostname"), roost.field("a", "note")), ("b".into(), String::new()));
}

fn only_this_boot_s_token_is_honoured(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    let model = roost.model(KEY);
    roost.ok("create b");
    let token_of = |name| roost.ok(&format!("exec {name} --user root -- cat /run/roost/token"));
    let ask = |token: &str, path: &str| {
        let request =
            format!("-H 'x-api-key: {token}' -d '{{\"messages\": []}}' https://api.anthropic.com{path}");
        roost.sh("a", &format!("curl -sS -o /dev/null -w '%{{http_code}}' {request}"))
    };
    roost.try_sh("a", "cat /run/roost/token").fails(&["Permission denied"]);
    let first = token_of("a");
    assert_eq!(
        [ask(&first, "/v1/messages"), ask(&first, "/v1/files"), ask(&token_of("b"), "/v1/messages")],
        ["200", "403", "401"]
    );
    roost.ok("stop a");
    assert_eq!(
        [ask(&first, "/v1/messages"), ask(KEY, "/v1/messages"), ask(&token_of("a"), "/v1/messages")],
        ["401", "401", "200"]
    );
    assert_eq!(model.seen.lock().len(), 2);
}

fn each_machine_has_its_own_user_namespaces_and_limits(backend: &'static str) {
    let roost = Roost::with_computer(backend);
    roost.ok("create b");
    let describe = |pid: u32| {
        let namespaces = ["pid", "net", "mnt", "ipc", "uts"]
            .map(|kind| fs::read_link(format!("/proc/{pid}/ns/{kind}")).unwrap().display().to_string());
        [&namespaces[..], &[status(pid, "Uid:")]].concat()
    };
    let workers = |name| {
        // gVisor's own command is gone a moment after the sandbox has started.
        let settled = || {
            Some(roost.processes(name)).filter(|pids| pids.iter().all(|pid| status(*pid, "Name:") != "runsc"))
        };
        eventually("the start is over", settled)
            .into_iter()
            .filter(|pid| status(*pid, "Name:") != "keeper")
            .collect::<Vec<_>>()
    };
    let others = [describe(std::process::id()), describe(workers("b")[0])].concat();
    for pid in workers("a") {
        assert!(describe(pid).iter().all(|own| !others.contains(own)), "{:?} {others:?}", describe(pid));
        assert!(!fs::exists(format!("/proc/{pid}/root{}", roost.home.display())).unwrap_or(false));
    }
    assert_eq!(roost.cgroup_file("a", &["pids.max"]).trim(), "16384");
    assert!(
        roost
            .cgroup_file("a", &["cpu.max", "cpu.cfs_quota_us"])
            .starts_with(&format!("{}00000", roost.json("show a")["cpus"]))
    );
    let share = |computer| {
        let is_cpu =
            |group: &PathBuf| ["cpu.weight", "cpu.shares"].iter().any(|file| group.join(file).exists());
        roost.cgroups(computer).into_iter().find(is_cpu).unwrap().parent().unwrap().to_owned()
    };
    assert!(share("a") == share("b") && share("a").ends_with("roost"), "{:?}", share("a"));
    let memory = roost.json("show a")["memory"].as_u64().unwrap() + (512 << 20);
    assert_eq!(roost.cgroup_file("a", &["memory.max", "memory.limit_in_bytes"]).trim(), memory.to_string());

    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", roost.pid())).unwrap();
    let services: Vec<u32> = children
        .split_whitespace()
        .map(|pid| pid.parse().unwrap())
        .filter(|pid| status(*pid, "Name:") != "keeper")
        .collect();
    assert_eq!(services.len(), 2);
    assert!(
        services
            .iter()
            .all(|pid| !status(*pid, "Uid:").starts_with("0\t")
                && status(*pid, "CapPrm:") == "0000000000000000")
    );
    // Each thread has ids of its own. One that has just ended has no status.
    for thread in services.iter().flat_map(|pid| entries(Path::new(&format!("/proc/{pid}/task")))) {
        let id = thread.file_name().unwrap().to_str().unwrap().parse().unwrap();
        assert!(!status(id, "Uid:").starts_with("0\t"), "{thread:?}");
        assert_eq!(status(id, "CapPrm:").trim_matches('0'), "", "{thread:?}");
    }
}

#[test]
fn garbage_on_the_channel_ends_that_channel_and_nothing_else() {
    let roost = Roost::with_computer("gvisor");
    roost.ok("create b");
    let is_alive = roost.background("a", "sleep 3600");
    let keeper = roost.processes("a").into_iter().find(|pid| status(*pid, "Name:") == "keeper").unwrap();
    for garbage in [vec![0xff; 100], vec![7, 0, 0, 0, 0, 255, 255, 255, 127]] {
        fs::write(format!("/proc/{keeper}/root/run/from-guest"), garbage).unwrap();
        assert_eq!(roost.sh("b", "echo unharmed"), "unharmed");
        roost.sh("a", &is_alive);
    }
}
