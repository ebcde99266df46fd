//! Lists in pages. A token names the last item seen, so a change between two pages skips no other.

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use roost_wire::{Error, Result};
use serde::{Deserialize, Serialize};

const MAX_LIMIT: usize = 1000;

/// Taken from the query, beside a route's own filters.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Page {
    limit: Option<usize>,
    next_token: Option<String>,
    #[serde(default)]
    order: Order,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Order {
    Asc,
    #[default]
    Desc,
}

impl Page {
    /// `key` gives an item's time and id. The newest comes first, unless the query says otherwise.
    pub fn of<T, Shown: Serialize>(
        &self,
        mut all: Vec<T>,
        key: impl Fn(&T) -> (i64, String),
        show: impl Fn(T) -> Shown,
    ) -> Result<Response> {
        let limit = self.limit.unwrap_or(100);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Error::invalid(format_args!("the limit is from 1 to {MAX_LIMIT}")));
        }
        all.sort_by_cached_key(&key);
        if self.order == Order::Desc {
            all.reverse();
        }
        if let Some(token) = self.next_token.as_ref().filter(|token| !token.is_empty()) {
            let last =
                BASE64_URL_SAFE_NO_PAD.decode(token).ok().and_then(|json| serde_json::from_slice(&json).ok());
            let last: (i64, String) =
                last.ok_or_else(|| Error::invalid("the nextToken is not one of roost's"))?;
            all.retain(|item| if self.order == Order::Desc { key(item) < last } else { key(item) > last });
        }
        let next = (all.len() > limit).then(|| serde_json::to_vec(&key(&all[limit - 1]))).transpose()?;
        let next = next.map(|json| [("x-next-token", BASE64_URL_SAFE_NO_PAD.encode(json))]);
        Ok((next, Json(all.into_iter().take(limit).map(show).collect::<Vec<_>>())).into_response())
    }
}
