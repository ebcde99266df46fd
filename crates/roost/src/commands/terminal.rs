//! The user's own terminal and stdin.

use std::io::{self, IsTerminal, Read};

use roost_wire::guest::TerminalSize;
use roost_wire::{Error, Result};
use rustix::termios::{LocalModes, OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::sync::mpsc;

/// Changes the terminal's mode until dropped.
pub struct Mode(Termios);

impl Mode {
    /// Does nothing if stdin is not a terminal.
    pub fn change(change: impl FnOnce(&mut Termios)) -> Option<Self> {
        let before = tcgetattr(io::stdin()).ok()?;
        let mut after = before.clone();
        change(&mut after);
        tcsetattr(io::stdin(), OptionalActions::Now, &after).ok().map(|()| Self(before))
    }
}

impl Drop for Mode {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

pub fn size() -> TerminalSize {
    let known = tcgetwinsize(io::stdin()).ok().filter(|size| size.ws_col > 0);
    known.map_or(TerminalSize { columns: 80, rows: 24 }, |size| TerminalSize {
        columns: size.ws_col,
        rows: size.ws_row,
    })
}

pub fn read_line(prompt: &str) -> Result<String> {
    eprint!("{prompt}");
    Ok(io::stdin().lines().next().ok_or_else(|| Error::invalid("the input ended"))??.trim().to_owned())
}

pub fn read_secret(prompt: &str) -> Result<String> {
    if !io::stdin().is_terminal() {
        return Ok(io::read_to_string(io::stdin().take(1 << 20))?);
    }
    eprint!("{prompt}");
    let _hidden =
        Mode::change(|mode| mode.local_modes = (mode.local_modes - LocalModes::ECHO) | LocalModes::ECHONL);
    Ok(io::stdin().lines().next().transpose()?.unwrap_or_default())
}

/// Reads stdin on a thread, until `read` returns nothing.
pub fn read_stdin<T: Send + 'static>(
    mut read: impl FnMut(&mut io::StdinLock) -> Option<T> + Send + 'static,
) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel(2);
    std::thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        while read(&mut stdin).is_some_and(|item| sender.blocking_send(item).is_ok()) {}
    });
    receiver
}
