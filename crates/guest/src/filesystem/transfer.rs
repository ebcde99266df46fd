//! Reading and writing whole files.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use roost_wire::channel::{Lane, Message, Sender, Stream};
use roost_wire::filesystem::{Metadata, Upload};
use roost_wire::{Error, Result};
use rustix::fs::OFlags;

use super::{failed, metadata, resolve, say, say_all, tree, wait};
use crate::accounts::Account;

const CHUNK: usize = 256 << 10;
/// Or a named pipe would hold a thread until someone opened its other end.
const NO_WAIT: i32 = OFlags::NONBLOCK.bits() as i32;

pub fn read(path: &Path, tx: &Sender) -> Result<()> {
    let failed = failed("read", path);
    let mut file = File::options().read(true).custom_flags(NO_WAIT).open(path).map_err(&failed)?;
    let about = file.metadata()?;
    if !about.is_file() {
        let what = if about.is_dir() { "a directory" } else { "not a regular file" };
        return Err(Error::invalid(format_args!("cannot read {}: it is {what}", path.display())));
    }
    // Files in /proc and /sys misreport their size, and a small file may be one of those.
    let mut first = Vec::with_capacity(CHUNK.min(about.len() as usize + 1));
    (&mut file).take(CHUNK as u64).read_to_end(&mut first).map_err(&failed)?;
    let length = if first.len() < CHUNK {
        Some(first.len() as u64)
    } else {
        Some(about.len()).filter(|size| *size >= CHUNK as u64)
    };
    say(tx, length)?;
    let (mut rest, mut chunk) = (file.take(length.unwrap_or(u64::MAX) - first.len() as u64), first);
    while !chunk.is_empty() {
        wait(tx.send(Message::Data(Lane::Main, chunk.into())))?;
        chunk = Vec::with_capacity(CHUNK.min(rest.limit() as usize));
        if rest.limit() > 0 {
            let read = rustix::io::read(rest.get_ref(), rustix::buffer::spare_capacity(&mut chunk));
            rest.set_limit(rest.limit() - read.map_err(io::Error::from).map_err(&failed)? as u64);
        }
    }
    say(tx, ())
}

/// In place, as watchers expect. A new file brings them a create, a change of owner and a write.
pub fn write(account: &Account, notes: &Metadata, Stream { tx, rx }: &mut Stream) -> Result<()> {
    let mut written = Vec::new();
    while let Upload::Begin(path) = wait(rx.control())? {
        let path = resolve(account, &path);
        let failed = failed("write", &path);
        let (file, is_new) = create(&path, account).map_err(&failed)?;
        let mut file = BufWriter::with_capacity(CHUNK, file);
        while let Message::Data(_, bytes) =
            wait(rx.next())?.ok_or_else(|| Error::failed("the upload was cut short"))?
        {
            file.write_all(&bytes).map_err(&failed)?;
        }
        file.flush().map_err(&failed)?;
        drop(file);
        if !is_new || !notes.is_empty() {
            metadata::set(&path, notes).map_err(&failed)?;
        }
        written.push(path.display().to_string());
    }
    say_all(tx, written.iter())
}

/// Says too whether the file is new.
fn create(path: &Path, account: &Account) -> io::Result<(File, bool)> {
    let (file, is_new) = match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            path.parent().map_or(Ok(()), |parent| tree::make_all(parent, account))?;
            (File::create(path)?, true)
        }
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            (File::options().write(true).create(true).truncate(true).custom_flags(NO_WAIT).open(path)?, false)
        }
        made => (made?, true),
    };
    if is_new || file.metadata()?.is_file() {
        let owned = std::os::unix::fs::fchown(&file, Some(account.uid), Some(account.gid));
        // One that was there may be the kernel's.
        owned.or_else(|error| if is_new { Err(error) } else { Ok(()) })?;
    }
    Ok((file, is_new))
}
