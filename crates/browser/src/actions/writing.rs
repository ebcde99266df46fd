//! Actions of the keyboard.

use std::sync::Arc;

use async_trait::async_trait;
use roost_tools::{Action, Effect, Output};
use roost_wire::{Error, Kind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{Lease, Leases, Step, action, telling};
use crate::judge::{Control, Question};
use crate::keys::Key;
use crate::turn::{Element, Turn};

const MAX_TEXT: usize = 256 << 10;
const MAX_KEYS: usize = 1000;

pub fn actions(leases: &Arc<dyn Leases>) -> Vec<Action> {
    let about =
        "Replace the text of a field\n\nPasswords, cards and one-time codes are filled by `vault fill`.";
    vec![
        action::<Type>(leases, "type", &["ref", "text"], about),
        action::<Fill>(leases, "fill", &["fields"], "Fill several fields, lists and checkboxes of a form"),
        action::<Press>(leases, "press", &["key", "ref"], "Press a key, such as Enter, Escape or Control+a"),
        action::<Select>(leases, "select", &["ref", "options"], "Choose from a list, by label or value"),
    ]
}

async fn fill(turn: &Turn, at: &Element, text: &str, as_keys: bool) -> Result<()> {
    if text.len() > MAX_TEXT || (as_keys && text.chars().count() > MAX_KEYS) {
        return Err(Error::invalid(format_args!(
            "a text is at most {} KiB, or {MAX_KEYS} keys",
            MAX_TEXT >> 10
        )));
    }
    turn.browser.0.secrets.lock().note_told(text);
    if turn.write(at, "fill", json!([at.number, text, as_keys])).await? {
        let insert = |text: &str| vec![("Input.insertText", json!({ "text": text }))];
        if !as_keys {
            turn.send(insert(text)).await?;
        }
        for character in text.chars().filter(|_| as_keys) {
            // As keys, these could send the form or work a button that has taken the focus.
            let is_plain = !character.is_whitespace() && !character.is_control();
            turn.send(if is_plain {
                Key::of(character).events().into()
            } else {
                insert(&character.to_string())
            })
            .await?;
        }
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
struct Type {
    r#ref: String,
    text: String,
    /// One key at a time, for a field that suggests as you type
    #[serde(default)]
    slowly: bool,
}

#[async_trait]
impl Step for Type {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, lease: &dyn Lease) -> Result<Option<Question>> {
        Ok(telling(
            lease,
            turn.element(&self.r#ref)?.document.origin.as_ref(),
            || json!({ "text": self.text }),
        ))
    }

    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let at = turn.element(&self.r#ref)?;
        fill(turn, &at, &self.text, self.slowly).await?;
        turn.settle(&at.document.frame).await.map(|()| Output::text(format!("Typed into {}.", at.name)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Fill {
    /// Each is REF=VALUE. A checkbox takes true or false
    fields: Vec<String>,
}

impl Fill {
    fn fields(&self, turn: &Turn) -> Result<Vec<(Element, &str)>> {
        let pairs = self.fields.iter().map(|field| {
            let wrong = || Error::invalid(format_args!("{field:.80?} is not REF=VALUE"));
            field
                .split_once('=')
                .ok_or_else(wrong)
                .and_then(|(reference, value)| Ok((turn.element(reference)?, value)))
        });
        pairs.collect()
    }
}

#[async_trait]
impl Step for Fill {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, lease: &dyn Lease) -> Result<Option<Question>> {
        let fields = self.fields(turn)?;
        let values: Vec<_> = fields.iter().map(|(_, value)| value).collect();
        let mut all = fields
            .iter()
            .filter_map(|(at, _)| telling(lease, at.document.origin.as_ref(), || json!({ "text": values })));
        let first = all.next();
        match all.all(|other| Some(other) == first) {
            true => Ok(first),
            false => {
                Err(Error::invalid("these fields are in frames of several sites")
                    .hint("fill each site's apart"))
            }
        }
    }

    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let fields = self.fields(turn)?;
        for (done, (at, value)) in fields.iter().enumerate() {
            let partly = |error: Error| Error {
                message: format!("{error}; the {done} before it were filled"),
                ..error
            };
            fill(turn, at, value, false)
                .await
                .map_err(|error| if done > 0 { partly(error) } else { error })?;
        }
        turn.settle("").await.map(|()| Output::text(format!("Filled {}.", fields.len())))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Select {
    r#ref: String,
    options: Vec<String>,
}

#[async_trait]
impl Step for Select {
    const EFFECT: Effect = Effect::Changes;

    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let at = turn.element(&self.r#ref)?;
        turn.write::<()>(&at, "select", json!([at.number, self.options])).await?;
        turn.has_missed(&at).await;
        turn.settle(&at.document.frame).await.map(|()| Output::text(format!("Chosen in {}.", at.name)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Press {
    key: String,
    /// What to focus first
    r#ref: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Focus {
    is_field: bool,
    is_sealed: bool,
    value: String,
    control: Option<Control>,
}

impl Press {
    async fn judge(
        &self,
        turn: &Turn,
        lease: &dyn Lease,
        reference: Option<&str>,
    ) -> Result<(Element, Option<Question>)> {
        let key = Key::parse(&self.key)?;
        if key.pastes() {
            return Err(Error::new(
                Kind::Forbidden,
                "there is no pasting, since a page may have copied a secret",
            )
            .hint("use `type`"));
        }
        let (at, focus) = turn
            .retry(|_| async {
                let at = match reference {
                    Some(reference) => turn.element(reference)?,
                    None => turn.focused().await?,
                };
                let focus: Focus = turn.call(&at, "focused", json!([at.number])).await?;
                Ok((at, focus))
            })
            .await?;
        let is_sealed = focus.is_sealed || turn.browser.0.secrets.lock().are_in(&focus.value);
        if is_sealed && !matches!(&*key.name, "Enter" | "Tab" | "Escape") {
            return Err(Error::new(
                Kind::Forbidden,
                format_args!("{} holds a secret, and is sealed", at.name),
            )
            .hint("only Enter, Tab and Escape work in it"));
        }
        let origin = at.document.origin.as_ref();
        let question = match (&*key.name, focus.control) {
            ("Enter", Some(control)) => turn.judge(&turn.complete(&at, control).await?),
            ("Space", Some(control)) if !focus.is_field => turn.judge(&turn.complete(&at, control).await?),
            ("Delete", _) if !focus.is_field => {
                Some(Question::new(Effect::Deletes, origin, json!({ "control": "The Delete key" })))
            }
            _ if key.is_shortcut(focus.is_field) => {
                let shown = json!({ "control": format!("The shortcut {}", self.key) });
                Some(Question::new(Effect::Unknown, origin, shown))
            }
            _ if key.is_character() => telling(lease, origin, || json!({ "text": self.key })),
            _ => None,
        };
        Ok((at, question))
    }
}

#[async_trait]
impl Step for Press {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, lease: &dyn Lease) -> Result<Option<Question>> {
        Ok(self.judge(turn, lease, self.r#ref.as_deref()).await?.1)
    }

    async fn run(&self, turn: &Turn, lease: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        if let Some(reference) = &self.r#ref {
            let at = turn.element(reference)?;
            turn.write::<()>(&at, "focus", json!([at.number])).await?;
        }
        let (at, question) = self.judge(turn, lease, None).await?;
        Question::check_same(question.as_ref(), approved)?;
        turn.send(Key::parse(&self.key)?.events().into()).await?;
        turn.has_missed(&at).await;
        turn.settle(&at.document.frame).await.map(|()| Output::text(format!("Pressed {}.", self.key)))
    }
}
