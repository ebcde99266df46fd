//! Sparse files as one compressed stream, for backups. Several archives in a row are one.
//!
//! It is a run of [`Head`]s, a line each. A file's is followed by its blocks, each after its number.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;

use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};

use crate::manifest::unknown_format;
use crate::sparse::{self, Blocks};
use crate::{Bundle, Part, seal};

const FORMAT: u32 = 1;
const NO_MORE_BLOCKS: u64 = u64::MAX;
const MAX_HEAD: u64 = 16 << 10;

#[derive(Serialize, Deserialize)]
enum Head {
    Start { format: u32 },
    File { name: String, length: u64 },
    End,
}

pub struct Writer<W: Write> {
    to: zstd::Encoder<'static, W>,
    shared: HashSet<String>,
}

impl<W: Write> Writer<W> {
    pub fn new(to: W) -> Result<Self> {
        let mut writer = Self { to: zstd::Encoder::new(to, seal::LEVEL)?, shared: HashSet::new() };
        writer.to.include_checksum(true)?;
        writer.head(&Head::Start { format: FORMAT }).map(|()| writer)
    }

    /// Puts the bundle's own files into `folder`, and leaves its saved memory out.
    pub fn add(&mut self, folder: &str, bundle: &Bundle) -> Result<()> {
        for part in bundle.own.iter().filter(|part| !part.is_memory) {
            self.file(format!("{folder}/{}", part.name), part)?;
        }
        for part in bundle.shared.iter().filter(|part| !part.is_memory) {
            if self.shared.insert(part.name.clone()) {
                self.file(part.name.clone(), part)?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.head(&Head::End)?;
        Ok(self.to.finish()?.flush()?)
    }

    fn head(&mut self, head: &Head) -> Result<()> {
        Ok(writeln!(self.to, "{}", serde_json::to_string(head)?)?)
    }

    fn file(&mut self, name: String, part: &Part) -> Result<()> {
        self.head(&Head::File { name, length: part.stamp.length })?;
        let mut blocks = Blocks::of(part);
        while let Some((number, bytes)) = blocks.read().context(&part.name)? {
            self.to.write_all(&number.to_be_bytes())?;
            self.to.write_all(&bytes)?;
        }
        Ok(self.to.write_all(&NO_MORE_BLOCKS.to_be_bytes())?)
    }
}

/// Returns once the files are on the disk. After a failure, the folder is to be thrown away.
pub fn unpack(from: impl Read, folder: &Path) -> Result<()> {
    let (mut from, mut last) = (BufReader::new(zstd::Decoder::new(from)?), None);
    while !from.fill_buf().map_err(damaged)?.is_empty() {
        let mut line = Vec::new();
        from.by_ref().take(MAX_HEAD).read_until(b'\n', &mut line).map_err(damaged)?;
        let head = serde_json::from_slice(&line).map_err(damaged)?;
        match (&last, &head) {
            (None | Some(Head::End), Head::Start { format: FORMAT }) => {}
            (_, Head::Start { format }) if *format != FORMAT => {
                return Err(unknown_format("the archive of disks", *format, FORMAT));
            }
            (None | Some(Head::End), _) | (_, Head::Start { .. }) => {
                return Err(damaged("it is out of order"));
            }
            (_, Head::File { name, length }) => {
                unpack_file(&mut from, &sparse::create(folder, name, *length)?, *length)?
            }
            (_, Head::End) => {}
        }
        last = Some(head);
    }
    match last {
        Some(Head::End) => sparse::make_durable(folder),
        _ => Err(damaged("it is cut short")),
    }
}

fn unpack_file(from: &mut impl Read, file: &std::fs::File, length: u64) -> Result<()> {
    loop {
        let mut number = [0; 8];
        from.read_exact(&mut number).map_err(damaged)?;
        let number = u64::from_be_bytes(number);
        if number == NO_MORE_BLOCKS {
            return Ok(());
        }
        let mut bytes = vec![0; sparse::size_of(number, length)];
        from.read_exact(&mut bytes).map_err(damaged)?;
        sparse::write(file, number, &bytes)?;
    }
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::invalid(format_args!("the archive of disks is damaged: {why}"))
}
