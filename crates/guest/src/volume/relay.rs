//! Passes the kernel's FUSE requests to the node, and its answers back.
//!
//! The node answers every request and remembers nothing of a mount. So when a stream is cut, the
//! next one only has to ask again what is still open, and programs notice nothing but a wait.

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;

use bytes::Bytes;
use roost_wire::Result;
use roost_wire::channel::{Message, Receiver, Sender, Stream};
use roost_wire::volume::MAX_TRANSFER;
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::sync::watch;

pub struct Relay {
    device: AsyncFd<OwnedFd>,
    unanswered: watch::Sender<BTreeMap<u64, Bytes>>,
    is_held: watch::Sender<bool>,
}

/// The number that a request and its answer share.
fn number(message: &[u8]) -> u64 {
    message.get(8..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_ne_bytes(*bytes))
}

impl Relay {
    pub fn new(device: OwnedFd) -> Result<Self> {
        Ok(Self {
            device: roost_sys::watch(device)?,
            unanswered: Default::default(),
            is_held: Default::default(),
        })
    }

    /// Returns when the stream ends, or the volume is unmounted.
    pub async fn serve(&self, Stream { tx, mut rx }: Stream) -> Result<()> {
        self.is_held.send_replace(false);
        tokio::select! { ended = self.ask(&tx) => ended, ended = self.hear(&mut rx) => ended }
    }

    pub async fn hold(&self) {
        self.is_held.send_replace(true);
        let _ = self.unanswered.subscribe().wait_for(BTreeMap::is_empty).await;
    }

    async fn ask(&self, node: &Sender) -> Result<()> {
        let again = self.unanswered.borrow().clone();
        for request in again.into_values() {
            node.send(Message::Control(request)).await?;
        }
        let (mut buffer, mut is_held) = (vec![0; MAX_TRANSFER + 4096], self.is_held.subscribe());
        loop {
            let read = |device: &OwnedFd| Ok(rustix::io::read(device, &mut buffer[..])?);
            let length = tokio::select! {
                biased;
                _ = is_held.wait_for(|is_held| *is_held) => break,
                length = self.device.async_io(Interest::READABLE, read) => length?,
            };
            let request = Bytes::copy_from_slice(&buffer[..length]);
            self.unanswered.send_modify(|open| drop(open.insert(number(&request), request.clone())));
            node.send(Message::Control(request)).await?;
        }
        std::future::pending().await
    }

    async fn hear(&self, node: &mut Receiver) -> Result<()> {
        while let Some(Message::Control(answer)) = node.next().await? {
            // The kernel refuses an answer that it is not waiting for.
            let _ = rustix::io::write(&self.device, &answer);
            self.unanswered.send_modify(|open| drop(open.remove(&number(&answer))));
        }
        Ok(())
    }
}
