//! A volume's files by their paths, for the server. It all runs on a [`super::confined`] thread.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use roost_api::volume::{Action, Entry, Rights};
use roost_wire::Error;
use roost_wire::channel::{Lane, Message, Receiver, Sender, Stream};
use roost_wire::guest::FileKind;
use rustix::fs::{AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;

use super::failure::{Failure, Outcome};
use super::{OWNER, Volume};
use crate::jail::path_of;
use crate::service::Node;

const CHUNK: u64 = 256 << 10;
/// An upload is flushed after this many bytes. Until then the host's free space does not show them.
const STRIDE: u64 = 64 << 20;

/// A path in a volume. It starts with a slash, and has no `.` or `..`.
struct Place<'a> {
    top: &'a File,
    path: PathBuf,
}

pub async fn answer(node: &Node, volume: &Volume, path: &str, action: Action, Stream { tx, mut rx }: Stream) {
    let place = Place::new(&volume.top, path);
    let changed = match action {
        Action::Show => Ok(()),
        Action::List { depth } => {
            let list = async { list(&place.open(OFlags::DIRECTORY)?, &place.path, depth, &tx).await };
            return tx.reply(list.await.map(|()| None::<Entry>).map_err(|error| error.at(&place.path))).await;
        }
        Action::Read => match place.read(&tx).await {
            Ok(()) => return,
            failed => failed,
        },
        Action::Write { rights, force } => place.write(node, rights, force, &mut rx).await,
        Action::MakeFolder { rights, force } => {
            node.host.check_space(0).map_err(Failure::from).and_then(|()| place.make_folder(rights, force))
        }
        Action::Change(rights) => place.change(rights),
        Action::Remove => return tx.reply(place.remove().map_err(|error| error.at(&place.path))).await,
    };
    let entry = changed.and_then(|()| describe(&place.open(OFlags::PATH | OFlags::NOFOLLOW)?, &place.path));
    tx.reply(entry.map_err(|error| error.at(&place.path))).await;
}

impl<'a> Place<'a> {
    fn new(top: &'a File, given: &str) -> Self {
        let mut path = PathBuf::from("/");
        for step in Path::new(given).components() {
            match step {
                Component::Normal(name) => path.push(name),
                Component::ParentDir => drop(path.pop()),
                _ => {}
            }
        }
        Self { top, path }
    }

    /// The kernel keeps every link within the volume. Opening a pipe does not wait.
    fn open(&self, flags: OFlags) -> Outcome<File> {
        let flags =
            flags | OFlags::CLOEXEC | if flags.contains(OFlags::PATH) { flags } else { OFlags::NONBLOCK };
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_XDEV;
        let attempt = |_| rustix::fs::openat2(self.top, &self.path, flags, Mode::empty(), resolve);
        // It gives up on a link with `..` if anything on the host is renamed meanwhile.
        let settled = (0..100).map(attempt).find(|opened| !matches!(opened, Err(Errno::AGAIN)));
        Ok(settled.unwrap_or(Err(Errno::AGAIN))?.into())
    }

    /// The folder that holds it, and its name there. `make` says who gets the folders that are missing.
    fn parent(&self, make: Option<Rights>) -> Outcome<(File, &OsStr)> {
        let name = self.path.file_name().ok_or(Errno::EXIST)?;
        let open = |path: &Path| Place { top: self.top, path: path.into() }.open(OFlags::DIRECTORY);
        let parent = self.path.parent().unwrap_or(&self.path);
        if let Some(rights) = make.filter(|_| open(parent).is_err()) {
            let mut made = PathBuf::from("/");
            for step in parent.iter().skip(1) {
                match make_folder(&open(&made)?, step, Rights { mode: None, ..rights }) {
                    Err(Failure::System(error)) if error.kind() == io::ErrorKind::AlreadyExists => {}
                    outcome => outcome?,
                }
                made.push(step);
            }
        }
        Ok((open(parent)?, name))
    }

    async fn read(&self, to: &Sender) -> Outcome<()> {
        let file = self.open(OFlags::RDONLY)?;
        let entry = describe(&file, &self.path)?;
        if entry.kind != FileKind::File {
            return Err(Error::invalid(format_args!("{} is not a file", entry.path)).into());
        }
        let mut rest = file.take(entry.size);
        to.reply(Ok(entry)).await;
        loop {
            let mut chunk = Vec::with_capacity(CHUNK.min(rest.limit()) as usize);
            if (&mut rest).take(CHUNK).read_to_end(&mut chunk)? == 0 {
                return Ok(());
            }
            to.send(Message::Data(Lane::Main, chunk.into())).await?;
        }
    }

