//! The DevTools protocol as Chromium's pipe speaks it: JSON messages, each ended by a NUL.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use roost_wire::{Error, Kind, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

/// The session of the browser itself.
pub const ROOT: &str = "";
/// A page can make a longer one, as by logging. It is dropped.
const MAX_MESSAGE: usize = 16 << 20;
/// A browser that leaves this many unread is taken for dead.
const MAX_UNSENT: usize = 16_384;

pub struct Devtools {
    unsent: mpsc::Sender<Vec<u8>>,
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, Waiting>>,
    pub ended: CancellationToken,
}

struct Waiting {
    session: String,
    answer: oneshot::Sender<Result<Value>>,
}

/// An answer if it has an id, and otherwise an event.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    id: Option<u64>,
    result: Value,
    error: Option<Value>,
    #[serde(rename = "sessionId")]
    pub session: String,
    pub method: String,
    pub params: Value,
}

/// Empty if it is anything but text.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn ended() -> Error {
    Error::new(Kind::Disconnected, "the browser has ended").hint("acquire another lease")
}

impl Devtools {
    pub fn new(mut pipe: impl AsyncWrite + Send + Unpin + 'static) -> Arc<Self> {
        let (unsent, mut queue) = mpsc::channel::<Vec<u8>>(MAX_UNSENT);
        let ended = CancellationToken::new();
        let token = ended.clone();
        tokio::spawn(async move {
            let write = async {
                let mut batch = Vec::new();
                while queue.recv_many(&mut batch, 64).await > 0 {
                    pipe.write_all(&std::mem::take(&mut batch).concat()).await?;
                    pipe.flush().await?;
                }
                std::io::Result::Ok(())
            };
            token.run_until_cancelled(write).await;
            token.cancel();
        });
        Arc::new(Self { unsent, last_id: AtomicU64::new(0), waiting: Mutex::default(), ended })
    }

    /// Until the browser ends. An event is handled before any later answer is seen.
    pub async fn listen(&self, pipe: impl AsyncRead + Unpin, mut handle: impl FnMut(Message)) {
        let mut pipe = BufReader::with_capacity(64 << 10, pipe);
        let read = async {
            while let Some(bytes) = next(&mut pipe).await {
                match serde_json::from_slice::<Message>(&bytes) {
                    Ok(Message { id: Some(id), result, error, .. }) => {
                        let refusal =
                            |error: Value| Error::failed(format!("{:.300}", text(&error["message"])));
                        if let Some(waiting) = self.waiting.lock().remove(&id) {
                            let _ = waiting.answer.send(error.map(refusal).map_or(Ok(result), Err));
                        }
                    }
                    Ok(event) => handle(event),
                    Err(_) => tracing::debug!("a browser's message was too long, or was not JSON"),
                }
                // A flood that is already in the buffer must not hold up the rest of the server.
                tokio::task::consume_budget().await;
            }
        };
        self.ended.run_until_cancelled(read).await;
        self.ended.cancel();
    }

    /// Sends a command whose answer does not matter.
    pub fn tell(&self, session: &str, method: &str, params: Value) {
        self.write(self.last_id.fetch_add(1, Ordering::Relaxed), session, method, params);
    }

    /// The command goes at once, so several can be on their way together.
    pub fn ask<'a>(
        &'a self,
        session: &str,
        method: &str,
        params: Value,
    ) -> impl Future<Output = Result<Value>> + Send + use<'a> {
        let (id, (answer, answered)) = (self.last_id.fetch_add(1, Ordering::Relaxed), oneshot::channel());
        let mut waiting = self.waiting.lock();
        waiting.retain(|_, other| !other.answer.is_closed());
        waiting.insert(id, Waiting { session: session.to_owned(), answer });
        drop(waiting);
        self.write(id, session, method, params);
        async move {
            tokio::select! {
                biased;
                answer = answered => answer.unwrap_or_else(|_| Err(Error::failed("the page closed or crashed"))),
                () = self.ended.cancelled() => Err(ended()),
            }
        }
    }

    /// Fails what waits on a session that will not answer.
    pub fn abandon(&self, session: &str) {
        self.waiting.lock().retain(|_, waiting| waiting.session != session);
    }

    /// All of one of the browser's streams, which is then closed.
    pub async fn drain(&self, session: &str, handle: &str, most: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = async {
            loop {
                let piece =
                    self.ask(session, "IO.read", json!({ "handle": handle, "size": 1 << 20 })).await?;
                match piece["base64Encoded"] == true {
                    true => BASE64_STANDARD.decode_vec(text(&piece["data"]), &mut bytes)?,
                    false => bytes.extend(text(&piece["data"]).bytes()),
                }
                if bytes.len() > most {
                    return Err(Error::invalid(format_args!("it is over {} MiB", most >> 20)));
                }
                if piece["eof"] != false {
                    return Ok(());
                }
            }
        };
        let outcome = read.await;
        self.tell(session, "IO.close", json!({ "handle": handle }));
        outcome.map(|()| bytes)
    }

    fn write(&self, id: u64, session: &str, method: &str, params: Value) {
        let mut message = json!({ "id": id, "method": method });
        message["params"] = params;
        if session != ROOT {
            message["sessionId"] = session.into();
        }
        let mut bytes = message.to_string().into_bytes();
        bytes.push(0);
        if self.unsent.try_send(bytes).is_err() {
            self.ended.cancel();
        }
    }
}

/// One that is too long comes out empty.
async fn next(pipe: &mut (impl AsyncBufRead + Unpin)) -> Option<Vec<u8>> {
    let (mut message, mut length) = (Vec::new(), 0);
    loop {
        let bytes = pipe.fill_buf().await.ok().filter(|bytes| !bytes.is_empty())?;
        let end = memchr::memchr(0, bytes);
        let taken = end.unwrap_or(bytes.len());
        length += taken;
        match length <= MAX_MESSAGE {
            true => message.extend_from_slice(&bytes[..taken]),
            false => message = Vec::new(),
        }
        pipe.consume(taken + usize::from(end.is_some()));
        if end.is_some() {
            return Some(message);
        }
    }
}
