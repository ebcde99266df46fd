//! A computer's audit log: lines of JSON in two files, of which the older is dropped.
//!
//! Each file starts with a line that says where in the whole log it starts, so a cursor is a count
//! of bytes that outlasts rotations and restarts.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use roost_api::network::Traffic;
use roost_wire::Result;
use tokio::sync::watch;

const FILE_SIZE: u64 = 4 << 20;
const BUFFER: usize = 64 << 10;
const HEADER: usize = 21;
/// No line is longer, since its texts are cut.
const MAX_LINE: u64 = 2048;

pub struct Log {
    /// The older first.
    files: [PathBuf; 2],
    /// Lines that are not yet written, or nothing once the log is deleted.
    pending: Mutex<Option<Vec<u8>>>,
    written: watch::Sender<()>,
}

impl Log {
    pub fn at(stem: PathBuf) -> Self {
        let files = ["old", "new"].map(|age| stem.with_extension(age));
        Self { files, pending: Mutex::new(Some(Vec::new())), written: watch::Sender::new(()) }
    }

    pub fn add(&self, line: &Traffic) {
        if let Some(pending) = &mut *self.pending.lock() {
            let _ = serde_json::to_writer(&mut *pending, line);
            pending.push(b'\n');
            if pending.len() >= BUFFER {
                self.write(pending);
            }
        }
    }

    pub fn flush(&self) {
        if let Some(pending) = self.pending.lock().as_mut().filter(|pending| !pending.is_empty()) {
            self.write(&mut std::mem::take(pending));
        }
    }

    pub fn delete(&self) {
        self.pending.lock().take();
        self.files.iter().for_each(|path| drop(fs::remove_file(path)));
        self.written.send_replace(());
    }

    fn write(&self, lines: &mut Vec<u8>) {
        if let Err(error) = self.append(lines) {
            tracing::warn!("cannot write an audit log: {error}");
        }
        lines.clear();
        self.written.send_replace(());
    }

    fn append(&self, lines: &[u8]) -> io::Result<()> {
        let [old, new] = &self.files;
        if new.metadata().is_ok_and(|file| file.len() + lines.len() as u64 > FILE_SIZE) {
            fs::rename(new, old)?;
        }
        let mut file = File::options().create(true).append(true).open(new)?;
        if file.metadata()?.len() < HEADER as u64 {
            file.set_len(0)?;
            file.write_all(format!("{:020}\n", open(old).map_or(0, |(_, _, end)| end)).as_bytes())?;
        }
        file.write_all(lines)
    }

    /// The lines that follow `after`, or else the last ones. With `wait`, at least one.
    pub async fn read(&self, after: Option<u64>, limit: usize, wait: bool) -> Result<Vec<Traffic>> {
        loop {
            self.flush();
            let (mut written, lines) = (self.written.subscribe(), self.page(after, limit)?);
            if !(wait && lines.is_empty() && self.pending.lock().is_some()) {
                return Ok(lines);
            }
            written.changed().await?;
        }
    }

    fn page(&self, after: Option<u64>, limit: usize) -> Result<Vec<Traffic>> {
        // The lock keeps a rotation from coming between the two.
        let files: Vec<_> =
            self.pending.lock().iter().flat_map(|_| &self.files).filter_map(|path| open(path)).collect();
        let last = files.last().map_or(0, |(_, _, end)| *end);
        let (from, mut lines) = (after.unwrap_or(last.saturating_sub(limit as u64 * MAX_LINE)), Vec::new());
        for (mut file, start, end) in files {
            let mut cursor = start + file.seek(SeekFrom::Start(from.clamp(start, end) - start))?;
            for line in BufReader::new(file).split(b'\n') {
                let line = line?;
                cursor += line.len() as u64 + 1;
                if cursor > end || (after.is_some() && lines.len() == limit) {
                    break;
                }
                // A header is no line, nor is what a crash or the seek has cut.
                lines.extend(serde_json::from_slice(&line).ok().map(|line| Traffic { cursor, ..line }));
            }
        }
        Ok(lines.split_off(lines.len().saturating_sub(limit)))
    }
}

/// The file, and where in the whole log it starts and ends.
fn open(path: &Path) -> Option<(File, u64, u64)> {
    let (file, mut header) = (File::open(path).ok()?, [0; HEADER]);
    file.read_exact_at(&mut header, 0).ok()?;
    let start: u64 = str::from_utf8(&header).ok()?.trim_end().parse().ok()?;
    let length = file.metadata().ok()?.len();
    Some((file, start, start + length))
}

#[cfg(test)]
mod tests {
    use roost_api::network::Activity;

    use super::*;

    #[test]
    fn it_stays_bounded_and_a_follower_misses_nothing() {
        let stem = std::env::temp_dir().join(roost_wire::random_hex::<8>());
        let (log, mut cursor, mut next) = (Log::at(stem.clone()), 0, 0);
        for sent in 0..12_000 {
            log.add(&Traffic { sent, ..Traffic::begin(Activity::Lookup, "a".repeat(900)) });
            if sent % 1000 == 999 {
                log.flush();
                for line in log.page(Some(cursor), 1000).unwrap() {
                    assert_eq!(line.sent, next);
                    (cursor, next) = (line.cursor, next + 1);
                }
            }
        }
        assert!(next == 12_000 && cursor > 2 * FILE_SIZE);
        assert!(log.files.iter().all(|path| path.metadata().unwrap().len() <= FILE_SIZE + HEADER as u64));
        let last = Log::at(stem).page(None, 2).unwrap();
        assert_eq!((last[0].sent, last[1].cursor), (11_998, cursor));
        log.delete();
        assert!(log.files.iter().all(|path| !path.exists()));
    }
}
