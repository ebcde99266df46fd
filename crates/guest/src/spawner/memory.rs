//! An out-of-memory killer for gVisor, which has none: at the host's limit the whole sandbox dies.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::process::Signal;

/// Faster than any program can touch new memory, in bytes a millisecond.
const FASTEST: u64 = 2 << 20;

static KILLS: AtomicU64 = AtomicU64::new(0);

pub fn kills() -> u64 {
    KILLS.load(Ordering::Relaxed)
}

/// Looks only as often as the free memory could run out, so an idle computer wakes once a second.
pub async fn watch() {
    let free = || rustix::system::sysinfo().freeram as u64;
    loop {
        if free() == 0
            && let Some(largest) = super::tree::all().into_iter().max_by_key(|process| process.resident)
        {
            KILLS.fetch_add(1, Ordering::Relaxed);
            let _ = rustix::process::kill_process(largest.pid, Signal::KILL);
            // Its memory comes back some time after it is gone, and no other need die meanwhile.
            for _ in (0..200).take_while(|_| free() == 0) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        tokio::time::sleep(Duration::from_millis((free() / FASTEST).max(20))).await;
    }
}
