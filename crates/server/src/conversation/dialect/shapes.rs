//! Turns the JSON that harnesses have in common into entries of a bounded size.

use roost_api::conversation::{Body, PlanStep, Question, QuestionOption, StepStatus};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How much of each text of a tool's the log keeps. The harness has all of it.
const KEPT: usize = 16 << 10;
/// Whoever approves a command should see all of it.
const KEPT_TO_APPROVE: usize = 256 << 10;
const MAX_ITEMS: usize = 100;
const EDITORS: [&str; 3] = ["Edit", "Write", "NotebookEdit"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub tool: String,
    pub input: Value,
}

impl Call {
    pub fn new(tool: &str, input: Value) -> Self {
        Self { tool: one_line(tool), input }
    }

    pub fn is_edit(&self) -> bool {
        EDITORS.contains(&&*self.tool)
    }

    fn title(&self, folder: &str) -> String {
        let fields = ["command", "file_path", "pattern", "url", "query", "skill", "description"];
        match fields.into_iter().find_map(|field| self.input[field].as_str()) {
            Some(command) if self.tool == "Bash" => one_line(command),
            Some(gist) => one_line(&format!("{} {}", self.tool, gist.replace(&format!("{folder}/"), ""))),
            None => self.tool.clone(),
        }
    }

    pub fn entry(self, call: String, folder: &str) -> Body {
        Body::ToolCall { call, title: self.title(folder), tool: self.tool, input: bounded(self.input, KEPT) }
    }

    pub fn approval(self, folder: &str) -> Body {
        let title = self.title(folder);
        Body::Approval { title, tool: self.tool, input: bounded(self.input, KEPT_TO_APPROVE) }
    }

    /// Small enough to be remembered until it is asked about.
    pub(super) fn remembered(&self) -> Value {
        serde_json::json!({ "tool": self.tool, "input": bounded(self.input.clone(), KEPT) })
    }
}

pub fn clip(text: &str, most: usize) -> String {
    match text.len().checked_sub(most) {
        None | Some(0) => text.to_owned(),
        Some(rest) => format!("{}\n… {rest} more bytes", &text[..text.floor_char_boundary(most)]),
    }
}

pub fn one_line(text: &str) -> String {
    let mut words = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .flat_map(|word| " ".chars().chain(word.chars()))
        .skip(1);
    let line: String = words.by_ref().take(160).collect();
    if words.next().is_some() { line + "…" } else { line }
}

fn bounded(mut input: Value, most: usize) -> Value {
    for value in input.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        if let Value::String(text) = value {
            *text = clip(text, most);
        }
    }
    let whole = input.to_string();
    if whole.len() > 4 * most { clip(&whole, most).into() } else { input }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// An id or a label.
pub fn short(value: &Value) -> String {
    clip(text(value), 2000)
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().take(MAX_ITEMS)
}

pub fn result(call: String, output: &str, failed: bool) -> Body {
    Body::ToolResult { call, output: clip(output, KEPT), failed }
}

pub fn plan(steps: &Value) -> Body {
    let step = |step: &Value| PlanStep {
        text: short(step.get("step").unwrap_or(&step["content"])),
        status: match text(&step["status"]) {
            "completed" | "cancelled" => StepStatus::Done,
            "in_progress" | "inProgress" => StepStatus::Active,
            _ => StepStatus::Pending,
        },
    };
    Body::Plan { steps: items(steps).map(step).collect() }
}

pub fn questions(questions: &Value) -> Vec<Question> {
    let option = |option: &Value| QuestionOption {
        label: short(&option["label"]),
        description: short(&option["description"]),
    };
    let question = |question: &Value| Question {
        text: short(&question["question"]),
        header: short(&question["header"]),
        options: items(&question["options"]).take(20).map(option).collect(),
        multiple: question["multiSelect"] == true || question["multiple"] == true,
    };
    items(questions).take(10).map(question).collect()
}
