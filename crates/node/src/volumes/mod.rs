//! Volumes: filesystems that outlive computers, and that many can use at once.
//!
//! ```text
//!                        ┌─ a mount in the jail ── gVisor
//! sparse file ── ext4 ───┼─ `fuse` ─── control channel ── a VM
//!       on the host      └─ `content` ─── the server
//! ```
//!
//! Only the host's kernel ever writes the blocks, and everyone shares its cache. Being a filesystem
//! of its own is what bounds a volume, and what keeps any name, link or number from leading out.

mod content;
mod copies;
mod failure;
mod fuse;
mod mounts;

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_api::node::fleet::Thing;
use roost_api::volume::Request;
use roost_sys::disk::LoopDevice;
use roost_sys::namespace::{UnshareFlags, unshare};
use roost_wire::channel::Stream;
use roost_wire::{Context, Error, Result};
use rustix::fs::Mode;
use rustix::thread::{CapabilitiesSecureBits, CapabilitySet, CapabilitySets};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

pub use self::copies::in_use;
use crate::backend::gvisor::mounts::open_writable;
use crate::jail::path_of;
use crate::service::Node;
use crate::{blocking, disk, files};

/// Who owns what the API makes, unless it is told: the stock images' `user`.
const OWNER: u32 = 1000;
/// How often the node looks whether it can unmount a volume.
const LINGER: Duration = Duration::from_secs(20);
/// How many of the server's requests one volume works on at once. Each takes a thread.
const AT_ONCE: usize = 64;

#[derive(Clone)]
pub struct Volumes {
    folder: PathBuf,
    mounted: Arc<Mutex<HashMap<String, Arc<Volume>>>>,
    runtime: Handle,
}

/// The mount is in no namespace, so it ends with the node.
pub struct Volume {
    top: File,
    _mount: OwnedFd,
    device: LoopDevice,
    turns: Arc<Semaphore>,
    freezing: Mutex<()>,
}

impl Volumes {
    pub fn open(node_root: &Path) -> Result<Self> {
        let volumes =
            Self { folder: node_root.join("volumes"), mounted: Arc::default(), runtime: Handle::current() };
        volumes.thaw_leftovers()?;
        files::remove(&volumes.folder.join("drafts"))?;
        fs::create_dir_all(volumes.folder.join("drafts"))?;
        Ok(volumes)
    }

    pub fn path(&self, id: &str) -> Result<PathBuf> {
        roost_api::check_name("volume", id).map(|()| self.folder.join(format!("{id}.ext4")))
    }

    pub fn list(&self) -> Vec<String> {
        files::list(&self.folder)
            .iter()
            .filter_map(|name| Some(name.strip_suffix(".ext4")?.to_owned()))
            .collect()
    }

    fn create(&self, id: &str, size: u64) -> Result<()> {
        let (path, draft) = (self.path(id)?, self.folder.join("drafts").join(id));
        let make = || {
            disk::create(&draft, size, 0)?;
            let volume = Volume::mount(&draft)?;
            fs::remove_dir(path_of(&volume.top).join("lost+found"))?;
            std::os::unix::fs::fchown(&volume.top, Some(OWNER), Some(OWNER))?;
            rustix::fs::fchmod(&volume.top, Mode::from_raw_mode(0o777))?;
            rustix::fs::syncfs(&volume.top)?;
            fs::rename(&draft, &path)?;
            files::sync_parent(&path)?;
            self.keep(&mut self.mounted.lock(), id, volume);
            Ok(())
        };
        make().or_else(|error| files::remove(&draft).and(Err(error))).context("cannot make the volume")
    }

    /// Computers that have it mounted get errors from then on, and so no write seems to succeed.
    pub fn remove(&self, id: &str) -> Result<()> {
        let (path, mut mounted) = (self.path(id)?, self.mounted.lock());
        // A damaged volume must be removable too.
        let volume = mounted.remove(id).or_else(|| Volume::mount(&path).ok().map(Arc::new));
        files::remove(&path)?;
        drop(mounted);
        files::sync_parent(&path)?;
        Ok(volume.map_or(Ok(()), |volume| roost_sys::disk::abandon(&volume.top))?)
    }

    /// Mounts it if need be. There is none if it has been removed.
    pub fn get(&self, id: &str) -> Result<Option<Arc<Volume>>> {
        let (path, mut mounted) = (self.path(id)?, self.mounted.lock());
        match mounted.get(id) {
            Some(volume) => Ok(Some(Arc::clone(volume))),
            None if !path.exists() => Ok(None),
            None => {
                Ok(Some(self.keep(&mut mounted, id, Volume::mount(&path).context("cannot open the volume")?)))
            }
        }
    }

