use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::Event;
use futures_util::{StreamExt, stream};
use roost_api::network::Traffic;
use roost_api::spending::Spending;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::db::{Owned, User};
use crate::http::answers::Events;
use crate::http::conversations::events::{pinged, resumed_from};
use crate::http::extract::{Answer, Asked};
use crate::http::{Routes, Shared, table};

const PAGE: usize = 1000;

#[derive(Deserialize, JsonSchema)]
struct TrafficPage {
    /// A line's cursor, or 0 for the oldest that is kept. Without it, the last lines are given.
    after: Option<u64>,
    /// At most 1,000, which is the default.
    limit: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
struct Period {
    /// Days in UTC, with today. The default is 30.
    days: Option<u32>,
}

pub fn routes() -> Routes {
    table! {
        GET "/computers/{computer}/traffic" => read, "Read a computer's audit log";
        GET "/computers/{computer}/traffic/events" => follow, "Follow a computer's audit log";
        GET "/spending" => spending, "Show what was spent on models";
    }
}

impl TrafficPage {
    fn limit(&self) -> usize {
        self.limit.unwrap_or(PAGE).clamp(1, PAGE)
    }
}

async fn read(
    State(app): Shared,
    computer: Owned,
    Asked(page): Asked<TrafficPage>,
) -> Answer<Json<Vec<Traffic>>> {
    Ok(Json(app.traffic(&computer, page.after, page.limit(), false).await?))
}

async fn follow(
    State(app): Shared,
    computer: Owned,
    Asked(page): Asked<TrafficPage>,
    headers: HeaderMap,
) -> Events<Traffic> {
    let resumed = resumed_from(&headers);
    let pages = stream::unfold((resumed.or(page.after), page.limit()), move |(after, limit)| {
        let (app, computer) = (Arc::clone(&app), computer.clone());
        async move {
            let lines = app.traffic(&computer, after, limit, true).await.ok()?;
            let cursor = lines.last()?.cursor;
            Some((stream::iter(lines), (Some(cursor), PAGE)))
        }
    });
    let events = pages.flatten().map(|line| Event::default().id(line.cursor.to_string()).json_data(line));
    pinged(events)
}

async fn spending(State(app): Shared, user: User, Asked(period): Asked<Period>) -> Answer<Json<Spending>> {
    Ok(Json(app.spending(&user, period.days.unwrap_or(30)).await?))
}
