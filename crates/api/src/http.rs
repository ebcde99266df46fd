//! Bodies of the HTTP API that are not a computer or a conversation.

use roost_wire::Error;
use roost_wire::guest::{Command, Exit, TerminalSize};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

/// A command whose input and output are small enough to be part of a request and its reply.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    #[serde(flatten)]
    pub command: Command,
    #[serde(default)]
    pub stdin: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Ran {
    #[serde(flatten)]
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

/// A text message from the client of a process's WebSocket. Its binary messages are input.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FromClient {
    /// Comes first. The command is killed if the socket closes, unless it was detached.
    Start(Command),
    /// Comes first, in place of `Start`, with the id of a detached process.
    Attach(String),
    Detach,
    EndInput,
    /// Sends a signal to the process's group.
    Signal(i32),
    /// Kills the process and everything that it started.
    Kill,
    Resize(TerminalSize),
}

/// A text message to that client. A binary one is output, after a byte that is 1 or 2 for its lane.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToClient {
    Started { process: String, pid: i32 },
    Exit(Exit),
    Error(Error),
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileQuery {
    /// A relative one starts at the user's home.
    pub path: String,
    pub user: Option<String>,
    /// For an archive: what to call the copy if `path` is a folder.
    pub name: Option<String>,
}

/// What `roost up` leaves in its home for the other commands to find it by.
#[derive(Serialize, Deserialize)]
pub struct Owner {
    pub url: Url,
    pub token: String,
}
