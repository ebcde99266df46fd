//! One stream's view of a process: output from a position on, and input that is taken only once.

use std::time::Duration;

use bytes::Buf;
use roost_wire::channel::{Message, Receiver, Sender, Stream};
use roost_wire::guest::{Attached, Event, Input, Position};
use roost_wire::{Error, Result};

use super::Process;
use super::log::Next;

/// Returns whether the host has released the process.
pub async fn run(
    process: &Process,
    from: Option<Position>,
    skips_earlier: bool,
    Stream { tx, mut rx }: Stream,
) -> bool {
    let at = from.unwrap_or_else(|| {
        let mut log = process.log.lock();
        let output = if skips_earlier { log.end() } else { log.start() };
        log.passed(output);
        Position { output, input: process.input.lock().1 }
    });
    process.log.lock().readers += 1;
    tx.reply(Ok(Attached { pid: process.job.pid, at })).await;
    let output = async {
        if send_output(process, at.output, &tx).await.is_ok() {
            std::future::pending::<()>().await;
        }
    };
    let released = tokio::select! {
        () = output => false,
        released = take_input(process, at.input, &mut rx, &tx) => released.unwrap_or(false),
    };
    if !released {
        // A fork or a sleep cuts the stream too, and its reader then comes back for the next byte.
        drop((tx, rx));
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    process.log.lock().readers -= 1;
    process.log_changed.notify_waiters();
    released
}

/// Input from a host that keeps no count of it.
pub async fn feed(process: &Process, rx: &mut Receiver) -> Result<()> {
    let closed = || Error::conflict("the process's input is closed");
    loop {
        let mut bytes = match rx.next().await?.ok_or_else(closed)? {
            Message::Data(_, bytes) => bytes,
            Message::Control(json) => {
                match serde_json::from_slice(&json)? {
                    true if process.is_terminal => {
                        return Err(Error::invalid("a terminal's input ends with Ctrl-D"));
                    }
                    true => process.input.lock().0 = None,
                    false => {}
                }
                return Ok(());
            }
        };
        let pipe = process.input.lock().0.clone().ok_or_else(closed)?;
        while !bytes.is_empty() {
            let written = tokio::select! {
                biased;
                written = pipe.write_with(|pipe| Ok(rustix::io::write(pipe, &bytes)?)) => written.ok(),
                _ = process.when(|log| log.exit) => None,
            };
            bytes.advance(written.ok_or_else(closed)?);
        }
    }
}

async fn send_output(process: &Process, mut position: u64, tx: &Sender) -> Result<()> {
    loop {
        let next = process.when(|log| log.read(position)).await;
        process.log_changed.notify_waiters();
        match next {
            Next::Output(lane, bytes) => {
                position += bytes.len() as u64;
                tx.send(Message::Data(lane, bytes)).await?;
            }
            Next::Exited(exit) => return tx.control(&Event::Exited(exit)).await,
            Next::Overtaken => return tx.control(&Event::Overtaken).await,
        }
    }
}

async fn take_input(process: &Process, mut position: u64, rx: &mut Receiver, tx: &Sender) -> Result<bool> {
    while let Some(message) = rx.next().await? {
        match message {
            Message::Data(_, bytes) => {
                let exited = process.when(|log| log.exit);
                tokio::select! { biased; () = write(process, position, &bytes) => {}, _ = exited => {} }
                position += bytes.len() as u64;
                tx.control(&Event::InputTaken(position)).await?;
            }
            Message::Control(json) => match serde_json::from_slice(&json)? {
                Input::End if process.is_terminal => {}
                Input::End => process.input.lock().0 = None,
                Input::Release => return Ok(true),
            },
        }
    }
    Ok(false)
}

/// Skips what an earlier stream already delivered. A process that has closed its input gets nothing.
async fn write(process: &Process, position: u64, bytes: &[u8]) {
    let Some(pipe) = process.input.lock().0.clone() else { return };
    let write_some = |pipe: &_| {
        let taken = &mut process.input.lock().1;
        *taken = position.max(*taken);
        let rest = bytes.get((*taken - position) as usize..).unwrap_or_default();
        let written = if rest.is_empty() { 0 } else { rustix::io::write(pipe, rest)? };
        *taken += written as u64;
        Ok(written < rest.len())
    };
    while let Ok(true) = pipe.write_with(write_some).await {}
}
