//! The server's half of the gateway: rules, requests, secrets and spending.

mod fetch;

use std::sync::Arc;

use roost_wire::{Error, channel};
use tokio::net::UnixStream;

use crate::App;

#[derive(Default)]
pub struct Egress {}

impl App {
    /// Answers the gateway's calls until it hangs up.
    pub async fn answer_gateway(self: &Arc<Self>, calls: UnixStream) -> Error {
        let ((reader, writer), _) = (calls.into_split(), &self.egress);
        channel::serve(reader, writer, drop).await
    }
}
