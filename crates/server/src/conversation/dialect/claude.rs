//! Claude Code's own streaming interface.
//!
//! It reaches the model several times sooner than through the Agent Client Protocol's adapter,
//! and needs no Node.

use roost_api::conversation::{Body, SKILLS};
use roost_wire::guest::{Command, MOUNTS};
use serde_json::{Map, Value, json};

use super::shapes::{self, items, short, text};
use super::{Call, Dialect, Exchange, Image, Said};
use crate::conversation::agents::{ATTACHMENTS, KEY, Setting};

const FLAGS: &str = "--print --verbose --input-format stream-json --output-format stream-json \
    --include-partial-messages --replay-user-messages --permission-mode manual --permission-prompt-tool stdio \
    --disallowed-tools Monitor,ScheduleWakeup,Workflow";

pub struct Claude;

impl Dialect for Claude {
    /// Resumes the conversation from the disk if it is there.
    fn command(&self, setting: &Setting) -> Command {
        let script = format!(
            r#"mode=--session-id
            for transcript in "$HOME"/.claude/projects/*/"$0".jsonl; do [ -s "$transcript" ] && mode=--resume; done
            export ANTHROPIC_AUTH_TOKEN="${KEY}"
            exec {MOUNTS}/claude/bin/claude "$mode" "$0" "$@""#
        );
        // Its disk has a folder whose `.claude/skills` leads to roost's.
        let skills = format!("{MOUNTS}/claude/roost");
        let readable = format!("Read(/{SKILLS}/**),Read(/{ATTACHMENTS}/**)");
        let mut argv = vec!["/bin/sh", "-c", &script, &setting.conversation];
        argv.extend(FLAGS.split_whitespace());
        argv.extend(["--add-dir", &skills, "--allowed-tools", &readable]);
        argv.extend(["--append-system-prompt", &setting.briefing]);
        let mut env = vec![
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("DISABLE_AUTOUPDATER", "1"),
            // Between turns nobody reads it, and its computer may sleep.
            ("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1"),
            ("CLAUDE_CODE_DISABLE_CRON", "1"),
            // Its plan then comes whole each time, as `TodoWrite`.
            ("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1"),
            ("CLAUDE_CODE_ENABLE_TASKS", "0"),
        ];
        env.extend(setting.model.model.as_deref().map(|model| ("ANTHROPIC_MODEL", model)));
        super::command(&argv, &env)
    }

    fn greet(&self, exchange: &mut Exchange) {
        self.prompt(exchange);
    }

    fn prompt(&self, exchange: &mut Exchange) {
        let prompt = exchange.prompt;
        let image = |Image { media_type, base64, .. }: &Image| json!({ "type": "image", "source": { "type": "base64", "media_type": media_type, "data": base64 } });
        let content: Vec<_> =
            prompt.images.iter().map(image).chain([json!({ "type": "text", "text": prompt.text })]).collect();
        let message = json!({ "role": "user", "content": content });
        exchange.send(json!({ "type": "user", "uuid": prompt.id, "message": message }));
    }

    fn hear(&self, exchange: &mut Exchange, line: &Value) {
        let (message, event) = (&line["message"], &line["event"]);
        // Subagents report to the main agent, which tells the user.
        let is_main = line["parent_tool_use_id"].is_null();
        match text(&line["type"]) {
            "stream_event" if is_main && event["type"] == "message_start" => {
                exchange.state.turn.streaming = short(&event["message"]["id"]);
                exchange.said.push(Said::Paragraph);
            }
            "stream_event" if is_main && event["delta"]["type"] == "text_delta" => {
                exchange.log(Body::Text { text: text(&event["delta"]["text"]).into() });
            }
            "assistant" if line["error"].is_null() => {
                let was_streamed = message["id"] == *exchange.state.turn.streaming;
                for block in items(&message["content"]) {
                    match text(&block["type"]) {
                        "text" if is_main && !was_streamed => {
                            exchange.log(Body::Text { text: text(&block["text"]).into() });
                        }
                        "tool_use" => hear_call(exchange, block, is_main),
                        _ => {}
                    }
                }
            }
            "user" if line["isReplay"] == true && line["uuid"] == *exchange.prompt.id => {
                exchange.said.push(Said::Accepted);
            }
            "user" => {
                for block in items(&message["content"]).filter(|block| block["type"] == "tool_result") {
                    let (call, content) = (short(&block["tool_use_id"]), &block["content"]);
                    let parts = items(content).map(|part| text(&part["text"]));
                    let output: String = parts.chain([text(content)]).collect();
                    if exchange.state.turn.calls.remove(&call).is_some() {
                        exchange.log(shapes::result(call, &output, block["is_error"] == true));
                    }
                }
            }
            "control_request" => hear_request(exchange, &line["request_id"], &line["request"]),
            "system" if line["subtype"] == "api_retry" => match line["error_status"].as_u64() {
                Some(401) => exchange.said.push(Said::KeyRefused),
                status => {
                    let cause =
                        status.map_or("could not be reached".into(), |status| format!("answered {status}"));
                    let [attempt, most] =
                        ["attempt", "max_retries"].map(|field| line[field].as_u64().unwrap_or_default());
                    let text = format!("The model {cause}. Trying again, {attempt} of {most}.");
                    exchange.log(Body::Notice { text });
                }
            },
            "result" if line["is_error"] != true => exchange.said.push(Said::Finished(Ok(()))),
            "result" => {
                exchange.said.extend((line["api_error_status"] == 401).then_some(Said::KeyRefused));
                exchange.said.push(Said::Finished(Err(short(&line["result"]) + &short(&line["errors"][0]))));
            }
            _ => {}
        }
    }

    fn decide(&self, exchange: &mut Exchange, ticket: &Value, allow: bool, answers: &[Vec<String>]) {
        let verdict = match (allow, &ticket["questions"]) {
            (true, Value::Null) => json!({ "behavior": "allow" }),
            (true, questions) => {
                let answer = |(question, answer): (&Value, &Vec<String>)| {
                    (text(&question["question"]).to_owned(), answer.join(", ").into())
                };
                let answers: Map<_, _> = items(questions).zip(answers).map(answer).collect();
                json!({ "behavior": "allow", "updatedInput": { "questions": questions, "answers": answers } })
            }
            (false, _) => json!({ "behavior": "deny", "message": "The user did not allow this." }),
        };
        respond(exchange, json!({ "subtype": "success", "request_id": ticket["id"], "response": verdict }));
    }

    fn interrupt(&self, exchange: &mut Exchange, _: &[&Value]) -> bool {
        let request = json!({ "subtype": "interrupt" });
        exchange.send(json!({ "type": "control_request", "request_id": "stop", "request": request }));
        true
    }
}

fn hear_call(exchange: &mut Exchange, block: &Value, is_main: bool) {
    match text(&block["name"]) {
        "TodoWrite" if is_main => exchange.log(shapes::plan(&block["input"]["todos"])),
        // A question is logged when it is put, and loading a tool is of no interest.
        "TodoWrite" | "AskUserQuestion" | "ToolSearch" => {}
        tool => {
            let call = short(&block["id"]);
            exchange.state.turn.calls.insert(call.clone(), Value::Null);
            exchange.log(Call::new(tool, block["input"].clone()).entry(call, &exchange.setting.folder));
        }
    }
}

fn hear_request(exchange: &mut Exchange, id: &Value, request: &Value) {
    let (input, questions) = (&request["input"], &request["input"]["questions"]);
    let said = match (text(&request["subtype"]), text(&request["tool_name"])) {
        ("can_use_tool", "AskUserQuestion") => Said::Questions {
            ticket: json!({ "id": id, "questions": questions }),
            questions: shapes::questions(questions),
        },
        ("can_use_tool", tool) => {
            Said::Asks { ticket: json!({ "id": id }), call: Call::new(tool, input.clone()) }
        }
        _ => {
            let error = "roost does not support this request";
            return respond(exchange, json!({ "subtype": "error", "request_id": id, "error": error }));
        }
    };
    exchange.said.push(said);
}

fn respond(exchange: &mut Exchange, response: Value) {
    exchange.send(json!({ "type": "control_response", "response": response }));
}
