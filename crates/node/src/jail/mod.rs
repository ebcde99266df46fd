//! The host's confinement of one VMM or sandbox: its own ids, namespaces, root and limits.
//!
//! A throwaway thread enters new namespaces, furnishes them, and starts a keeper there. Nothing
//! is mounted or named in the host's own namespaces, so ending the keeper leaves nothing behind.

mod cgroup;
mod groundwork;
mod ids;
pub(crate) mod network;
mod root;

use std::ffi::CString;
use std::fs::File;
use std::io::{PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use roost_api::computer::Shape;
use roost_keeper::Plan;
use roost_sys::namespace::{UnshareFlags, unshare};
use roost_sys::spawn;
use roost_wire::{Context, Error, Result};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::process::{Flock, FlockType, Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};
use rustix::thread::{LinkNameSpaceType, ThreadNameSpaceType as Namespaces};

pub(crate) use self::cgroup::{Cgroup, ticks};
pub(crate) use self::groundwork::{Groundwork, SandboxSide, Spares};
pub use self::ids::Ids;
pub use self::root::Root;

const LOCK: &str = "keeper.lock";

/// A path that names an open file, however long or lost its own is.
pub(crate) fn path_of(file: impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

/// The process that holds a POSIX lock on `path`.
pub fn lock_holder(path: &Path) -> Option<Pid> {
    let conflict = rustix::process::fcntl_getlk(File::open(path).ok()?, &Flock::from(FlockType::WriteLock));
    conflict.ok()??.pid
}

/// Runs `work` on a thread whose namespaces and credentials end with it.
pub(crate) fn apart<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// A jail being furnished. The thread is already in its mount and network namespaces.
pub(crate) struct Site {
    pub root: Root,
    pub ids: Ids,
    pub far: Option<SandboxSide>,
    /// What the keeper is to keep open.
    pub held: Vec<OwnedFd>,
}

/// What a jail runs.
#[derive(Default)]
pub(crate) struct Program {
    pub argv: Vec<String>,
    /// Whether it gives up root by itself.
    pub starts_as_root: bool,
    /// Whether it runs no guest until it is told to. Any other starts only once the gate is open.
    pub awaits_orders: bool,
    pub channel: Option<(File, File)>,
    pub covers: Vec<(PathBuf, PathBuf)>,
    pub inherits: Vec<OwnedFd>,
}

pub struct Jail {
    keeper: OwnedFd,
    root: OwnedFd,
    gate: Option<PipeWriter>,
}

impl Jail {
    /// `folder` gets the records by which [`Jail::find`] and [`Jail::evict`] work after a crash.
    pub(crate) fn start(
        folder: &Path,
        keeper: &Path,
        console: File,
        shape: Shape,
        lease: Option<File>,
        Groundwork { ids, near, far }: Groundwork,
        furnish: impl FnOnce(&mut Site) -> Result<Program> + Send,
    ) -> Result<Self> {
        let lock = OwnedFd::from(File::create(folder.join(LOCK))?);
        let cgroups = Cgroup::create(folder, shape)?;
        apart(move || {
            rustix::thread::move_into_link_name_space(near.as_fd(), Some(LinkNameSpaceType::Network))?;
            unshare(UnshareFlags::NEWIPC | UnshareFlags::NEWUTS)?;
            let mut site = Site { root: Root::new(&folder.join("root"))?, ids, far, held: Vec::new() };
            site.root.bind(keeper, "/keeper", false)?;
            let Program { argv, starts_as_root, awaits_orders, channel, covers, inherits } =
                furnish(&mut site)?;
            let Site { root, ids, far, mut held } = site;
            held.extend(far.map(|far| far.network.into()));
            let user = Some(ids.first()).filter(|_| !starts_as_root);
            held.push(ids.into_reservation());
            let (barrier, gate) = (!awaits_orders).then(std::io::pipe).transpose()?.unzip();
            let numbers = |fds: &[OwnedFd]| fds.iter().map(AsRawFd::as_raw_fd).collect();
            let plan = Plan {
                argv,
                user,
                stdout_is_channel: channel.is_some(),
                covers,
                lock: lock.as_raw_fd(),
                lease: lease.as_ref().map(AsRawFd::as_raw_fd),
                gate: barrier.as_ref().map(AsRawFd::as_raw_fd),
                cgroups: numbers(&cgroups),
                held: numbers(&held),
            };
            let own =
                [Some(lock), lease.map(OwnedFd::from), barrier.map(OwnedFd::from)].into_iter().flatten();
            let passed: Vec<_> = own.chain(cgroups).chain(held).chain(inherits).collect();
            root.enter()?;
            let keeper =
                spawn_keeper(&plan, channel, &console, &passed).context("cannot start the keeper")?;
            Ok(Self { keeper, root: File::open("/")?.into(), gate })
        })
    }

    /// Lets the keeper start the program.
    pub(crate) fn open_gate(&self) -> Result<()> {
        Ok(self.gate.iter().try_for_each(|mut gate| gate.write_all(&[1]))?)
    }

    pub fn find(folder: &Path) -> Option<Self> {
        let pid = lock_holder(&folder.join(LOCK))?;
        let keeper = rustix::process::pidfd_open(pid, PidfdFlags::empty()).ok()?;
        let root = File::open(format!("/proc/{pid}/root")).ok()?.into();
        // Still the holder, so the pid has not gone to another process in between.
        (lock_holder(&folder.join(LOCK)) == Some(pid)).then_some(Self { keeper, root, gate: None })
    }

    /// Kills the folder's jail, and waits until its processes are gone.
    pub fn evict(folder: &Path) -> Result<()> {
        if let Some(jail) = Self::find(folder) {
            jail.end()?;
        }
        Cgroup::remove(folder)
    }

    pub fn kill(&self) {
        let _ = rustix::process::pidfd_send_signal(&self.keeper, Signal::KILL);
    }

    pub fn end(&self) -> Result<()> {
        self.kill();
        if !self.ends_within(120) {
            return Err(Error::failed("the computer's processes are stuck in the host's kernel"));
        }
        // It is not a child if an earlier node started it.
        let _ = rustix::process::waitid(WaitId::PidFd(self.keeper.as_fd()), WaitIdOptions::EXITED);
        Ok(())
    }

    pub fn ends_within(&self, seconds: i64) -> bool {
        let (watched, timeout) =
            (&mut [PollFd::new(&self.keeper, PollFlags::IN)], Timespec { tv_sec: seconds, tv_nsec: 0 });
        rustix::io::retry_on_intr(|| rustix::event::poll(watched, Some(&timeout))) == Ok(1)
    }

    pub async fn ended(&self) -> Result<()> {
        roost_sys::watch(self.keeper.try_clone()?)?.readable().await?.retain_ready();
        Ok(())
    }

    /// Opens a path of the jail, without following any link that was put there.
    pub fn open(&self, path: &str, flags: OFlags) -> rustix::io::Result<OwnedFd> {
        let resolve = ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS;
        rustix::fs::openat2(&self.root, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve)
    }

    pub fn connect(&self, socket: &str) -> std::io::Result<UnixStream> {
        UnixStream::connect(path_of(&self.open(socket, OFlags::PATH)?))
    }

    /// Runs `work` in some of the jail's namespaces.
    pub fn inside<T: Send>(
        &self,
        namespaces: Namespaces,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        apart(|| {
            unshare(UnshareFlags::FS)?;
            rustix::thread::move_into_thread_name_spaces(self.keeper.as_fd(), namespaces)
                .context("the computer is gone")?;
            work()
        })
    }
}

/// Without a `fork`, which would cost more the more memory the node has, and fault each page that it next writes.
fn spawn_keeper(
    plan: &Plan,
    channel: Option<(File, File)>,
    console: &File,
    passed: &[OwnedFd],
) -> Result<OwnedFd> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    let (input, output) = channel.as_ref().map_or((&nothing, &nothing), |(input, output)| (input, output));
    let argv = [c"/keeper".to_owned(), CString::new(serde_json::to_string(plan)?)?];
    let pid = spawn::spawn(&spawn::Program {
        inherits: passed,
        starts_pid_namespace: true,
        ..spawn::Program::as_root(&argv, [input, output, console].map(AsFd::as_fd))
    });
    Ok(rustix::process::pidfd_open(pid.map_err(|(_, error)| error)?, PidfdFlags::empty())?)
}
