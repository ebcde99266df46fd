//! Every length of time that follows from a node's lease.
//!
//! A leader grants a lease only while its place was confirmed in the last `fresh`, and its successor
//! is elected after that confirmation. So every lease has ended `fresh + lease` after an election.
//! Clocks need not agree. They need only run at nearly the same rate.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
pub struct Timing {
    pub lease: Duration,
}

impl Timing {
    /// Between two signs of life from the leader.
    pub fn beat(self) -> Duration {
        (self.lease / 24).min(SECOND)
    }

    pub fn fresh(self) -> Duration {
        (self.lease / 8).max(SECOND)
    }

    /// After which a leader is replaced, or a link given up.
    pub fn silence(self) -> Duration {
        (self.lease / 4).max(2 * SECOND)
    }

    /// From a grant until the node's computers must have ended, with room for drift and for the kill.
    pub fn tenure(self) -> Duration {
        self.lease + (self.lease / 10).max(2 * SECOND)
    }
}

/// Unlike `Instant`, this goes on while the host is suspended.
pub fn uptime() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}
