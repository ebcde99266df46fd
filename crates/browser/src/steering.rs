//! The browser's own controls, which the agent and the user share.

use roost_wire::{Error, Result};
use serde_json::{Value, json};
use url::Url;

use crate::Viewport;
use crate::browser::within;
use crate::devtools::text;
use crate::pages::{Loading, Pages};
use crate::turn::{Element, GRACE, PATIENCE, Turn};

fn no_tab(number: u32) -> Error {
    Error::not_found(format_args!("there is no tab {number}")).hint("`tab list` lists them")
}

impl Turn {
    /// A command that the browser carries out whatever the page is doing.
    pub async fn steer(&self, method: &str, params: Value) -> Result<Value> {
        let session = self.tab(|tab| tab.session().to_owned())?;
        let answer = self.browser.0.devtools.ask(&session, method, params);
        within(self.patience.max(GRACE), "the page did not come", answer).await
    }

    pub async fn new_tab(&self) -> Result<()> {
        within(PATIENCE, "the tab did not open", self.browser.open_tab()).await
    }

    pub async fn ensure_tab(&self) -> Result<()> {
        if self.tab(|_| ()).is_err() { self.new_tab().await } else { Ok(()) }
    }

    pub fn switch_to(&self, number: u32) -> Result<()> {
        let switch = |pages: &mut Pages| {
            self.browser.0.devtools.tell(pages.tabs.get(&number)?.session(), "Page.bringToFront", json!({}));
            pages.current = number;
            Some(())
        };
        self.browser.change(switch).ok_or_else(|| no_tab(number))
    }

    pub async fn close_tab(&self, number: u32) -> Result<()> {
        let target = self.browser.0.pages.borrow().tabs.get(&number).map(|tab| tab.target.clone());
        let params = json!({ "targetId": target.ok_or_else(|| no_tab(number))? });
        self.browser.0.devtools.tell(crate::devtools::ROOT, "Target.closeTarget", params);
        self.until("the tab did not close", |pages| (!pages.tabs.contains_key(&number)).then_some(())).await
    }

    /// `whose` is the place in [`Pages::resized`].
    pub fn resize(&self, whose: usize, size: Viewport) -> Result<()> {
        size.check()?;
        self.browser.change(|pages| {
            pages.resized[whose] = Some(size);
            self.browser.fit_all(pages);
        });
        Ok(())
    }

    pub async fn answer_dialog(&self, accept: bool, text: Option<&str>) -> Result<()> {
        let answer = json!({ "accept": accept, "promptText": text.unwrap_or_default() });
        self.steer("Page.handleJavaScriptDialog", answer).await.map(drop)
    }

    pub async fn start_history(&self, by: i64) -> Result<()> {
        let history = self.steer("Page.getNavigationHistory", json!({})).await?;
        let place =
            history["currentIndex"].as_i64().and_then(|now| usize::try_from(now.checked_add(by)?).ok());
        let entry = place.and_then(|place| history["entries"].get(place));
        let entry = entry.ok_or_else(|| {
            Error::conflict(if by < 0 { "no page comes before this" } else { "no page comes after this" })
        })?;
        self.steer("Page.navigateToHistoryEntry", json!({ "entryId": entry["id"] })).await.map(drop)
    }

    pub async fn navigate(&self, url: &Url) -> Result<()> {
        let start = async {
            let answer = self.steer("Page.navigate", json!({ "url": url })).await.inspect_err(|_| {
                let _ = self
                    .tab(|tab| self.browser.0.devtools.tell(tab.session(), "Page.stopLoading", json!({})));
            })?;
            Ok(if answer["isDownload"] == true {
                String::new()
            } else {
                format!("{:.80}", text(&answer["errorText"]))
            })
        };
        match self.leave(start).await? {
            // The site's own page for an error is shown like any other.
            why if why.is_empty() || why == "net::ERR_HTTP_RESPONSE_CODE_FAILURE" => Ok(()),
            why => Err(Error::failed(format_args!("cannot open {url}: {why}"))),
        }
    }

    /// Starts a navigation of the main frame, and waits for its end.
    pub async fn leave<T>(&self, start: impl Future<Output = Result<T>>) -> Result<T> {
        if self.tab(|tab| tab.dialog.is_some())? {
            self.answer_dialog(false, None).await?;
        }
        self.free_page().await;
        let set = |stage| {
            self.change_tab(self.current(), |tab| {
                tab.frames.get_mut(&tab.target).map_or((), |it| it.loading = stage)
            })
        };
        set(Loading::Asked);
        self.change_tab(self.current(), |tab| tab.is_crashed = false);
        let outcome = start.await.inspect_err(|_| set(Loading::Done))?;
        self.settle("").await.map(|()| outcome)
    }

    /// A script that never ends would keep the next page out of its process. Once a navigation has begun,
    /// the browser holds back the command that could stop it.
    async fn free_page(&self) {
        if let Ok(Some(page)) = self.tab(|tab| tab.document(&tab.target).cloned()) {
            let _ = Self::new(&self.browser, GRACE)
                .call::<bool>(&Element::whole(page), "hasMissed", json!([]))
                .await;
        }
    }
}
