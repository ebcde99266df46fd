//! Limits on how often each caller may do a thing.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Beyond this many callers that are behind, new ones share one allowance.
const MAX_CALLERS: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Rate {
    /// How many may come at once.
    pub burst: u32,
    /// How long it takes to earn one back.
    pub every: Duration,
}

pub struct Rates<K> {
    rate: Rate,
    callers: Mutex<Callers<K>>,
}

struct Callers<K> {
    /// When each has its whole burst again.
    rested_at: HashMap<Option<K>, Instant>,
    swept_at: Instant,
}

impl<K: Hash + Eq> Rates<K> {
    pub fn new(rate: Rate) -> Self {
        Self { rate, callers: Mutex::new(Callers { rested_at: HashMap::new(), swept_at: Instant::now() }) }
    }

    /// Counts one, or else says how long to wait.
    pub fn take(&self, caller: K, now: Instant) -> Result<(), Duration> {
        let (Rate { burst, every }, mut callers) = (self.rate, self.callers.lock());
        if now > callers.swept_at + every * burst {
            callers.rested_at.retain(|_, rested_at| *rested_at > now);
            callers.swept_at = now;
        }
        let (all, caller) = (&mut callers.rested_at, Some(caller));
        let caller = if all.len() < MAX_CALLERS || all.contains_key(&caller) { caller } else { None };
        let rested_at = all.entry(caller).or_insert(now);
        let next = (*rested_at).max(now) + every;
        match next.saturating_duration_since(now + every * burst) {
            Duration::ZERO => *rested_at = next,
            wait => return Err(wait),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn each_caller_has_a_burst_and_earns_it_back() {
        let (rates, now) = (Rates::new(Rate { burst: 3, every: SECOND }), Instant::now());
        let taken = |caller, at| (0..10).filter(|_| rates.take(caller, at).is_ok()).count();
        assert_eq!([taken('a', now), taken('b', now)], [3, 3]);
        assert_eq!(rates.take('a', now), Err(SECOND));
        assert_eq!([taken('a', now + 2 * SECOND), taken('a', now + 60 * SECOND)], [2, 3]);
    }

    #[test]
    fn a_crowd_takes_bounded_memory_and_is_forgotten() {
        let (rates, now) = (Rates::new(Rate { burst: 3, every: SECOND }), Instant::now());
        let taken = (0..2 * MAX_CALLERS).filter(|caller| rates.take(*caller, now).is_ok()).count();
        assert_eq!(taken, MAX_CALLERS + 3);
        assert_eq!(rates.take(0, now + 4 * SECOND), Ok(()));
        assert_eq!(rates.callers.lock().rested_at.len(), 1);
    }
}
