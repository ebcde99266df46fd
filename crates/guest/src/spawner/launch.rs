//! Turns a command into a process: its user, environment, folder and program.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io::ErrorKind;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use roost_sys::spawn::{Program, Step, spawn};
use roost_wire::guest::{Command, MOUNTS};
use roost_wire::{Error, Kind, Result};
use rustix::process::{Gid, Pid, Uid};

use super::seal::Seal;
use crate::accounts::Account;
use crate::identity::trust;

fn environment(account: &Account, command: &Command) -> BTreeMap<String, String> {
    let system = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    let path = format!("{system}:{}/.local/bin:{MOUNTS}/claude/bin", account.home);
    let own = [("PATH", &*path), ("HOME", &account.home), ("SHELL", &account.shell), ("LANG", "C.UTF-8")];
    let name = [("USER", &*account.name), ("LOGNAME", &account.name)];
    let terminal = command.terminal.map(|_| ("TERM", "xterm-256color"));
    let defaults = own.into_iter().chain(name).chain(trust::VARIABLES).chain(terminal);
    defaults.map(|(name, value)| (name.to_owned(), value.to_owned())).chain(command.env.clone()).collect()
}

fn c_strings(texts: impl IntoIterator<Item = String>) -> Result<Vec<CString>> {
    let converted = texts.into_iter().map(CString::new).collect::<Result<_, _>>();
    converted.map_err(|_| Error::invalid("the command holds a NUL byte"))
}

pub fn launch(command: Command, stdio: Vec<OwnedFd>, seal: &Seal) -> Result<Pid> {
    let [stdin, stdout, stderr] = &stdio[..] else { return Err(Error::invalid("stdio is missing")) };
    let name = command.argv.first().cloned().ok_or_else(|| Error::invalid("the command is empty"))?;
    let account = Account::find(command.user.as_deref())?;
    let env = environment(&account, &command);
    let paths = match name.contains('/') {
        true => vec![name.clone()],
        false => env["PATH"].split(':').map(|folder| format!("{folder}/{name}")).collect(),
    };
    let cwd = match &command.cwd {
        None if !Path::new(&account.home).is_dir() => "/".to_owned(),
        None => account.home.clone(),
        Some(cwd) => Path::new(&account.home).join(cwd).display().to_string(),
    };
    let (uid, gid) = (Uid::from_raw(account.uid), Gid::from_raw(account.gid));
    for fd in stdio.iter().skip(usize::from(command.no_input)).filter(|_| !uid.is_root()) {
        // Otherwise the user could not open /dev/stdout, or their own terminal.
        let _ = rustix::fs::fchown(fd, Some(uid), None);
    }
    spawn(&Program {
        paths: &c_strings(paths)?,
        argv: &c_strings(command.argv)?,
        env: &c_strings(env.iter().map(|(name, value)| format!("{name}={value}")))?,
        cwd: &c_strings([cwd.clone()])?[0],
        stdio: [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()],
        inherits: &[],
        terminal: command.terminal.is_some(),
        uid,
        gid,
        groups: &if command.unprivileged { Vec::new() } else { account.groups() },
        cgroup: seal.cgroup(),
        namespaces: &seal.namespaces(),
        starts_pid_namespace: false,
        withheld: seal.withheld(),
        gains_nothing: command.unprivileged,
    })
    .map_err(|(step, error)| match step {
        Step::EnterDirectory => Error::invalid(format_args!("cannot enter {cwd}: {error}")),
        Step::Execute if error.kind() == ErrorKind::NotFound => {
            Error::new(Kind::NoCommand, format_args!("{name}: command not found"))
        }
        Step::Execute => Error::invalid(format_args!("cannot run {name}: {error}")),
        Step::Prepare => Error::failed(format_args!("cannot start {name}: {error}")),
    })
}
