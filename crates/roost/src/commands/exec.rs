//! `roost exec` and `roost shell`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use roost_api::http::{FromClient, ToClient};
use roost_wire::guest::{Command, Exit, Killed};
use roost_wire::{Error, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_tungstenite::tungstenite::Message;

use super::terminal::{self, Mode};
use crate::cli::Exec;
use crate::client::{Client, Socket};

pub async fn exec(client: &Client, exec: Exec) -> Result<i32> {
    let Exec { name, user, cwd, env, timeout, command: argv } = exec;
    let timeout_ms =
        timeout.map(|span| span.0).filter(|span| *span != Duration::MAX).map(|span| span.as_millis() as u64);
    let command =
        Command { argv, env: env.into_iter().collect(), cwd, user, timeout_ms, ..Command::default() };
    finish(attend(client.start(&name, command).await?, false).await?)
}

pub async fn shell(client: &Client, name: &str, user: Option<String>) -> Result<i32> {
    let terminal = io::stdin().is_terminal().then(terminal::size);
    let argv = ["/bin/sh", "-c", r#"exec "$SHELL" -l"#].map(str::to_owned).to_vec();
    let socket = client.start(name, Command { argv, user, terminal, ..Command::default() }).await?;
    let raw = Mode::change(rustix::termios::Termios::make_raw);
    let exit = attend(socket, terminal.is_some()).await;
    drop(raw);
    finish(exit?)
}

fn finish(exit: Exit) -> Result<i32> {
    match exit.killed {
        Some(Killed::OutOfMemory) => {
            eprintln!("roost: the command was killed, because the computer was out of memory")
        }
        Some(Killed::Timeout) => eprintln!("roost: the command was killed, because it timed out"),
        None => {}
    }
    Ok(exit.code)
}

async fn attend(socket: Socket, has_terminal: bool) -> Result<Exit> {
    let (mut to_server, mut from_server) = socket.split();
    let text = |message: FromClient| serde_json::to_string(&message).map(Message::from);
    let send = async {
        let mut chunks = terminal::read_stdin(|stdin| {
            let mut chunk = vec![0; 64 << 10];
            let length = stdin.read(&mut chunk).ok().filter(|length| *length > 0)?;
            chunk.truncate(length);
            Some(chunk)
        });
        let (mut resizes, mut is_open) = (signal(SignalKind::window_change())?, true);
        loop {
            let message = tokio::select! {
                chunk = chunks.recv(), if is_open => {
                    is_open = chunk.is_some();
                    chunk.map_or_else(|| text(FromClient::EndInput), |chunk| Ok(Message::from(chunk)))?
                }
                _ = resizes.recv() => match has_terminal {
                    true => text(FromClient::Resize(terminal::size()))?,
                    false => continue,
                },
            };
            if to_server.send(message).await.is_err() {
                // The server's last words say why.
                return std::future::pending().await;
            }
        }
    };
    let receive = async {
        // Unbuffered, so that output appears as it comes.
        let [stdout, stderr] =
            [io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?];
        let (mut stdout, mut stderr) = (File::from(stdout), File::from(stderr));
        while let Some(Ok(message)) = from_server.next().await {
            let written = match message {
                Message::Binary(bytes) if bytes.starts_with(&[1]) => write_all(&mut stdout, &bytes[1..]),
                Message::Binary(bytes) if bytes.starts_with(&[2]) => write_all(&mut stderr, &bytes[1..]),
                Message::Text(json) => match serde_json::from_str(&json)? {
                    ToClient::Exit(exit) => return Ok(exit),
                    ToClient::Error(error) => return Err(error),
                    ToClient::Started { .. } => Ok(()),
                },
                _ => Ok(()),
            };
            match written {
                // As a local command would end.
                Err(gone) if gone.kind() == io::ErrorKind::BrokenPipe => {
                    return Ok(Exit { code: 141, killed: None, signal: None });
                }
                written => written?,
            }
        }
        Err(Error::failed("the connection to roost was cut before the command ended"))
    };
    tokio::select! { biased; exit = receive => exit, failed = send => failed }
}

/// Also waits where the parent has made the descriptor non-blocking, as Node does.
fn write_all(to: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match rustix::io::write(&*to, bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(rustix::io::Errno::AGAIN | rustix::io::Errno::INTR) => {
                std::thread::sleep(Duration::from_millis(1))
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
