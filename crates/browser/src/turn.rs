//! One action of the agent's: it has the browser to itself, a deadline, and none of it during a take-over.

use std::time::Duration;

use futures_util::future::BoxFuture;
use roost_wire::{Error, Kind, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::Browser;
use crate::browser::within;
use crate::devtools::text;
use crate::pages::{Document, Pages, Tab};

pub const PATIENCE: Duration = Duration::from_secs(30);
/// What a page gets to answer however short the wait, to start what it has asked for, and to load its pictures.
pub const GRACE: Duration = Duration::from_secs(3);

pub struct Turn {
    pub browser: Browser,
    pub patience: Duration,
    started: Instant,
}

#[derive(Clone)]
pub struct Element {
    pub document: Document,
    /// 0 stands for the document, or for whatever has its focus.
    pub number: u32,
    /// What errors call it.
    pub name: String,
}

/// [`Turn::retry`] tries again after such an error.
pub fn busy(why: impl std::fmt::Display) -> Error {
    Error::new(Kind::Exhausted, why)
}

fn stale(name: &str, why: &str) -> Error {
    Error::not_found(format_args!("{name} is stale: {why}")).hint("take a new `snapshot`")
}

impl Element {
    pub fn whole(document: Document) -> Self {
        Self { document, number: 0, name: "the page".into() }
    }
}

impl Browser {
    /// Whatever the page has put in an error is scrubbed.
    pub(crate) async fn take_turn<'w, T>(
        &self,
        patience: Duration,
        work: impl FnOnce(Turn) -> BoxFuture<'w, Result<T>>,
    ) -> Result<T> {
        let work = async {
            let _turn = self.0.turn.lock().await;
            work(Turn::new(self, patience)).await
        };
        let outcome = tokio::select! {
            biased;
            taken = self.until(|pages| pages.is_taken_over.then_some(())) => taken.and(Err(
                Error::conflict("the user has taken this browser over").hint("wait until they hand it back")
            )),
            outcome = work => outcome,
        };
        outcome.map_err(|mut error| {
            self.0.secrets.lock().scrub(&mut error.message);
            error
        })
    }
}

impl Turn {
    pub fn new(browser: &Browser, patience: Duration) -> Self {
        Self { browser: browser.clone(), patience, started: Instant::now() }
    }

    pub fn tab<T>(&self, look: impl FnOnce(&Tab) -> T) -> Result<T> {
        self.browser.0.pages.borrow().tab().map(look)
    }

    pub fn change_tab(&self, number: u32, change: impl FnOnce(&mut Tab)) {
        self.browser.change(|pages| pages.tabs.get_mut(&number).map(change));
    }

    pub fn current(&self) -> u32 {
        self.browser.0.pages.borrow().current
    }

    pub fn is_late(&self) -> bool {
        self.started.elapsed() >= self.patience
    }

    pub async fn until<T>(&self, what: &str, test: impl FnMut(&Pages) -> Option<T>) -> Result<T> {
        within(self.patience.max(GRACE), what, self.browser.until(test)).await
    }

    /// Tries until it is no longer [`busy`]. The work is told whether it has been tried before.
    pub async fn retry<T, F: Future<Output = Result<T>>>(
        &self,
        mut work: impl FnMut(bool) -> F,
    ) -> Result<T> {
        let mut pause = Duration::ZERO;
        loop {
            match work(!pause.is_zero()).await {
                Err(error) if error.kind == Kind::Exhausted && self.is_late() => {
                    return Err(Error::conflict(format_args!(
                        "{error}, after {} s",
                        self.patience.as_secs_f32()
                    )));
                }
                Err(error) if error.kind == Kind::Exhausted => {}
                outcome => return outcome,
            }
            pause = (pause * 2).clamp(Duration::from_millis(20), Duration::from_millis(250));
            sleep(pause).await;
        }
    }

    /// A dialog stops its page until it is answered, so that gives `None`.
    pub async fn unless_dialog<T>(
        &self,
        session: &str,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let dialog = self.browser.until(|pages| pages.tab().ok()?.dialog.as_ref().map(drop));
        tokio::select! {
            biased;
            outcome = timeout(self.patience.max(GRACE), work) => outcome.map_err(|_| {
                self.browser.0.devtools.tell(session, "Runtime.terminateExecution", json!({}));
                Error::failed("the page does not answer, so its script was stopped").hint("try again, or `reload`")
            })?.map(Some),
            opened = dialog => opened.map(|()| None),
        }
    }

    pub fn check_no_dialog(&self) -> Result<()> {
        match self.tab(|tab| tab.dialog.clone())? {
            Some(dialog) => {
                Err(Error::conflict(format_args!("the page shows a dialog, {}", self.quote(&dialog)))
                    .hint("answer it with `dialog accept` or `dialog dismiss`"))
            }
            None => Ok(()),
        }
    }

