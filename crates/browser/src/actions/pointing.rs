//! Actions of the mouse.

use std::sync::Arc;

use async_trait::async_trait;
use roost_tools::{Action, Effect, Output};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::looking::check_no_secret;
use super::{Lease, Leases, Step, action};
use crate::judge::{Control, Question};
use crate::pointer::mouse;
use crate::turn::{Turn, busy};

pub fn actions(leases: &Arc<dyn Leases>) -> Vec<Action> {
    let click = "Click an element\n\nThe user is asked first if that would pay, send or delete.";
    vec![
        action::<Click<1>>(leases, "click", &["ref"], click),
        action::<Click<2>>(leases, "double_click", &["ref"], "Click an element twice"),
        action::<Hover>(leases, "hover", &["ref"], "Move the pointer over an element"),
        action::<Drag>(leases, "drag", &["ref", "to"], "Drag one element onto another"),
        action::<Check<true>>(leases, "check", &["ref"], "Turn on a checkbox, radio button or switch"),
        action::<Check<false>>(leases, "uncheck", &["ref"], "Turn off a checkbox or switch"),
        action::<Scroll>(
            leases,
            "scroll",
            &["ref"],
            "Scroll the page, or the part of it that holds an element",
        ),
    ]
}

pub async fn judge_click(turn: &Turn, reference: &str) -> Result<Option<Question>> {
    Ok(turn.judge(&turn.control(&turn.element(reference)?).await?))
}

pub async fn click(turn: &Turn, reference: &str, how: (&str, u8), approved: Option<&Question>) -> Result<()> {
    let allow = |control: &Control| Question::check_same(turn.judge(control).as_ref(), approved);
    turn.click(&turn.element(reference)?, how, &allow).await
}

#[derive(Deserialize, JsonSchema)]
struct Click<const COUNT: u8> {
    /// From `snapshot` or `find`
    r#ref: String,
    /// With the right button
    #[serde(default)]
    right: bool,
}

#[async_trait]
impl<const COUNT: u8> Step for Click<COUNT> {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, _: &dyn Lease) -> Result<Option<Question>> {
        match judge_click(turn, &self.r#ref).await? {
            Some(_) if COUNT > 1 => {
                Err(Error::invalid("that control may pay or send, and would do so twice").hint("use `click`"))
            }
            question => Ok(question),
        }
    }

    async fn run(&self, turn: &Turn, _: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        click(turn, &self.r#ref, (if self.right { "right" } else { "left" }, COUNT), approved).await?;
        Ok(Output::text(format!("Clicked {}.", self.r#ref)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Hover {
    r#ref: String,
}

#[async_trait]
impl Step for Hover {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let at = turn.element(&self.r#ref)?;
        let (point, _) = turn.retry(|is_retry| turn.aim(&at, false, is_retry)).await?;
        turn.send(vec![mouse("mouseMoved", point, "none", 0)]).await?;
        Ok(Output::text(format!("The pointer is over {}.", at.name)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Drag {
    r#ref: String,
    /// `find` gives a reference to any text
    to: String,
}

#[async_trait]
impl Step for Drag {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, _: &dyn Lease) -> Result<Option<Question>> {
        judge_click(turn, &self.r#ref).await
    }

    async fn run(&self, turn: &Turn, _: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        check_no_secret(turn, "nothing in it can be dragged")?;
        let (from, to) = (turn.element(&self.r#ref)?, turn.element(&self.to)?);
        turn.drag(&from, &to, &|control| Question::check_same(turn.judge(control).as_ref(), approved))
            .await?;
        Ok(Output::text(format!("Dragged {} to {}.", from.name, to.name)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Check<const ON: bool> {
    r#ref: String,
}

#[async_trait]
impl<const ON: bool> Step for Check<ON> {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, _: &dyn Lease) -> Result<Option<Question>> {
        judge_click(turn, &self.r#ref).await
    }

    async fn run(&self, turn: &Turn, _: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        let (at, state) = (turn.element(&self.r#ref)?, if ON { "on" } else { "off" });
        let is_on = || turn.call::<Option<bool>>(&at, "checked", json!([at.number]));
        if is_on().await?.ok_or_else(|| Error::invalid(format_args!("{} cannot be checked", at.name)))? != ON
        {
            click(turn, &self.r#ref, ("left", 1), approved).await?;
            let changed = |_| async {
                // The click may have led to a dialog or to another page.
                let stays = is_on().await.is_ok_and(|now| now == Some(!ON));
                if stays {
                    Err(busy(format_args!("a click did not turn {} {state}", at.name)))
                } else {
                    Ok(())
                }
            };
            Turn::new(&turn.browser, turn.patience.min(crate::turn::GRACE)).retry(changed).await?;
        }
        Ok(Output::text(format!("{} is {state}.", at.name)))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Scroll {
    /// Without a distance, it is brought into view
    r#ref: Option<String>,
    /// By this many screens; up if it is negative [default: 0.9]
    down: Option<f64>,
    /// By this many screens; to the left if it is negative
    right: Option<f64>,
}

#[async_trait]
impl Step for Scroll {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let at = turn.element_or_page(self.r#ref.as_deref()).await?;
        let down = self.down.unwrap_or(if self.r#ref.is_none() && self.right.is_none() { 0.9 } else { 0.0 });
        let [place, end]: [f64; 2] =
            turn.call(&at, "scroll", json!([at.number, self.right.unwrap_or(0.0), down])).await?;
        Ok(Output::text(format!("Scrolled to {place} of {end} pixels down.")))
    }
}