    /// The file has no name until it is whole and on the disk.
    async fn write(&self, node: &Node, rights: Rights, force: bool, from: &mut Receiver) -> Outcome<()> {
        node.host.check_space(0)?;
        let (folder, name) = self.parent(force.then_some(rights))?;
        match path_of(&folder).join(name).symlink_metadata() {
            Ok(old) if old.is_dir() => return Err(Errno::ISDIR.into()),
            Ok(_) if !force => {
                let error = Error::conflict(format_args!("{} already exists", self.path.display()));
                return Err(error.hint("pass `force` to replace it").into());
            }
            _ => {}
        }
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let (mut file, mut unflushed) =
            (File::from(rustix::fs::openat(&folder, ".", flags, Mode::empty())?), 0);
        let cut = || Error::invalid("the upload was cut short");
        while let Message::Data(_, bytes) = from.next().await?.ok_or_else(cut)? {
            unflushed += bytes.len() as u64;
            node.host.check_space(unflushed)?;
            file.write_all(&bytes)?;
            if unflushed >= STRIDE {
                file.sync_data()?;
                unflushed = 0;
            }
        }
        let Rights { uid, gid, mode } = rights;
        apply(
            &file,
            Rights { uid: uid.or(Some(OWNER)), gid: gid.or(Some(OWNER)), mode: mode.or(Some(0o666)) },
        )?;
        let link = |name: &OsStr| rustix::fs::linkat(&file, "", &folder, name, AtFlags::EMPTY_PATH);
        match link(name) {
            Err(Errno::EXIST) if force => {
                // Linux can replace only with a file that has a name.
                let passing = format!(".upload-{}", roost_wire::random_hex::<8>());
                link(passing.as_ref())?;
                if let Err(errno) = rustix::fs::renameat(&folder, &passing, &folder, name) {
                    rustix::fs::unlinkat(&folder, &passing, AtFlags::empty())?;
                    return Err(errno.into());
                }
            }
            linked => linked?,
        }
        Ok(folder.sync_all()?)
    }

    fn make_folder(&self, rights: Rights, force: bool) -> Outcome<()> {
        let made = self
            .parent(force.then_some(rights))
            .and_then(|(parent, name)| make_folder(&parent, name, rights));
        made.or_else(|error| if force && self.open(OFlags::DIRECTORY).is_ok() { Ok(()) } else { Err(error) })
    }

    fn change(&self, rights: Rights) -> Outcome<()> {
        apply(&self.open(OFlags::RDONLY)?, rights)
    }

    fn remove(&self) -> Outcome<()> {
        if self.path.parent().is_none() {
            let error = Error::invalid("a volume's top folder cannot be removed");
            return Err(error.hint("remove what it holds, or destroy the volume").into());
        }
        let (folder, name) = self.parent(None)?;
        match rustix::fs::unlinkat(&folder, name, AtFlags::empty()) {
            // The standard library's way recurses, and a guest chooses the depth.
            Err(Errno::ISDIR) => {
                let mut rm = std::process::Command::new("/bin/rm");
                // It starts in a guest's folder, where no search path may lead it.
                rm.env_clear()
                    .args(["-rf", "--"])
                    .arg(name)
                    .current_dir(path_of(&folder))
                    .stderr(std::process::Stdio::null());
                if !rm.status()?.success() {
                    return Err(Error::conflict("not all of the folder could be removed")
                        .hint("stop what writes to it, and try again")
                        .into());
                }
            }
            removed => removed?,
        }
        Ok(folder.sync_all()?)
    }
}

fn make_folder(parent: &File, name: &OsStr, Rights { uid, gid, mode }: Rights) -> Outcome<()> {
    roost_sys::files::create_as(uid.unwrap_or(OWNER), gid.unwrap_or(OWNER));
    rustix::fs::mkdirat(parent, name, Mode::from_raw_mode(mode.unwrap_or(0o777)))?;
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    // Making it leaves out the set-id bits, and may take the parent's group.
    apply(&rustix::fs::openat(parent, name, flags, Mode::empty())?.into(), Rights { uid, gid, mode })
}

fn apply(file: &File, Rights { uid, gid, mode }: Rights) -> Outcome<()> {
    if uid.or(gid).is_some() {
        std::os::unix::fs::fchown(file, uid, gid)?;
    }
    mode.map_or(Ok(()), |mode| file.set_permissions(Permissions::from_mode(mode)))?;
    Ok(file.sync_all()?)
}

/// Sends the entries in the order that they are stored in. It enters no link.
async fn list(folder: &File, path: &Path, depth: u32, to: &Sender) -> Outcome<()> {
    for found in fs::read_dir(path_of(folder))? {
        let name = found?.file_name();
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let file = match rustix::fs::openat(folder, &name, flags, Mode::empty()) {
            Err(Errno::NOENT) => continue,
            opened => File::from(opened?),
        };
        let entry = describe(&file, &path.join(&name))?;
        to.control(&Ok::<_, Error>(Some(&entry))).await?;
        if entry.kind == FileKind::Folder && depth > 1 {
            Box::pin(list(&file, &path.join(name), depth - 1, to)).await?;
        }
    }
    Ok(())
}

fn describe(file: &File, path: &Path) -> Outcome<Entry> {
    let found = file.metadata()?;
    let kinds = [
        (found.is_file(), FileKind::File),
        (found.is_dir(), FileKind::Folder),
        (found.is_symlink(), FileKind::Link),
    ];
    let target = found.is_symlink().then(|| rustix::fs::readlinkat(file, "", Vec::new())).transpose()?;
    let times = [
        (found.atime(), found.atime_nsec()),
        (found.mtime(), found.mtime_nsec()),
        (found.ctime(), found.ctime_nsec()),
    ];
    Ok(Entry {
        path: path.to_string_lossy().into_owned(),
        kind: kinds.into_iter().find(|(is, _)| *is).map_or(FileKind::Other, |(_, kind)| kind),
        size: found.len(),
        mode: found.mode() & 0o7777,
        uid: found.uid(),
        gid: found.gid(),
        times: times.map(|(seconds, nanos)| seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000)),
        target: target.map(|target| target.to_string_lossy().into_owned()),
    })
}
