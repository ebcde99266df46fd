//! Turns a command into a process: its user, environment, folder and program.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use roost_sys::spawn::{Program, Step, spawn};
use roost_wire::guest::{Command, DEFAULT_USER, MOUNTS};
use roost_wire::{Error, Kind, Result};
use rustix::fs::OFlags;
use rustix::process::{Gid, Pid, Uid};

use super::seal::Seal;
use crate::identity::trust;

struct Account {
    name: String,
    uid: u32,
    gid: u32,
    home: String,
    shell: String,
}

/// The rows of a file such as `/etc/passwd`, which the tenant may have made a pipe, or endless.
fn table(path: &str) -> Vec<Vec<String>> {
    let mut bytes = Vec::new();
    let file = File::options().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path);
    let _ = file.and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).lines().map(|line| line.split(':').map(str::to_owned).collect()).collect()
}

fn account(wanted: &str) -> Result<Account> {
    let parse = |row: Vec<String>| {
        let [name, _, uid, gid, _, home, shell] = <[String; 7]>::try_from(row).ok()?;
        let id = |text: &str| text.parse().ok().filter(|id| *id != u32::MAX);
        (name == wanted || uid == wanted).then_some(Account {
            name,
            uid: id(&uid)?,
            gid: id(&gid)?,
            home,
            shell,
        })
    };
    // Root always exists, so that a broken /etc/passwd can be mended.
    let root = "root::0:0::/:/bin/sh".split(':').map(str::to_owned).collect();
    table("/etc/passwd").into_iter().chain([root]).find_map(parse).ok_or_else(|| {
        Error::invalid(format_args!("the computer has no user `{wanted}`"))
            .hint("its users are in /etc/passwd")
    })
}

pub fn group(name: &str) -> Option<u32> {
    table("/etc/group").iter().find(|row| row[0] == name)?.get(2)?.parse().ok()
}

fn groups_of(account: &Account) -> Vec<Gid> {
    let listed =
        |row: &Vec<String>| row.get(3).is_some_and(|members| members.split(',').any(|m| m == account.name));
    let ids = table("/etc/group").into_iter().filter(listed).filter_map(|row| row[2].parse().ok());
    ids.chain([account.gid]).filter(|id| *id != u32::MAX).map(Gid::from_raw).collect()
}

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
    let account = account(command.user.as_deref().unwrap_or(DEFAULT_USER))?;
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
    for fd in stdio.iter().filter(|_| !uid.is_root()) {
        // Otherwise the user could not open /dev/stdout, or their own terminal.
        let _ = rustix::fs::fchown(fd, Some(uid), None);
    }
    spawn(&Program {
        paths: &c_strings(paths)?,
        argv: &c_strings(command.argv)?,
        env: &c_strings(env.iter().map(|(name, value)| format!("{name}={value}")))?,
        cwd: &c_strings([cwd.clone()])?[0],
        stdio: [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()],
        terminal: command.terminal.is_some(),
        uid,
        gid,
        groups: &groups_of(&account),
        cgroup: seal.cgroup(),
        namespaces: &seal.namespaces(),
        starts_pid_namespace: false,
        withheld: seal.withheld(),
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
