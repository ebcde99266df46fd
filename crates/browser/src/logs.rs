//! A tab's console and requests.

use std::collections::VecDeque;

use serde_json::Value;
use url::Url;

use crate::devtools::text;

const MAX_ENTRIES: usize = 500;
const MAX_TEXT: usize = 4096;

#[derive(Default)]
pub struct Logs {
    pub console: VecDeque<String>,
    pub requests: VecDeque<Request>,
}

pub struct Request {
    id: String,
    line: String,
    outcome: Option<String>,
    /// It is one that a page waits for, and it has not ended.
    pub is_open: bool,
}

/// All or nothing, since a secret that was cut short would not be recognised.
pub fn bounded(text: &str) -> String {
    if text.len() <= MAX_TEXT { text.to_owned() } else { format!("[{} bytes left out]", text.len()) }
}

/// An address without its login, its fragment and the values of its query.
pub fn without_values(address: &str) -> String {
    let Ok(url) = Url::parse(address) else { return String::new() };
    if !url.has_host() {
        return format!("{}:", url.scheme());
    }
    let names: Vec<_> =
        url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('=')).collect();
    let query: Vec<_> = names.iter().map(|(name, _)| format!("{name}=…")).collect();
    let path = url.path().split(';').next().unwrap_or_default();
    let mark = if query.is_empty() { "" } else { "?" };
    bounded(&format!("{}{path}{mark}{}", url.origin().ascii_serialization(), query.join("&")))
}

fn push<T>(entries: &mut VecDeque<T>, entry: T) {
    if entries.len() == MAX_ENTRIES {
        entries.pop_front();
    }
    entries.push_back(entry);
}

/// Not by its preview, in which the browser shortens strings.
fn shown(object: &Value) -> String {
    match (&object["value"], &object["description"]) {
        (Value::String(text), _) | (_, Value::String(text)) => text.clone(),
        (value, _) => value.to_string(),
    }
}

impl Logs {
    pub fn console_event(&mut self, params: &Value) {
        let (level, said) = match (params["args"].as_array(), &params["exceptionDetails"]) {
            (Some(args), _) => (text(&params["type"]), args.iter().map(shown).collect::<Vec<_>>().join(" ")),
            (None, details) => ("uncaught", shown(&details["exception"])),
        };
        push(&mut self.console, format!("{level:.20}: {}", Value::from(bounded(&said))));
    }

    pub fn network_event(&mut self, method: &str, params: &Value) {
        let id = text(&params["requestId"]);
        if let Some(request) = self.requests.iter_mut().rev().find(|request| request.id == id) {
            let status = [&params["redirectResponse"]["status"], &params["response"]["status"]];
            let outcome = status.iter().find_map(|status| status.as_u64()).map(|status| status.to_string());
            let failure = params["errorText"].as_str().map(|why| format!("{why:.60}"));
            request.outcome = outcome.or(request.outcome.take()).or(failure);
            request.is_open &= method == "Network.responseReceived";
        }
        if method == "Network.requestWillBeSent" {
            let (request, kind) = (&params["request"], text(&params["type"]).to_lowercase());
            let line = format!(
                "{:.20} {} {kind:.20}",
                text(&request["method"]),
                without_values(text(&request["url"]))
            );
            let is_open = matches!(&*kind, "xhr" | "fetch" | "script");
            push(&mut self.requests, Request { id: bounded(id), line, outcome: None, is_open });
        }
    }
}

impl Request {
    pub fn shown(&self) -> String {
        format!("{} {}", self.line, self.outcome.as_deref().unwrap_or("waiting"))
    }
}
