//! Running one of the host's programs, so that it cannot outlive roost or leave a mount behind.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use roost_wire::{Context, Error, Result};

pub struct Tool {
    name: &'static str,
    command: Command,
}

impl Tool {
    pub fn new(name: &'static str) -> Self {
        let mut command = Command::new("setpriv");
        command.args(["--pdeathsig", "KILL"]);
        if name == "mmdebstrap" {
            // It mounts /proc and /dev in the tree, and its children outlive it.
            command.args(["unshare", "--mount", "--pid", "--kill-child", "--mount-proc"]);
        }
        let path = std::env::var("PATH").unwrap_or_default();
        command.arg(name).env("PATH", format!("{path}:/usr/sbin:/sbin:/usr/bin:/bin")).stdin(Stdio::null());
        Self { name, command }
    }

    pub fn arg(&mut self, arg: impl AsRef<std::ffi::OsStr>) -> &mut Self {
        self.args([arg])
    }

    pub fn args(&mut self, args: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> &mut Self {
        self.command.args(args);
        self
    }

    pub fn run(&mut self) -> Result<()> {
        self.follow(|_| {})
    }

    /// Runs it to the end. A failure quotes the last lines of its output.
    pub fn follow(&mut self, mut each_line: impl FnMut(&str)) -> Result<()> {
        let (output, writer) = std::io::pipe()?;
        let spawned = self.command.stdout(writer.try_clone()?).stderr(writer).spawn();
        self.command.stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = spawned.context("cannot run setpriv")?;
        let mut tail = VecDeque::new();
        for line in BufReader::new(output).split(b'\n') {
            let line = String::from_utf8_lossy(&line?).trim().to_owned();
            each_line(&line);
            tail.push_back(line);
            tail.drain(..tail.len().saturating_sub(8));
        }
        let name = self.name;
        match child.wait()?.code() {
            Some(0) => Ok(()),
            Some(127) if tail.len() == 1 => Err(Error::failed(format_args!("{name} is not installed"))
                .hint("docs/getting-started/install.md lists the packages that roost needs")),
            _ => Err(Error::failed(format_args!("{name} failed:\n  {}", Vec::from(tail).join("\n  ")))),
        }
    }
}
