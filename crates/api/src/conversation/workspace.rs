//! The folder that a conversation works in: its set-up, its changes, and their way to a repository.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
    /// Run by Bash in the folder, once, before the first turn.
    pub script: String,
    /// For the script and the agent, which can read them. Credentials belong in secrets.
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    pub name: String,
    pub script: String,
    pub variables: BTreeMap<String, String>,
}

/// Who commits are by.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Identity")]
pub struct Author {
    /// Both are empty until they are set.
    pub name: String,
    pub email: String,
}

/// How the files differ from the branch that the work started on, or else from before the first turn.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Diff {
    /// The branch that is checked out, if the folder is a git repository.
    pub branch: Option<String>,
    pub base: Option<String>,
    pub files: Vec<FileDiff>,
    /// How many files have changes that are in no commit.
    pub uncommitted: u64,
    /// How many commits are on no remote branch.
    pub unpushed: u64,
    /// Whether files are left out.
    pub truncated: bool,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FileDiff {
    pub path: String,
    pub old_path: Option<String>,
    pub status: FileStatus,
    pub added: u64,
    pub removed: u64,
    pub binary: bool,
    /// Unified hunks, from the first `@@` on.
    pub patch: String,
    pub truncated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
    Renamed,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewCommit {
    pub message: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Committed {
    pub commit: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewPush {
    /// First renames the branch that is checked out.
    pub branch: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pushed {
    pub branch: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewPullRequest {
    pub title: String,
    #[serde(default)]
    pub body: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PullRequest {
    pub url: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Undo {
    /// The place of the message whose turn is undone, along with all later ones.
    pub message: i64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewGithub {
    pub token: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Github {
    /// Nothing while no account is connected.
    pub login: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Repository {
    /// As in `owner/name`.
    pub name: String,
    pub url: String,
    pub private: bool,
    pub default_branch: String,
}
