//! Puts volumes at their paths. The files themselves are the node's.
//!
//! On gVisor each is already on the [`RACK`], and is bound from there. On Linux each is a FUSE
//! mount, whose requests a [`Relay`] passes to the node.

mod relay;

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use roost_sys::namespace::{UnshareFlags, unshare};
use roost_wire::channel::Stream;
use roost_wire::volume::{self, MAX_TRANSFER, Mount, RACK, Request};
use roost_wire::{Context, Error, Result};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::mount::{self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, UnmountFlags};
use tokio::sync::{Mutex, oneshot};

use self::relay::Relay;
use crate::boot::Platform;

/// How long a save waits for the node's answers. What is still open then is asked again later.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Volumes {
    platform: Platform,
    slots: Mutex<[Option<Mounted>; volume::SLOTS]>,
}

struct Mounted {
    mount: Mount,
    /// The path, with links resolved.
    at: PathBuf,
    parent: OwnedFd,
    relay: Option<Arc<Relay>>,
}

impl Volumes {
    pub fn new(platform: Platform) -> Self {
        Self { platform, slots: Mutex::default() }
    }

    pub async fn answer(&self, request: Request, stream: Stream) {
        match request {
            Request::Mount(wanted) => {
                stream.tx.reply(Ok(self.mount(wanted).await.err().map(|error| error.message))).await
            }
            Request::Serve(slot) => {
                let relay = self.slots.lock().await.get(slot).and_then(|slot| slot.as_ref()?.relay.clone());
                stream
                    .tx
                    .reply(relay.as_ref().map(drop).ok_or_else(|| Error::not_found("it is not mounted")))
                    .await;
                if let Some(relay) = relay {
                    let _ = relay.serve(stream).await;
                }
            }
        }
    }

    /// Lets what is under way finish, and keeps new requests back until the node serves again.
    /// A request that a save cut in half would be carried out twice, or once by each copy.
    pub async fn hold(&self) {
        let slots = self.slots.lock().await;
        let relays = slots.iter().flatten().filter_map(|mounted| mounted.relay.as_deref());
        let _ = tokio::time::timeout(PATIENCE, futures_util::future::join_all(relays.map(Relay::hold))).await;
    }

    /// A copy of a snapshot starts with the mounts of the original, which it may not have been given.
    async fn mount(&self, wanted: Vec<Mount>) -> Result<()> {
        let (mut slots, mut outcome) = (self.slots.lock().await, Ok(()));
        for (number, slot) in slots.iter_mut().enumerate() {
            if let Some(old) = slot.take_if(|old| Some(&old.mount) != wanted.get(number)) {
                let _ = apart(move || old.remove()).await;
            }
        }
        for (number, mount) in wanted.into_iter().enumerate().take(volume::SLOTS) {
            if slots[number].is_none() {
                let taken: Vec<_> = slots.iter().flatten().map(|mounted| mounted.at.clone()).collect();
                let (platform, what) = (self.platform, format!("cannot mount a volume at {}", mount.path));
                match apart(move || Mounted::new(platform, number, mount, &taken)).await {
                    Ok(mounted) => slots[number] = Some(mounted),
                    Err(error) => outcome = Err(error).context(what),
                }
            }
        }
        outcome
    }
}

/// The tenant decides where paths lead, and may change that at any moment. So they are followed on a
/// thread that may block, and that holds on to what it has checked as its own working directory.
async fn apart<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let (runtime, (done, outcome)) = (tokio::runtime::Handle::current(), oneshot::channel());
    std::thread::Builder::new().spawn(move || {
        let _entered = runtime.enter();
        let _ = done.send(unshare(UnshareFlags::FS).map_err(Error::from).and_then(|()| work()));
    })?;
    outcome.await?
}

impl Mounted {
    fn new(platform: Platform, slot: usize, mount: Mount, taken: &[PathBuf]) -> Result<Self> {
        let at = mountpoint(Path::new(&mount.path), taken)?;
        std::env::set_current_dir(&at)?;
        if std::env::current_dir()? != at {
            return Err(Error::invalid("it was moved meanwhile"));
        }
        let parent = rustix::fs::open("..", OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        if platform == Platform::Sandbox {
            mount::mount_bind(format!("{RACK}/{slot}"), ".")?;
            return Ok(Self { mount, at, parent, relay: None });
        }
        let device = open_fuse().context("cannot open the FUSE device")?;
        let options = std::ffi::CString::new(format!(
            "fd={},rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions,max_read={MAX_TRANSFER}",
            device.as_raw_fd()
        ))?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOATIME;
        mount::mount("volume", ".", "fuse", flags, &*options)?;
        Ok(Self { mount, at, parent, relay: Some(Arc::new(Relay::new(device)?)) })
    }

    fn remove(self) -> Result<()> {
        // First, so that whoever waits for an answer gets an error.
        drop(self.relay);
        rustix::process::fchdir(self.parent)?;
        Ok(mount::unmount(
            self.at.file_name().unwrap_or_default(),
            UnmountFlags::DETACH | UnmountFlags::NOFOLLOW,
        )?)
    }
}

/// Makes the folder one step at a time, so that no step is taken into a volume that nobody serves yet.
fn mountpoint(path: &Path, taken: &[PathBuf]) -> Result<PathBuf> {
    let mut at = PathBuf::new();
    for step in path {
        at.push(step);
        if !at.exists() {
            fs::create_dir(&at)?;
        }
        at = at.canonicalize()?;
        if let Some(other) = taken.iter().find(|other| at.starts_with(other)) {
            return Err(Error::invalid(format_args!("it leads into the volume at {}", other.display())));
        }
    }
    if volume::is_reserved(&at) {
        return Err(Error::invalid(format_args!("it leads to {}, which the system needs", at.display())));
    }
    if !at.is_dir() {
        return Err(Error::invalid("it is not a folder"));
    }
    Ok(at)
}

/// The device's node is made where nobody else can see it. The tenant gets no FUSE of its own.
fn open_fuse() -> Result<OwnedFd> {
    let context = mount::fsopen("tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    mount::fsconfig_create(&context)?;
    let hidden = mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, MountAttrFlags::empty())?;
    rustix::fs::mknodat(
        &hidden,
        "fuse",
        FileType::CharacterDevice,
        Mode::RWXU,
        rustix::fs::makedev(10, 229),
    )?;
    Ok(rustix::fs::openat(&hidden, "fuse", OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?)
}
