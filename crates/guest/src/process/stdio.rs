//! The pipes or the terminal between the agent and a command.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::LazyLock;

use roost_wire::Result;
use roost_wire::channel::Lane;
use roost_wire::guest::TerminalSize;
use rustix::fs::{Mode, OFlags};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::pty::OpenptFlags;
use rustix::termios::Winsize;

use crate::fd::Fd;

pub struct Stdio {
    pub theirs: [OwnedFd; 3],
    pub input: Option<Fd>,
    pub outputs: Vec<(Lane, Fd)>,
}

impl Stdio {
    pub fn pipes(no_input: bool) -> Result<Self> {
        let pipe = || pipe_with(PipeFlags::CLOEXEC);
        let (stdin, stdout, stderr) = (pipe()?, pipe()?, pipe()?);
        for busy in [&stdin.0, &stdout.0] {
            // Fewer, larger reads. The usual size works too.
            let _ = rustix::pipe::fcntl_setpipe_size(busy, 256 << 10);
        }
        let outputs = vec![(Lane::Main, Fd::new(stdout.0)?), (Lane::Stderr, Fd::new(stderr.0)?)];
        let (theirs, input) = if no_input { (nothing()?, None) } else { (stdin.0, Some(Fd::new(stdin.1)?)) };
        Ok(Self { theirs: [theirs, stdout.1, stderr.1], input, outputs })
    }

    pub fn terminal(size: TerminalSize) -> Result<Self> {
        let master = rustix::pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
        rustix::pty::unlockpt(&master)?;
        resize(&master, size)?;
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let replica = rustix::fs::open(rustix::pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
        let theirs = [replica.try_clone()?, replica.try_clone()?, replica];
        Ok(Self {
            theirs,
            input: Some(Fd::new(master.try_clone()?)?),
            outputs: vec![(Lane::Main, Fd::new(master)?)],
        })
    }
}

/// `/dev/null`. The first call must come before any command, which could put something else there.
pub fn nothing() -> Result<OwnedFd> {
    static NULL: LazyLock<Result<OwnedFd>> =
        LazyLock::new(|| Ok(rustix::fs::open("/dev/null", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?));
    Ok(NULL.as_ref().map_err(Clone::clone)?.try_clone()?)
}

pub fn resize(terminal: impl AsFd, size: TerminalSize) -> Result<()> {
    let size = Winsize { ws_col: size.columns, ws_row: size.rows, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(rustix::termios::tcsetwinsize(terminal, size)?)
}
