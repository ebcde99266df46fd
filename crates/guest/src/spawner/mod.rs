//! The process that starts, signals and reaps every command.
//!
//! It is the first process of the PID namespace that commands live in, so they cannot see the
//! agent at all, and it holds no part of the control channel. A client sends it a datagram with
//! one end of a socket and the command's stdio, then talks over that socket in lines of JSON.

mod client;
mod launch;
mod memory;
mod seal;
mod tree;

use std::collections::HashMap;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_wire::guest::{Command, Control, Exit, Killed};
use roost_wire::{Error, Result, descriptors};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{UnixDatagram, UnixStream};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

pub use self::client::{Job, Spawner};
use self::seal::Seal;
pub use self::tree::TAG;
use crate::boot::Platform;

/// The folder's mode is what admits only the group `sudo`: gVisor misreports a peer's user.
pub const SUDO_SOCKET: &str = "/run/roost/sudo/socket";

#[derive(Serialize, Deserialize)]
enum Order {
    /// Answered with the pid, and later the [`Exit`]. Takes [`Control`]s meanwhile.
    Run(Command),
    /// Answered once every program has ended.
    EndAll,
    Ping,
}

struct Shared {
    seal: Seal,
    waiting: Mutex<HashMap<Pid, oneshot::Sender<WaitStatus>>>,
}

pub async fn run(platform: Platform) -> Result<()> {
    let orders = std::os::unix::net::UnixDatagram::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    orders.set_nonblocking(true)?;
    let shared = Arc::new(Shared { seal: Seal::establish(platform)?, waiting: Mutex::default() });
    let mut deaths = signal(SignalKind::child())?;
    tokio::spawn(take_orders(UnixDatagram::from_std(orders)?, Arc::clone(&shared)));
    if platform == Platform::Sandbox {
        tokio::spawn(take_orders(listen_for_sudo()?, Arc::clone(&shared)));
    }
    if platform != Platform::Service {
        let shared = Arc::clone(&shared);
        tokio::spawn(async move { shared.seal.memory.watch().await });
    }
    loop {
        // After a storm of deaths gVisor has been seen to stop sending the signal.
        let _ = tokio::time::timeout(Duration::from_secs(1), deaths.recv()).await;
        while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
            if let Some(waiter) = shared.waiting.lock().remove(&pid) {
                let _ = waiter.send(status);
            }
        }
    }
}

fn listen_for_sudo() -> Result<UnixDatagram> {
    let folder = SUDO_SOCKET.trim_end_matches("/socket");
    let _ = std::fs::remove_dir_all(folder);
    std::fs::create_dir_all(folder)?;
    std::os::unix::fs::chown(folder, None, crate::accounts::group("sudo"))?;
    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o750))?;
    let socket = UnixDatagram::bind(SUDO_SOCKET)?;
    std::fs::set_permissions(SUDO_SOCKET, std::fs::Permissions::from_mode(0o666))?;
    Ok(socket)
}

async fn take_orders(socket: UnixDatagram, shared: Arc<Shared>) {
    while let Ok((_, fds)) = descriptors::receive(&socket).await {
        let shared = Arc::clone(&shared);
        tokio::spawn(async move { shared.carry_out(fds).await });
    }
}

impl Shared {
    async fn carry_out(&self, mut fds: Vec<OwnedFd>) -> Result<()> {
        let (mut orders, mut answers) = split(fds.pop().ok_or_else(|| Error::invalid("no socket came"))?)?;
        let command = match hear(&mut orders).await? {
            Order::Run(command) => command,
            Order::Ping => return say(&mut answers, &()).await,
            Order::EndAll => return say(&mut answers, &tree::end_all().await).await,
        };
        let tag = command.env.get(tree::TAG).cloned();
        let deadline = command.timeout_ms.map_or(Duration::MAX, Duration::from_millis);
        let oom_kills = self.seal.memory.kills();
        let pid = match launch::launch(command, fds, &self.seal) {
            Ok(pid) => pid,
            Err(error) => return say(&mut answers, &Err::<i32, _>(error)).await,
        };
        // Nothing was awaited since the launch, so the child cannot have been reaped yet.
        let (waiter, mut death) = oneshot::channel();
        self.waiting.lock().insert(pid, waiter);
        say(&mut answers, &Ok::<_, Error>(pid.as_raw_pid())).await?;

        let mut timeout = std::pin::pin!(tokio::time::sleep(deadline));
        let (mut killed, mut listening) = (None, true);
        let status = loop {
            tokio::select! {
                biased;
                status = &mut death => break status?,
                () = &mut timeout, if killed.is_none() => {
                    killed = Some(Killed::Timeout);
                    tree::kill(pid, tag.as_deref()).await;
                }
                control = hear(&mut orders), if listening => match control {
                    Ok(Control::Kill) => tree::kill(pid, tag.as_deref()).await,
                    Ok(Control::Signal(number)) => {
                        let _ = Signal::from_named_raw(number).map(|s| rustix::process::kill_process_group(pid, s));
                    }
                    Ok(Control::Resize(_)) => tree::signal_session(pid, Signal::WINCH),
                    Err(_) => listening = false,
                },
            }
        };
        let code = status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0));
        if code == KILLED && self.seal.memory.kills() > oom_kills {
            killed.get_or_insert(Killed::OutOfMemory);
        }
        say(&mut answers, &Exit { code, killed, signal: status.terminating_signal() }).await
    }
}

/// The status of a process that got SIGKILL.
const KILLED: i32 = 137;

type Heard = Lines<BufReader<OwnedReadHalf>>;

fn split(socket: OwnedFd) -> Result<(Heard, OwnedWriteHalf)> {
    let socket = std::os::unix::net::UnixStream::from(socket);
    socket.set_nonblocking(true)?;
    let (reader, writer) = UnixStream::from_std(socket)?.into_split();
    Ok((BufReader::new(reader).lines(), writer))
}

async fn say(to: &mut OwnedWriteHalf, message: &impl Serialize) -> Result<()> {
    Ok(to.write_all((serde_json::to_string(message)? + "\n").as_bytes()).await?)
}

async fn hear<T: DeserializeOwned>(from: &mut Heard) -> Result<T> {
    let line = from.next_line().await?.ok_or_else(|| Error::failed("the computer's programs were ended"))?;
    Ok(serde_json::from_str(&line)?)
}
