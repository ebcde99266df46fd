//! A long conversation with the assistant, whose model answers at once: opening it, and one more turn.

use std::time::Duration;

use eventsource_stream::Eventsource;
use futures_util::StreamExt;
use reqwest::Method;
use roost_api::conversation::{ASSISTANT, Body, Entry, NewMessage, OpenConversation, Outcome};
use roost_wire::{Context, Error, Result};
use serde::de::IgnoredAny;

use super::{Round, time_list};
use crate::bench::rig::Rig;
use crate::bench::{message, ms};

/// As in the app.
const PAGE: usize = 200;

pub async fn measure(rig: &Rig, turns: usize, rounds: u32) -> Result<Vec<Round>> {
    let _model = message::Bench::start(rig).await?;
    let open = OpenConversation { name: ASSISTANT.into(), ..OpenConversation::default() };
    rig.client.call_with::<IgnoredAny>(Method::POST, &["conversations"], &open).await?;
    let get = |what| rig.client.request(Method::GET, &["conversations", ASSISTANT, what]);
    let mut events = rig.client.send(get("events")?).await?.bytes_stream().eventsource();
    let mut turn = async || {
        let message =
            NewMessage { id: roost_wire::random_hex::<8>(), text: "Hello.".into(), ..Default::default() };
        rig.client
            .call_with::<IgnoredAny>(Method::POST, &["conversations", ASSISTANT, "messages"], &message)
            .await?;
        while let Some(event) = events.next().await {
            // Pings are no entries.
            match serde_json::from_str(&event.context("the log's stream broke")?.data) {
                Ok(Entry { body: Body::TurnEnded { outcome: Outcome::Failed { error }, .. }, .. }) => {
                    return Err(error);
                }
                Ok(Entry { body: Body::TurnEnded { .. }, .. }) => return Ok(()),
                _ => {}
            }
        }
        Err(Error::failed("the log's stream ended"))
    };
    for _ in 0..turns {
        tokio::time::timeout(Duration::from_secs(300), turn()).await.context("a turn does not end")??;
    }
    let mut all = Vec::new();
    for _ in 0..=rounds {
        let opening = time_list(rig, get("entries")?.query(&[("limit", PAGE)]), PAGE).await?;
        all.push([opening, ms(rig.time(turn()).await?.0)]);
    }
    Ok(all)
}
