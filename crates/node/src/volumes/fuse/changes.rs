//! The requests that make, remove and alter files.

use std::ffi::CStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use roost_sys::files::{create_as, handle_of};
use rustix::fs::{self as at, AtFlags, FileType, Mode, OFlags, Timespec};
use rustix::io::Errno;

use super::abi::{Answer, Fields, Header, op, set};
use super::{Session, child, entry};
use crate::jail::path_of;

/// Each takes one of the node's descriptors.
const MAX_ORPHANS: usize = 128;

impl Session<'_> {
    pub(super) fn make(&self, header: &Header, given: &mut Fields, answer: &mut Answer) -> io::Result<()> {
        let folder = self.folder(header.node)?;
        create_as(header.uid, header.gid);
        let name = match header.op {
            op::CREATE => {
                let ([flags, mode, _umask, _], name) = (given.u32s()?, given.name()?);
                // Another computer may have made it since this one looked.
                let flags = OFlags::from_bits_retain(flags) & (OFlags::EXCL | OFlags::TRUNC);
                let always =
                    OFlags::CREATE | OFlags::WRONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
                entry(&at::openat(&folder, name, flags | always, Mode::from_raw_mode(mode))?.into(), answer)?;
                answer.u64s(&[0, 0]);
                return Ok(());
            }
            op::MKNOD => {
                let ([mode, _device, _umask, _], name) = (given.u32s()?, given.name()?);
                let kind = FileType::from_raw_mode(mode);
                if !matches!(kind, FileType::RegularFile | FileType::Fifo | FileType::Socket) {
                    return Err(Errno::PERM.into());
                }
                at::mknodat(&folder, name, kind, Mode::from_raw_mode(mode), 0).map(|()| name)
            }
            op::MKDIR => {
                let ([mode, _umask], name) = (given.u32s()?, given.name()?);
                at::mkdirat(&folder, name, Mode::from_raw_mode(mode)).map(|()| name)
            }
            op::SYMLINK => {
                let (name, target) = (given.name()?, given.text()?);
                at::symlinkat(target, &folder, name).map(|()| name)
            }
            _ => {
                let ([old], name) = (given.u64s()?, given.name()?);
                at::linkat(self.open(old, OFlags::PATH)?, "", &folder, name, AtFlags::EMPTY_PATH)
                    .map(|()| name)
            }
        };
        entry(&child(&folder, name?)?, answer)
    }

    /// Runs `work`, which takes `name` away from whatever file has it.
    pub(super) fn displacing(
        &mut self,
        folder: &File,
        name: &CStr,
        work: impl FnOnce() -> rustix::io::Result<()>,
    ) -> io::Result<()> {
        let displaced = child(folder, name);
        work()?;
        if let Some(file) =
            displaced.ok().filter(|file| at::fstat(file).is_ok_and(|found| found.st_nlink == 0))
        {
            self.orphans.truncate(MAX_ORPHANS - 1);
            self.orphans.push_front((handle_of(&file)?, file));
        }
        Ok(())
    }

    pub(super) fn change(&self, node: u64, given: &mut Fields, answer: &mut Answer) -> io::Result<()> {
        let ([valid, _], [_, size, _, atime, mtime, _]) = (given.u32s()?, given.u64s()?);
        let [atime_ns, mtime_ns, _, mode, _, uid, gid] = given.u32s()?;
        let (file, has) = (self.open(node, OFlags::PATH)?, |field| valid & field != 0);
        // This leads to the file itself, even if that is a link.
        let path = path_of(&file);
        if has(set::UID | set::GID) {
            std::os::unix::fs::chown(&path, has(set::UID).then_some(uid), has(set::GID).then_some(gid))?;
        }
        if has(set::MODE) {
            fs::set_permissions(&path, Permissions::from_mode(mode))?;
        }
        if has(set::SIZE) {
            self.open(node, OFlags::WRONLY)?.set_len(size)?;
        }
        if has(set::ATIME | set::MTIME) {
            let time = |field, now, seconds: u64, nanos: u32| Timespec {
                tv_sec: seconds.cast_signed(),
                tv_nsec: if has(now) {
                    at::UTIME_NOW
                } else if has(field) {
                    nanos.into()
                } else {
                    at::UTIME_OMIT
                },
            };
            let last_access = time(set::ATIME, set::ATIME_NOW, atime, atime_ns);
            let last_modification = time(set::MTIME, set::MTIME_NOW, mtime, mtime_ns);
            at::utimensat(
                at::CWD,
                &path,
                &at::Timestamps { last_access, last_modification },
                AtFlags::empty(),
            )?;
        }
        answer.attributes(&file.metadata()?);
        Ok(())
    }
}