    async fn open_one(self, id: &str) -> Result<Option<Arc<Volume>>> {
        let id = id.to_owned();
        blocking(move || self.get(&id)).await
    }

    /// Keeps it mounted until it is found unused.
    fn keep(&self, mounted: &mut HashMap<String, Arc<Volume>>, id: &str, volume: Volume) -> Arc<Volume> {
        let (volume, all, id) = (Arc::new(volume), Arc::clone(&self.mounted), id.to_owned());
        mounted.insert(id.clone(), Arc::clone(&volume));
        let let_go = move || {
            let mut all = all.lock();
            let is_used = all.get(&id).is_some_and(|volume| Arc::strong_count(volume) > 1);
            let unused = if is_used { None } else { all.remove(&id) };
            // An unmount writes what is cached, which others need not wait for.
            drop(all);
            drop(unused);
            Ok(!is_used)
        };
        self.runtime.spawn(async move {
            loop {
                tokio::time::sleep(LINGER).await;
                if blocking(let_go.clone()).await != Ok(false) {
                    return;
                }
            }
        });
        volume
    }
}

impl Volume {
    /// Jails may have kept it mounted since an earlier node. A second device would then ruin it.
    fn mount(path: &Path) -> Result<Self> {
        let device = match LoopDevice::find(&File::open(path)?)? {
            Some(device) => device,
            None => LoopDevice::attach(&disk::lock(path)?).context("cannot get a loop device")?,
        };
        let mount = open_writable(&device)?;
        Ok(Self {
            top: File::open(path_of(&mount))?,
            _mount: mount,
            device,
            turns: Arc::new(Semaphore::new(AT_ONCE)),
            freezing: Mutex::default(),
        })
    }

    /// One more mount of the same filesystem, not yet attached anywhere.
    pub fn mount_again(&self) -> Result<OwnedFd> {
        open_writable(&self.device)
    }
}

impl Node {
    pub(crate) async fn answer_volume(self: Arc<Self>, request: Request, stream: Stream) {
        let volumes = self.host.volumes.clone();
        let outcome = match request {
            Request::List => return stream.tx.reply(Ok(volumes.list())).await,
            Request::Create(id) => {
                let size = self.host.config.defaults.shape.disk;
                blocking(move || {
                    self.host.check_space(0)?;
                    volumes.create(&id, size).map(|()| self.note_change(Thing::Volume(id), true))
                })
                .await
            }
            Request::Remove(id) => {
                blocking(move || volumes.remove(&id).map(|()| self.note_change(Thing::Volume(id), false)))
                    .await
            }
            Request::Content { volume: id, path, action } => match volumes.open_one(&id).await {
                Ok(Some(volume)) => {
                    self.note_change(Thing::Volume(id), true);
                    let turn = Arc::clone(&volume.turns).acquire_owned().await;
                    return confined(async move || {
                        content::answer(&self, &volume, &path, action, stream).await;
                        drop(turn);
                    });
                }
                Ok(None) => Err(Error::not_found("the volume was removed")),
                Err(error) => Err(error),
            },
        };
        stream.tx.reply(outcome).await;
    }
}

/// Runs `work` on a thread of its own, where it may block. Of root's rights it keeps only those over
/// files' owners and modes. It has no umask, and may make files in anyone's name.
fn confined(work: impl AsyncFnOnce() + Send + 'static) {
    let confine = || -> Result<()> {
        unshare(UnshareFlags::FS)?;
        rustix::process::umask(Mode::empty());
        rustix::thread::set_capabilities_secure_bits(CapabilitiesSecureBits::NO_SETUID_FIXUP)?;
        let kept = CapabilitySet::CHOWN
            | CapabilitySet::DAC_OVERRIDE
            | CapabilitySet::DAC_READ_SEARCH
            | CapabilitySet::FOWNER
            | CapabilitySet::FSETID
            | CapabilitySet::SETGID
            | CapabilitySet::SETUID;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
        Ok(rustix::thread::set_capabilities(None, sets)?)
    };
    let runtime = Handle::current();
    let complain = |error: Error| tracing::warn!("cannot serve a volume: {error}");
    let run = move || confine().map_or_else(complain, |()| runtime.block_on(work()));
    if let Err(error) = std::thread::Builder::new().name("volume".into()).spawn(run) {
        complain(error.into());
    }
}
