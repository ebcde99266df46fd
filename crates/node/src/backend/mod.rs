//! The one interface to Firecracker, QEMU and gVisor. Every method may block.

mod firecracker;
pub mod gvisor;
mod qemu;
mod vm;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Instant;

use roost_images::Kernel;
use roost_wire::Result;

pub use self::firecracker::Firecracker;
pub use self::gvisor::Gvisor;
pub use self::gvisor::doze::{Alert, Doze};
pub use self::qemu::Qemu;
use crate::folder::Folder;
use crate::jail::{Jail, Program, Site};
use crate::snapshot::Blueprint;
use crate::volumes::{Volume, Volumes};

/// One start of a machine.
pub struct Launch {
    pub folder: Folder,
    pub blueprint: Blueprint,
    /// The files of the blueprint's disks.
    pub disks: Vec<PathBuf>,
    pub layers: Vec<PathBuf>,
    pub volumes: Volumes,
    pub origin: Origin,
}

pub enum Origin {
    Boot {
        kernel: Option<Kernel>,
        kernel_args: String,
        is_builder: bool,
        /// A template or a probe is nobody's computer, and needs no lease.
        is_computer: bool,
    },
    /// From the folder's snapshot.
    Restore,
}

/// The host's ends of the control channel: from the guest, and to it.
pub enum Link {
    Pipes(OwnedFd, OwnedFd),
    Socket(std::os::unix::net::UnixStream),
}

pub struct Traits {
    /// Whether the guest runs Linux, and so mounts its own disks.
    pub is_vm: bool,
    /// Whether a restored machine goes on reading its snapshot, which must then stay.
    pub maps_snapshot: bool,
    /// Whether blocks that the guest frees are freed on the host by themselves.
    pub discards: bool,
    /// What a save writes into the outbox.
    pub snapshot_files: &'static [&'static str],
}

pub trait Backend: Send + Sync {
    fn kind(&self) -> roost_api::computer::Backend;

    /// Snapshots load only under the version that made them.
    fn version(&self) -> &str;

    fn traits(&self) -> Traits;

    /// Puts into the jail what the machine needs, and says what to run there.
    fn furnish(&self, launch: &Launch, site: &mut Site) -> Result<Program>;

    /// Sets the guest running, if its program does not do that by itself.
    fn start(&self, _: &Launch, _: &Jail, _deadline: Instant) -> Result<()> {
        Ok(())
    }

    /// Looks after a started guest that takes the processor even while it is idle.
    fn doze(&self, _: &Folder) -> Doze {
        Doze::default()
    }

    /// Opens the control channel, on a machine that this node or an earlier one started.
    fn connect(&self, jail: &Jail, deadline: Instant) -> Result<Link>;

    /// Waits until what a flushed guest has deleted is gone from its disk's file too.
    fn finish_discards(&self, _: &Jail, _disk: &std::path::Path) -> Result<()> {
        Ok(())
    }

    /// Closes the read-only disks that it keeps open, if their files are gone.
    fn let_go_of_removed_disks(&self) {}

    /// Gives a running guest a volume, if it needs the host to mount that. Safe to repeat.
    fn share(&self, _: &Jail, _slot: usize, _: &Volume) -> Result<()> {
        Ok(())
    }

    /// Stops the guest's clock. Its disk file then holds all that it has flushed.
    fn pause(&self, jail: &Jail) -> Result<()>;

    /// Lets the guest run, whether or not it was paused.
    fn resume(&self, jail: &Jail) -> Result<()>;

    /// Writes a paused machine's memory into the folder's outbox, and leaves it paused.
    fn save(&self, jail: &Jail, folder: &Folder) -> Result<()>;
}
