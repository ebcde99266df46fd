//! The Messages API.

use serde_json::{Value, json};

use super::script::{Heard, Reply};
use super::{Events, items, texts};

pub fn hear(request: &Value) -> Heard {
    let mut heard = Heard::default();
    for message in items(&request["messages"]).filter(|message| message["role"] == "user") {
        for block in items(&message["content"]).filter(|block| block["type"] == "tool_result") {
            heard.result(&texts(&block["content"]).concat());
        }
        texts(&message["content"]).into_iter().for_each(|text| heard.user(text));
    }
    heard
}

pub fn render(request: &Value, reply: &Reply) -> Events {
    let usage = json!({ "input_tokens": 1000, "output_tokens": 1 });
    let message = json!({ "id": reply.id, "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage });
    let start = vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "" } }),
    ];
    let piece = |text| json!({ "type": "content_block_delta", "index": 0, "delta": { "type": "text_delta", "text": text } });
    let mut end = vec![json!({ "type": "content_block_stop", "index": 0 })];
    if let Some((name, input)) = &reply.call {
        let call =
            json!({ "type": "tool_use", "id": format!("toolu_{}", reply.id), "name": name, "input": {} });
        let input = json!({ "type": "input_json_delta", "partial_json": input.to_string() });
        end.push(json!({ "type": "content_block_start", "index": 1, "content_block": call }));
        end.push(json!({ "type": "content_block_delta", "index": 1, "delta": input }));
        end.push(json!({ "type": "content_block_stop", "index": 1 }));
    }
    let reason = if reply.call.is_some() { "tool_use" } else { "end_turn" };
    end.push(json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": { "output_tokens": 200 } }));
    end.push(json!({ "type": "message_stop" }));
    [start, reply.pieces.iter().map(piece).collect(), end]
}
