//! A run of observations as one object: lines of JSON, compressed with zstd.

use std::path::Path;

use bytes::Bytes;
use roost_wire::{Context, Result};

use crate::Observed;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub first: u64,
    pub last: u64,
    /// New at each start. Only one writer's segments are ever joined, so a name tells what it covers.
    pub writer: String,
}

impl Segment {
    pub fn named(name: &str) -> Option<Self> {
        let [first, last, writer] = name.strip_suffix(".jsonl.zst")?.split('-').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let segment =
            Self { first: first.parse().ok()?, last: last.parse().ok()?, writer: writer.to_owned() };
        (segment.name() == name && writer.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(segment)
    }

    pub fn name(&self) -> String {
        format!("{:016}-{:016}-{}.jsonl.zst", self.first, self.last, self.writer)
    }

    pub fn lines(&self, folder: &Path) -> Result<Vec<u8>> {
        let name = self.name();
        zstd::decode_all(&std::fs::read(folder.join(&name)).context(&name)?[..]).context(&name)
    }

    pub fn read(&self, folder: &Path) -> Result<Vec<Observed>> {
        let lines = self.lines(folder)?;
        serde_json::Deserializer::from_slice(&lines)
            .into_iter()
            .collect::<Result<_, _>>()
            .context(self.name())
    }
}

pub fn encode(observed: &[Observed]) -> Result<Bytes> {
    let mut lines = Vec::new();
    for one in observed {
        serde_json::to_writer(&mut lines, one)?;
        lines.push(b'\n');
    }
    compress(&lines)
}

pub fn compress(lines: &[u8]) -> Result<Bytes> {
    Ok(zstd::bulk::compress(lines, 3)?.into())
}

/// Read from the start of a line, where [`encode`] puts it.
pub fn id_of(line: &str) -> Option<u64> {
    line.strip_prefix(r#"{"id":"#)?.split_once(',')?.0.parse().ok()
}

/// Those whose observations are all in another too, as a join that was cut short leaves them.
pub fn covered<'a>(segments: impl Iterator<Item = &'a Segment>) -> Vec<Segment> {
    let mut segments: Vec<_> = segments.collect();
    segments.sort_by_key(|segment| (&segment.writer, segment.first, std::cmp::Reverse(segment.last)));
    segments.dedup();
    let mut widest: Option<&Segment> = None;
    segments.retain(|segment| {
        let is_covered =
            widest.is_some_and(|widest| widest.writer == segment.writer && widest.last >= segment.last);
        widest = if is_covered { widest } else { Some(segment) };
        is_covered
    });
    segments.into_iter().cloned().collect()
}
