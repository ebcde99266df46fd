//! The leader's way to one node, for as long as one connection lasts.

use std::collections::HashSet;
use std::sync::OnceLock;

use bytes::Bytes;
use futures_util::FutureExt;
use parking_lot::Mutex;
use roost_api::node::fleet::Order;
use roost_api::node::{Info, Request};
use roost_wire::Result;
use roost_wire::channel::{Channel, Message, Stream};
use serde::de::DeserializeOwned;
use tokio::sync::{Notify, SetOnce};
use tokio_util::sync::CancellationToken;

use crate::protocol::Part;

pub struct Link {
    pub node: String,
    pub channel: Channel,
    pub info: OnceLock<Info>,
    /// The users' images that the node has.
    pub images: Mutex<HashSet<String>>,
    /// Held from reading what its gateway should know until the gateway has it.
    pub briefing: tokio::sync::Mutex<()>,
    /// Set once it has no stale copy, and has a lease.
    pub ready: SetOnce<()>,
    /// Its drain may have work.
    pub to_drain: Notify,
    pub ended: CancellationToken,
}

impl Link {
    pub fn new(node: String, channel: Channel) -> Self {
        let (info, images, briefing, to_drain, ended) = Default::default();
        Self { node, channel, info, images, briefing, ready: SetOnce::new(), to_drain, ended }
    }

    /// After an error that says so: whether it was this link that ended, and not one further on.
    pub fn is_cut(&self) -> bool {
        let is_cut = self.channel.ended().now_or_never().is_some();
        if is_cut {
            self.ended.cancel();
        }
        is_cut
    }

    pub async fn request(&self, request: &Request) -> Result<Stream> {
        let stream = self.channel.request(&Part::Node).await?;
        stream.tx.control(request).await.map(|()| stream)
    }

    pub async fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.request(request).await?.rx.reply().await
    }

    pub async fn order<T: DeserializeOwned>(&self, order: Order) -> Result<T> {
        self.call(&Request::Fleet(order)).await
    }

    /// For an order that is replied each item, and then none.
    pub async fn list<T: DeserializeOwned>(&self, order: Order) -> Result<Vec<T>> {
        let (mut stream, mut all) = (self.request(&Request::Fleet(order)).await?, Vec::new());
        while let Some(item) = stream.rx.reply().await? {
            all.push(item);
        }
        Ok(all)
    }

    pub async fn ask_gateway<T: DeserializeOwned>(&self, request: Bytes) -> Result<T> {
        let mut stream = self.channel.request(&Part::Gateway).await?;
        stream.tx.send(Message::Control(request)).await?;
        stream.rx.reply().await
    }
}
