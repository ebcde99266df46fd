//! Loading and saving [`State`].
//!
//! An origin's storage takes a process to load, so that is put off until the origin is first visited.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use roost_vault::Site;
use roost_wire::{Error, Result};
use serde_json::{Value, json};
use url::Url;

use crate::browser::within;
use crate::devtools::{ROOT, ended, text};
use crate::hidden::EMPTY_PATH;
use crate::logs::Logs;
use crate::pages::{Frame, Tab};
use crate::state::{Cookie, has_origin};
use crate::{Browser, State};

const MAX_ORIGIN: usize = 16 << 20;
const MAX_ALL: usize = 64 << 20;
const MAX_ORIGINS: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Storage {
    /// Held while the hidden tab is in use.
    pub using: tokio::sync::Mutex<()>,
    /// Its session.
    pub hidden: Mutex<String>,
    origins: Mutex<BTreeMap<String, Origin>>,
}

#[derive(Default)]
struct Origin {
    /// As last imported or read.
    saved: String,
    /// The browser has yet to be given that.
    is_due: bool,
}

impl Storage {
    pub fn note_visit(&self, url: &Url) {
        let mut origins = self.origins.lock();
        if Site::of(url).is_some() && origins.len() < MAX_ORIGINS {
            origins.entry(url.origin().ascii_serialization()).or_default();
        }
    }

    fn is_due(&self, origin: &str) -> bool {
        self.origins.lock().get(origin).is_some_and(|origin| origin.is_due)
    }
}

impl Browser {
    /// It may be called again, for more sites.
    pub async fn import(&self, state: State) -> Result<()> {
        let due = state.origins.into_iter().map(|(origin, saved)| (origin, Origin { saved, is_due: true }));
        self.0.storage.origins.lock().extend(due);
        self.0.secrets.lock().add_cookies(&state.cookies);
        let set = |cookies: &[Cookie]| {
            let params = json!({ "cookies": cookies, "browserContextId": self.context() });
            self.0.devtools.ask(ROOT, "Storage.setCookies", params)
        };
        let import = async {
            // One that this version of Chromium refuses must not cost the others.
            if !state.cookies.is_empty() && set(&state.cookies).await.is_err() {
                for some in state.cookies.chunks(100) {
                    join_all(some.chunks(1).map(&set)).await;
                }
            }
            if self.0.devtools.ended.is_cancelled() { Err(ended()) } else { Ok(()) }
        };
        within(PATIENCE, "the browser did not take its cookies", import).await
    }

    /// An origin that cannot be read now, as while its page hangs, is given as it last was.
    pub async fn export(&self, sites: &[Site]) -> Result<State> {
        let _using = self.0.storage.using.lock().await;
        let is_live = |(name, origin): &(&String, &Origin)| !origin.is_due && has_origin(sites, name);
        let live: Vec<_> =
            self.0.storage.origins.lock().iter().filter(is_live).map(|(name, _)| name.clone()).collect();
        // A dialog stops its whole process.
        let is_blocked = self.0.pages.borrow().tabs.values().any(|tab| tab.dialog.is_some());
        for name in live.iter().filter(|_| !is_blocked) {
            let held =
                |(other, origin): (&String, &Origin)| if other == name { 0 } else { origin.saved.len() };
            let room =
                MAX_ALL.saturating_sub(self.0.storage.origins.lock().iter().map(held).sum()).min(MAX_ORIGIN);
            let read = async {
                let blob = self.on_origin(name, &format!("stored.read({room})")).await?;
                Ok(String::from_utf8(self.read_blob(&blob, room).await?)?)
            };
            match within(PATIENCE, "it did not answer", read).await {
                Ok(saved) => {
                    drop(self.0.storage.origins.lock().insert(name.clone(), Origin { saved, is_due: false }))
                }
                Err(error) => tracing::warn!("cannot save the storage of {name}: {error}"),
            }
        }
        let mut cookies = within(PATIENCE, "the browser did not give its cookies", self.cookies()).await?;
        cookies.retain(|cookie| cookie.is_of(sites));
        cookies.sort_by(|a, b| (&a.domain, &a.name, &a.path).cmp(&(&b.domain, &b.name, &b.path)));
        let origins = self.0.storage.origins.lock();
        let kept =
            origins.iter().filter(|(name, origin)| !origin.saved.is_empty() && has_origin(sites, name));
        Ok(State {
            cookies,
            origins: kept.map(|(name, origin)| (name.clone(), origin.saved.clone())).collect(),
        })
    }

