//! A conversation is an append-only log of these entries. Clients read it from a cursor.

use roost_wire::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::network::{Answer, Ask};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Conversation {
    pub id: String,
    pub name: String,
    pub agent: String,
    /// The computer's id, or nothing once that has been removed.
    pub computer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// Counts from 1, without gaps.
    pub seq: i64,
    /// Seconds since 1970.
    pub at: u64,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Body {
    /// From the user. Messages wait in the log, and each gets one turn, in order.
    Message {
        text: String,
        approve_all: bool,
    },
    TurnStarted {
        message: i64,
    },
    /// A piece of the agent's reply.
    Text {
        text: String,
    },
    ToolCall {
        call: String,
        tool: String,
        input: serde_json::Value,
    },
    ToolResult {
        call: String,
        output: String,
        failed: bool,
    },
    /// Open until it has a decision, or its turn ends.
    Approval {
        tool: String,
        input: serde_json::Value,
    },
    Decision {
        approval: i64,
        allow: bool,
    },
    /// The computer wants a host, or to spend more. It is answered at `/requests/{request}`.
    Request {
        request: String,
        ask: Ask,
    },
    Answer {
        request: String,
        answer: Answer,
    },
    /// From roost itself.
    Notice {
        text: String,
    },
    /// The user asked for the running turn to end.
    Stop,
    TurnEnded {
        message: i64,
        #[serde(flatten)]
        outcome: Outcome,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Stopped,
    Failed { error: Error },
}

/// Finds the conversation of this name, or starts it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpenConversation {
    pub name: String,
    pub agent: Option<String>,
    /// Without one, a new conversation gets a new computer.
    pub computer: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewMessage {
    /// Chosen by the client. Sending the same id again stores nothing new.
    pub id: String,
    pub text: String,
    #[serde(default)]
    pub approve_all: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewDecision {
    pub allow: bool,
}

/// The place of a stored entry in its conversation's log.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Stored {
    pub seq: i64,
}
