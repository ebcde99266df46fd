//! Builds what computers are made from: base images, the platform's disks, the kernel and the VMMs.
//!
//! Everything but the harnesses comes from one Debian release, whatever the host runs. Each thing is
//! built once into a cache that all homes share.

mod base;
mod cache;
mod debian;
mod harness;
mod kernel;
mod platform;
mod scratch;
mod tool;

pub use base::{Image, Init};
pub use cache::{Artifact, Cache};
pub use debian::IS_ARM;
pub use kernel::Kernel;
pub use tool::Tool;

/// The name of the EROFS file in an artifact that is a disk.
pub const DISK: &str = "disk.erofs";
