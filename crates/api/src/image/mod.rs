//! Images, and how they are built.

mod stack;
mod words;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::stack::{Order, SCRATCH, Settings, Stack, Start, Stock, reference};
pub use self::words::{expand, expand_text, split_words};

crate::computer::spelled_as_json!(Status);

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    /// With its tag, unless that is `default`.
    pub name: String,
    pub kind: ImageKind,
    /// A stock image is `waiting` until its first use.
    pub status: Status,
    /// The bytes that it adds to its stock image. Images may share them.
    pub size: u64,
    pub created_at: Option<u64>,
    /// What a stock image's build last said.
    pub progress: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImageKind {
    Stock,
    Built,
    Snapshot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BuildStatus")]
pub enum Status {
    Waiting,
    Building,
    Ready,
    Error,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewBuild {
    /// What its computers get unless they ask for another size.
    pub cpus: Option<u32>,
    pub memory: Option<u64>,
    #[serde(flatten)]
    pub recipe: Recipe,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Recipe {
    /// The last is the image. The others are there to be built on or copied from.
    pub stages: Vec<Stage>,
    /// A program and its arguments, which are already running in each new computer.
    pub start: Option<Vec<String>>,
    /// Run until it succeeds, before the image's template is saved.
    pub ready: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Stage {
    pub from: Source,
    pub steps: Vec<BuildStep>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "ImageSource")]
pub enum Source {
    /// A stock image, or one of the user's.
    Image(String),
    Registry {
        reference: String,
        login: Option<Login>,
    },
    /// One of roost's images if there is one of this name, and else a registry's.
    Either {
        reference: String,
        login: Option<Login>,
    },
    /// The key of an upload, in the format of an OCI layout or of `docker save`.
    Archive(String),
    /// An earlier stage, from 0.
    Stage(usize),
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "RegistryLogin")]
pub struct Login {
    pub username: String,
    pub password: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct BuildStep {
    /// What the log calls it.
    pub title: String,
    pub action: Action,
    /// Runs it even if its result is cached.
    #[serde(default)]
    pub force: bool,
}

/// A word is written as in a Dockerfile, with quotes, backslashes and variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BuildAction")]
pub enum Action {
    Run {
        argv: Vec<String>,
        user: Option<String>,
    },
    /// `target` and `owner` are words. `mode` is octal.
    Copy {
        sources: Vec<Copied>,
        target: String,
        owner: Option<String>,
        mode: Option<String>,
    },
    /// Each value is a word.
    Env(BTreeMap<String, String>),
    /// Like `env`, but for the build alone.
    Arg(BTreeMap<String, String>),
    /// A word.
    Workdir(String),
    /// A word.
    User(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Copied {
    /// The entry `path` of an uploaded tar, which may be compressed with gzip or zstd.
    Upload { key: String, path: String, keeps_owners: bool },
    /// `path` is a word, and may have wildcards.
    Stage { stage: usize, path: String },
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Build {
    pub id: String,
    pub status: Status,
    /// Those that follow the number asked for.
    pub lines: Vec<Line>,
    pub error: Option<roost_wire::Error>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BuildLine")]
pub struct Line {
    /// Milliseconds since 1970.
    pub at: i64,
    pub level: Level,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BuildLevel")]
pub enum Level {
    /// What a command wrote.
    Output,
    Info,
    Warn,
}
