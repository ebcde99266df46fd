//! Answers a VM's FUSE requests from a volume. It all runs on a [`super::confined`] thread.
//!
//! A node's id is ext4's own handle of the file, and nothing is opened between requests. So any
//! node can take over at any time, as can each copy of a forked guest. The guest's kernel checks
//! permissions: a guest may do anything to a volume that it was given, and nothing beyond it.

mod abi;
mod changes;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ffi::CStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem::MaybeUninit;
use std::sync::Arc;

use roost_sys::files::{handle_of, open_handle};
use roost_wire::Result;
use roost_wire::channel::{Message, Stream};
use roost_wire::volume::MAX_TRANSFER;
use rustix::fs::{self as at, AtFlags, FallocateFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use self::abi::{Answer, Fields, Header, op};
use super::Volume;

/// There is no volume if it has been removed, and then every use of it fails.
pub async fn serve(volume: Option<Arc<Volume>>, Stream { tx, mut rx }: Stream) -> Result<()> {
    rx.reply::<()>().await?;
    let mut session = Session { top: volume.as_ref().map(|volume| &volume.top), orphans: VecDeque::new() };
    while let Some(Message::Control(request)) = rx.next().await? {
        tx.send(Message::Control(session.answer(&request)?.into())).await?;
    }
    Ok(())
}

struct Session<'a> {
    top: Option<&'a File>,
    /// Files that this guest has removed, kept until it has closed them too.
    orphans: VecDeque<(u64, File)>,
}

