//! Mends a fault in the checkpoints of `runsc` 20240729, which gVisor's commit 5d857245b fixed.
//!
//! An epoll registration that a program has deleted can still be saved, and a restore then reports
//! one last event for it. A program that keeps a pointer in the event, as Tokio and Bun do, follows
//! it into freed memory and crashes or hangs. So each saved registration that no epoll instance
//! lists has its event mask cleared.
//!
//! After its header, `checkpoint.img` is a run of length-prefixed chunks. Joined, they hold two
//! graphs of tagged objects: the processor's features, and the kernel.

use std::collections::HashSet;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use roost_wire::{Error, Result};

use crate::files;

const MAX_DEPTH: u32 = 64;

pub fn mend(path: &Path) -> Result<()> {
    let mut file = Vec::new();
    files::open_regular(path)?.read_to_end(&mut file)?;
    let mended = mended(&file)
        .ok_or_else(|| Error::failed("the checkpoint is not in the format of runsc 20240729"))?;
    std::fs::remove_file(path)?;
    Ok(std::io::Write::write_all(&mut std::fs::File::create_new(path)?, &mended)?)
}

fn mended(file: &[u8]) -> Option<Vec<u8>> {
    // Eight bytes of magic, the metadata with its length, and a hash of those.
    let metadata = usize::try_from(u64::from_be_bytes(*file.get(8..)?.first_chunk()?)).ok()?;
    let (header, mut chunks) = file.split_at_checked(metadata.checked_add(16 + 32)?)?;
    let mut state = Vec::new();
    while let Some((length, rest)) = chunks.split_first_chunk() {
        let (chunk, rest) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        state.extend_from_slice(chunk);
        chunks = rest;
    }
    let mut reader = Reader { bytes: &state, at: 0, in_maps: HashSet::new() };
    reader.graph()?;
    for mask in reader.graph()? {
        // Zero, spelled in as many bytes.
        state[mask].iter_mut().for_each(|byte| *byte &= 0x80);
    }
    // runsc writes a chunk for nearly every byte. One long chunk is a fifth of the size.
    Some([header, &u32::try_from(state.len()).ok()?.to_be_bytes(), &state].concat())
}

/// The tags of gVisor's `pkg/state/wire`.
mod tag {
    pub const UINT: u64 = 2;
    pub const NIL: u64 = 5;
    pub const REF: u64 = 6;
    pub const STRING: u64 = 7;
    pub const SLICE: u64 = 8;
    pub const ARRAY: u64 = 9;
    pub const MAP: u64 = 10;
    pub const STRUCT: u64 = 11;
    pub const NO_FIELDS: u64 = 12;
    pub const FIELDS: u64 = 13;
    pub const INTERFACE: u64 = 14;
    pub const TYPE: u64 = 17;
}

struct Reader<'a> {
    bytes: &'a [u8],
    at: usize,
    /// The objects that some map has as a value, as each live registration is in its instance's.
    in_maps: HashSet<u64>,
}

impl<'a> Reader<'a> {
    /// Returns where the masks of the graph's deleted registrations are.
    fn graph(&mut self) -> Option<Vec<Range<usize>>> {
        self.in_maps.clear();
        let (mut objects_left, mut types) = (self.number()? & (u64::MAX >> 1), 0);
        let (mut registration, mut masks) = (None, Vec::new());
        while objects_left > 0 {
            if self.number()? == tag::TYPE {
                types += 1;
                let name = self.text()?;
                let fields = (0..self.number()?).map(|_| self.text()).collect::<Option<Vec<_>>>()?;
                if name.ends_with(b"/vfs.epollInterest") {
                    registration = Some((types, fields.iter().position(|field| *field == b"mask")? as u64));
                }
                continue;
            }
            let (id, start) = (self.number()?, self.at);
            objects_left -= 1;
            if let Some((its_type, field)) = registration
                && self.number()? == tag::STRUCT
                && self.number()? == its_type
            {
                masks.extend(self.unsigned_field(field)?.map(|mask| (id, mask)));
            }
            self.at = start;
            self.tagged(0)?;
        }
        Some(masks.into_iter().filter(|(id, _)| !self.in_maps.contains(id)).map(|(_, mask)| mask).collect())
    }

