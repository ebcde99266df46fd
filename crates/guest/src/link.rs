//! The guest's end of the control channel, on each transport.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use roost_wire::channel::{self, Stream};
use roost_wire::guest::VSOCK_PORT;
use roost_wire::{Context, Error, Result};
use tokio::io::Interest;

use crate::fd::Fd;

pub enum Link {
    /// gVisor's pipes, or both directions of QEMU's serial port.
    Bytes {
        from: OwnedFd,
        to: OwnedFd,
    },
    Vsock(OwnedFd),
}

impl Link {
    /// Takes stdin and stdout, and leaves them pointing at nothing.
    pub fn stdio() -> Result<Self> {
        let (from, to) =
            (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
        let null = File::options().read(true).write(true).open("/dev/null")?;
        rustix::stdio::dup2_stdin(&null)?;
        rustix::stdio::dup2_stdout(&null)?;
        Ok(Self::Bytes { from, to })
    }

    /// The transport that the kernel's command line names.
    pub fn of_vm() -> Result<Self> {
        if crate::boot::parameter("roost.link")?.as_deref() == Some("vsock") {
            return Ok(Self::Vsock(
                roost_sys::net::listen_vsock(VSOCK_PORT).context("cannot listen on vsock")?,
            ));
        }
        // The port appears once the host has announced it, a moment after its bus is probed.
        for _ in 0..5000 {
            let port = fs::read_dir("/sys/class/virtio-ports")?.next().transpose()?;
            let path = port.map(|port| format!("/dev/{}", port.file_name().display()));
            if let Some(Ok(port)) = path.map(|path| File::options().read(true).write(true).open(path)) {
                return Ok(Self::Bytes { from: port.try_clone()?.into(), to: port.into() });
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Err(Error::failed("the control port did not appear"))
    }

    pub async fn serve(self, accept: impl Fn(Stream)) -> Result<()> {
        let session = async |from: &OwnedFd, to: &OwnedFd| -> Result<()> {
            channel::serve(Fd::new(from.try_clone()?)?, Fd::new(to.try_clone()?)?, &accept).await;
            Ok(())
        };
        match self {
            Self::Bytes { from, to } => loop {
                session(&from, &to).await?;
                // A serial port without a host reads as ended, and gives no sign of the next one.
                tokio::time::sleep(Duration::from_millis(10)).await;
            },
            Self::Vsock(listener) => {
                let listener = roost_sys::watch(listener)?;
                let next = || listener.async_io(Interest::READABLE, |fd| roost_sys::net::accept_host(fd));
                let mut connection = next().await?;
                loop {
                    // The newest connection wins: the one before may have been cut by a snapshot.
                    connection = tokio::select! {
                        newer = next() => newer?,
                        _ = session(&connection, &connection) => next().await?,
                    };
                }
            }
        }
    }
}
