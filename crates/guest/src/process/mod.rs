//! The commands that the host has started. They belong to the guest, and outlive any stream.

mod attachment;
mod log;
mod stdio;

use std::collections::{HashMap, VecDeque};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_wire::channel::{Lane, MAX_PAYLOAD, Receiver, Stream};
use roost_wire::guest::{Attach, Command, Control, Exit, Listed};
use roost_wire::{Error, Result};
use tokio::io::AsyncReadExt;
use tokio::sync::{Notify, OnceCell, SetOnce};

use self::log::Log;
use self::stdio::Stdio;
pub use self::stdio::nothing;
use crate::fd::Fd;
use crate::spawner::{Job, Spawner, TAG};

/// How many ended processes are kept for a host that has not come for their exit.
const UNCOLLECTED: usize = 64;

#[derive(Default)]
struct Table {
    /// A cell is filled by whichever stream asks first.
    processes: HashMap<String, Arc<OnceCell<Result<Arc<Process>>>>>,
    ended: VecDeque<String>,
}

#[derive(Default)]
pub struct Processes(Arc<Mutex<Table>>);

struct Process {
    job: Job,
    is_terminal: bool,
    holds_token: bool,
    /// A detached one's, as the host gave it.
    listed: Option<Command>,
    /// The far end of stdin until it is closed, and how much has gone into it.
    input: Mutex<(Option<Arc<Fd>>, u64)>,
    log: Mutex<Log>,
    /// Signalled whenever the log is added to or read.
    log_changed: Notify,
}

impl Processes {
    pub async fn attach(
        &self,
        spawner: &Spawner,
        complete: impl FnOnce(&mut Command),
        Attach { process: id, command, from, skips_earlier }: Attach,
        stream: Stream,
    ) {
        let found = match command {
            Some(command) => {
                let cell = Arc::clone(self.0.lock().processes.entry(id.clone()).or_default());
                cell.get_or_init(|| self.start(spawner, &id, command, complete)).await.clone()
            }
            None => self.find(&id),
        };
        let released = match found {
            Ok(process) => attachment::run(&process, from, skips_earlier, stream).await,
            Err(error) => {
                stream.tx.reply::<()>(Err(error)).await;
                true
            }
        };
        if released {
            let mut table = self.0.lock();
            table.processes.remove(&id);
            table.ended.retain(|ended| *ended != id);
        }
    }

    pub async fn control(&self, id: &str, control: Control) -> Result<()> {
        let process = self.find(id)?;
        let Control::Resize(size) = control else {
            process.job.control(control).await?;
            if let Control::Kill = control {
                // One that is stuck in the kernel dies later.
                let _ = tokio::time::timeout(Duration::from_secs(5), process.when(|log| log.exit)).await;
            }
            return Ok(());
        };
        let terminal = process.input.lock().0.clone().filter(|_| process.is_terminal);
        stdio::resize(terminal.ok_or_else(|| Error::invalid("the process has no terminal"))?, size)?;
        // gVisor does not tell the terminal's programs by itself.
        process.job.control(control).await
    }

    pub async fn feed(&self, id: &str, rx: &mut Receiver) -> Result<()> {
        attachment::feed(&*self.find(id)?, rx).await
    }

    pub fn detached(&self) -> Vec<Listed> {
        let listed = |(id, cell): (&String, &OnceCell<Result<Arc<Process>>>)| {
            let process = cell.get()?.as_ref().ok().filter(|process| process.log.lock().exit.is_none())?;
            Some(Listed { process: id.clone(), pid: process.job.pid, command: process.listed.clone()? })
        };
        self.0.lock().processes.iter().filter_map(|(id, cell)| listed((id, cell))).collect()
    }

    /// After a fork or a rollback, an agent that was at work must not do that work again.
    pub async fn kill_token_holders(&self) {
        let all: Vec<_> =
            self.0.lock().processes.values().filter_map(|cell| cell.get()?.clone().ok()).collect();
        for process in all.iter().filter(|process| process.holds_token) {
            let _ = process.job.control(Control::Kill).await;
        }
    }

    fn find(&self, id: &str) -> Result<Arc<Process>> {
        let found = self.0.lock().processes.get(id).and_then(|cell| cell.get().cloned());
        found.unwrap_or_else(|| Err(Error::not_found("the process is gone")))
    }

    async fn start(
        &self,
        spawner: &Spawner,
        id: &str,
        mut command: Command,
        complete: impl FnOnce(&mut Command),
    ) -> Result<Arc<Process>> {
        let listed = command.detached.then(|| command.clone());
        complete(&mut command);
        command.env.insert(TAG.to_owned(), id.to_owned());
        let (is_terminal, holds_token) = (command.terminal.is_some(), command.token_variable.is_some());
        let Stdio { theirs, input, outputs } =
            command.terminal.map_or_else(|| Stdio::pipes(command.no_input), Stdio::terminal)?;
        let (job, exit) = Job::start(&spawner.orders, command, theirs.each_ref().map(AsFd::as_fd)).await?;
        let input = Mutex::new((input.map(Arc::new), 0));
        let process = Arc::new(Process {
            job,
            is_terminal,
            holds_token,
            input,
            log: Mutex::new(Log::new(listed.is_some())),
            listed,
            log_changed: Notify::new(),
        });

        let (recorded, table, id) = (Arc::clone(&process), Arc::clone(&self.0), id.to_owned());
        tokio::spawn(async move {
            recorded.record(outputs, exit).await;
            let mut table = table.lock();
            table.ended.push_back(id);
            if table.ended.len()
                > UNCOLLECTED + table.processes.values().filter(|cell| is_watched(cell)).count()
                && let Some(oldest) = table.ended.pop_front()
            {
                table.processes.remove(&oldest);
            }
        });
        Ok(process)
    }
}

fn is_watched(cell: &OnceCell<Result<Arc<Process>>>) -> bool {
    matches!(cell.get(), Some(Ok(process)) if Arc::strong_count(process) > 1)
}

impl Process {
    /// Logs the output, then the exit. Background children that hold the pipes delay neither.
    async fn record(&self, outputs: Vec<(Lane, Fd)>, exit: impl Future<Output = Exit>) {
        let exited = SetOnce::new();
        let copies = outputs.into_iter().map(async |(lane, mut output)| {
            let mut buffer = vec![0; MAX_PAYLOAD];
            tokio::select! { () = self.copy(lane, &mut output, &mut buffer) => return, _ = exited.wait() => {} }
            // What the process wrote is in the pipe by now, and no pipe holds more than this.
            for _ in 0..(1 << 20) / 4096 {
                let Ok(length @ 1..) = rustix::io::read(&output, &mut buffer[..4096]) else { break };
                self.log.lock().append(lane, &buffer[..length]);
            }
            tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
        });
        let _ = tokio::join!(futures_util::future::join_all(copies), async { exited.set(exit.await) });
        self.input.lock().0 = None;
        self.log.lock().exit = exited.get().copied();
        self.log_changed.notify_waiters();
    }

    async fn copy(&self, lane: Lane, output: &mut Fd, buffer: &mut [u8]) {
        while let Ok(length @ 1..) = output.read(buffer).await {
            self.log.lock().append(lane, &buffer[..length]);
            self.log_changed.notify_waiters();
            self.when(|log| log.has_room().then_some(())).await;
        }
    }

    async fn when<T>(&self, ready: impl Fn(&mut Log) -> Option<T>) -> T {
        loop {
            let changed = self.log_changed.notified();
            if let Some(value) = ready(&mut self.log.lock()) {
                return value;
            }
            changed.await;
        }
    }
}
