//! Reads what a response says that it used, from its event stream or its one JSON document.
//!
//! A guest can hang up before the count comes, or not ask for one. Then sizes and time stand in for it.

use std::time::Instant;

use roost_api::gateway::{Api, Usage};
use roost_api::spending::Tokens;
use serde_json::Value;

use super::inspect::Summary;

const MAX_DOCUMENT: usize = 16 << 20;
const BYTES_IN_A_TOKEN: usize = 4;
/// About what an event holds besides its text.
const EVENT_OVERHEAD: usize = 100;

/// A model may think, or write an answer that is not streamed, with nothing to show for it.
const UNSEEN_IN_A_SECOND: u64 = 100;
const MAX_UNSEEN: u64 = 64_000;

pub struct Meter {
    started: Instant,
    usage: Usage,
    /// The line that is arriving, or all so far of a document.
    pending: Vec<u8>,
    is_stream: Option<bool>,
    guessed_output: u64,
    /// Whether the last count was the final one, if there was any.
    is_final: Option<bool>,
}

impl Meter {
    pub fn new(api: Api, Summary { model, size }: Summary) -> Self {
        let tokens = Tokens { input: (size / BYTES_IN_A_TOKEN) as u64, ..Tokens::default() };
        Self {
            usage: Usage { api, model, tokens, long_writes: 0, searches: 0 },
            pending: Vec::new(),
            is_stream: None,
            guessed_output: 0,
            is_final: None,
            started: Instant::now(),
        }
    }

    pub fn feed(&mut self, piece: &[u8]) {
        self.is_stream = self.is_stream.or(piece.trim_ascii_start().first().map(|first| *first != b'{'));
        for part in piece.split_inclusive(|byte| *byte == b'\n') {
            self.pending.extend(part.iter().take(MAX_DOCUMENT - self.pending.len()));
            if self.is_stream == Some(true) && part.ends_with(b"\n") {
                let line = std::mem::take(&mut self.pending);
                line.strip_prefix(b"data:").into_iter().for_each(|json| self.read(json));
            }
        }
    }

    pub fn finish(mut self) -> Usage {
        let last = std::mem::take(&mut self.pending);
        if !last.is_empty() {
            self.read(last.strip_prefix(b"data:").unwrap_or(&last));
        }
        let unseen = (self.started.elapsed().as_secs() * UNSEEN_IN_A_SECOND).min(MAX_UNSEEN);
        let least = match self.is_final {
            Some(true) => 0,
            Some(false) => self.guessed_output,
            None => self.guessed_output.max(unseen),
        };
        self.usage.tokens.output = self.usage.tokens.output.max(least);
        self.usage
    }

    fn read(&mut self, json: &[u8]) {
        self.guessed_output += (json.len().saturating_sub(EVENT_OVERHEAD) / BYTES_IN_A_TOKEN).max(1) as u64;
        if memchr::memmem::find(json, b"\"usage\"").is_none() {
            return;
        }
        let said: Value = serde_json::from_slice(json).unwrap_or_default();
        let Some(about) =
            [&said, &said["message"], &said["response"]].into_iter().find(|about| about["usage"].is_object())
        else {
            return;
        };
        let count =
            |pointers: &[&str]| pointers.iter().find_map(|pointer| about["usage"].pointer(pointer)?.as_u64());
        let Usage { tokens, long_writes, searches, model, .. } = &mut self.usage;
        // The provider's word, since a request may name two models or an alias.
        if let Some(name) = about["model"].as_str().filter(|name| (1..100).contains(&name.len())) {
            name.clone_into(model);
        }
        // OpenAI counts what it read from its cache as input too.
        let cached = count(&["/input_tokens_details/cached_tokens", "/prompt_tokens_details/cached_tokens"]);
        let input =
            count(&["/input_tokens", "/prompt_tokens"]).map(|all| all.saturating_sub(cached.unwrap_or(0)));
        for (total, said) in [
            (&mut tokens.input, input),
            (&mut tokens.output, count(&["/output_tokens", "/completion_tokens"])),
            (&mut tokens.cache_read, cached.or(count(&["/cache_read_input_tokens"]))),
            (&mut tokens.cache_write, count(&["/cache_creation_input_tokens"])),
            (searches, count(&["/server_tool_use/web_search_requests"])),
            (long_writes, count(&["/cache_creation/ephemeral_1h_input_tokens"])),
        ] {
            *total = said.map_or(*total, |said| said.min(u32::MAX.into()));
        }
        self.is_final = Some(said["type"] != "message_start");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Input, output, and the cache's reads and writes.
    fn metered(response: &str) -> [u64; 4] {
        let by_size = [1, 7, usize::MAX].map(|size| {
            let mut meter = Meter::new(Api::Anthropic, Summary { model: "m".into(), size: 4000 });
            response.as_bytes().chunks(size).for_each(|piece| meter.feed(piece));
            let Tokens { input, output, cache_read, cache_write } = meter.finish().tokens;
            [input, output, cache_read, cache_write]
        });
        assert!(by_size.iter().all(|counts| *counts == by_size[0]));
        by_size[0]
    }

    const START: &str = "event: message_start\r\ndata: {\"type\":\"message_start\",\"message\":{\"usage\":{\"input_tokens\":5,\
        \"output_tokens\":1,\"cache_read_input_tokens\":70,\"cache_creation_input_tokens\":9}}}\r\n\r\n";

    #[test]
    fn each_api_is_read_streamed_or_whole() {
        assert_eq!(
            metered(&format!("{START}data: {{\"usage\":{{\"output_tokens\":2}}}}\n\n")),
            [5, 2, 70, 9]
        );
        let responses = r#"data: {"response":{"usage":{"input_tokens":9,"output_tokens":3,"input_tokens_details":{"cached_tokens":4}}}}"#;
        assert_eq!(metered(responses), [5, 3, 4, 0]);
        let chat = "data: {\"usage\":null}\n\ndata: {\"usage\":{\"prompt_tokens\":8,\"completion_tokens\":6}}\n\ndata: [DONE]\n\n";
        assert_eq!(metered(chat), [8, 6, 0, 0]);
        assert_eq!(
            metered("\n{\n \"usage\": {\n  \"input_tokens\": 3,\n  \"output_tokens\": 4\n }\n}"),
            [3, 4, 0, 0]
        );
    }

    #[test]
    fn hanging_up_early_is_not_free() {
        let events = "data: {\"delta\":{\"text\":\"word\"}}\n\n".repeat(500);
        assert_eq!(metered(&events), [1000, 500, 0, 0]);
        assert!(metered(&format!("{START}{events}"))[1] > 500);
        assert_eq!(metered(""), [1000, 0, 0, 0]);
    }
}
