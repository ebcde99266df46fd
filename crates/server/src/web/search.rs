//! Searching through the operator's SearXNG.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::{Request, StatusCode};
use bytes::Bytes;
use roost_outside::Operators;
use roost_tools::{Call, Output, SearchProvider};
use roost_wire::{Context, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::App;
use crate::db::User;
use crate::http::extract::{Answer, Given};
use crate::http::{Routes, Shared, table};
use crate::people::Owner;

#[derive(Deserialize, JsonSchema)]
pub struct Asked {
    #[schemars(length(min = 1, max = 500))]
    query: String,
    /// Which page of results, from 1
    #[schemars(range(min = 1, max = 20))]
    page: Option<u8>,
}

#[derive(Deserialize)]
struct Results {
    results: Vec<Found>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Found {
    title: Option<String>,
    url: Option<String>,
    content: Option<String>,
}

pub async fn run(app: Arc<App>, user: User, _: Call, Asked { query, page }: Asked) -> Result<Output> {
    let unset =
        || Error::conflict("no search provider is set").hint("the owner can run `roost search-provider URL`");
    let provider = app.db.search_provider().await?.ok_or_else(unset)?;
    // SearXNG takes `!name` as the choice of an engine, and `!!name` as a redirect to any site.
    let words: Vec<_> = query.split_whitespace().map(|word| word.trim_start_matches('!')).collect();
    let found = search(&app, provider, &words.join(" "), page.unwrap_or(1)).await?;
    // Some engines answer an address with itself.
    let urls = found.iter().filter_map(|found| found.url.as_ref()?.parse().ok());
    app.vouched.add(&user, urls.filter(|url| !repeats(url, &query)));
    Output::json(found)
}

/// Whether the query names the address's host, with more to it than a `site:` filter.
fn repeats(url: &Url, query: &str) -> bool {
    let host = url.host_str().unwrap_or_default();
    let mut words = query.split_whitespace().map(str::to_lowercase);
    words.any(|word| word.contains(host) && word.strip_prefix("site:") != Some(host))
}

async fn search(app: &App, mut url: Url, query: &str, page: u8) -> Result<Vec<Found>> {
    url.set_path(&format!("{}/search", url.path().trim_end_matches('/').trim_end_matches("/search")));
    url.query_pairs_mut().extend_pairs([("q", query), ("format", "json"), ("pageno", &page.to_string())]);
    let answer =
        app.outside.fetch(Request::get(url.as_str()).extension(Operators).body(Bytes::new())?).await?;
    match answer.status() {
        StatusCode::OK => {}
        StatusCode::FORBIDDEN => {
            return Err(Error::failed("the search provider refuses to answer in JSON")
                .hint("add `json` to `search.formats` in SearXNG's settings.yml"));
        }
        status => return Err(Error::failed(format_args!("the search provider answered {status}"))),
    }
    let Results { results } =
        serde_json::from_slice(answer.body()).context("the search provider is not a SearXNG")?;
    Ok(results.into_iter().take(20).collect())
}

pub fn routes() -> Routes {
    table! {
        GET "/search-provider" => show, "Show the SearXNG that agents search the web with";
        PUT "/search-provider" => set, "Set it once it has answered a search, or with null remove it";
    }
}

async fn show(State(app): Shared, _: Owner) -> Answer<Json<SearchProvider>> {
    Ok(Json(SearchProvider { url: app.db.search_provider().await? }))
}

async fn set(
    State(app): Shared,
    _: Owner,
    Given(new): Given<SearchProvider>,
) -> Answer<Json<SearchProvider>> {
    if let Some(url) = &new.url {
        search(&app, url.clone(), "roost", 1).await?;
    }
    app.db.set_search_provider(new.url.as_ref()).await?;
    Ok(Json(new))
}
