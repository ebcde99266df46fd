//! What each harness and roost say to each other, as lines of JSON. No I/O.
//!
//! Every harness runs in its most careful mode, and roost answers what the conversation's mode
//! covers. So a mode means the same for all, and can change in the middle of a turn.
//!
//! The lines come from a guest, so anything in them may be missing or of another type.

mod acp;
mod claude;
mod codex;
mod opencode;
mod shapes;

use std::collections::BTreeMap;

use roost_api::conversation::{Body, Harness, Question};
use roost_wire::guest::Command;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::shapes::{Call, clip, one_line};
use super::agents::Setting;

pub trait Dialect: Sync {
    /// Its environment is added to the conversation's.
    fn command(&self, setting: &Setting) -> Command;

    /// Speaks to a new process. That leads to the prompt, at once or after some replies.
    fn greet(&self, exchange: &mut Exchange);

    fn prompt(&self, exchange: &mut Exchange);

    fn hear(&self, exchange: &mut Exchange, line: &Value);

    /// Replies to what the harness asked. `answers` are for a question.
    fn decide(&self, exchange: &mut Exchange, ticket: &Value, allow: bool, answers: &[Vec<String>]);

    /// Returns false if it is too early for that, and the process must be killed instead.
    fn interrupt(&self, exchange: &mut Exchange, open: &[&Value]) -> bool;
}

pub fn of(harness: &Harness) -> &'static dyn Dialect {
    match harness {
        Harness::Claude => &claude::Claude,
        Harness::Codex => &codex::Codex,
        Harness::OpenCode | Harness::Other(_) => &acp::Acp,
    }
}

#[derive(Default)]
pub struct Prompt {
    pub id: String,
    pub text: String,
    pub images: Vec<Image>,
}

pub struct Image {
    /// Where it is in the computer.
    pub path: String,
    pub media_type: String,
    pub base64: String,
}

/// What a dialect remembers of its process. It is stored with the entries.
#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// The harness's name for the conversation. It outlasts the process.
    pub session: Option<String>,
    is_ready: bool,
    takes_images: bool,
    needs_briefing: bool,
    #[serde(flatten)]
    pub turn: TurnState,
}

#[derive(Default, Serialize, Deserialize)]
pub struct TurnState {
    /// The harness's name for the turn.
    id: String,
    /// The reply whose text has come in pieces, and so is not wanted again whole.
    streaming: String,
    /// What is known of each tool call that has not ended.
    calls: BTreeMap<String, Value>,
    /// What to say next, once the harness has stopped waiting for an answer.
    follow_up: Option<String>,
}

impl State {
    pub fn resuming(session: Option<String>) -> Self {
        Self { session, ..Self::default() }
    }
}

pub struct Exchange<'a> {
    pub setting: &'a Setting,
    pub prompt: &'a Prompt,
    pub state: &'a mut State,
    /// All that the harness is told in this turn.
    pub input: &'a mut String,
    pub said: Vec<Said>,
}

#[derive(Debug, PartialEq)]
pub enum Said {
    Entry(Body),
    /// The next text is another reply, even if nothing comes between the two.
    Paragraph,
    /// It has taken up the prompt.
    Accepted,
    /// The ticket is what the dialect needs for its reply.
    Asks {
        ticket: Value,
        call: Call,
    },
    Questions {
        ticket: Value,
        questions: Vec<Question>,
    },
    KeyRefused,
    Finished(Result<(), String>),
}

impl Exchange<'_> {
    fn send(&mut self, line: Value) {
        self.input.push_str(&format!("{line}\n"));
    }

    fn log(&mut self, entry: Body) {
        self.said.push(Said::Entry(entry));
    }

    fn request(&mut self, id: &str, method: &str, params: Value) {
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
    }

    fn respond(&mut self, id: &Value, result: Value) {
        self.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    }

    fn refuse(&mut self, id: &Value) {
        let error = json!({ "code": -32601, "message": "roost does not support this request" });
        self.send(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
    }

    fn start_afresh(&mut self) {
        self.state.session = None;
        let text = "The agent's session is not on this computer, so it starts afresh.".into();
        self.log(Body::Notice { text });
    }
}

fn command(argv: &[&str], env: &[(&str, &str)]) -> Command {
    Command {
        argv: argv.iter().map(|word| (*word).to_owned()).collect(),
        env: env.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect(),
        ..Command::default()
    }
}
