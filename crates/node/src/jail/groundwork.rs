//! What a jail needs that depends on no computer, and so can be made before one is asked for.

use std::fs::File;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_sys::namespace::{UnshareFlags, unshare};
use roost_wire::{Context, Result};

use super::{Ids, apart, network};

/// The machine that has just started gets the processors for its first command.
const HEAD_START: Duration = Duration::from_millis(100);

/// The kernel frees all of it when it is dropped, or the node dies.
pub struct Groundwork {
    pub ids: Ids,
    /// The network namespace of the gateway's side.
    pub near: File,
    /// That of a sandbox's side. A VM has a tap instead.
    pub far: Option<File>,
    pub listeners: Vec<OwnedFd>,
}

impl Groundwork {
    fn lay(is_vm: bool) -> Result<Self> {
        let ids = Ids::reserve()?;
        apart(move || {
            unshare(UnshareFlags::NEWNET)
                .context("cannot make namespaces")
                .hint("roost needs root, outside any container")?;
            let far =
                if is_vm { network::tap(ids.first()).map(|()| None) } else { network::veth().map(Some) }?;
            let listeners = network::listen().context("cannot open the gateway's listeners")?;
            Ok(Self { ids, near: File::open("/proc/thread-self/ns/net")?, far, listeners })
        })
    }
}

/// One for the next sandbox, and one for the next VM.
#[derive(Clone, Default)]
pub struct Spares(Arc<[Mutex<Option<Groundwork>>; 2]>);

impl Spares {
    /// Blocks while it makes one, if there is none.
    pub fn take(&self, is_vm: bool) -> Result<Groundwork> {
        let spare = self.0[usize::from(is_vm)].lock().take();
        spare.map_or_else(|| Groundwork::lay(is_vm), Ok)
    }

    pub fn refill_soon(&self, is_vm: bool) {
        let spares = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep(HEAD_START).await;
            tokio::task::spawn_blocking(move || {
                let mut spare = spares.0[usize::from(is_vm)].lock();
                // The next start meets the same failure, and has someone to tell.
                *spare = spare.take().or_else(|| Groundwork::lay(is_vm).ok());
            });
        });
    }
}
