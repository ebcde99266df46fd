//! What a jail needs that depends on no computer, and so can be made before one is asked for.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;
use roost_sys::namespace::{UnshareFlags, UserNamespace, unshare};
use roost_wire::{Context, Result};

use super::{Ids, apart, network};
use crate::HEAD_START;

/// The kernel frees all of it when it is dropped, or the node dies.
pub struct Groundwork {
    pub ids: Ids,
    /// The network namespace of the gateway's side.
    pub near: File,
    /// A VM has a tap instead, and mounts its own disks.
    pub far: Option<SandboxSide>,
}

pub struct SandboxSide {
    /// The namespace of its end of the link.
    pub network: File,
    /// The user namespace that makes a mount show a disk's owners as the jail's ids.
    pub owners: OwnedFd,
}

/// With the listeners that the gateway is to have.
type Laid = (Groundwork, Vec<OwnedFd>);

fn lay(is_vm: bool) -> Result<Laid> {
    let ids = Ids::reserve()?;
    apart(move || {
        unshare(UnshareFlags::NEWNET)
            .context("cannot make namespaces")
            .hint("roost needs root, outside any container")?;
        let far = if is_vm {
            network::tap(ids.first())?;
            None
        } else {
            // The overlay makes its work files as the host's root, which so needs an id on the disk too.
            let map = format!("0 {} {1}\n{1} 0 1", ids.first(), Ids::COUNT);
            let owners = UserNamespace::new(&map, UnshareFlags::empty())?.open("user")?;
            Some(SandboxSide { network: network::veth()?, owners })
        };
        let listeners = network::listen().context("cannot open the gateway's listeners")?;
        Ok((Groundwork { ids, near: File::open("/proc/thread-self/ns/net")?, far }, listeners))
    })
}

/// One for the next sandbox, and one for the next VM.
#[derive(Clone, Default)]
pub struct Spares(Arc<[Mutex<Option<Laid>>; 2]>);

impl Spares {
    /// Blocks while it makes one, if there is none.
    pub fn take(&self, is_vm: bool) -> Result<Laid> {
        let spare = self.0[usize::from(is_vm)].lock().take();
        spare.map_or_else(|| lay(is_vm), Ok)
    }

    pub fn refill_soon(&self, is_vm: bool) {
        let spares = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(HEAD_START).await;
            tokio::task::spawn_blocking(move || {
                let mut spare = spares.0[usize::from(is_vm)].lock();
                // The next start meets the same failure, and has someone to tell.
                *spare = spare.take().or_else(|| lay(is_vm).ok());
            });
        });
    }
}
