//! From the kernel's first process to a mounted root, on each platform.

pub mod sandbox;
pub mod service;
pub mod vm;

use std::fs::{self, File};

use roost_wire::{Context, Error, Result};
use rustix::mount::MountFlags;
use rustix::time::{ClockId, clock_gettime};

use crate::link::Link;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    /// PID 1 on a Linux kernel.
    Vm,
    /// PID 1 on gVisor.
    Sandbox,
    /// An ordinary service under systemd, and so not sealed.
    Service,
}

impl Platform {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vm => "vm",
            Self::Sandbox => "sandbox",
            Self::Service => "service",
        }
    }

    pub fn parse(name: &str) -> Result<Self> {
        let found = [Self::Vm, Self::Sandbox, Self::Service].into_iter().find(|p| p.name() == name);
        found.ok_or_else(|| Error::invalid(format_args!("there is no platform {name}")))
    }
}

pub struct Booted {
    pub platform: Platform,
    pub link: Link,
    /// The root of the user's own filesystem, where the guest is the one that mounts it.
    pub disk: Option<File>,
    pub init_started: u64,
}

/// Milliseconds since the kernel started.
pub fn uptime() -> u64 {
    let now = clock_gettime(ClockId::Monotonic);
    (now.tv_sec * 1000 + now.tv_nsec / 1_000_000) as u64
}

/// The value of `name=` on the kernel's command line.
pub fn parameter(name: &str) -> Result<Option<String>> {
    let line = fs::read_to_string("/proc/cmdline")?;
    Ok(line.split_whitespace().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned))
}

pub fn mount(source: &str, target: &str, kind: &str, flags: MountFlags, options: &str) -> Result<()> {
    fs::create_dir_all(target).context(format_args!("cannot make {target}"))?;
    rustix::mount::mount(source, target, kind, flags, &*std::ffi::CString::new(options)?)
        .context(format_args!("cannot mount {source} on {target}"))
}