impl Session<'_> {
    fn answer(&mut self, request: &[u8]) -> io::Result<Vec<u8>> {
        let (mut fields, mut answer) = (Fields(request), Answer::new());
        let header = Header::read(&mut fields)?;
        let outcome = self.carry_out(&header, &mut fields, &mut answer);
        Ok(answer.finish(header.unique, outcome))
    }

    fn carry_out(&mut self, header: &Header, given: &mut Fields, answer: &mut Answer) -> io::Result<()> {
        let node = header.node;
        match header.op {
            op::INIT => {
                given.u32s().map(|[_major, _minor, readahead, offered]| answer.init(readahead, offered))?
            }
            op::FORGET => self.orphans.retain(|(orphan, _)| *orphan != node),
            op::BATCH_FORGET => {
                given.u32s::<2>()?;
                while let Ok([node, _lookups]) = given.u64s() {
                    self.orphans.retain(|(orphan, _)| *orphan != node);
                }
            }
            op::LOOKUP => entry(&child(&self.folder(node)?, given.name()?)?, answer)?,
            op::GETATTR => answer.attributes(&self.open(node, OFlags::PATH)?.metadata()?),
            op::SETATTR => self.change(node, given, answer)?,
            op::READLINK => {
                answer.0.extend(at::readlinkat(self.open(node, OFlags::PATH)?, "", [])?.as_bytes())
            }
            op::CREATE | op::MKNOD | op::MKDIR | op::SYMLINK | op::LINK => {
                self.make(header, given, answer)?
            }
            op::UNLINK | op::RMDIR => {
                let (folder, name) = (self.folder(node)?, given.name()?);
                let flags = if header.op == op::RMDIR { AtFlags::REMOVEDIR } else { AtFlags::empty() };
                self.displacing(&folder, name, || at::unlinkat(&folder, name, flags))?;
            }
            op::RENAME | op::RENAME2 => {
                let ([target], from) = (given.u64s()?, self.folder(node)?);
                let [flags, _] = if header.op == op::RENAME2 { given.u32s()? } else { [0; 2] };
                let flags = RenameFlags::from_bits_retain(flags);
                if !(RenameFlags::EXCHANGE | RenameFlags::NOREPLACE).contains(flags) {
                    return Err(Errno::INVAL.into());
                }
                let (to, old, new) = (self.folder(target)?, given.name()?, given.name()?);
                self.displacing(&to, new, || at::renameat_with(&from, old, &to, new, flags))?;
            }
            op::READ => {
                let ([_, offset], [size]) = (given.u64s()?, given.u32s()?);
                let (mut file, size) = (self.open(node, OFlags::RDONLY)?, MAX_TRANSFER.min(size as usize));
                file.seek(SeekFrom::Start(offset))?;
                answer.0.reserve(size);
                file.take(size as u64).read_to_end(&mut answer.0)?;
            }
            op::WRITE => {
                let ([_, offset], [size, kind, _, _, flags, _]) = (given.u64s()?, given.u32s()?);
                // Only the host knows where a file ends that others append to as well.
                let append = if kind & abi::WRITE_CACHE == 0 { OFlags::APPEND } else { OFlags::empty() };
                let mut file =
                    self.open(node, OFlags::WRONLY | (OFlags::from_bits_retain(flags) & append))?;
                file.seek(SeekFrom::Start(offset))?;
                answer.u32s(&[file.write(given.bytes(size as usize)?)? as u32, 0]);
            }
            op::FALLOCATE => {
                let ([_, offset, length], [mode]) = (given.u64s()?, given.u32s()?);
                at::fallocate(
                    self.open(node, OFlags::WRONLY)?,
                    FallocateFlags::from_bits_retain(mode),
                    offset,
                    length,
                )?;
            }
            op::FSYNC | op::FSYNCDIR => self.open(node, OFlags::RDONLY)?.sync_all()?,
            op::READDIR => self.list(node, given, answer)?,
            op::STATFS => {
                let space = at::fstatvfs(self.folder(abi::TOP)?)?;
                answer.u64s(&[space.f_blocks, space.f_bfree, space.f_bavail, space.f_files, space.f_ffree]);
                answer
                    .u32s(&[space.f_bsize as u32, space.f_namemax as u32, space.f_frsize as u32])
                    .u32s(&[0; 7]);
            }
            // Left to itself, the guest's kernel would keep a listing for good.
            op::OPENDIR => drop(answer.u64s(&[0, 0])),
            op::RELEASEDIR => {}
            // The kernel then does without. For `OPEN` and `FLUSH`, that saves two trips a file.
            _ => return Err(Errno::NOSYS.into()),
        }
        Ok(())
    }

    /// A link is opened only as itself, a pipe without waiting, and a device not at all.
    fn open(&self, node: u64, flags: OFlags) -> io::Result<File> {
        let top = self.top.ok_or(Errno::IO)?;
        if node == abi::TOP {
            return Ok(at::openat(top, ".", flags | OFlags::CLOEXEC, Mode::empty())?.into());
        }
        Ok(open_handle(top, node, flags | OFlags::NOFOLLOW | OFlags::NONBLOCK)?.into())
    }

    fn folder(&self, node: u64) -> io::Result<File> {
        self.open(node, OFlags::PATH | OFlags::DIRECTORY)
    }

    /// The offsets are ext4's own, which stay right while names come and go.
    fn list(&self, node: u64, given: &mut Fields, answer: &mut Answer) -> io::Result<()> {
        let ([_, offset], [size]) = (given.u64s()?, given.u32s()?);
        let (mut folder, mut buffer) = (self.open(node, OFlags::DIRECTORY)?, [MaybeUninit::uninit(); 4096]);
        folder.seek(SeekFrom::Start(offset))?;
        let mut entries = at::RawDir::new(folder, &mut buffer);
        while let Some(found) = entries.next().transpose()? {
            let name = found.file_name().to_bytes();
            let end = (answer.0.len() + 24 + name.len()).next_multiple_of(8);
            if end > Answer::HEADER + MAX_TRANSFER.min(size as usize) {
                break;
            }
            answer.u64s(&[found.ino(), found.next_entry_cookie()]);
            answer.u32s(&[name.len() as u32, found.file_type().as_raw_mode() >> 12]).0.extend(name);
            answer.0.resize(end, 0);
        }
        Ok(())
    }
}

fn child(folder: &File, name: &CStr) -> io::Result<File> {
    let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(at::openat2(folder, name, flags, Mode::empty(), at::ResolveFlags::BENEATH)?.into())
}

fn entry(file: &File, answer: &mut Answer) -> io::Result<()> {
    answer.entry(handle_of(file)?, &file.metadata()?);
    Ok(())
}
