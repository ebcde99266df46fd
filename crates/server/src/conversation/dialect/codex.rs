//! Codex's own `app-server`, which is JSON-RPC. `codex app-server generate-ts` prints its types.

use roost_api::conversation::{Body, SKILLS};
use roost_api::gateway::Api;
use roost_wire::guest::{Command, MOUNTS};
use serde_json::{Map, Value, json};

use super::shapes::{self, items, one_line, short, text};
use super::{Call, Dialect, Exchange, Image, Said};
use crate::conversation::agents::{KEY, Setting};

/// What is disabled would call other hosts, or hold up the start to ask for a list of models.
const FLAGS: &str = "app-server --disable plugins --disable apps --disable image_generation \
    --disable api_key_model_discovery --enable default_mode_request_user_input";

pub struct Codex;

impl Dialect for Codex {
    fn command(&self, _: &Setting) -> Command {
        let program = format!("{MOUNTS}/codex/bin/codex");
        super::command(&[&*program].into_iter().chain(FLAGS.split_whitespace()).collect::<Vec<_>>(), &[])
    }

    fn greet(&self, exchange: &mut Exchange) {
        let unread = ["turn/diff/updated", "item/commandExecution/outputDelta"];
        let capabilities = json!({ "experimentalApi": true, "optOutNotificationMethods": unread });
        let client = json!({ "name": "roost", "version": env!("CARGO_PKG_VERSION") });
        exchange.request(
            "hello",
            "initialize",
            json!({ "clientInfo": client, "capabilities": capabilities }),
        );
        exchange.send(json!({ "method": "initialized" }));
        exchange.request("skills", "skills/extraRoots/set", json!({ "extraRoots": [SKILLS] }));
    }

    fn prompt(&self, exchange: &mut Exchange) {
        let prompt = exchange.prompt;
        let image = |Image { path, .. }: &Image| json!({ "type": "localImage", "path": path });
        let input: Vec<_> =
            prompt.images.iter().map(image).chain([json!({ "type": "text", "text": prompt.text })]).collect();
        let params = json!({ "threadId": exchange.state.session, "input": input });
        exchange.request(&prompt.id, "turn/start", params);
    }

    fn hear(&self, exchange: &mut Exchange, line: &Value) {
        match (line["method"].as_str(), line.get("id")) {
            (Some(method), Some(id)) => hear_request(exchange, id, method, &line["params"]),
            (Some(method), None) => hear_news(exchange, method, &line["params"]),
            (None, _) => match (text(&line["id"]), line.get("error")) {
                ("skills", _) => open_thread(exchange),
                ("resume", Some(error)) if text(&error["message"]).contains("no rollout found") => {
                    exchange.start_afresh();
                    open_thread(exchange);
                }
                ("stop", _) => {}
                (_, Some(error)) => exchange.said.push(Said::Finished(Err(short(&error["message"])))),
                ("start" | "resume", None) => {
                    exchange.state.session = Some(short(&line["result"]["thread"]["id"]));
                    self.prompt(exchange);
                }
                (id, None) if id == exchange.prompt.id => {
                    exchange.state.turn.id = short(&line["result"]["turn"]["id"]);
                    exchange.said.push(Said::Accepted);
                }
                _ => {}
            },
        }
    }

    fn decide(&self, exchange: &mut Exchange, ticket: &Value, allow: bool, answers: &[Vec<String>]) {
        let result = match ticket.get("questions") {
            Some(ids) => {
                let answer = |(id, answer): (&Value, _)| (text(id).to_owned(), json!({ "answers": answer }));
                json!({ "answers": items(ids).zip(answers).map(answer).collect::<Map<_, _>>() })
            }
            None => json!({ "decision": if allow { "accept" } else { "decline" } }),
        };
        exchange.respond(&ticket["id"], result);
    }

    fn interrupt(&self, exchange: &mut Exchange, _: &[&Value]) -> bool {
        let params = json!({ "threadId": exchange.state.session, "turnId": exchange.state.turn.id });
        exchange.request("stop", "turn/interrupt", params);
        !exchange.state.turn.id.is_empty()
    }
}

fn open_thread(exchange: &mut Exchange) {
    let setting = exchange.setting;
    // A provider of its own gets plain HTTP streams, which the gateway meters, and needs no login.
    let provider =
        json!({ "name": "roost", "base_url": format!("https://{}/v1", Api::OpenAi.host()), "env_key": KEY });
    let mut params = json!({
        "model": setting.model.model,
        "cwd": setting.folder,
        "approvalPolicy": "untrusted",
        // The computer is the sandbox.
        "sandbox": "danger-full-access",
        "developerInstructions": setting.briefing,
        "config": {
            "model_provider": "roost",
            "model_providers": { "roost": provider },
            "tools": { "update_plan": { "enabled": true } },
            "web_search": "disabled",
        },
    });
    let Some(thread) = &exchange.state.session else {
        return exchange.request("start", "thread/start", params);
    };
    (params["threadId"], params["excludeTurns"]) = (json!(thread), json!(true));
    exchange.request("resume", "thread/resume", params);
}

fn hear_request(exchange: &mut Exchange, id: &Value, method: &str, params: &Value) {
    let ticket = json!({ "id": id });
    let said = match method {
        "item/commandExecution/requestApproval" => Said::Asks { ticket, call: shell(params) },
        "item/fileChange/requestApproval" => {
            let known = exchange.state.turn.calls.get(text(&params["itemId"])).cloned();
            let call = serde_json::from_value(known.unwrap_or_default());
            Said::Asks { ticket, call: call.unwrap_or_else(|_| Call::new("Edit", json!({}))) }
        }
        "item/tool/requestUserInput" => {
            let ids: Vec<_> = items(&params["questions"]).map(|question| short(&question["id"])).collect();
            let questions = shapes::questions(&params["questions"]);
            Said::Questions { ticket: json!({ "id": id, "questions": ids }), questions }
        }
        _ => return exchange.refuse(id),
    };
    exchange.said.push(said);
}

