//! Starting the spawner, and asking it to run commands.

use std::ffi::CString;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

use roost_sys::spawn::{Program, spawn};
use roost_wire::guest::{Command, Control, Exit, PROGRAM};
use roost_wire::{Context, Error, Result, descriptors};
use rustix::process::{Pid, Signal, WaitOptions};
use rustix::thread::CpuSet;
use tokio::net::UnixDatagram;
use tokio::net::unix::OwnedWriteHalf;
use tokio::sync::Mutex;

use super::{Heard, KILLED, Order, hear, say, split};
use crate::boot::Platform;

pub struct Spawner {
    platform: Platform,
    pub orders: UnixDatagram,
    pid: Arc<AtomicI32>,
}

impl Spawner {
    pub async fn start(platform: Platform) -> Result<Self> {
        let (ours, theirs) = std::os::unix::net::UnixDatagram::pair()?;
        ours.set_nonblocking(true)?;
        let spawner = Self { platform, orders: UnixDatagram::from_std(ours)?, pid: Arc::default() };
        let pid = Arc::clone(&spawner.pid);
        std::thread::spawn(move || {
            // Only a lack of defences in gVisor lets a tenant end it. Its programs end with it.
            while supervise(platform, theirs.as_fd(), &pid).inspect_err(|error| eprintln!("{error}")).is_ok()
            {
            }
            std::process::exit(1);
        });
        order(&spawner.orders, &Order::Ping, &[]).await?.0.next_line().await?;
        Ok(spawner)
    }

    /// gVisor shows the host's processors. Programs size their thread pools by this mask.
    pub fn limit_cpus(&self, cpus: u32) {
        if self.platform == Platform::Sandbox {
            let mut mask = CpuSet::new();
            (0..cpus as usize).for_each(|cpu| mask.set(cpu));
            let _ = rustix::thread::sched_setaffinity(Pid::from_raw(self.pid.load(Ordering::Relaxed)), &mask);
        }
    }

    pub async fn end_all(&self) -> Result<()> {
        hear(&mut order(&self.orders, &Order::EndAll, &[]).await?.0).await
    }
}

/// Runs one spawner to its end. An error means that the next would fare no better.
fn supervise(platform: Platform, orders: BorrowedFd, published: &AtomicI32) -> Result<()> {
    let (argv, console) = ([PROGRAM, "spawner", platform.name()].map(CString::new), std::io::stderr());
    let argv = argv.into_iter().collect::<Result<Vec<_>, _>>()?;
    let pid = spawn(&Program {
        starts_pid_namespace: platform != Platform::Service,
        ..Program::as_root(&argv, [orders, console.as_fd(), console.as_fd()])
    });
    let pid = pid.map_err(|(_, error)| error).context("cannot start the spawner")?;
    published.store(pid.as_raw_pid(), Ordering::Relaxed);
    while let Some((_, status)) =
        rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(pid), WaitOptions::UNTRACED))?
    {
        if status.signaled() {
            return Ok(());
        } else if !status.stopped() {
            break;
        }
        rustix::process::kill_process(pid, Signal::CONT)?;
    }
    Err(Error::failed("the spawner gave up"))
}

async fn order(
    spawner: &UnixDatagram,
    order: &Order,
    stdio: &[BorrowedFd<'_>],
) -> Result<(Heard, OwnedWriteHalf)> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    descriptors::send(spawner, b"order", &[stdio, &[theirs.as_fd()]].concat()).await?;
    drop(theirs);
    let (answers, mut orders) = split(OwnedFd::from(ours))?;
    say(&mut orders, order).await?;
    Ok((answers, orders))
}

/// A command that the spawner is running.
pub struct Job {
    pub pid: i32,
    orders: Mutex<OwnedWriteHalf>,
}

impl Job {
    pub async fn start(
        spawner: &UnixDatagram,
        command: Command,
        stdio: [BorrowedFd<'_>; 3],
    ) -> Result<(Self, impl Future<Output = Exit> + use<>)> {
        let (mut answers, orders) = order(spawner, &Order::Run(command), &stdio).await?;
        let pid = hear::<Result<i32>>(&mut answers).await??;
        let exit = async move {
            hear(&mut answers).await.unwrap_or(Exit { code: KILLED, killed: None, signal: Some(9) })
        };
        Ok((Self { pid, orders: Mutex::new(orders) }, exit))
    }

    pub async fn control(&self, control: Control) -> Result<()> {
        say(&mut *self.orders.lock().await, &control).await
    }
}
