//! Bodies of the HTTP API that are not a computer or a conversation. `docs/api.md` has the routes.

use roost_wire::Error;
use roost_wire::guest::{Command, Control, Exit};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::computer::{Changes, Computer};
use crate::gateway::{Api, Rules};

#[derive(Debug, Serialize, Deserialize)]
pub struct NewComputer {
    pub name: String,
    pub image: Option<String>,
    #[serde(flatten)]
    pub changes: Changes,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ComputerDetail {
    #[serde(flatten)]
    pub computer: Computer,
    pub network: Rules,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Fork {
    pub names: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Host {
    pub host: String,
}

/// A command whose input and output are small enough to be part of a request and its reply.
#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    #[serde(flatten)]
    pub command: Command,
    #[serde(default)]
    pub stdin: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Ran {
    #[serde(flatten)]
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

/// A text message from the client of a process's WebSocket. Its binary messages are input.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromClient {
    /// Comes first. The command is killed if the socket closes, unless it was detached.
    Start(Command),
    /// Comes first, in place of `Start`, with the id of a detached process.
    Attach(String),
    Detach,
    EndInput,
    #[serde(untagged)]
    Control(Control),
}

/// A text message to that client. A binary one is output, after a byte that is 1 or 2 for its lane.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToClient {
    Started { process: String, pid: i32 },
    Exit(Exit),
    Error(Error),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FileQuery {
    pub path: String,
    pub user: Option<String>,
    /// For an archive: what to call the copy if `path` is a folder.
    pub name: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Model {
    pub name: String,
    pub api: Api,
    pub url: Url,
    pub model: Option<String>,
    pub default: bool,
}

#[derive(Serialize, Deserialize)]
pub struct NewModel {
    pub api: Api,
    pub url: Option<Url>,
    pub model: Option<String>,
    pub key: String,
    #[serde(default)]
    pub default: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewRoute {
    pub url: Url,
    pub ca: Option<String>,
}

/// Finds the conversation of this name, or starts it.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenConversation {
    pub name: String,
    pub agent: Option<String>,
    /// Without one, a new conversation gets a new computer.
    pub computer: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewMessage {
    /// Chosen by the client. Sending the same id again stores nothing new.
    pub id: String,
    pub text: String,
    #[serde(default)]
    pub approve_all: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewDecision {
    pub allow: bool,
}

/// The place of a stored entry in its conversation's log.
#[derive(Debug, Serialize, Deserialize)]
pub struct Stored {
    pub seq: i64,
}

/// What `roost up` leaves in its home for the other commands to find it by.
#[derive(Serialize, Deserialize)]
pub struct Owner {
    pub url: Url,
    pub token: String,
}