    /// Nothing veils a short secret in a dialog, whose page is stopped.
    pub fn quote(&self, dialog: &crate::Dialog) -> String {
        let is_long = |run: &str| run.len() >= 3 && run.bytes().all(|byte| byte.is_ascii_digit());
        let veiled = |word: &str| is_long(word.trim_matches(|c: char| c.is_ascii_punctuation() && c != '$'));
        let holds = self.tab(|tab| tab.holds_secret).unwrap_or(true);
        let words = dialog
            .message
            .split(' ')
            .map(|word| if holds && veiled(word) { crate::scrub::HIDDEN } else { word });
        format!("{:.10} {}", dialog.kind, Value::from(words.collect::<Vec<_>>().join(" ")))
    }

    /// A command for the page.
    pub async fn ask(&self, session: &str, method: &str, params: Value) -> Result<Value> {
        self.check_no_dialog()?;
        match self.unless_dialog(session, self.browser.0.devtools.ask(session, method, params)).await? {
            Some(answer) => Ok(answer),
            None => self.check_no_dialog().and(Err(busy("a dialog came and went"))),
        }
    }

    /// Calls a function of our script.
    pub async fn call<T: DeserializeOwned>(
        &self,
        at: &Element,
        function: &str,
        arguments: Value,
    ) -> Result<T> {
        let params = invocation(&at.document, function, &arguments);
        let answer = self.ask(&at.document.session, "Runtime.evaluate", params).await;
        let is_there = || self.browser.0.pages.borrow().documents().any(|known| known.id == at.document.id);
        let mut answer = answer.map_err(|error| match error.kind {
            Kind::Failed if !is_there() => stale(&at.name, "its page has been left"),
            _ => error,
        })?;
        let outcome = answer.pointer_mut("/result/value").filter(|outcome| outcome.is_object());
        let outcome = outcome.ok_or_else(|| busy("the page is not ready"))?;
        let why = format!("{} {}", at.name, text(&outcome["why"]));
        match outcome["fault"].as_str() {
            None => serde_json::from_value(outcome["value"].take())
                .map_err(|_| Error::failed("the page's answer is garbled")),
            Some("stale") => Err(stale(&at.name, "the page has removed it")),
            Some("busy") => Err(busy(why)),
            Some("invalid") => Err(Error::invalid(why)),
            Some("refused") => Err(Error::new(Kind::Forbidden, why)),
            Some(_) => Err(Error::failed(why)),
        }
    }

    /// Calls a function that changes the page, and that has therefore done its work if a dialog opens.
    pub async fn write<T: DeserializeOwned + Default>(
        &self,
        at: &Element,
        function: &str,
        arguments: Value,
    ) -> Result<T> {
        self.check_no_dialog()?;
        self.browser.0.activity.send_replace(());
        match self.retry(|_| self.call(at, function, arguments.clone())).await {
            Err(_) if self.check_no_dialog().is_err() => Ok(T::default()),
            outcome => outcome,
        }
    }

    pub fn element(&self, reference: &str) -> Result<Element> {
        let name = reference.trim().trim_start_matches(['[', '@']).trim_end_matches(']');
        let (letters, digits) =
            name.split_at(name.find(|c: char| !c.is_ascii_lowercase()).unwrap_or_default());
        let number =
            digits.parse().ok().filter(|number| *number > 0 && !letters.is_empty()).ok_or_else(|| {
                Error::invalid(format_args!("{reference:.80?} is not a reference"))
                    .hint("`snapshot` and `find` give them, such as a12")
            })?;
        let pages = self.browser.0.pages.borrow();
        match pages.documents().find(|document| document.letters.as_deref() == Some(letters)) {
            Some(document) if document.tab == pages.current => {
                Ok(Element { document: document.clone(), number, name: name.to_owned() })
            }
            Some(Document { tab, .. }) => Err(Error::conflict(format_args!("{name} is in tab {tab}"))
                .hint(format_args!("use `tab switch {tab}` first"))),
            None => Err(stale(&format!("{name:.20}"), "its page has been left")),
        }
    }

    /// The element, or else the current tab's main document.
    pub async fn element_or_page(&self, reference: Option<&str>) -> Result<Element> {
        if let Some(reference) = reference {
            return self.element(reference);
        }
        let main = |pages: &Pages| match pages.tab() {
            Ok(tab) if tab.is_crashed => {
                Some(Err(Error::failed("the page has crashed").hint("use `reload`")))
            }
            Ok(tab) => tab.document(&tab.target).cloned().map(Ok),
            Err(error) => Some(Err(error)),
        };
        self.until("the page did not load", main).await?.map(Element::whole)
    }
}

pub fn invocation(document: &Document, function: &str, arguments: &Value) -> Value {
    let expression = format!("roost.run('{function}', {arguments})");
    json!({ "expression": expression, "uniqueContextId": document.id, "returnByValue": true })
}