    /// Where a struct's field is, unless it is zero and so left out.
    fn unsigned_field(&mut self, field: u64) -> Option<Option<Range<usize>>> {
        (self.number()? == tag::FIELDS && self.number()? > field).then_some(())?;
        (0..field).try_for_each(|_| self.tagged(0).map(drop))?;
        let (kind, start) = (self.number()?, self.at);
        if kind == tag::UINT { self.number().map(|_| Some(start..self.at)) } else { Some(None) }
    }

    /// Passes over an object, and returns its tag.
    fn tagged(&mut self, depth: u32) -> Option<u64> {
        let kind = self.number()?;
        self.object(kind, depth).map(|()| kind)
    }

    fn object(&mut self, kind: u64, depth: u32) -> Option<()> {
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        match kind {
            tag::NIL | tag::NO_FIELDS => Some(()),
            // Booleans, integers and floats, then the two kinds of complex number.
            0..=4 => self.number().map(drop),
            15 | 16 => self.number().and(self.number()).map(drop),
            tag::STRING => self.text().map(drop),
            tag::REF => self.reference(depth).map(drop),
            tag::SLICE => self.number().and(self.number()).and(self.reference(depth)).map(drop),
            tag::STRUCT => self.number().and(self.tagged(depth)).map(drop),
            tag::FIELDS => (0..self.number()?).try_for_each(|_| self.tagged(depth).map(drop)),
            tag::INTERFACE => self.type_spec(depth).and(self.tagged(depth)).map(drop),
            tag::ARRAY => self.elements(1, depth),
            tag::MAP => self.elements(2, depth),
            _ => None,
        }
    }

    /// An array's elements, or a map's pairs. Only the first has tags.
    fn elements(&mut self, width: usize, depth: u32) -> Option<()> {
        let mut kinds = [None; 2];
        for _ in 0..self.number()? {
            let start = self.at;
            for (column, known) in kinds[..width].iter_mut().enumerate() {
                let kind = *known.insert(known.or_else(|| self.number())?);
                if column == 1 && kind == tag::REF {
                    let target = self.reference(depth)?;
                    self.in_maps.insert(target);
                } else {
                    self.object(kind, depth)?;
                }
            }
            if self.at == start {
                break;
            }
        }
        Some(())
    }

    /// Returns the object that it points into.
    fn reference(&mut self, depth: u32) -> Option<u64> {
        let (root, steps) = (self.number()?, self.number()?);
        for _ in 0..steps {
            // An index, or minus the length of a field's name, with the sign in the low bit.
            let step = self.number()?;
            self.take(if step & 1 == 1 { (step >> 1) + 1 } else { 0 })?;
        }
        if steps > 0 { self.type_spec(depth).map(|()| root) } else { Some(root) }
    }

    fn type_spec(&mut self, depth: u32) -> Option<()> {
        let depth = Some(depth + 1).filter(|depth| *depth < MAX_DEPTH)?;
        // A named type, a pointer or slice, an array, a map, and nil.
        match self.number()? {
            0 => self.number().map(drop),
            1 | 3 => self.type_spec(depth),
            2 => self.number().and(self.type_spec(depth)),
            4 => self.type_spec(depth).and(self.type_spec(depth)),
            5 => Some(()),
            _ => None,
        }
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    fn take(&mut self, length: u64) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..)?.get(..usize::try_from(length).ok()?)?;
        self.at += taken.len();
        Some(taken)
    }

    fn number(&mut self) -> Option<u64> {
        let length = self.bytes.get(self.at..)?.iter().take(10).position(|byte| *byte < 0x80)? + 1;
        Some(
            self.take(length as u64)?
                .iter()
                .rev()
                .fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)),
        )
    }
}