    /// The last export. It first dismisses dialogs and stops scripts, which could hold it up.
    pub async fn finish(&self, sites: &[Site]) -> Result<State> {
        self.change(|pages| {
            for tab in pages.tabs.values_mut() {
                for session in &tab.sessions {
                    self.0.devtools.tell(
                        session,
                        "Emulation.setScriptExecutionDisabled",
                        json!({ "value": true }),
                    );
                    self.0.devtools.tell(session, "Runtime.terminateExecution", json!({}));
                }
                if tab.dialog.take().is_some() {
                    self.0.devtools.tell(
                        tab.session(),
                        "Page.handleJavaScriptDialog",
                        json!({ "accept": false }),
                    );
                }
            }
        });
        self.export(sites).await
    }

    /// Afterwards nothing is signed in to these sites, and no frame shows them.
    pub async fn forget(&self, sites: &[Site]) -> Result<()> {
        let forget = async {
            let is_theirs = |frame: &Frame| has_origin(sites, &frame.url);
            for tab in self.0.pages.borrow().tabs.values() {
                if tab.dialog.is_some() {
                    self.0.devtools.tell(
                        tab.session(),
                        "Page.handleJavaScriptDialog",
                        json!({ "accept": false }),
                    );
                }
                for (id, frame) in tab.frames.iter().filter(|(_, frame)| is_theirs(frame)) {
                    let session = frame.document.as_ref().map_or(tab.session(), |document| &document.session);
                    self.0.devtools.tell(
                        session,
                        "Page.navigate",
                        json!({ "url": "about:blank", "frameId": id }),
                    );
                }
            }
            let stays = |tab: &Tab| tab.frames.values().any(is_theirs);
            self.until(|pages| (!pages.tabs.values().any(stays)).then_some(())).await?;
            self.change(|pages| pages.tabs.values_mut().for_each(|tab| tab.logs = Logs::default()));
            let _using = self.0.storage.using.lock().await;
            let origins: Vec<_> =
                self.0.storage.origins.lock().extract_if(.., |name, _| has_origin(sites, name)).collect();
            for (origin, _) in origins {
                self.ask_hidden(
                    "Storage.clearDataForOrigin",
                    json!({ "origin": origin, "storageTypes": "all" }),
                )
                .await?;
            }
            let mut cookies = self.cookies().await?;
            cookies.retain(|cookie| cookie.is_of(sites));
            cookies.iter_mut().for_each(|cookie| cookie.expires = 1.0);
            self.ask_root(
                "Storage.setCookies",
                json!({ "cookies": cookies, "browserContextId": self.context() }),
            )
            .await
        };
        within(PATIENCE, "the browser did not forget those sites", forget).await.map(drop)
    }

    pub(crate) async fn cookies(&self) -> Result<Vec<Cookie>> {
        let mut all =
            self.ask_root("Storage.getCookies", json!({ "browserContextId": self.context() })).await?;
        let cookies = all.get_mut("cookies").map(Value::take).unwrap_or_default();
        serde_json::from_value(cookies).map_err(|_| Error::failed("the browser's cookies cannot be read"))
    }

    /// Lets a request go on, once its origin has its storage.
    pub(crate) fn intercept(&self, params: &Value) {
        let (id, url) = (params["requestId"].clone(), Url::parse(text(&params["request"]["url"])).ok());
        if url.as_ref().is_some_and(|url| url.path() == EMPTY_PATH) {
            return self.serve_empty_page(&id);
        }
        let browser = self.clone();
        let go_on =
            move || browser.0.devtools.tell(ROOT, "Fetch.continueRequest", json!({ "requestId": id }));
        let origin = url
            .filter(|_| params["resourceType"] == "Document")
            .map(|url| url.origin().ascii_serialization());
        let Some(origin) = origin.filter(|origin| self.0.storage.is_due(origin)) else { return go_on() };
        let browser = self.clone();
        tokio::spawn(async move {
            if let Err(error) = within(PATIENCE, "it did not answer", browser.load(&origin)).await {
                tracing::warn!("cannot load the storage of {origin}: {error}");
            }
            go_on();
        });
    }

    async fn load(&self, name: &str) -> Result<()> {
        let _using = self.0.storage.using.lock().await;
        let saved = self.0.storage.origins.lock().get(name).filter(|it| it.is_due).map(|it| it.saved.clone());
        if let Some(saved) = saved {
            self.on_origin(name, &format!("stored.write({})", Value::from(saved))).await?;
            self.0.storage.origins.lock().entry(name.to_owned()).or_default().is_due = false;
        }
        Ok(())
    }
}
