//! The coding agents that a server offers, and their skills.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::gateway::Api;

crate::computer::spelled_as_json!(SkillSource);

/// Where computers have the skills.
pub const SKILLS: &str = "/mnt/skills";
/// The most that one skill's archive may hold.
pub const MAX_SKILL: usize = 32 << 20;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub name: String,
    pub title: String,
    /// The API through which it would reach a model now.
    pub api: Api,
    /// Whether a model with that API is set.
    pub ready: bool,
}

/// A program that runs an agent's loop in a computer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Harness {
    Claude,
    Codex,
    OpenCode,
    Other(AcpProgram),
}

/// Speaks the Agent Client Protocol on its stdin and stdout.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AcpProgram {
    pub name: String,
    pub title: String,
    pub api: Api,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl Harness {
    pub const BUILT_IN: [Self; 3] = [Self::Claude, Self::Codex, Self::OpenCode];

    pub fn name(&self) -> &str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Other(program) => &program.name,
        }
    }

    pub fn title(&self) -> &str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::OpenCode => "OpenCode",
            Self::Other(program) => &program.title,
        }
    }

    /// The only API that it speaks, unless it speaks both.
    pub fn api(&self) -> Option<Api> {
        match self {
            Self::Claude => Some(Api::Anthropic),
            Self::Codex => Some(Api::OpenAi),
            Self::OpenCode => None,
            Self::Other(program) => Some(program.api),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub source: SkillSource,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkillSource {
    Operator,
    User,
}
