//! The keeper. See the library for what it is.

use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use roost_keeper::{Plan, lease};
use roost_sys::inherit;
use roost_wire::{Context, Error, Result};
use rustix::fs::FlockOperation;
use rustix::mount::MountFlags;

/// A guest can write to its console without end. The log starts over at this size.
const LOG_LIMIT: u64 = 1 << 20;

fn main() -> ExitCode {
    keep().map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn keep() -> Result<()> {
    let plan: Plan = serde_json::from_str(&std::env::args().nth(1).unwrap_or_default())?;
    let lock = inherit(plan.lock)?;
    rustix::fs::fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive).context("the jail is taken")?;
    let _held = plan.held.into_iter().map(inherit).collect::<io::Result<Vec<_>>>()?;
    for cgroup in plan.cgroups {
        File::from(inherit(cgroup)?).write_all(b"0").context("cannot join a cgroup")?;
    }
    // A user namespace may mount a procfs only while an uncovered one is in view.
    let procs = if plan.covers.is_empty() { &["/proc"][..] } else { &["/proc", "/run/proc"] };
    for proc in procs {
        fs::create_dir_all(proc)?;
        let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        rustix::mount::mount("proc", *proc, "proc", flags, None).context("cannot mount /proc")?;
    }
    for (from, to) in plan.covers.iter().filter(|(_, to)| to.exists()) {
        rustix::mount::mount_bind(from, to).context(format_args!("cannot cover {}", to.display()))?;
    }

    if let Some(lease) = plan.lease.map(inherit).transpose()?.map(File::from) {
        if lease::end(&lease) <= lease::now() {
            return Err(Error::failed("the node has no lease"));
        }
        std::thread::Builder::new().spawn(move || {
            lease::outlast(&lease);
            // Nothing is said first, since a write could block.
            std::process::exit(1)
        })?;
    }

    if let Some(gate) = plan.gate {
        File::from(inherit(gate)?).read_exact(&mut [0]).context("it was never started")?;
    }
    let (mut console, writer) = io::pipe()?;
    let mut command = Command::new(&plan.argv[0]);
    command.args(&plan.argv[1..]).stderr(writer.try_clone()?);
    if !plan.stdout_is_channel {
        command.stdout(writer.try_clone()?);
    }
    if let Some(user) = plan.user {
        rustix::thread::set_no_new_privs(true)?;
        command.uid(user).gid(user);
    }
    command.spawn().context(format_args!("cannot start {}", plan.argv[0]))?;
    drop((command, writer));

    let (mut log, mut buffer) = (File::from(io::stderr().as_fd().try_clone_to_owned()?), [0; 4096]);
    while let length @ 1.. = console.read(&mut buffer)? {
        if log.stream_position()? > LOG_LIMIT {
            log.set_len(0)?;
        }
        // A full disk must not end the computer.
        let _ = log.write_all(&buffer[..length]);
    }
    Ok(())
}
