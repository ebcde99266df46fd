//! A process that is killed if whoever started it goes away before it ends.

use std::sync::Arc;

use bytes::Bytes;
use roost_api::http::Ran;
use roost_wire::channel::Lane;
use roost_wire::guest::{Command, Control};
use roost_wire::{Error, Result};

use crate::App;
use crate::db::Owned;
use crate::process::{Output, Process};

const MAX_COLLECTED: usize = 16 << 20;

pub struct Leashed {
    app: Arc<App>,
    pub process: Option<Process>,
}

impl Leashed {
    pub fn new(app: &Arc<App>, process: Process) -> Self {
        Self { app: Arc::clone(app), process: Some(process) }
    }

    pub fn start(app: &Arc<App>, computer: &Owned, command: Command) -> Self {
        Self::new(app, Process::start(app, &computer.id, command))
    }

    pub async fn next(&mut self) -> Result<Output> {
        let next = self.process.as_mut().ok_or_else(|| Error::failed("the process has ended"))?.next().await;
        self.process.take_if(|_| matches!(next, Ok(Output::Exited(_)) | Err(_)));
        next
    }

    pub fn input(&self) -> Result<tokio::sync::mpsc::Sender<Bytes>> {
        self.process
            .as_ref()
            .map(|process| process.input.clone())
            .ok_or_else(|| Error::failed("the process has ended"))
    }

    /// Waits for the end, and keeps the output.
    pub async fn collect(&mut self) -> Result<Ran> {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        while stdout.len() + stderr.len() <= MAX_COLLECTED {
            match self.next().await? {
                Output::Attached { .. } => {}
                Output::Data(Lane::Main, bytes) => stdout.extend_from_slice(&bytes),
                Output::Data(Lane::Stderr, bytes) => stderr.extend_from_slice(&bytes),
                Output::Exited(exit) => {
                    let [stdout, stderr] =
                        [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
                    return Ok(Ran { exit, stdout, stderr });
                }
            }
        }
        Err(Error::invalid(format_args!(
            "the command wrote more than {} MiB, and was killed",
            MAX_COLLECTED >> 20
        ))
        .hint("stream it over the WebSocket, as `roost exec` does"))
    }
}

impl Drop for Leashed {
    fn drop(&mut self) {
        let (Some(mut process), app) = (self.process.take(), Arc::clone(&self.app)) else { return };
        tokio::spawn(async move {
            // It may be only just starting.
            if process.address.boot.is_none() {
                process.next().await?;
            }
            app.control(&process.address, Control::Kill).await?;
            while !matches!(process.next().await?, Output::Exited(_)) {}
            Ok::<_, Error>(())
        });
    }
}
