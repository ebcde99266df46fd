//! Changes in a folder, from inotify.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use roost_wire::channel::{Sender, Stream};
use roost_wire::filesystem::{Change, Happened, Watch};
use roost_wire::{Error, Kind, Result};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use tokio::io::unix::AsyncFd;
use tokio::task::AbortHandle;

use super::entries::{Describer, children};
use super::{BATCH, failed, say, wait};

const MAX_KEPT: usize = 100_000;
const MAX_REMEMBERED: usize = 100;
const EVENTS: [(ReadFlags, Happened); 6] = [
    (ReadFlags::CREATE, Happened::Create),
    (ReadFlags::MOVED_TO, Happened::Create),
    (ReadFlags::MODIFY, Happened::Write),
    (ReadFlags::DELETE, Happened::Remove),
    (ReadFlags::MOVED_FROM, Happened::Rename),
    (ReadFlags::ATTRIB, Happened::Chmod),
];

static REMEMBERED: Mutex<BTreeMap<String, (Arc<Watcher>, AbortHandle)>> = Mutex::new(BTreeMap::new());

struct Watcher {
    inotify: AsyncFd<OwnedFd>,
    root: PathBuf,
    recursive: bool,
    with_entries: bool,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    folders: HashMap<i32, PathBuf>,
    changes: Vec<(PathBuf, Happened)>,
    /// Why changes are missing.
    gap: Option<Error>,
}

impl Watcher {
    fn new(root: PathBuf, &Watch { recursive, with_entries, .. }: &Watch) -> Result<Self> {
        let inotify = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map_err(io::Error::from);
        let inotify = roost_sys::watch(inotify.map_err(failed("watch", &root))?)?;
        let watcher = Self { inotify, root, recursive, with_entries, seen: Mutex::default() };
        if !watcher.root.metadata().map_err(failed("watch", &watcher.root))?.is_dir() {
            return Err(Error::invalid(format_args!(
                "cannot watch {}: it is not a directory",
                watcher.root.display()
            )));
        }
        watcher
            .add(&mut watcher.seen.lock(), &watcher.root, false)
            .map_err(failed("watch", &watcher.root))?;
        Ok(watcher)
    }

    /// What a new folder holds by the time it is watched is reported as made.
    fn add(&self, seen: &mut Seen, folder: &Path, is_new: bool) -> io::Result<()> {
        let mask = EVENTS
            .iter()
            .fold(WatchFlags::ONLYDIR, |mask, (bit, _)| mask | WatchFlags::from_bits_retain(bit.bits()));
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            match inotify::add_watch(&self.inotify, &folder, mask) {
                Err(rustix::io::Errno::NOENT | rustix::io::Errno::NOTDIR) => continue,
                added => seen.folders.insert(added?, folder.clone()),
            };
            for child in
                self.recursive.then(|| children(&folder).unwrap_or_default()).into_iter().flatten().rev()
            {
                let Ok(about) = child.symlink_metadata() else { continue };
                seen.changes.extend(is_new.then(|| (child.clone(), Happened::Create)));
                seen.changes.extend(
                    (is_new && about.is_file() && about.len() > 0).then(|| (child.clone(), Happened::Write)),
                );
                folders.extend(about.is_dir().then_some(child));
            }
        }
        Ok(())
    }

    /// Takes all that the kernel has.
    fn gather(&self) {
        let (mut seen, mut buffer) = (self.seen.lock(), [MaybeUninit::uninit(); 16 << 10]);
        let mut reader = inotify::Reader::new(&self.inotify, &mut buffer);
        while let Ok(event) = reader.next() {
            let flags = event.events();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) || seen.changes.len() >= MAX_KEPT {
                seen.gap = Some(Error::new(
                    Kind::Exhausted,
                    "changes came faster than they were read, and some were lost",
                ));
                seen.changes.clear();
            }
            if flags.contains(ReadFlags::IGNORED) {
                seen.folders.remove(&event.wd());
            }
            let what = EVENTS.iter().find(|(bit, _)| flags.contains(*bit));
            let (Some(folder), Some(name), Some(&(_, what))) =
                (seen.folders.get(&event.wd()), event.file_name(), what)
            else {
                continue;
            };
            let path = folder.join(OsStr::from_bytes(name.to_bytes()));
            seen.changes.push((path.clone(), what));
            // gVisor does not always say that it is a folder.
            if self.recursive
                && what == Happened::Create
                && path.symlink_metadata().is_ok_and(|about| about.is_dir())
            {
                if let Err(error) = self.add(&mut seen, &path, true) {
                    seen.gap = Some(failed("watch", &path)(error));
                }
            } else if self.recursive && what == Happened::Rename && flags.contains(ReadFlags::ISDIR) {
                for (gone, _) in seen.folders.extract_if(|_, folder| folder.starts_with(&path)) {
                    let _ = inotify::remove_watch(&self.inotify, gone);
                }
            }
        }
    }

    async fn changed(&self) -> Result<()> {
        self.inotify.readable().await?.clear_ready();
        Ok(())
    }

    fn tell(&self, tx: &Sender) -> Result<()> {
        self.gather();
        self.seen.lock().gap.take().map_or(Ok(()), Err)?;
        let (changes, describer) = (std::mem::take(&mut self.seen.lock().changes), Describer::default());
        let describe = |(path, what): &(PathBuf, Happened)| Change {
            name: path.strip_prefix(&self.root).unwrap_or(path).display().to_string(),
            what: *what,
            entry: (self.with_entries && !matches!(what, Happened::Remove | Happened::Rename))
                .then(|| describer.entry(path).ok())
                .flatten(),
        };
        changes.chunks(BATCH).try_for_each(|batch| say(tx, batch.iter().map(describe).collect::<Vec<_>>()))
    }
}

pub fn follow(root: PathBuf, wish: &Watch, Stream { tx, rx }: &mut Stream) -> Result<()> {
    let watcher = Watcher::new(root, wish)?;
    say(tx, ())?;
    while wait(async {
        tokio::select! { changed = watcher.changed() => changed.is_ok(), _ = rx.next() => false }
    }) {
        watcher.tell(tx)?;
    }
    Ok(())
}

pub fn remember(root: PathBuf, wish: &Watch) -> Result<String> {
    if REMEMBERED.lock().len() >= MAX_REMEMBERED {
        return Err(Error::new(Kind::Exhausted, format_args!("there may be {MAX_REMEMBERED} watchers"))
            .hint("stop one"));
    }
    let (id, watcher) = (roost_wire::random_hex::<8>(), Arc::new(Watcher::new(root, wish)?));
    let kept = Arc::clone(&watcher);
    let gathering = tokio::spawn(async move {
        while watcher.changed().await.is_ok() {
            let watcher = Arc::clone(&watcher);
            let _ = tokio::task::spawn_blocking(move || watcher.gather()).await;
        }
    });
    REMEMBERED.lock().insert(id.clone(), (kept, gathering.abort_handle()));
    Ok(id)
}

pub fn recall(id: &str, tx: &Sender) -> Result<()> {
    let watcher = REMEMBERED.lock().get(id).map(|(watcher, _)| Arc::clone(watcher));
    watcher.ok_or_else(missing)?.tell(tx)?;
    say(tx, [(); 0])
}

pub fn forget(id: &str) -> Result<()> {
    REMEMBERED.lock().remove(id).map(|(_, gathering)| gathering.abort()).ok_or_else(missing)
}

fn missing() -> Error {
    Error::not_found("there is no such watcher")
}
