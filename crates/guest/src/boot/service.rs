//! Booting an image that has its own init: systemd is PID 1, and the agent is one of its services.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;

use roost_wire::guest::PROGRAM;
use roost_wire::{Context, Error, Result};

use super::{Booted, Platform};
use crate::link::Link;

/// The user's own filesystem. Such images get it whole, since Docker cannot run on an overlay.
pub const DISK: &str = "/run/roost/disk";

/// Replaces this process with systemd.
pub fn hand_over(init_started: u64) -> Result<Error> {
    let unit = format!(
        "[Unit]\nDescription=roost's guest program\nAfter=basic.target\nIgnoreOnIsolate=yes\n\
         [Service]\nExecStart={PROGRAM} service\nEnvironment=INIT_STARTED={init_started}\n\
         Restart=always\nOOMPolicy=continue\nTasksMax=infinity\nLimitNOFILE=1048576\n"
    );
    fs::create_dir_all("/run/systemd/system/multi-user.target.wants")?;
    fs::write("/run/systemd/system/roost.service", unit)?;
    symlink("../roost.service", "/run/systemd/system/multi-user.target.wants/roost.service")?;
    Err(std::process::Command::new("/sbin/init").exec()).context("cannot start /sbin/init")
}

pub fn boot() -> Result<Booted> {
    let init_started = std::env::var("INIT_STARTED")?.parse()?;
    Ok(Booted {
        platform: Platform::Service,
        link: Link::of_vm()?,
        disk: Some(File::open(DISK)?),
        init_started,
    })
}
