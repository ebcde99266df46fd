//! Finding and ending all that a command started, even what has left its session.

use std::collections::HashSet;
use std::fs;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

/// Inherited by descendants, and so marks those whose parents are gone.
pub const TAG: &str = "ROOST_PROCESS";

pub struct Process {
    pub pid: Pid,
    parent: i32,
    session: i32,
    pub resident: u64,
}

/// Every living user process, but for this one and its ancestors.
pub fn all() -> Vec<Process> {
    let spared = [1, std::process::id() as i32, std::os::unix::process::parent_id() as i32];
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.ok()?;
        let pid = entry.file_name().to_str()?.parse().ok().filter(|pid| !spared.contains(pid))?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let (dead, of_kernel) = (fields.first()? == &"Z", fields.get(20)? == &"0");
        let (parent, session, resident) =
            (fields[1].parse().ok()?, fields[3].parse().ok()?, fields.get(21)?.parse().ok()?);
        (!dead && !of_kernel).then_some(Process { pid: Pid::from_raw(pid)?, parent, session, resident })
    };
    fs::read_dir("/proc").into_iter().flatten().filter_map(read).collect()
}

/// Waits, for a few seconds at most, until no process matches.
async fn until(matches: impl Fn(&Process) -> bool) {
    for attempt in 0..75 {
        if !all().iter().any(&matches) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(1 + attempt)).await;
    }
}

pub fn signal_session(leader: Pid, signal: Signal) {
    for process in all().iter().filter(|process| process.session == leader.as_raw_pid()) {
        let _ = kill_process(process.pid, signal);
    }
}

pub async fn kill(root: Pid, tag: Option<&str>) {
    let tag = tag.map(|tag| format!("{TAG}={tag}"));
    let is_tagged = |pid: Pid| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        tag.as_ref()
            .is_some_and(|tag| environment.split(|byte| *byte == 0).any(|pair| pair == tag.as_bytes()))
    };
    // Stopped first and killed together, so that none forks or is orphaned between two looks.
    let mut doomed = HashSet::new();
    loop {
        let known = doomed.len();
        for Process { pid, parent, session, .. } in all() {
            let related =
                session == root.as_raw_pid() || Pid::from_raw(parent).is_some_and(|p| doomed.contains(&p));
            if !doomed.contains(&pid) && (related || is_tagged(pid)) {
                let _ = kill_process(pid, Signal::STOP);
                doomed.insert(pid);
            }
        }
        if doomed.len() == known {
            break;
        }
    }
    for pid in &doomed {
        let _ = kill_process(*pid, Signal::KILL);
    }
    until(|process| doomed.contains(&process.pid)).await;
}

/// Asks every program to end, and gives it time to save its work.
pub async fn end_all() {
    let asked: HashSet<Pid> = all().into_iter().map(|process| process.pid).collect();
    // An interactive shell ignores the first, and a stopped job needs the last.
    for signal in [Signal::TERM, Signal::HUP, Signal::CONT] {
        for pid in &asked {
            let _ = kill_process(*pid, signal);
        }
    }
    until(|process| asked.contains(&process.pid)).await;
}
