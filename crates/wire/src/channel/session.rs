//! One session's table of streams, and the queue of frames that it has yet to write.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Semaphore, SetOnce, mpsc};

use super::frame::{Frame, Kind};
use super::stream::Stream;
use crate::{Error, Result};

/// How much of one stream may be on its way, or waiting to be read.
pub const WINDOW: usize = 512 << 10;
/// How much may wait to be written, should the other side grant credit and never read.
const BACKLOG: usize = 2 << 20;

/// About the most that one system call moves.
pub const BATCH: usize = 256 << 10;

/// What a frame takes from a window. The constant part keeps empty frames from being free.
pub fn cost(frame: &Frame) -> usize {
    match frame.kind {
        Kind::Hello | Kind::Open | Kind::Close | Kind::Credit => 0,
        Kind::ControlPart | Kind::Control | Kind::Data | Kind::Stderr => frame.payload.len() + 64,
    }
}

pub struct Windows {
    pub send: Semaphore,
    pub unread: AtomicUsize,
}

struct Slot {
    inbox: mpsc::UnboundedSender<Frame>,
    windows: Arc<Windows>,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.windows.send.close();
    }
}

pub struct Session {
    streams: Mutex<HashMap<u32, Slot>>,
    next_stream: AtomicU32,
    outgoing: mpsc::UnboundedSender<Frame>,
    pub backlog: Arc<Semaphore>,
    end: SetOnce<Error>,
}

impl Session {
    pub fn new() -> (Arc<Self>, Outgoing) {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let backlog = Arc::new(Semaphore::new(BACKLOG));
        let writer = Outgoing { queue, backlog: Arc::clone(&backlog) };
        let (streams, next_stream) = Default::default();
        (Arc::new(Self { streams, next_stream, outgoing, backlog, end: SetOnce::new() }), writer)
    }

    pub fn open(self: &Arc<Self>) -> Result<Stream> {
        let id = self.next_stream.fetch_add(1, Ordering::Relaxed);
        let stream = self.accept(id);
        self.send(Frame { kind: Kind::Open, stream: id, payload: Bytes::new() });
        // Checked last: an end that came earlier has not seen the new stream.
        self.why_ended().map_or(Ok(stream), Err)
    }

    pub fn accept(self: &Arc<Self>, id: u32) -> Stream {
        let (inbox, frames) = mpsc::unbounded_channel();
        let windows = Arc::new(Windows { send: Semaphore::new(WINDOW), unread: AtomicUsize::new(0) });
        self.streams.lock().insert(id, Slot { inbox, windows: Arc::clone(&windows) });
        Stream::new(Arc::clone(self), id, windows, frames)
    }

    pub fn close(&self, id: u32) {
        if self.streams.lock().remove(&id).is_some() {
            self.send(Frame { kind: Kind::Close, stream: id, payload: Bytes::new() });
        }
    }

    pub fn send(&self, frame: Frame) {
        let _ = self.outgoing.send(frame);
    }

    /// An error means that the other side broke the protocol.
    pub fn receive(&self, frame: Frame) -> Result<()> {
        if matches!(frame.kind, Kind::Hello | Kind::Open) {
            return Err(Error::invalid(format_args!("the other side may not send {:?}", frame.kind)));
        }
        let mut streams = self.streams.lock();
        let id = frame.stream;
        // Frames may have crossed this side's Close.
        let Some(slot) = streams.get(&id) else { return Ok(()) };
        if frame.kind == Kind::Credit {
            let credit = u32::from_le_bytes(frame.payload[..].try_into()?) as usize;
            if slot.windows.send.available_permits() + credit > WINDOW {
                return Err(Error::invalid("the other side granted more than a window"));
            }
            slot.windows.send.add_permits(credit);
            return Ok(());
        }
        if slot.windows.unread.fetch_add(cost(&frame), Ordering::Relaxed) + cost(&frame) > WINDOW {
            return Err(Error::invalid("the other side sent more than a window"));
        }
        let closes = frame.kind == Kind::Close;
        let _ = slot.inbox.send(frame);
        if closes {
            streams.remove(&id);
        }
        Ok(())
    }

    pub fn end(&self, why: Error) {
        let _ = self.end.set(Error::new(crate::Kind::Disconnected, format_args!("the channel ended: {why}")));
        self.backlog.close();
        self.streams.lock().clear();
    }

    pub fn end_on_drop(&self) -> impl Drop {
        struct Ending<'a>(&'a Session);
        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                self.0.end(super::hung_up());
            }
        }
        Ending(self)
    }

    pub fn why_ended(&self) -> Option<Error> {
        self.end.get().cloned()
    }

    pub async fn ended(&self) -> Error {
        self.end.wait().await.clone()
    }
}

pub struct Outgoing {
    queue: mpsc::UnboundedReceiver<Frame>,
    backlog: Arc<Semaphore>,
}

impl Outgoing {
    /// Writes frames as they are queued, with all that are ready in one system call.
    pub async fn write(mut self, writer: &mut (impl AsyncWrite + Unpin)) -> Result<()> {
        let mut batch = BytesMut::new();
        while let Some(mut frame) = self.queue.recv().await {
            let mut written = 0;
            loop {
                frame.encode(&mut batch);
                written += cost(&frame);
                match (batch.len() < BATCH).then(|| self.queue.try_recv()) {
                    Some(Ok(next)) => frame = next,
                    _ => break,
                }
            }
            writer.write_all(&batch).await?;
            batch.clear();
            self.backlog.add_permits(written);
        }
        Ok(())
    }
}
