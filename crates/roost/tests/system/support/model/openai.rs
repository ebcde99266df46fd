//! The Responses and Chat Completions APIs.

use serde_json::{Value, json};

use super::script::{Heard, Reply};
use super::{Events, items, texts};

pub fn hear(history: &Value) -> Heard {
    let mut heard = Heard::default();
    for item in items(history) {
        if item["role"] == "user" {
            texts(&item["content"]).into_iter().for_each(|text| heard.user(text));
        } else if let Some(output) =
            item.get("output").or((item["role"] == "tool").then_some(&item["content"]))
        {
            // Codex puts its timings in front.
            let output = texts(output).concat();
            heard.result(output.split_once("Output:\n").map_or(&output, |(_, rest)| rest));
        }
    }
    heard
}

pub fn response(request: &Value, reply: &Reply) -> Events {
    let id = format!("msg_{}", reply.id);
    let message = |content| json!({ "type": "message", "id": id, "role": "assistant", "content": content });
    let item = |stage: &str, index: u32, item: &Value| json!({ "type": format!("response.output_item.{stage}"), "output_index": index, "item": item });
    let mut whole = json!({ "id": format!("resp_{}", reply.id), "created_at": 1, "model": request["model"] });
    let start =
        vec![json!({ "type": "response.created", "response": whole }), item("added", 0, &message(json!([])))];
    let piece = |text| json!({ "type": "response.output_text.delta", "item_id": id, "delta": text });
    let mut end =
        vec![item("done", 0, &message(json!([{ "type": "output_text", "text": reply.pieces.concat() }])))];
    if let Some((name, input)) = &reply.call {
        let mut call = match input {
            Value::String(code) => json!({ "type": "custom_tool_call", "input": code }),
            _ => json!({ "type": "function_call", "arguments": input.to_string() }),
        };
        (call["id"], call["call_id"]) =
            (json!(format!("fc_{}", reply.id)), json!(format!("call_{}", reply.id)));
        (call["name"], call["status"]) = (json!(name), json!("completed"));
        end.extend([item("added", 1, &call), item("done", 1, &call)]);
    }
    whole["usage"] = json!({ "input_tokens": 1000, "output_tokens": 200, "total_tokens": 1200 });
    end.push(json!({ "type": "response.completed", "response": whole }));
    [start, reply.pieces.iter().map(piece).collect(), end]
}

pub fn completion(request: &Value, reply: &Reply) -> Events {
    let chunk = |delta: Value, reason: Option<&str>| {
        let choice = json!({ "index": 0, "delta": delta, "finish_reason": reason });
        json!({ "id": reply.id, "object": "chat.completion.chunk", "model": request["model"], "choices": [choice] })
    };
    let mut last = match &reply.call {
        Some((name, input)) => {
            let function = json!({ "name": name, "arguments": input.to_string() });
            let call = json!({ "index": 0, "id": format!("call_{}", reply.id), "type": "function", "function": function });
            chunk(json!({ "tool_calls": [call] }), Some("tool_calls"))
        }
        None => chunk(json!({}), Some("stop")),
    };
    last["usage"] = json!({ "prompt_tokens": 1000, "completion_tokens": 200, "total_tokens": 1200 });
    let pieces = reply.pieces.iter().map(|text| chunk(json!({ "content": text }), None)).collect();
    [vec![chunk(json!({ "role": "assistant" }), None)], pieces, vec![last, json!("[DONE]")]]
}
