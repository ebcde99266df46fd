//! Random requests, failures and crashes, run against a model of the host.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Guest {
    Running,
    Paused,
}

#[derive(Clone, Copy, Debug)]
enum Luck {
    Works,
    /// Fails before doing anything.
    Fails,
    /// Does half, and fails.
    FailsLate,
    /// The node is killed before, or after, the effect.
    Crash(bool),
}

/// The disk is a counter that a running guest advances. A snapshot remembers its value.
#[derive(Debug, Default)]
struct World {
    guest: Option<Guest>,
    disk: u32,
    snapshot: Option<u32>,
    record: Option<State>,
}

impl World {
    fn run(&mut self) {
        self.guest = Some(Guest::Running);
        self.disk += 1;
    }

    fn apply(&mut self, effect: Effect, late: bool) -> Event {
        let needs_guest = matches!(effect, Effect::Resume | Effect::Save | Effect::Copy | Effect::ShutDown);
        if (needs_guest && self.guest.is_none()) || (effect == Effect::Restore && self.snapshot.is_none()) {
            return Event::Failed;
        }
        match effect {
            Effect::Restore => {
                assert_eq!(self.guest, None, "a second machine was started");
                assert_eq!(self.snapshot, Some(self.disk), "a snapshot was resumed over another disk");
                self.run();
            }
            Effect::Create | Effect::Boot | Effect::Resume | Effect::ShutDown => self.run(),
            Effect::Save if late => {
                self.guest = Some(Guest::Paused);
                return Event::Unsaved;
            }
            Effect::Save | Effect::Copy => {
                (self.guest, self.snapshot) = (Some(Guest::Paused), Some(self.disk))
            }
            Effect::Swap => {
                (self.guest, self.disk, self.snapshot) = (None, 1000 + self.disk, Some(1000 + self.disk))
            }
            Effect::Halt => self.guest = None,
            Effect::Discard => (self.guest, self.snapshot) = (None, None),
            Effect::Delete => *self = Self::default(),
        }
        if late { Event::Failed } else { Event::Succeeded }
    }

    /// Returns the settled state, and whether all went well on the way.
    fn drive(
        &mut self,
        mut state: State,
        mut event: Event,
        luck: &mut impl Iterator<Item = Luck>,
    ) -> (State, bool) {
        let mut smooth = true;
        for _ in 0..100 {
            state = decide(state, event).unwrap_or_else(|_| panic!("{event:?} was refused in {state:?}"));
            self.record = state.stored().or(self.record);
            let Some(effect) = state.effect() else { return (state, smooth) };
            // Killing a process does not fail.
            let is_sure = matches!(effect, Effect::Halt | Effect::Discard | Effect::Delete);
            event = match luck.next().unwrap_or(Luck::Works) {
                Luck::Crash(after) => {
                    if after {
                        self.apply(effect, false);
                    }
                    let Some(stored) = self.record else {
                        *self = Self::default();
                        return (State::Removed, false);
                    };
                    state = stored;
                    Event::Recover
                }
                Luck::Fails if !is_sure => Event::Failed,
                luck => self.apply(effect, !is_sure && matches!(luck, Luck::FailsLate)),
            };
            smooth &= event == Event::Succeeded;
        }
        panic!("the computer never settled");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..Default::default() })]

    #[test]
    fn the_settled_state_is_the_real_one(
        requests in prop::collection::vec(prop_oneof![
            30 => prop::sample::select(vec![Event::Wake, Event::Sleep, Event::Stop, Event::Copy, Event::Rollback]),
            6 => prop::sample::select(vec![Event::Died, Event::Disconnected, Event::Recover]),
            1 => Just(Event::Remove),
        ], 0..30),
        luck in prop::collection::vec(prop_oneof![
            6 => Just(Luck::Works),
            1 => Just(Luck::Fails),
            1 => Just(Luck::FailsLate),
            1 => any::<bool>().prop_map(Luck::Crash),
        ], 0..60),
    ) {
        let (mut world, mut state, mut luck) = (World::default(), State::New, luck.into_iter());
        for request in [Event::Wake].into_iter().chain(requests) {
            match request {
                _ if state == State::Removed => break,
                Event::Copy | Event::Disconnected if state != State::Running => continue,
                Event::Died if world.guest.take().is_none() => continue,
                _ => {}
            }
            let (before, smooth);
            (before, (state, smooth)) = (state, world.drive(state, request, &mut luck));

            let guest = match state {
                State::Running => Some(Guest::Running),
                State::Frozen => Some(Guest::Paused),
                _ => None,
            };
            // A frozen computer's node may have been killed just after ending it.
            prop_assert!(world.guest == guest || (state == State::Frozen && !smooth), "{state:?}: {world:?}");
            if state == State::Frozen && world.guest.is_none() {
                state = world.drive(state, Event::Died, &mut std::iter::empty()).0;
            }
            prop_assert_eq!(world.record, state.stored());
            let expected = match request {
                Event::Wake | Event::Copy | Event::Rollback | Event::Disconnected => State::Running,
                Event::Sleep if before == State::Running => State::Asleep,
                Event::Stop | Event::Died => State::Stopped,
                Event::Remove => State::Removed,
                _ => before,
            };
            prop_assert!(!smooth || state == expected, "{request:?} in {before:?} led to {state:?}");
        }
    }
}
