//! The node runs computers. It is the only part of roost that is root.
//!
//! Start reading at `computer`, which decides what happens to a computer, and `machine`, which
//! does it through a `backend` inside a `jail`.

mod backend;
mod bare;
mod bundles;
mod computer;
mod disk;
mod export;
mod fault;
mod files;
mod fleet;
mod folder;
mod folders;
mod host;
mod housekeeping;
pub mod jail;
mod launch;
mod lease;
mod machine;
mod making;
mod pool;
mod pressure;
mod reserve;
mod service;
mod shelf;
mod skills;
mod snapshot;
mod space;
mod startup;
mod template;
mod usage;
mod volumes;

use std::path::PathBuf;
use std::time::Duration;

use roost_api::computer::{Backend, Spec};
use roost_api::conversation::Harness;
use roost_wire::Result;

pub use crate::bare::Bare;
pub use crate::service::Node;

/// How long work that nobody waits for is put off after a start, so that the new computer gets the processors
/// for its first command.
const HEAD_START: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Config {
    /// The node's own folder in the home.
    pub root: PathBuf,
    pub cache: PathBuf,
    /// Without one, the first backend that boots a guest is used.
    pub backend: Option<Backend>,
    pub defaults: Spec,
    pub pool_size: usize,
    /// The certificate of the gateway's authority, as PEM.
    pub authority: String,
    /// How long a guest has to answer once started.
    pub boot_deadline: Duration,
    pub kernel_args: String,
    /// The most memory that this node's computers may use together.
    pub memory_limit: Option<u64>,
    pub snapshots: SnapshotPolicy,
    /// One that is not built in may have a folder, which becomes its disk.
    pub harnesses: Vec<(Harness, Option<PathBuf>)>,
    /// The folder of the operator's skills.
    pub skills: PathBuf,
}

#[derive(Clone, Copy)]
pub struct SnapshotPolicy {
    pub compress_after: Duration,
    pub drop_after: Duration,
    /// The most disk space that sleeping computers' memory may take together.
    pub budget: u64,
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
