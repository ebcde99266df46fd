//! Addresses, history, tabs, dialogs and the window.

use std::sync::Arc;

use async_trait::async_trait;
use roost_tools::{Action, Effect, Output};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::news::CAUTION;
use super::{Lease, Leases, Step, action, telling};
use crate::Viewport;
use crate::judge::{Question, dialog_effect};
use crate::turn::Turn;

pub fn actions(leases: &Arc<dyn Leases>) -> Vec<Action> {
    vec![
        action::<Open<false>>(
            leases,
            "navigate",
            &["url"],
            "Open an http or https address in the current tab",
        ),
        action::<History<-1>>(leases, "back", &[], "Go back one page"),
        action::<History<1>>(leases, "forward", &[], "Go forward one page"),
        action::<Reload>(leases, "reload", &[], "Load the page again"),
        action::<Tabs>(leases, "tab list", &[], "List the tabs"),
        action::<Open<true>>(leases, "tab open", &["url"], "Open an address in a new tab, and switch to it"),
        action::<Switch>(leases, "tab switch", &["tab"], "Make another tab the current one"),
        action::<Close>(leases, "tab close", &["tab"], "Close a tab"),
        action::<Answer>(
            leases,
            "dialog",
            &["answer", "text"],
            "Answer the page's alert, question or prompt",
        ),
        action::<Resize>(leases, "resize", &["width", "height"], "Set the size of the window, in CSS pixels"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Open<const IN_NEW_TAB: bool> {
    url: String,
}

#[async_trait]
impl<const IN_NEW_TAB: bool> Step for Open<IN_NEW_TAB> {
    async fn question(&self, _: &Turn, lease: &dyn Lease) -> Result<Option<Question>> {
        let url = roost_vault::address(&self.url)?;
        // Unlike a fetch, a page can read the fragment, of which vouching takes no notice.
        let is_whole = url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
        let question = telling(lease, Some(&url), || json!({ "address": url }));
        Ok(question.filter(|_| !(is_whole && lease.is_vouched(&url))))
    }

    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        turn.browser.0.secrets.lock().note_told(&self.url);
        match IN_NEW_TAB {
            true => turn.new_tab().await?,
            false => turn.ensure_tab().await?,
        }
        turn.navigate(&roost_vault::address(&self.url)?).await.map(|()| Output::default())
    }
}

#[derive(Deserialize, JsonSchema)]
struct History<const BY: i64> {}

#[async_trait]
impl<const BY: i64> Step for History<BY> {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        turn.leave(turn.start_history(BY)).await.map(|()| Output::default())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Reload {}

#[async_trait]
impl Step for Reload {
    async fn question(&self, turn: &Turn, _: &dyn Lease) -> Result<Option<Question>> {
        turn.tab(|tab| {
            let shown =
                json!({ "control": "Reload, which sends the last form again", "address": tab.shown_url() });
            tab.was_posted.then(|| Question::new(Effect::Unknown, Url::parse(tab.url()).ok().as_ref(), shown))
        })
    }

    async fn run(&self, turn: &Turn, lease: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        Question::check_same(self.question(turn, lease).await?.as_ref(), approved)?;
        turn.leave(turn.steer("Page.reload", json!({}))).await.map(|_| Output::default())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Tabs {}

#[async_trait]
impl Step for Tabs {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        turn.learn_cookies().await?;
        let pages = turn.browser.0.pages.borrow();
        let lines = pages.tabs.iter().map(|(number, tab)| {
            let mark = if *number == pages.current { " current" } else { "" };
            format!("\n{number} {} {}{mark}", Value::from(tab.shown_title()), tab.shown_url())
        });
        Ok(Output::text(CAUTION.to_owned() + &lines.collect::<String>()))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Switch {
    /// Its number in `tab list`
    tab: u32,
}

#[async_trait]
impl Step for Switch {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        turn.switch_to(self.tab).map(|()| Output::default())
    }
}

#[derive(Deserialize, JsonSchema)]
struct Close {
    /// Its number in `tab list` [default: the current one]
    tab: Option<u32>,
}

#[async_trait]
impl Step for Close {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let number = self.tab.unwrap_or(turn.current());
        turn.close_tab(number).await.map(|()| Output::text(format!("Closed tab {number}.")))
    }
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Choice {
    Accept,
    Dismiss,
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    answer: Choice,
    /// For a prompt
    text: Option<String>,
}

#[async_trait]
impl Step for Answer {
    const EFFECT: Effect = Effect::Changes;

    async fn question(&self, turn: &Turn, lease: &dyn Lease) -> Result<Option<Question>> {
        let (dialog, approved) = turn.tab(|tab| (tab.dialog.clone(), tab.approved))?;
        let dialog = dialog.ok_or_else(|| Error::conflict("the page shows no dialog"))?;
        if self.answer == Choice::Dismiss || dialog.kind == "alert" {
            return Ok(None);
        }
        let (url, effect) = (Url::parse(&dialog.url).ok(), dialog_effect(&dialog.message));
        let shown = json!({ "control": turn.quote(&dialog), "text": self.text });
        // The user has just approved the step that it asks about again.
        let is_covered =
            self.text.is_none() && approved.is_some_and(|it| it == effect || effect == Effect::Unknown);
        let told = self
            .text
            .as_ref()
            .filter(|_| effect == Effect::Unknown)
            .and_then(|_| telling(lease, url.as_ref(), || shown.clone()));
        Ok(told.or((!is_covered).then(|| Question::new(effect, url.as_ref(), shown))))
    }

    async fn run(&self, turn: &Turn, lease: &dyn Lease, approved: Option<&Question>) -> Result<Output> {
        Question::check_same(self.question(turn, lease).await?.as_ref(), approved)?;
        turn.answer_dialog(self.answer == Choice::Accept, self.text.as_deref()).await?;
        turn.change_tab(turn.current(), |tab| tab.approved = None);
        if let Ok(page) = turn.element_or_page(None).await {
            turn.has_missed(&page).await;
        }
        turn.settle("").await.map(|()| Output::text("Answered."))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Resize {
    width: u32,
    height: u32,
}

#[async_trait]
impl Step for Resize {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        turn.resize(0, Viewport { width: self.width, height: self.height })?;
        Ok(Output::text(format!("The window is {} by {}.", self.width, self.height)))
    }
}
