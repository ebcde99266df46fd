//! Claude Code's own streaming interface: how to start it, and lines of JSON each way. No I/O.
//!
//! It reaches the model several times sooner than through the Agent Client Protocol's adapter,
//! and needs no Node.

use roost_api::conversation::Body;
use roost_api::gateway::Api;
use roost_wire::guest::{Command, MOUNTS};
use serde_json::{Value, json};

pub const API: Api = Api::Anthropic;

const BRIEFING: &str = "You are in a roost computer: a Debian machine of your own, where sudo needs no password. \
    Its files last between messages. The network is closed but for HTTPS to hosts that the user has allowed, and \
    downloads from the main code hosts. A host that is not allowed does not resolve. If you need one, ask the user \
    to run `roost allow COMPUTER HOST`, where COMPUTER is this machine's host name.";
/// How much of a tool's output the log keeps. The harness has all of it.
const KEPT_OUTPUT: usize = 16 << 10;

/// Resumes `session` from the disk if it is there, and else starts it.
pub fn command(session: &str, model: Option<&str>) -> Command {
    let script = format!(
        r#"mode=--session-id
        for transcript in "$HOME"/.claude/projects/*/"$0".jsonl; do [ -s "$transcript" ] && mode=--resume; done
        exec {MOUNTS}/claude/bin/claude "$mode" "$0" "$@""#
    );
    let flags = "--print --verbose --input-format stream-json --output-format stream-json --include-partial-messages \
        --replay-user-messages --permission-mode manual --permission-prompt-tool stdio \
        --disallowed-tools AskUserQuestion --append-system-prompt";
    let argv =
        ["/bin/sh", "-c", &script, session].into_iter().chain(flags.split_whitespace()).chain([BRIEFING]);
    let quiet = [("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"), ("DISABLE_AUTOUPDATER", "1")];
    let env = quiet.into_iter().chain(model.map(|model| ("ANTHROPIC_MODEL", model)));
    Command {
        argv: argv.map(str::to_owned).collect(),
        env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
        token_variable: Some("ANTHROPIC_AUTH_TOKEN".into()),
        ..Command::default()
    }
}

pub fn prompt(id: &str, text: &str) -> String {
    format!("{}\n", json!({ "type": "user", "uuid": id, "message": { "role": "user", "content": text } }))
}

pub fn decision(request: &str, allow: bool) -> String {
    let verdict = match allow {
        true => json!({ "behavior": "allow" }),
        false => json!({ "behavior": "deny", "message": "The user did not allow this." }),
    };
    respond(json!({ "subtype": "success", "request_id": request, "response": verdict }))
}

pub fn unsupported(request: &str) -> String {
    respond(
        json!({ "subtype": "error", "request_id": request, "error": "roost does not support this request" }),
    )
}

fn respond(response: Value) -> String {
    format!("{}\n", json!({ "type": "control_response", "response": response }))
}

pub fn interrupt() -> String {
    format!(
        "{}\n",
        json!({ "type": "control_request", "request_id": "stop", "request": { "subtype": "interrupt" } })
    )
}

#[derive(Debug, PartialEq)]
pub enum Said {
    Entry(Body),
    /// It has taken up the prompt with this id.
    Accepted(String),
    /// The text of this reply will come in pieces, and then again whole.
    Streaming(String),
    Whole {
        reply: String,
        text: String,
    },
    Asks {
        request: String,
        tool: String,
        input: Value,
    },
    Unsupported {
        request: String,
    },
    KeyRefused(u64),
    Finished(Result<(), String>),
}

/// The line comes from the guest, so anything may be missing or of another type.
pub fn parse(line: &[u8]) -> Vec<Said> {
    let Ok(said) = serde_json::from_slice::<Value>(line) else { return Vec::new() };
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let (message, event, request) = (&said["message"], &said["event"], &said["request"]);
    let blocks = message["content"].as_array().into_iter().flatten();
    // Subagents report to the main agent, which tells the user.
    let is_main = said["parent_tool_use_id"].is_null();
    let one = match said["type"].as_str().unwrap_or_default() {
        "stream_event" if is_main && event["type"] == "message_start" => {
            Said::Streaming(text(&event["message"]["id"]))
        }
        "stream_event" if is_main && event["delta"]["type"] == "text_delta" => {
            Said::Entry(Body::Text { text: text(&event["delta"]["text"]) })
        }
        "assistant" if said["error"].is_null() => {
            let convert = |block: &Value| match block["type"].as_str()? {
                "text" if is_main => {
                    Some(Said::Whole { reply: text(&message["id"]), text: text(&block["text"]) })
                }
                "tool_use" => {
                    let (call, tool) = (text(&block["id"]), text(&block["name"]));
                    Some(Said::Entry(Body::ToolCall { call, tool, input: block["input"].clone() }))
                }
                _ => None,
            };
            return blocks.filter_map(convert).collect();
        }
        "user" if said["isReplay"] == true => Said::Accepted(text(&said["uuid"])),
        "user" => {
            let convert = |block: &Value| {
                let parts = block["content"].as_array().into_iter().flatten().map(|part| text(&part["text"]));
                let mut output = text(&block["content"]) + &parts.collect::<String>();
                output.truncate(output.floor_char_boundary(KEPT_OUTPUT));
                Said::Entry(Body::ToolResult {
                    call: text(&block["tool_use_id"]),
                    output,
                    failed: block["is_error"] == true,
                })
            };
            return blocks.filter(|block| block["type"] == "tool_result").map(convert).collect();
        }
        "control_request" if request["subtype"] == "can_use_tool" => Said::Asks {
            request: text(&said["request_id"]),
            tool: text(&request["tool_name"]),
            input: request["input"].clone(),
        },
        "control_request" => Said::Unsupported { request: text(&said["request_id"]) },
        "system" if said["subtype"] == "api_retry" => match said["error_status"].as_u64() {
            Some(status @ 401) => Said::KeyRefused(status),
            status => {
                let cause =
                    status.map_or("could not be reached".to_owned(), |status| format!("answered {status}"));
                let (attempt, most) = (&said["attempt"], &said["max_retries"]);
                Said::Entry(Body::Notice {
                    text: format!("The model {cause}. Trying again, {attempt} of {most}."),
                })
            }
        },
        "result" if said["is_error"] != true => Said::Finished(Ok(())),
        "result" => match said["api_error_status"].as_u64() {
            Some(status @ 401) => return vec![Said::KeyRefused(status), Said::Finished(Err(String::new()))],
            _ => Said::Finished(Err(text(&said["result"]) + &text(&said["errors"][0]))),
        },
        _ => return Vec::new(),
    };
    vec![one]
}
