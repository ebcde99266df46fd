//! What the node tells a keeper, as JSON in its one argument.
//!
//! A keeper is PID 1 of a jail's PID namespace. It starts the VMM or sandbox, and copies its
//! console to a bounded log. When either of them dies the kernel ends the other, and frees the
//! jail's mounts, loop devices and network. So a computer has exactly one handle on the host.

pub mod lease;

use std::os::fd::RawFd;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub argv: Vec<String>,
    /// The user and group to run as, if not root.
    pub user: Option<u32>,
    /// Whether stdout is the control channel. Otherwise it is part of the console.
    pub stdout_is_channel: bool,
    /// Bind mounts to make, from and to, once `/proc` is there.
    pub covers: Vec<(PathBuf, PathBuf)>,
    /// Locked for as long as the keeper lives. The lock names its pid to a node that starts later.
    pub lock: RawFd,
    /// In a fleet, the jail ends with this [`lease`].
    pub lease: Option<RawFd>,
    /// A pipe on which a byte must come before the program is started. If it closes first, the jail ends.
    pub gate: Option<RawFd>,
    /// The files through which to join cgroups.
    pub cgroups: Vec<RawFd>,
    /// Kept open, and away from the program.
    pub held: Vec<RawFd>,
}
