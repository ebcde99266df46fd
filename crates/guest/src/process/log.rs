//! A process's recent output, kept so that a reader whose channel was cut can go on where it was.

use std::collections::VecDeque;

use bytes::Bytes;
use roost_wire::channel::{Lane, MAX_PAYLOAD};
use roost_wire::guest::Exit;

/// How far the process may get ahead of its fastest reader before it is made to wait.
const AHEAD: u64 = 512 << 10;
/// How much is kept once sent: more than can be on its way to the server.
const BEHIND: u64 = 2 << 20;

#[derive(Default)]
pub struct Log {
    bytes: VecDeque<u8>,
    /// Where each run of one lane ends.
    runs: VecDeque<(u64, Lane)>,
    start: u64,
    furthest_read: u64,
    pub exit: Option<Exit>,
    pub readers: usize,
    /// Whether it goes on without a reader.
    is_detached: bool,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Output(Lane, Bytes),
    Exited(Exit),
    Overtaken,
}

impl Log {
    pub fn new(is_detached: bool) -> Self {
        Self { is_detached, ..Self::default() }
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    pub fn has_room(&mut self) -> bool {
        if self.is_detached && self.readers == 0 {
            self.passed(self.end());
        }
        self.end() - self.furthest_read < AHEAD
    }

    pub fn append(&mut self, lane: Lane, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.runs.pop_back_if(|(_, last)| *last == lane);
        self.runs.push_back((self.end(), lane));
    }

    /// What a reader at `position` gets, or `None` if it must wait.
    pub fn read(&mut self, position: u64) -> Option<Next> {
        if !(self.start..=self.end()).contains(&position) {
            return Some(Next::Overtaken);
        }
        let Some(&(run_end, lane)) = self.runs.get(self.runs.partition_point(|(end, _)| *end <= position))
        else {
            return self.exit.map(Next::Exited);
        };
        let (first, second) = self.bytes.as_slices();
        let offset = (position - self.start) as usize;
        let rest = if offset < first.len() { &first[offset..] } else { &second[offset - first.len()..] };
        let output =
            Bytes::copy_from_slice(&rest[..rest.len().min((run_end - position) as usize).min(MAX_PAYLOAD)]);

        self.passed(position + output.len() as u64);
        Some(Next::Output(lane, output))
    }

    /// No reader will be waited for before `position`.
    pub fn passed(&mut self, position: u64) {
        self.furthest_read = self.furthest_read.max(position);
        let expired = self.furthest_read.saturating_sub(BEHIND).saturating_sub(self.start);
        self.bytes.drain(..expired as usize);
        self.start += expired;
        self.runs.drain(..self.runs.partition_point(|(end, _)| *end <= self.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_keep_their_order_and_the_exit_comes_last() {
        let mut log = Log::default();
        for (lane, text) in [(Lane::Main, "a"), (Lane::Main, "b"), (Lane::Stderr, "c")] {
            log.append(lane, text.as_bytes());
        }
        assert_eq!(log.read(3), None);
        let exit = Exit { code: 3, killed: None, signal: None };
        log.exit = Some(exit);
        assert_eq!(log.read(0), Some(Next::Output(Lane::Main, "ab".into())));
        assert_eq!(log.read(2), Some(Next::Output(Lane::Stderr, "c".into())));
        assert_eq!(log.read(3), Some(Next::Exited(exit)));
    }

    #[test]
    fn the_fastest_reader_sets_the_pace_and_memory_stays_bounded() {
        let (mut log, mut position) = (Log::default(), 0);
        while position < 20 << 20 {
            while log.has_room() {
                log.append(Lane::Main, &[7; 10_000]);
            }
            let Some(Next::Output(_, bytes)) = log.read(position) else { panic!("no output at {position}") };
            position += bytes.len() as u64;
            assert!(log.bytes.len() as u64 <= AHEAD + BEHIND + 10_000);
        }
        assert!(matches!(log.read(position - BEHIND), Some(Next::Output(..))));
        assert_eq!(log.read(0), Some(Next::Overtaken));
    }
}
