//! Kills the largest process when the tenant's memory runs out.
//!
//! gVisor has no such killer, and at the host's limit the whole sandbox would die. Linux has one,
//! but without swap it first spends minutes dropping and rereading the code that programs run.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::process::Signal;

/// Faster than any program can touch new memory, in bytes a millisecond.
const FASTEST: u64 = 2 << 20;
/// What is left for the code of running programs.
const LEAST_CACHE: u64 = 32 << 20;

#[derive(Default)]
pub struct Memory {
    cgroup: Option<Cgroup>,
    kills: AtomicU64,
}

pub struct Cgroup {
    pub limit: u64,
    pub stat: File,
    pub events: File,
}

/// The sum of the named counters in a cgroup's file.
fn sum(file: &File, names: &[&str]) -> u64 {
    let mut text = [0; 4096];
    let length = file.read_at(&mut text, 0).unwrap_or(0);
    let counters =
        str::from_utf8(&text[..length]).unwrap_or_default().lines().filter_map(|line| line.split_once(' '));
    counters.filter(|(name, _)| names.contains(name)).filter_map(|(_, count)| count.parse::<u64>().ok()).sum()
}

impl Memory {
    pub fn of(cgroup: Cgroup) -> Self {
        Self { cgroup: Some(cgroup), ..Self::default() }
    }

    /// How many processes have been killed for lack of memory, here or by the kernel.
    pub fn kills(&self) -> u64 {
        self.kills.load(Ordering::Relaxed)
            + self.cgroup.as_ref().map_or(0, |cgroup| sum(&cgroup.events, &["oom_kill"]))
    }

    fn free(&self) -> u64 {
        let Some(cgroup) = &self.cgroup else { return rustix::system::sysinfo().freeram as u64 };
        cgroup
            .limit
            .saturating_sub(LEAST_CACHE + sum(&cgroup.stat, &["anon", "shmem", "pagetables", "kernel_stack"]))
    }

    /// Looks only as often as the free memory could run out, so an idle computer wakes about once a second.
    pub async fn watch(&self) {
        loop {
            if self.free() == 0
                && let all = super::tree::all()
                // When files in memory are what fills it, the small command that removes them must live.
                && all.iter().map(|process| process.resident * 4096).sum::<u64>() > LEAST_CACHE
                && let Some(largest) = all.iter().max_by_key(|process| process.resident)
            {
                self.kills.fetch_add(1, Ordering::Relaxed);
                let _ = rustix::process::kill_process(largest.pid, Signal::KILL);
                // Its memory comes back some time after it is gone, and no other need die meanwhile.
                for _ in (0..200).take_while(|_| self.free() == 0) {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
            tokio::time::sleep(Duration::from_millis((self.free() / FASTEST).max(20))).await;
        }
    }
}
