//! One user's leases, and the requests that wait behind them.
//!
//! The oldest request that fits goes first. So a reader may pass a request that waits for the write lease,
//! but takes nothing from it: the writer frees a place along with the right to write.

use roost_wire::{Error, Kind, Result};

const FOR_PROFILE: usize = 5;
const FOR_USER: usize = 10;
const MAX_WAITING: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wish {
    Write,
    Read,
    /// To write, if nobody does.
    Either,
}

struct Place<T> {
    profile: String,
    wish: Wish,
    /// Whether it writes, once it has been let in.
    writes: Option<bool>,
    item: T,
}

/// The oldest first.
pub struct Queue<T>(Vec<Place<T>>);

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Queue<T> {
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.0.iter().map(|place| &place.item)
    }

    pub fn admitted(&self) -> usize {
        self.0.iter().filter(|place| place.writes.is_some()).count()
    }

    pub fn join(&mut self, profile: &str, wish: Wish, item: T) -> Result<()> {
        if self.0.len() - self.admitted() >= MAX_WAITING {
            let cause = format!("{MAX_WAITING} requests already wait for a browser");
            return Err(Error::new(Kind::Exhausted, cause).hint("release the leases that are done with"));
        }
        self.0.push(Place { profile: profile.to_owned(), wish, writes: None, item });
        Ok(())
    }

    pub fn leave(&mut self, is_it: impl Fn(&T) -> bool) {
        self.0.retain(|place| !is_it(&place.item));
    }

    /// Lets in all that now fit, and says of each whether it writes.
    pub fn admit(&mut self, mut let_in: impl FnMut(&T, bool)) {
        for index in 0..self.0.len() {
            if let Some(writes) = self.room_for(&self.0[index]) {
                self.0[index].writes = Some(writes);
                let_in(&self.0[index].item, writes);
            }
        }
    }

    fn room_for(&self, waiting: &Place<T>) -> Option<bool> {
        let holders = || {
            self.0.iter().filter(|place| place.profile == waiting.profile).filter_map(|place| place.writes)
        };
        if waiting.writes.is_some() || self.admitted() >= FOR_USER || holders().count() >= FOR_PROFILE {
            return None;
        }
        match (waiting.wish, holders().any(|writes| writes)) {
            (Wish::Write, true) => None,
            (Wish::Read, _) | (Wish::Either, true) => Some(false),
            (Wish::Write | Wish::Either, false) => Some(true),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admit(queue: &mut Queue<usize>) -> Vec<(usize, bool)> {
        let mut admitted = Vec::new();
        queue.admit(|item, writes| admitted.push((*item, writes)));
        admitted
    }

    #[test]
    fn a_waiting_writer_is_passed_by_readers_and_loses_nothing_by_it() {
        let mut queue = Queue::default();
        for (item, wish) in [Wish::Either, Wish::Write].into_iter().chain([Wish::Either; 6]).enumerate() {
            queue.join("default", wish, item).unwrap();
        }
        assert_eq!(admit(&mut queue), [(0, true), (2, false), (3, false), (4, false), (5, false)]);
        queue.leave(|item| *item == 0);
        assert_eq!(admit(&mut queue), [(1, true)]);
        queue.leave(|item| *item == 1);
        assert_eq!(admit(&mut queue), [(6, true)]);
    }

    #[test]
    fn whatever_comes_and_goes_the_limits_hold_and_every_request_is_served() {
        let mut seed = 7_u64;
        let mut below = |bound: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % bound
        };
        let (mut queue, mut held) = (Queue::default(), Vec::new());
        let (mut asked, mut served, mut most) = (Vec::new(), 0, 0);
        while served < 2000 {
            if asked.len() < 2000 && asked.len() - served < MAX_WAITING && below(5) < 3 {
                let (profile, wish) =
                    (["a", "b", "c"][below(3)], [Wish::Write, Wish::Read, Wish::Either][below(3)]);
                queue.join(profile, wish, asked.len()).unwrap();
                asked.push((profile, wish));
            } else if held.is_empty() {
                assert_eq!(served, asked.len(), "a request waits while no lease is held");
            } else {
                let (gone, _) = held.swap_remove(below(held.len()));
                queue.leave(|item| *item == gone);
            }
            for (item, writes) in admit(&mut queue) {
                assert_ne!(asked[item].1, if writes { Wish::Read } else { Wish::Write });
                held.push((item, writes));
                served += 1;
            }
            for profile in ["a", "b", "c"] {
                let its = || held.iter().filter(|(item, _)| asked[*item].0 == profile);
                assert!(its().count() <= FOR_PROFILE && its().filter(|(_, writes)| *writes).count() <= 1);
            }
            most = most.max(held.len());
        }
        assert_eq!(most, FOR_USER);
    }

    #[test]
    fn too_long_a_queue_is_refused() {
        let mut queue = Queue::default();
        (0..MAX_WAITING).for_each(|item| queue.join("default", Wish::Write, item).unwrap());
        assert_eq!(queue.join("default", Wish::Read, 0).unwrap_err().kind, Kind::Exhausted);
    }
}
