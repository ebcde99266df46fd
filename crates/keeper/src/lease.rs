//! A node's lease, as a file that says when it ends. Keepers read it themselves, so they stop
//! their computers in time even if the node is dead or frozen.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use rustix::thread::clock_nanosleep_absolute;
use rustix::time::{ClockId, Timespec, clock_gettime};

/// It cannot be set, and goes on while the host is suspended.
const CLOCK: ClockId = ClockId::Boottime;
/// A renewal may also bring the end nearer.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// The time since the host's boot.
pub fn now() -> Duration {
    clock_gettime(CLOCK).try_into().unwrap_or_default()
}

/// One that cannot be read has ended.
pub fn end(lease: &File) -> Duration {
    let mut millis = [0; 8];
    lease
        .read_exact_at(&mut millis, 0)
        .map_or(Duration::ZERO, |()| Duration::from_millis(u64::from_le_bytes(millis)))
}

pub fn set_end(lease: &File, end: Duration) -> io::Result<()> {
    lease.write_all_at(&(end.as_millis() as u64).to_le_bytes(), 0)
}

/// Returns once the lease has ended.
pub fn outlast(lease: &File) {
    while let end = end(lease)
        && now() < end
        && let Ok(end) = Timespec::try_from(end.min(now() + LONGEST_WAIT))
    {
        let _ = clock_nanosleep_absolute(CLOCK, &end);
    }
}
