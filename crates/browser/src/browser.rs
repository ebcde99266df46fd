//! One Chromium, from its connection to its end.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_vault::Site;
use roost_wire::{Error, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;

use crate::attach::auto_attach;
use crate::devtools::{Devtools, ROOT, ended, text};
use crate::pages::{MAX_TABS, Pages};
use crate::scrub::Secrets;
use crate::storage::Storage;
use crate::{Picture, Settings};

/// An emulated machine on a busy host needs much of this.
const START: Duration = Duration::from_secs(300);

/// It ends with its last clone.
#[derive(Clone)]
pub struct Browser(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub devtools: Arc<Devtools>,
    pub pages: watch::Sender<Pages>,
    /// Held by the agent's one action at a time.
    pub turn: tokio::sync::Mutex<()>,
    pub storage: Storage,
    pub secrets: Mutex<Secrets>,
    pub picture: watch::Sender<Option<Picture>>,
    pub activity: watch::Sender<()>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.devtools.ended.cancel();
    }
}

/// Chromium then reads commands from descriptor 3, answers on 4, and ends when they close.
pub fn flags() -> impl Iterator<Item = &'static str> {
    include_str!("flags.txt").lines().filter(|line| line.starts_with("--"))
}

impl Browser {
    /// All that is slow and that needs no profile happens here.
    pub async fn connect(
        answers: impl AsyncRead + Send + Unpin + 'static,
        commands: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Result<Self> {
        let devtools = Devtools::new(commands);
        let browser = Self(Arc::new(Shared {
            devtools: Arc::clone(&devtools),
            pages: watch::Sender::default(),
            turn: tokio::sync::Mutex::default(),
            storage: Storage::default(),
            secrets: Mutex::default(),
            picture: watch::Sender::default(),
            activity: watch::Sender::default(),
        }));
        let shared = Arc::downgrade(&browser.0);
        let handle = move |event| shared.upgrade().map_or((), |shared| Self(shared).handle(event));
        tokio::spawn(async move { devtools.listen(answers, handle).await });
        let start = async {
            let version = browser.ask_root("Browser.getVersion", json!({})).await?;
            // Many sites show such a browser nothing.
            let user_agent = text(&version["userAgent"]).replace("HeadlessChrome", "Chrome");
            browser.change(|pages| pages.user_agent = format!("{user_agent:.512}"));
            browser.ask_root("Target.setAutoAttach", auto_attach()).await?;
            let pages = json!({ "discover": true, "filter": [{ "type": "page" }] });
            browser.ask_root("Target.setDiscoverTargets", pages).await?;
            browser.open_context(json!({}), json!({ "resourceType": "Document" })).await
        };
        within(START, "the browser did not start", start).await?;
        Ok(browser)
    }

    /// Once, before anything is imported or opened.
    pub async fn configure(&self, settings: &Settings) -> Result<()> {
        settings.check()?;
        self.change(|pages| {
            pages.settings = settings.clone();
            pages.tabs.values().for_each(|tab| self.emulate(pages, tab.session()));
            settings.viewport.inspect(|_| self.fit_all(pages));
        });
        let Some(proxy) = &settings.proxy else { return Ok(()) };
        proxy.password.iter().for_each(|password| self.0.secrets.lock().add(password));
        // A proxy belongs to a context, and its challenges are seen only for requests that are paused.
        let paused = if proxy.username.is_some() { json!({}) } else { json!({ "resourceType": "Document" }) };
        let (first, options) = (self.context(), json!({ "proxyServer": proxy.address()? }));
        within(START, "the browser did not take its proxy", self.open_context(options, paused)).await?;
        self.0.devtools.tell(ROOT, "Target.disposeBrowserContext", json!({ "browserContextId": first }));
        Ok(())
    }

    async fn open_context(&self, options: Value, paused: Value) -> Result<()> {
        let made = self.ask_root("Target.createBrowserContext", options).await?;
        let context = format!("{:.64}", text(&made["browserContextId"]));
        self.change(|pages| {
            (pages.context, pages.tabs, pages.last_tab) = (context.clone(), <_>::default(), 0)
        });
        self.ask_root("Fetch.enable", json!({ "patterns": [paused], "handleAuthRequests": true })).await?;
        let downloads = json!({
            "behavior": "allowAndName", "browserContextId": context, "downloadPath": self.download_folder(), "eventsEnabled": true,
        });
        self.ask_root("Browser.setDownloadBehavior", downloads).await?;
        // What a page's own button has copied must not be read back.
        let clipboard = json!({ "permission": { "name": "clipboard-read" }, "setting": "denied", "browserContextId": context });
        self.ask_root("Browser.setPermission", clipboard).await?;
        self.open_tab().await?;
        self.open_hidden_tab().await
    }

    /// It becomes the current one.
    pub(crate) async fn open_tab(&self) -> Result<()> {
        if self.0.pages.borrow().tabs.len() >= MAX_TABS {
            return Err(Error::conflict(format_args!("{MAX_TABS} tabs are open")).hint("close some"));
        }
        let blank = json!({ "url": "about:blank", "browserContextId": self.context() });
        let made = self.ask_root("Target.createTarget", blank).await?;
        let target = text(&made["targetId"]);
        self.until(|pages| pages.number_of(|tab| tab.document(target).is_some())).await.map(drop)
    }

    /// Ends when the browser does. Every command has then failed.
    pub async fn closed(&self) {
        self.0.devtools.ended.cancelled().await;
    }

    pub fn close(&self) {
        self.0.devtools.ended.cancel();
    }

    /// Changes whenever a page is loaded or is given input, so there may be something new to save.
    pub fn activity(&self) -> watch::Receiver<()> {
        self.0.activity.subscribe()
    }

    /// Those that a tab has been on.
    pub fn visited(&self) -> Vec<Site> {
        self.0.pages.borrow().visited.keys().cloned().collect()
    }

    /// Those that a tab was on during a take-over.
    pub fn visited_by_user(&self) -> Vec<Site> {
        let pages = self.0.pages.borrow();
        pages.visited.iter().filter(|(_, by_user)| **by_user).map(|(site, _)| site.clone()).collect()
    }

    /// In the browser's own computer.
    pub(crate) fn download_folder(&self) -> String {
        format!("/tmp/roost-downloads-{}", self.context())
    }

    pub(crate) fn context(&self) -> String {
        self.0.pages.borrow().context.clone()
    }

    pub(crate) async fn ask_root(&self, method: &str, params: Value) -> Result<Value> {
        self.0.devtools.ask(ROOT, method, params).await
    }

    pub(crate) fn change<T: Default>(&self, change: impl FnOnce(&mut Pages) -> T) -> T {
        let mut outcome = T::default();
        self.0.pages.send_modify(|pages| {
            outcome = change(pages);
            self.recast(pages);
        });
        outcome
    }

    pub(crate) async fn until<T>(&self, mut test: impl FnMut(&Pages) -> Option<T>) -> Result<T> {
        let mut pages = self.0.pages.subscribe();
        loop {
            let found = test(&pages.borrow_and_update());
            if let Some(found) = found {
                return Ok(found);
            }
            self.0.devtools.ended.run_until_cancelled(pages.changed()).await.ok_or_else(ended)??;
        }
    }
}

pub async fn within<T>(time: Duration, what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::failed(format_args!("{what} within {} s", time.as_secs_f32()));
    tokio::time::timeout(time, work).await.map_err(late)?
}
