//! Cuts a harness's stdout into lines, and keeps the end of its stderr.

use roost_wire::channel::Lane;

/// A longer line of the harness's is passed over. Images make the longest real ones.
const MAX_LINE: usize = 32 << 20;

#[derive(Default)]
pub struct Lines {
    position: u64,
    partial: Vec<u8>,
    pub stderr: Vec<u8>,
    pub unstored: usize,
}

impl Lines {
    pub fn starting_at(position: u64) -> Self {
        Self { position, ..Self::default() }
    }

    /// Returns each completed line, with the position after it.
    pub fn add(&mut self, lane: Lane, bytes: &[u8]) -> Vec<(Vec<u8>, u64)> {
        self.unstored += bytes.len();
        if lane == Lane::Stderr {
            self.position += bytes.len() as u64;
            self.stderr.extend(bytes);
            self.stderr.drain(..self.stderr.len().saturating_sub(1024));
            return Vec::new();
        }
        let mut lines = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.position += piece.len() as u64;
            self.partial.extend(piece.iter().take(MAX_LINE - self.partial.len()));
            if piece.ends_with(b"\n") {
                lines.push((std::mem::take(&mut self.partial), self.position));
            }
        }
        lines
    }

    /// The guest can replay only so much, so the position is stored even when nothing is logged.
    pub fn is_far_behind(&self) -> bool {
        self.unstored > 256 << 10
    }
}
