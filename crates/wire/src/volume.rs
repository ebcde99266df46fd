//! What the node says to the guest program about volumes.

use serde::{Deserialize, Serialize};

/// How many volumes a computer can mount. A mount's place in its list is its slot.
pub const SLOTS: usize = 16;
/// Where gVisor's guest finds each volume, in a folder named by its slot.
pub const RACK: &str = "/run/volumes";
/// The most bytes that one FUSE message reads or writes.
pub const MAX_TRANSFER: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mount {
    /// The volume's id.
    pub volume: String,
    pub path: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// Mounts these volumes, and no others. Safe to repeat. Replies with why one could not be, if any.
    Mount(Vec<Mount>),
    /// On a VM, makes this stream the one that serves a slot. After the reply, each control message
    /// is one of FUSE's own: a request from the guest, or the host's answer to it.
    Serve(usize),
}

/// Whether a volume at this path would hide what the guest program, or the kernel, keeps there.
pub fn is_reserved(path: &std::path::Path) -> bool {
    let ours = ["/proc", "/sys", "/dev", "/run/roost", RACK, crate::guest::MOUNTS];
    path == "/etc"
        || ours.iter().any(|own| path.starts_with(own) || std::path::Path::new(own).starts_with(path))
}
