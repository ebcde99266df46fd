//! The server's half of the gateway: rules, requests, secrets and spending.

pub mod fetch;
pub mod oauth;
mod policy;
mod prices;
mod requests;
mod secrets;
mod spending;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roost_api::gateway::{Call, Need};
use roost_wire::Error;
use roost_wire::channel::{self, Stream};
use tokio::net::UnixStream;
use tokio::sync::watch;

pub use self::secrets::FRAMING_HEADERS;
use crate::App;
use crate::operate::ModelWatch;

#[derive(Default)]
pub struct Egress {
    /// The variables in which each computer finds its secrets' placeholders.
    variables: Mutex<HashMap<String, Vec<String>>>,
    /// By user and name.
    refreshes: Mutex<HashMap<(String, String), oauth::Turn>>,
    /// Held while a request is raised or answered.
    asking: tokio::sync::Mutex<()>,
    /// A cap or an answer has changed, which a paused computer may be waiting for.
    changed: watch::Sender<()>,
}

impl App {
    /// Answers the gateway's calls until it hangs up.
    pub async fn answer_gateway(self: &Arc<Self>, calls: UnixStream) -> Error {
        let (reader, writer) = calls.into_split();
        let door = crate::door::router(self);
        let answer = |stream| drop(tokio::spawn(Arc::clone(self).answer_call(door.clone(), stream)));
        channel::serve(reader, writer, answer).await
    }

    async fn answer_call(self: Arc<Self>, door: axum::Router, Stream { tx, mut rx }: Stream) {
        let Ok(Call { computer, need }) = rx.control().await else { return };
        match need {
            Need::Host(rule) => tx.reply(self.ask_for_host(&computer, rule).await).await,
            Need::Refresh { secret, stale } => tx.reply(self.refresh(&computer, &secret, &stale).await).await,
            Need::Door { token } => {
                drop(crate::door::serve(&self, door, computer, token, Stream { tx, rx }).await)
            }
            Need::Inference { conversation } => {
                let admitted = self.admit(&computer, async { drop(rx.next().await) }).await;
                tx.reply(admitted.as_ref().map(drop).map_err(Clone::clone)).await;
                let Ok(user) = admitted else { return };
                let guest = (&*computer, conversation.as_deref().unwrap_or_default());
                let mut watch = ModelWatch::new(&self.watch, Some(guest));
                if let Ok(usage) = rx.control().await {
                    watch.used(&usage);
                    drop(watch);
                    tx.reply(self.charge(&user, &computer, conversation.as_deref(), usage).await).await;
                }
            }
        }
    }
}
