//! Reading a page, and waiting for it.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use roost_tools::{Action, Output};
use roost_wire::{Error, Kind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::news::CAUTION;
use super::{Lease, Leases, Step, action};
use crate::difference::difference;
use crate::judge::Question;
use crate::logs::Request;
use crate::outline::{Outline, Style};
use crate::pages::Tab;
use crate::turn::{Turn, busy};

const MAX_FOUND: usize = 50;
/// A page has settled once it has waited for nothing this long.
const QUIET: Duration = Duration::from_millis(500);

pub fn actions(leases: &Arc<dyn Leases>) -> Vec<Action> {
    let snapshot = "Show the page's text and controls, with references such as [a12] for the other actions\n\n\
        A reference stays the same for as long as its element is in the page.";
    vec![
        action::<Snapshot>(leases, "snapshot", &["ref"], snapshot),
        action::<Changes>(leases, "changes", &[], "Show what has changed since the last snapshot"),
        action::<Read>(leases, "read", &["ref"], "Read the page as plain text"),
        action::<Find>(
            leases,
            "find",
            &["text"],
            "Find text or controls by their words, and give references to them",
        ),
        action::<Wait>(
            leases,
            "wait",
            &["text"],
            "Wait for a text or an address, or else for the page's requests to end",
        ),
        action::<Console>(leases, "console", &[], "Show what the tab's pages have logged"),
        action::<Requests>(
            leases,
            "requests",
            &[],
            "List the tab's requests, without headers, bodies or query values",
        ),
    ]
}

fn headed(turn: &Turn, outline: &Outline, body: &str) -> Result<Output> {
    let url = turn.tab(Tab::shown_url)?;
    Ok(Output::text(format!("{CAUTION}\n{} {url}\n{body}", Value::from(&*outline.title))))
}

/// Returns the one before.
fn remember(turn: &Turn, outline: &Outline) -> Option<String> {
    let mut seen = Some((outline.text.clone(), outline.document.clone()));
    turn.change_tab(turn.current(), |tab| std::mem::swap(&mut tab.seen, &mut seen));
    seen.filter(|(_, document)| *document == outline.document).map(|(text, _)| text)
}

/// Whatever its case and spacing.
fn comparable(text: &str) -> String {
    text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[derive(Deserialize, JsonSchema)]
struct Snapshot {
    /// Only this element and what is in it
    r#ref: Option<String>,
    /// Give references to text, headings and regions too
    #[serde(default)]
    all: bool,
}

#[async_trait]
impl Step for Snapshot {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let outline = turn
            .outline(self.r#ref.as_deref(), Style { refers_to_all: self.all, ..Style::default() })
            .await?;
        if self.r#ref.is_none() && !self.all {
            remember(turn, &outline);
        }
        headed(turn, &outline, &outline.text)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Changes {}

#[async_trait]
impl Step for Changes {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let outline = turn.outline(None, Style::default()).await?;
        let changes = remember(turn, &outline).and_then(|old| difference(&old, &outline.text));
        headed(turn, &outline, changes.as_ref().unwrap_or(&outline.text))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Read {
    /// Only this element and what is in it
    r#ref: Option<String>,
    /// Give the address of each link
    #[serde(default)]
    links: bool,
}

#[async_trait]
impl Step for Read {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let style = Style { is_plain: true, has_links: self.links, ..Style::default() };
        let outline = turn.outline(self.r#ref.as_deref(), style).await?;
        headed(turn, &outline, &outline.text)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Find {
    /// Words that a line of the snapshot has, in any case and order
    text: String,
}

#[async_trait]
impl Step for Find {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        let outline = turn.outline(None, Style { refers_to_all: true, ..Style::default() }).await?;
        let wanted = comparable(&self.text);
        let has_all = |line: &&str| {
            let line = line.to_lowercase();
            wanted.split(' ').all(|word| line.contains(word))
        };
        let found: Vec<_> = outline.text.lines().map(str::trim_start).filter(has_all).collect();
        let body = match found.split_at_checked(MAX_FOUND) {
            Some((first, rest @ [_, ..])) => {
                format!("{}\n{} more are left out.", first.join("\n"), rest.len())
            }
            _ if found.is_empty() => "Nothing has those words.".into(),
            _ => found.join("\n"),
        };
        headed(turn, &outline, &body)
    }
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    /// Until the page shows this
    text: Option<String>,
    /// Until the page no longer shows this
    gone: Option<String>,
    /// Until the page's address has this in it
    url: Option<String>,
}

impl Wait {
    async fn check(&self, turn: &Turn) -> Result<()> {
        if let Some(part) = &self.url {
            turn.learn_cookies().await?;
            let mut url = turn.tab(Tab::shown_url)?;
            turn.browser.0.secrets.lock().scrub(&mut url);
            if !url.contains(part) {
                return Err(busy(format_args!("the address is still {url}")));
            }
        }
        if self.text.is_none() && self.gone.is_none() {
            return Ok(());
        }
        let shown = comparable(&turn.outline(None, Style { is_plain: true, ..Style::default() }).await?.text);
        if let Some(text) = self.text.as_ref().filter(|text| !shown.contains(&comparable(text))) {
            return Err(busy(format_args!("the page does not show {text:.200?}")));
        }
        let stays = self.gone.as_ref().filter(|text| shown.contains(&comparable(text)));
        stays.map_or(Ok(()), |text| Err(busy(format_args!("the page still shows {text:.200?}"))))
    }
}

#[async_trait]
impl Step for Wait {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        if self.text.is_some() || self.gone.is_some() || self.url.is_some() {
            return turn.retry(|_| self.check(turn)).await.map(|()| Output::text("It is so."));
        }
        let is_waiting = |pages: &crate::pages::Pages| {
            pages.tab().is_ok_and(|tab| tab.logs.requests.iter().any(|it| it.is_open))
        };
        let quiet = |_| async {
            turn.settle("").await?;
            match tokio::time::timeout(QUIET, turn.browser.until(|pages| is_waiting(pages).then_some(())))
                .await
            {
                Ok(outcome) => outcome.and(Err(busy("the page still has requests open"))),
                Err(_) => Ok(Output::text("The page is quiet.")),
            }
        };
        turn.retry(quiet).await
    }
}

#[derive(Deserialize, JsonSchema)]
struct Console {}

#[async_trait]
impl Step for Console {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        check_no_secret(turn, "its console is withheld")?;
        turn.learn_cookies().await?;
        turn.tab(|tab| listed(tab.logs.console.iter().cloned()))
    }
}

#[derive(Deserialize, JsonSchema)]
struct Requests {}

#[async_trait]
impl Step for Requests {
    async fn run(&self, turn: &Turn, _: &dyn Lease, _: Option<&Question>) -> Result<Output> {
        turn.learn_cookies().await?;
        turn.tab(|tab| listed(tab.logs.requests.iter().map(Request::shown)))
    }
}

fn listed(lines: impl Iterator<Item = String>) -> Output {
    let lines: Vec<_> = lines.collect();
    Output::text(if lines.is_empty() {
        "There is nothing.".into()
    } else {
        format!("{CAUTION}\n{}", lines.join("\n"))
    })
}

/// A page can copy a secret to anywhere, in any form, so what cannot be checked is not given.
pub fn check_no_secret(turn: &Turn, so: &str) -> Result<()> {
    match turn.tab(|tab| tab.holds_secret)? {
        true => Err(Error::new(Kind::Forbidden, format_args!("this page has held a secret, so {so}"))
            .hint("use `snapshot` or `read`; this passes once the tab loads another page, as with `reload`")),
        false => Ok(()),
    }
}
