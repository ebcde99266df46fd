//! One stream: messages both ways, until either side drops it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::{Bytes, BytesMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::frame::{Frame, Kind, MAX_PAYLOAD};
use super::hung_up;
use super::session::{Session, WINDOW, Windows, cost};
use crate::{Context, Error, Result};

/// The largest control message, which leaves room for the longest command line that Linux takes.
pub const MAX_CONTROL: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    /// Input, stdout, or a terminal.
    Main,
    Stderr,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Message {
    /// JSON, delivered whole.
    Control(Bytes),
    /// Bytes, which may be delivered in smaller pieces.
    Data(Lane, Bytes),
}

pub struct Stream {
    pub tx: Sender,
    pub rx: Receiver,
}

struct Shared {
    session: Arc<Session>,
    id: u32,
    windows: Arc<Windows>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.session.close(self.id);
    }
}

impl Stream {
    pub(super) fn new(
        session: Arc<Session>,
        id: u32,
        windows: Arc<Windows>,
        frames: mpsc::UnboundedReceiver<Frame>,
    ) -> Self {
        let shared = Arc::new(Shared { session, id, windows });
        let rx = Receiver {
            shared: Arc::clone(&shared),
            frames,
            partial: BytesMut::new(),
            read: 0,
            closed: false,
        };
        Self { tx: Sender(shared), rx }
    }

    /// Passes messages both ways until one of the streams ends.
    pub async fn relay(mut self, mut other: Self) {
        async fn pass(from: &mut Receiver, to: &Sender) {
            while let Ok(Some(message)) = from.next().await {
                // What the other stream said before it ended must still be passed back.
                let _ = to.send(message).await;
            }
        }
        tokio::select! { () = pass(&mut self.rx, &other.tx) => {}, () = pass(&mut other.rx, &self.tx) => {} }
    }
}

pub struct Sender(Arc<Shared>);

impl Sender {
    /// Waits while the other side is a window behind. If cancelled, it may have sent a part.
    pub async fn send(&self, message: Message) -> Result<()> {
        let (mut bytes, part, last) = match message {
            Message::Control(bytes) if bytes.len() > MAX_CONTROL => return Err(too_large()),
            Message::Control(bytes) => (bytes, Kind::ControlPart, Kind::Control),
            Message::Data(Lane::Main, bytes) => (bytes, Kind::Data, Kind::Data),
            Message::Data(Lane::Stderr, bytes) => (bytes, Kind::Stderr, Kind::Stderr),
        };
        while bytes.len() > MAX_PAYLOAD {
            self.frame(part, bytes.split_to(MAX_PAYLOAD)).await?;
        }
        self.frame(last, bytes).await
    }

    pub async fn control(&self, value: &impl Serialize) -> Result<()> {
        self.send(Message::Control(serde_json::to_vec(value)?.into())).await
    }

    /// Answers a request. Nobody is left to tell if that fails.
    pub async fn reply<T: Serialize>(&self, outcome: Result<T>) {
        let _ = self.control(&outcome).await;
    }

    async fn frame(&self, kind: Kind, payload: Bytes) -> Result<()> {
        let Shared { session, id, windows } = &*self.0;
        let frame = Frame { kind, stream: *id, payload };
        let gone = |_| session.why_ended().unwrap_or_else(hung_up);
        let window = windows.send.acquire_many(cost(&frame) as u32).await.map_err(gone)?;
        session.backlog.acquire_many(cost(&frame) as u32).await.map_err(gone)?.forget();
        window.forget();
        session.send(frame);
        Ok(())
    }
}

pub struct Receiver {
    shared: Arc<Shared>,
    frames: mpsc::UnboundedReceiver<Frame>,
    partial: BytesMut,
    /// Read, and not yet granted again.
    read: usize,
    closed: bool,
}

impl Receiver {
    /// `None` means that the other side closed the stream; a lost channel is an error. Safe to cancel.
    pub async fn next(&mut self) -> Result<Option<Message>> {
        while !self.closed {
            let Some(frame) = self.frames.recv().await else {
                return Err(self.shared.session.why_ended().unwrap_or_else(hung_up));
            };
            self.grant(cost(&frame));
            match frame.kind {
                Kind::Data => return Ok(Some(Message::Data(Lane::Main, frame.payload))),
                Kind::Stderr => return Ok(Some(Message::Data(Lane::Stderr, frame.payload))),
                Kind::Control | Kind::ControlPart => {
                    if self.partial.len() + frame.payload.len() > MAX_CONTROL {
                        self.shared.session.end(too_large());
                        return Err(too_large());
                    }
                    self.partial.extend_from_slice(&frame.payload);
                    if frame.kind == Kind::Control {
                        return Ok(Some(Message::Control(std::mem::take(&mut self.partial).freeze())));
                    }
                }
                Kind::Close | Kind::Hello | Kind::Open | Kind::Credit => self.closed = true,
            }
        }
        Ok(None)
    }

    /// Reads a message that must be a `T`.
    pub async fn control<T: DeserializeOwned>(&mut self) -> Result<T> {
        decode(&self.encoded().await?)
    }

    async fn encoded(&mut self) -> Result<Bytes> {
        match self.next().await? {
            Some(Message::Control(json)) => Ok(json),
            Some(Message::Data(..)) => Err(Error::failed("data came in place of a control message")),
            None => Err(hung_up()),
        }
    }

    /// Reads what [`Sender::reply`] sent.
    pub async fn reply<T: DeserializeOwned>(&mut self) -> Result<T> {
        self.control::<Result<T>>().await?
    }

    /// The JSON of a reply, unread, to be passed on. Only for a side that is trusted to have written JSON.
    pub async fn encoded_reply(&mut self) -> Result<Bytes> {
        let json = self.encoded().await?;
        match json.strip_prefix(br#"{"Ok":"#).and_then(|rest| rest.strip_suffix(b"}")) {
            Some(value) => Ok(json.slice_ref(value)),
            None => decode::<Result<Never>>(&json)?.map(|never| match never {}),
        }
    }

    fn grant(&mut self, cost: usize) {
        self.read += cost;
        if self.read >= WINDOW / 2 {
            let credit = std::mem::take(&mut self.read);
            self.shared.windows.unread.fetch_sub(credit, Ordering::Relaxed);
            let payload = Bytes::copy_from_slice(&(credit as u32).to_le_bytes());
            self.shared.session.send(Frame { kind: Kind::Credit, stream: self.shared.id, payload });
        }
    }
}

#[derive(Deserialize)]
enum Never {}

fn decode<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).context("a message is malformed")
}

fn too_large() -> Error {
    Error::invalid(format_args!("a message is larger than the limit of {} MiB", MAX_CONTROL >> 20))
}
