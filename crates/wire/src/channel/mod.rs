//! Many streams of messages over one byte stream, each with its own flow control.
//!
//! One side [`connect`]s and opens streams; the other [`serve`]s them. Only the serving side may
//! be untrusted: it cannot open a stream, and whatever it sends takes bounded memory or ends the
//! channel. A new `connect` on the same bytes replaces the last one, wherever that was cut.

mod frame;
mod input;
mod session;
mod stream;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::{Bytes, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::task::AbortOnDropHandle;

pub use self::frame::MAX_PAYLOAD;
use self::frame::{Frame, Kind};
use self::input::Input;
use self::session::Session;
pub use self::stream::{Lane, MAX_CONTROL, Message, Receiver, Sender, Stream};
use crate::{Error, Result};

/// The side that opens streams. Dropping it ends them all.
pub struct Channel {
    session: Arc<Session>,
    _pump: AbortOnDropHandle<()>,
}

impl Channel {
    /// Opens a stream whose first message is `request`.
    pub async fn request(&self, request: &impl Serialize) -> Result<Stream> {
        let stream = self.open()?;
        stream.tx.control(request).await?;
        Ok(stream)
    }

    /// Sends one request and waits for its one reply.
    pub async fn call<T: DeserializeOwned>(&self, request: &impl Serialize) -> Result<T> {
        self.request(request).await?.rx.reply().await
    }

    pub fn open(&self) -> Result<Stream> {
        self.session.open()
    }

    /// Waits for the channel to end, and says why it did.
    pub async fn ended(&self) -> Error {
        self.session.ended().await
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.session.end(Error::failed("it was closed"));
    }
}

/// Starts a session, discarding whatever the other side still had to say in the last one.
pub async fn connect(
    reader: impl AsyncRead + Unpin + Send + 'static,
    mut writer: impl AsyncWrite + Unpin + Send + 'static,
) -> Result<Channel> {
    let mut greeting = BytesMut::zeroed(frame::PADDING);
    Frame { kind: Kind::Hello, stream: 0, payload: Bytes::from_owner(crate::random::<16>()) }
        .encode(&mut greeting);
    writer.write_all(&greeting).await?;
    let mut input = Input::new(reader);
    input.skip_past(&greeting[frame::PADDING..]).await?;

    let (session, outgoing) = Session::new();
    let pumped = Arc::clone(&session);
    let pump = tokio::spawn(async move {
        let read = async {
            loop {
                while let Some(frame) = Frame::decode(&mut input.buffer)? {
                    pumped.receive(frame)?;
                }
                input.fill().await?;
            }
        };
        let ended: Result<()> =
            tokio::select! { ended = read => ended, ended = outgoing.write(&mut writer) => ended };
        pumped.end(ended.err().unwrap_or_else(hung_up));
    });
    Ok(Channel { session, _pump: AbortOnDropHandle::new(pump) })
}

/// Hands each stream that the other side opens to `accept`, until the bytes end.
pub async fn serve(
    reader: impl AsyncRead + Unpin,
    mut writer: impl AsyncWrite + Unpin,
    mut accept: impl FnMut(Stream),
) -> Error {
    let mut input = Input::new(reader);
    let mut hello = None;
    loop {
        let (session, outgoing) = Session::new();
        let _ending = session.end_on_drop();
        let greeted = hello.is_some();
        if let Some(hello) = hello.take() {
            session.send(hello);
        }
        let read = async {
            loop {
                match Frame::decode(&mut input.buffer) {
                    Ok(None) => input.fill().await?,
                    Ok(Some(frame)) if frame.kind == Kind::Hello => return Ok(Some(frame)),
                    Ok(Some(frame)) if greeted && frame.kind == Kind::Open => {
                        accept(session.accept(frame.stream))
                    }
                    Ok(Some(frame)) if greeted => session.receive(frame)?,
                    // Padding, and what is left of an earlier session.
                    Ok(Some(_)) | Err(_) => {}
                }
            }
        };
        let next = tokio::select! {
            next = read => next,
            ended = outgoing.write(&mut writer) => ended.map(|()| None),
        };
        match next {
            Ok(next) => hello = next,
            Err(error) => return error,
        }
    }
}

fn hung_up() -> Error {
    Error::new(crate::Kind::Disconnected, "the other side hung up")
}
