//! Admission by memory. roost decides who gives up memory, well before the host's OOM killer would.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use roost_api::computer::{GIB, MIB, Shape, Size};
use roost_wire::{Error, Kind, Result};

use crate::computer::{Handle, Order, State};
use crate::folder::Folder;
use crate::jail::Cgroup;
use crate::service::Node;

/// Faster than guests can touch new memory, in bytes a millisecond.
const FASTEST: i64 = 4 << 20;

/// Memory set aside for a computer until it has started and its use shows.
pub struct Promise<'a>(&'a AtomicU64, u64);

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Ordering::Relaxed);
    }
}

fn meminfo(field: &str) -> u64 {
    let text = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
    let kib = text
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    kib.unwrap_or(0) << 10
}

/// Guests may together be given more memory than the host has, but one alone may not.
pub fn check_fits(shape: Shape) -> Result<()> {
    let total = meminfo("MemTotal:");
    if shape.memory <= total {
        return Ok(());
    }
    Err(Error::invalid(format_args!(
        "a memory size of {} is more than this host's {}",
        Size(shape.memory),
        Size(total)
    ))
    .hint("ask for less with `--memory`"))
}

impl Node {
    /// How much more memory computers may take. Below zero, some must give theirs up.
    pub(crate) fn headroom(&self) -> i64 {
        let kept_for_host = (meminfo("MemTotal:") / 16).clamp(192 * MIB, 4 * GIB);
        let mut headroom = meminfo("MemAvailable:") as i64 - kept_for_host as i64;
        if let Some(limit) = self.host.config.memory_limit {
            let at_rest: HashSet<_> = self
                .computers
                .lock()
                .values()
                .filter(|c| !c.is_awake())
                .map(|c| c.folder.path().to_owned())
                .collect();
            let held: u64 = Folder::all(&self.host.config.root)
                .iter()
                .filter(|folder| !at_rest.contains(folder.path()))
                .map(|folder| Cgroup::memory_held(folder.path()))
                .sum();
            headroom = headroom.min(limit as i64 - held as i64);
        }
        headroom - self.promised.load(Ordering::Relaxed) as i64
    }

    pub(crate) fn memory_size(&self) -> u64 {
        meminfo("MemTotal:").min(self.host.config.memory_limit.unwrap_or(u64::MAX))
    }

    /// Whether the pool may have more machines.
    pub(crate) fn has_room(&self) -> bool {
        self.headroom() > 512 * MIB as i64 && self.host.check_space(0).and(self.host.check_lease()).is_ok()
    }

    pub(crate) async fn admit(&self, memory: u64) -> Result<Promise<'_>> {
        let mut asked = Vec::new();
        while self.headroom() < memory as i64 {
            if !self.relieve(false, &mut asked).await {
                let (wanted, free) = (Size(memory), Size(self.headroom().max(0) as u64));
                let cause = format!(
                    "not enough memory: starting takes {wanted}, {free} is free, and every awake computer is in use"
                );
                return Err(Error::new(Kind::Exhausted, cause)
                    .hint("wait, or put one to sleep with `roost sleep NAME`"));
            }
        }
        self.promised.fetch_add(memory, Ordering::Relaxed);
        Ok(Promise(&self.promised, memory))
    }

    /// Looks only as often as the headroom could be used up. Never returns.
    pub(crate) async fn watch_memory(&self) {
        loop {
            let mut asked = Vec::new();
            while self.headroom() + (self.promised.load(Ordering::Relaxed) as i64) < 0
                && self.relieve(true, &mut asked).await
            {}
            tokio::time::sleep(Duration::from_millis((self.headroom() / FASTEST).clamp(100, 10_000) as u64))
                .await;
        }
    }

    /// Frees memory in the way that costs users least, and says whether there was a way.
    async fn relieve(&self, even_busy: bool, asked: &mut Vec<(String, State)>) -> bool {
        if !self.reserves.lock().is_empty() {
            self.release_reserves(|_| true).await;
            return true;
        }
        if let Some(pool) = self.pool.get().filter(|pool| pool.count() > 0) {
            pool.drain().await;
            return true;
        }
        let key = |computer: &Handle| (computer.view().record.id, computer.state());
        let mut awake = self.all();
        awake.retain(|computer| {
            matches!(computer.state(), State::Running | State::Frozen) && !asked.contains(&key(computer))
        });
        let (frozen, running): (Vec<_>, Vec<_>) =
            awake.into_iter().partition(|computer| computer.state() == State::Frozen);
        let held = |computer: &&Handle| Cgroup::memory_held(computer.folder.path());
        let longest_idle = running
            .iter()
            .filter(|computer| computer.usage().users == 0)
            .min_by_key(|c| c.usage().last_ended);
        let largest_busy = || running.iter().filter(|_| even_busy).max_by_key(held);
        let Some(chosen) = longest_idle.or_else(|| frozen.iter().max_by_key(held)).or_else(largest_busy)
        else {
            return false;
        };
        let (id, state) = key(chosen);
        asked.push((id, state));
        let why = || "the host ran short of memory".to_owned();
        let yielded = chosen.order(Order::Yield(state, why())).await;
        if yielded.is_err() && even_busy {
            let _ = chosen.order(Order::Stop(Some(why()))).await;
        }
        true
    }
}
