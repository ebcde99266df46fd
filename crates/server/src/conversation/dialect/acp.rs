//! Version 1 of the Agent Client Protocol, for OpenCode and for the operator's own harnesses.

use roost_api::conversation::{AcpProgram, Body, Harness};
use roost_wire::guest::Command;
use serde_json::{Map, Value, json};

use super::shapes::{self, items, short, text};
use super::{Call, Dialect, Exchange, Image, Said};
use crate::conversation::agents::{KEY, Setting};

pub struct Acp;

impl Dialect for Acp {
    fn command(&self, setting: &Setting) -> Command {
        let Harness::Other(AcpProgram { api, command, env, .. }) = &setting.harness else {
            return super::opencode::command(setting);
        };
        let fill =
            |word: &String| word.replace("{model}", setting.model.model.as_deref().unwrap_or_default());
        let script = format!(r#"export {}_API_KEY="${KEY}"; exec "$@""#, api.to_string().to_uppercase());
        let mut whole = super::command(&["/bin/sh", "-c", &script, "sh"], &[]);
        whole.argv.extend(command.iter().map(fill));
        whole.env.extend(env.iter().map(|(name, value)| (name.clone(), fill(value))));
        whole
    }

    fn greet(&self, exchange: &mut Exchange) {
        let client = json!({ "name": "roost", "version": env!("CARGO_PKG_VERSION") });
        let params = json!({ "protocolVersion": 1, "clientInfo": client, "clientCapabilities": {} });
        exchange.request("hello", "initialize", params);
    }

    fn prompt(&self, exchange: &mut Exchange) {
        let image = |Image { media_type, base64, .. }: &Image| json!({ "type": "image", "mimeType": media_type, "data": base64 });
        let mut blocks = Vec::new();
        // The protocol has no system prompt.
        if std::mem::take(&mut exchange.state.needs_briefing) {
            blocks.push(words(&format!("<roost>{}</roost>\n\n", exchange.setting.briefing)));
        }
        blocks.extend(exchange.prompt.images.iter().filter(|_| exchange.state.takes_images).map(image));
        blocks.push(words(&exchange.prompt.text));
        say(exchange, blocks);
    }

    fn hear(&self, exchange: &mut Exchange, line: &Value) {
        let (params, result) = (&line["params"], &line["result"]);
        match (line["method"].as_str(), line.get("id")) {
            // Until then it is replaying a session that it has loaded.
            (Some("session/update"), _) if exchange.state.is_ready => {
                hear_update(exchange, &params["update"])
            }
            (Some("session/request_permission"), Some(id)) => hear_request(exchange, id, params),
            (Some(_), Some(id)) => exchange.refuse(id),
            (Some(_), None) => {}
            (None, _) => match (text(&line["id"]), line.get("error")) {
                ("hello", None) => {
                    let able = &result["agentCapabilities"];
                    exchange.state.takes_images = able["promptCapabilities"]["image"] == true;
                    let resumes =
                        able["sessionCapabilities"]["resume"].is_object().then_some("session/resume");
                    open_session(
                        exchange,
                        resumes.or((able["loadSession"] == true).then_some("session/load")),
                    );
                }
                ("resume", Some(_)) => open_session(exchange, None),
                (id @ ("new" | "resume"), None) => {
                    if id == "new" {
                        exchange.state.session = Some(short(&result["sessionId"]));
                    }
                    (exchange.state.is_ready, exchange.state.needs_briefing) = (true, id == "new");
                    self.prompt(exchange);
                }
                (id, error) if id == exchange.prompt.id => hear_end(exchange, result, error),
                (_, Some(error)) => exchange.said.push(Said::Finished(Err(short(&error["message"])))),
                _ => {}
            },
        }
    }

    fn decide(&self, exchange: &mut Exchange, ticket: &Value, allow: bool, answers: &[Vec<String>]) {
        // The protocol cannot answer a question, so the wait for it is cancelled and the answer is said.
        if let Some(questions) = ticket.get("questions") {
            let answer =
                |(question, answer): (&Value, &Vec<String>)| format!("{question}: {}\n", answer.join(", "));
            let answers: String = items(questions).zip(answers).map(answer).collect();
            let answers = if allow { &answers } else { "None. Go on without them.\n" };
            exchange.state.turn.follow_up = Some(format!("<answers>\n{answers}</answers>"));
            return cancel(exchange);
        }
        let outcome = match &ticket[if allow { "yes" } else { "no" }] {
            Value::Null => json!({ "outcome": "cancelled" }),
            option => json!({ "outcome": "selected", "optionId": option }),
        };
        exchange.respond(&ticket["id"], json!({ "outcome": outcome }));
    }

    fn interrupt(&self, exchange: &mut Exchange, open: &[&Value]) -> bool {
        exchange.state.turn.follow_up = None;
        cancel(exchange);
        for id in open.iter().filter_map(|ticket| ticket.get("id")) {
            exchange.respond(id, json!({ "outcome": { "outcome": "cancelled" } }));
        }
        exchange.state.is_ready
    }
}

fn words(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn say(exchange: &mut Exchange, blocks: Vec<Value>) {
    let params = json!({ "sessionId": exchange.state.session, "prompt": blocks });
    exchange.request(&exchange.prompt.id, "session/prompt", params);
}

fn cancel(exchange: &mut Exchange) {
    let params = json!({ "sessionId": exchange.state.session });
    exchange.send(json!({ "jsonrpc": "2.0", "method": "session/cancel", "params": params }));
}

fn open_session(exchange: &mut Exchange, resume_by: Option<&str>) {
    let mut params = json!({ "cwd": exchange.setting.folder, "mcpServers": [] });
    match (&exchange.state.session, resume_by) {
        (Some(session), Some(method)) => {
            params["sessionId"] = json!(session);
            return exchange.request("resume", method, params);
        }
        (Some(_), None) => exchange.start_afresh(),
        (None, _) => {}
    }
    exchange.request("new", "session/new", params);
}

fn hear_end(exchange: &mut Exchange, result: &Value, error: Option<&Value>) {
    if let Some(follow_up) = exchange.state.turn.follow_up.take() {
        return say(exchange, vec![words(&follow_up)]);
    }
    exchange.said.push(Said::Accepted);
    let outcome = match (error, text(&result["stopReason"])) {
        (Some(error), _) => {
            // The protocol's code for a missing login.
            exchange.said.extend((error["code"] == -32000).then_some(Said::KeyRefused));
            Err(short(&error["message"]))
        }
        (None, "end_turn" | "cancelled") => Ok(()),
        (None, _) => Err(format!("it stopped early, for {}", short(&result["stopReason"]))),
    };
    exchange.said.push(Said::Finished(outcome));
}

fn hear_update(exchange: &mut Exchange, update: &Value) {
    match text(&update["sessionUpdate"]) {
        "agent_message_chunk" => {
            let reply = short(&update["messageId"]);
            if std::mem::replace(&mut exchange.state.turn.streaming, reply.clone()) != reply {
                exchange.said.push(Said::Paragraph);
            }
            exchange.log(Body::Text { text: text(&update["content"]["text"]).into() });
        }
        "plan" => exchange.log(shapes::plan(&update["entries"])),
        "tool_call" | "tool_call_update" => hear_call(exchange, update),
        "agent_thought_chunk" => {}
        _ => return,
    }
    // Nothing else says that it has read the prompt.
    exchange.said.push(Said::Accepted);
}

/// A call is described bit by bit. It is logged once it runs, or is asked about.
fn hear_call(exchange: &mut Exchange, update: &Value) {
    let (id, status) = (short(&update["toolCallId"]), text(&update["status"]));
    let mut known = exchange.state.turn.calls.remove(&id).unwrap_or_else(|| json!({}));
    if known.is_object() {
        for field in
            ["title", "kind", "rawInput", "locations"].into_iter().filter(|field| !update[field].is_null())
        {
            known[field] = update[field].clone();
        }
        if !matches!(status, "" | "pending") {
            let is_logged = announce(exchange, &id, &known);
            known = json!(is_logged);
        }
    }
    if !matches!(status, "completed" | "failed") {
        exchange.state.turn.calls.insert(id, known);
    } else if known == true {
        let output: String = items(&update["content"]).map(|part| text(&part["content"]["text"])).collect();
        let has_failed = update["rawOutput"]["metadata"]["exit"].as_i64().is_some_and(|code| code != 0);
        exchange.log(shapes::result(id, &output, has_failed || status == "failed"));
    }
}

/// Returns whether it was logged as a call. OpenCode's plans and questions are tools too.
fn announce(exchange: &mut Exchange, id: &str, known: &Value) -> bool {
    let input = &known["rawInput"];
    let said = match text(&known["title"]) {
        "todowrite" => Said::Entry(shapes::plan(&input["todos"])),
        "question" => {
            let questions = shapes::questions(&input["questions"]);
            let texts: Vec<_> = questions.iter().map(|question| &question.text).collect();
            Said::Questions { ticket: json!({ "questions": texts }), questions }
        }
        _ => Said::Entry(call_of(known).entry(id.to_owned(), &exchange.setting.folder)),
    };
    let is_call = matches!(said, Said::Entry(Body::ToolCall { .. }));
    exchange.said.push(said);
    is_call
}

fn hear_request(exchange: &mut Exchange, id: &Value, params: &Value) {
    let mut asked = params["toolCall"].as_object().cloned().unwrap_or_default();
    let earlier = exchange.state.turn.calls.get(text(&params["toolCall"]["toolCallId"]));
    for (field, value) in earlier.and_then(Value::as_object).into_iter().flatten() {
        asked.entry(field).or_insert_with(|| value.clone());
    }
    let option = |kind| {
        items(&params["options"]).find(|option| option["kind"] == kind).map(|option| &option["optionId"])
    };
    let ticket = json!({ "id": id, "yes": option("allow_once"), "no": option("reject_once") });
    exchange.said.extend([Said::Accepted, Said::Asks { ticket, call: call_of(&asked.into()) }]);
}

/// Gives a call the names that Claude Code would.
fn call_of(known: &Value) -> Call {
    let mut input: Map<_, _> = known["rawInput"].as_object().cloned().unwrap_or_default();
    let names = [
        ("filePath", "file_path"),
        ("filepath", "file_path"),
        ("oldString", "old_string"),
        ("newString", "new_string"),
    ];
    for (theirs, ours) in names {
        input.remove(theirs).map(|value| input.insert(ours.into(), value));
    }
    let tool = match text(&known["kind"]) {
        "execute" => "Bash",
        "edit" | "delete" | "move" => "Edit",
        "read" => "Read",
        "search" => "Search",
        "fetch" => "Fetch",
        _ => return Call::new(text(&known["title"]), input.into()),
    };
    if let Some(path) = known["locations"][0].get("path").filter(|_| matches!(tool, "Edit" | "Read")) {
        input.entry("file_path").or_insert_with(|| path.clone());
    }
    input.entry("description").or_insert_with(|| known["title"].clone());
    Call::new(tool, input.into())
}