fn hear_news(exchange: &mut Exchange, method: &str, params: &Value) {
    let (item, turn) = (&params["item"], &params["turn"]);
    // Subagents have threads of their own, and report to the main agent.
    let is_main = params["threadId"].as_str() == exchange.state.session.as_deref();
    let id = short(&item["id"]);
    match method {
        "item/agentMessage/delta" if is_main => {
            exchange.state.turn.streaming = short(&params["itemId"]);
            exchange.log(Body::Text { text: text(&params["delta"]).into() });
        }
        "item/started" if is_main && item["type"] == "agentMessage" => exchange.said.push(Said::Paragraph),
        "item/completed" if is_main && item["type"] == "agentMessage" => {
            let rest = if exchange.state.turn.streaming == id { "" } else { text(&item["text"]) };
            exchange.log(Body::Text { text: rest.into() });
        }
        "item/started" => {
            let Some(call) = call_of(item) else { return };
            let kept = if call.is_edit() { call.remembered() } else { Value::Null };
            exchange.state.turn.calls.insert(id.clone(), kept);
            exchange.log(call.entry(id, &exchange.setting.folder));
        }
        "item/completed" if exchange.state.turn.calls.remove(&id).is_some() => {
            let parts = items(&item["result"]["content"]).map(|part| text(&part["text"]));
            let output: String =
                parts.chain([text(&item["aggregatedOutput"]), text(&item["error"]["message"])]).collect();
            exchange.log(shapes::result(id, &output, matches!(text(&item["status"]), "failed" | "declined")));
        }
        "turn/plan/updated" if is_main => exchange.log(shapes::plan(&params["plan"])),
        "error" if is_main && is_key_refused(&params["error"]) => exchange.said.push(Said::KeyRefused),
        "error" if is_main && params["willRetry"] == true => {
            let text = format!("The model did not answer. {}", one_line(text(&params["error"]["message"])));
            exchange.log(Body::Notice { text });
        }
        "turn/completed" if is_main && turn["id"] == *exchange.state.turn.id => {
            let outcome =
                if turn["status"] == "failed" { Err(short(&turn["error"]["message"])) } else { Ok(()) };
            exchange.said.push(Said::Finished(outcome));
        }
        _ => {}
    }
}

fn is_key_refused(error: &Value) -> bool {
    let info = &error["codexErrorInfo"];
    let mut details = info.as_object().into_iter().flat_map(Map::values);
    info == "unauthorized" || details.any(|detail| detail["httpStatusCode"] == 401)
}

fn call_of(item: &Value) -> Option<Call> {
    Some(match text(&item["type"]) {
        "commandExecution" => shell(item),
        "fileChange" => {
            let paths: Vec<_> = items(&item["changes"]).map(|change| text(&change["path"])).collect();
            let diff: String = items(&item["changes"]).map(diff_of).collect();
            Call::new("Edit", json!({ "file_path": paths.join(", "), "diff": diff }))
        }
        "mcpToolCall" => Call::new(text(&item["tool"]), item["arguments"].clone()),
        "imageView" => Call::new("Read", json!({ "file_path": item["path"] })),
        "collabAgentToolCall" => Call::new("Agent", json!({ "description": item["prompt"] })),
        _ => return None,
    })
}

/// A file that is added or deleted comes as its plain text.
fn diff_of(change: &Value) -> String {
    let (path, lines) = (text(&change["path"]), text(&change["diff"]).lines());
    let sign = match text(&change["kind"]["type"]) {
        "add" => "+",
        "delete" => "-",
        _ => "",
    };
    lines.fold(format!("--- {path}\n+++ {path}\n"), |diff, line| diff + sign + line + "\n")
}

fn shell(item: &Value) -> Call {
    let whole = text(&item["command"]);
    let script =
        ["/bin/bash -lc ", "/bin/bash -c "].iter().find_map(|start| unquote(whole.strip_prefix(start)?));
    Call::new("Bash", json!({ "command": script.as_deref().unwrap_or(whole) }))
}

/// The one word that a shell would read, if it is one word.
fn unquote(quoted: &str) -> Option<String> {
    let (mut word, mut quote, mut chars) = (String::new(), None, quoted.chars().peekable());
    while let Some(c) = chars.next() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if open == c => quote = None,
            (None, '\\') => word.push(chars.next()?),
            (Some('"'), '\\') => word.push(chars.next_if(|next| "$`\"\\".contains(*next)).unwrap_or(c)),
            (None, _) if c.is_whitespace() => return None,
            _ => word.push(c),
        }
    }
    quote.is_none().then_some(word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_shown_without_its_shell_unless_that_would_hide_something() {
        for (whole, shown) in [
            ("/bin/bash -lc ls", "ls"),
            ("/bin/bash -lc 'echo a >> c'", "echo a >> c"),
            (r#"/bin/bash -lc "echo 'a' \"b\" \\n "'$HOME'"#, r#"echo 'a' "b" \n $HOME"#),
            ("/bin/bash -lc 'ls' ; rm x", "/bin/bash -lc 'ls' ; rm x"),
            ("/bin/bash -lc 'ls", "/bin/bash -lc 'ls"),
        ] {
            assert_eq!(shell(&json!({ "command": whole })).input["command"], shown);
        }
    }
}
