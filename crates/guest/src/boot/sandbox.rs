//! Booting on gVisor, where the host has already mounted the disks and set up the network.

use std::os::unix::fs::symlink;
use std::path::Path;

use roost_sys::seccomp::{self, Refusal};
use roost_wire::guest::PROGRAM;
use roost_wire::{Context, Result};
use rustix::mount::{UnmountFlags, unmount};

use super::{Booted, Platform};
use crate::link::Link;

pub fn boot() -> Result<Booted> {
    let init_started = super::uptime();
    let link = Link::stdio()?;
    // gVisor refuses this common form as invalid. Programs have a fallback for a missing call.
    let close_all =
        Refusal { call: seccomp::SYS_close_range, argument: 1, equals: u32::MAX, errno: seccomp::ENOSYS };
    // Unlike Linux, gVisor does not shield a namespace's first process from the rest.
    let at_init = [
        seccomp::SYS_kill,
        seccomp::SYS_tkill,
        seccomp::SYS_tgkill,
        seccomp::SYS_rt_sigqueueinfo,
        seccomp::SYS_prlimit64,
    ];
    let mut refusals =
        Vec::from(at_init.map(|call| Refusal { call, argument: 0, equals: 1, errno: seccomp::EPERM }));
    refusals.push(close_all);
    seccomp::refuse(&refusals).context("cannot install the system call filter")?;
    // As on Debian, a debugger may attach to any process of its user.
    std::fs::write("/proc/sys/kernel/yama/ptrace_scope", "0").context("cannot allow debuggers")?;
    if Path::new("/usr/bin/sudo").exists() {
        // It is there from the second boot on, unless the user has put something else in its place.
        let _ =
            std::fs::create_dir_all("/usr/local/bin").and_then(|()| symlink(PROGRAM, "/usr/local/bin/sudo"));
    }
    // What one step of a build leaves there, the next expects. Left to itself, runsc too would mount a tmpfs.
    if std::env::var_os("TMP_ON_DISK").is_some() {
        unmount("/tmp", UnmountFlags::DETACH).context("cannot uncover /tmp")?;
    }
    Ok(Booted { platform: Platform::Sandbox, link, disk: None, init_started })
}
