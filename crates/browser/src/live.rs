//! Watching the browser. This is for the user, so nothing is hidden.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::Stream;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::devtools::text;
use crate::pages::Pages;
use crate::{Browser, Dialog};

/// The browser sends a few pictures ahead, and then one for each that is acknowledged.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Clone, Debug)]
pub enum Sight {
    Picture(Picture),
    Status(Status),
}

#[derive(Clone, Debug)]
pub struct Picture {
    pub jpeg: Bytes,
    /// Of the page, in CSS pixels.
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[schemars(rename = "BrowserStatus")]
pub struct Status {
    pub url: String,
    pub title: String,
    pub tabs: Vec<TabStatus>,
    pub dialog: Option<Dialog>,
    /// The options of the list that has the focus, whose pop-up no picture shows.
    pub choices: Option<Vec<String>>,
    pub is_taken_over: bool,
    pub width: u32,
    pub height: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct TabStatus {
    pub id: u32,
    pub url: String,
    pub title: String,
    pub is_current: bool,
}

struct Watcher(Browser);

impl Drop for Watcher {
    fn drop(&mut self) {
        self.0.change(|pages| pages.watchers -= 1);
    }
}

impl Status {
    fn of(pages: &Pages) -> Self {
        let tabs = pages.tabs.iter().map(|(id, tab)| TabStatus {
            id: *id,
            url: tab.url().to_owned(),
            title: tab.title.clone(),
            is_current: *id == pages.current,
        });
        let (tab, size) = (pages.tab().ok(), pages.viewport());
        Self {
            url: tab.map(|tab| tab.url().to_owned()).unwrap_or_default(),
            title: tab.map(|tab| tab.title.clone()).unwrap_or_default(),
            tabs: tabs.collect(),
            dialog: tab.and_then(|tab| tab.dialog.clone()),
            choices: pages.choices.clone(),
            is_taken_over: pages.is_taken_over,
            width: size.width,
            height: size.height,
        }
    }
}

impl Browser {
    pub fn status(&self) -> Status {
        Status::of(&self.0.pages.borrow())
    }

    /// The status first. A slow reader gets only the newest picture. It ends when the browser does.
    pub fn watch(&self) -> impl Stream<Item = Sight> + Send + use<> {
        self.change(|pages| pages.watchers += 1);
        let (watcher, mut pictures) = (Watcher(self.clone()), self.0.picture.subscribe());
        pictures.mark_changed();
        async_stream::stream! {
            let (watcher, mut last) = (watcher, None);
            loop {
                let news = |pages: &Pages| Some(Status::of(pages)).filter(|status| Some(status) != last.as_ref());
                let sight = tokio::select! {
                    biased;
                    status = watcher.0.until(news) => match status {
                        Ok(status) => Some(Sight::Status(status)),
                        Err(_) => break,
                    },
                    _ = pictures.changed() => pictures.borrow_and_update().clone().map(Sight::Picture),
                };
                if let Some(Sight::Status(status)) = &sight {
                    last = Some(status.clone());
                }
                if let Some(sight) = sight {
                    yield sight;
                }
            }
        }
    }

    /// Only the current tab sends pictures, and only while someone watches.
    pub(crate) fn recast(&self, pages: &mut Pages) {
        let wanted =
            pages.tabs.get(&pages.current).filter(|_| pages.watchers > 0).map(|tab| tab.session().to_owned());
        if wanted == pages.casting {
            return;
        }
        if let Some(session) = &pages.casting {
            self.0.devtools.tell(session, "Page.stopScreencast", json!({}));
        }
        self.0.picture.send_replace(None);
        if let Some(session) = &wanted {
            self.0.devtools.tell(session, "Page.bringToFront", json!({}));
            self.0.devtools.tell(session, "Page.startScreencast", json!({ "format": "jpeg", "quality": 60 }));
        }
        pages.casting = wanted;
    }

    pub(crate) fn show_picture(&self, session: String, params: &Value) {
        let pages = self.0.pages.borrow();
        let jpeg = BASE64_STANDARD.decode(text(&params["data"])).ok();
        let Some(jpeg) = jpeg.filter(|_| pages.casting.as_ref() == Some(&session)) else { return };
        let side = |name: &str| params["metadata"][name].as_f64().unwrap_or_default() as u32;
        self.0.picture.send_replace(Some(Picture {
            jpeg: jpeg.into(),
            width: side("deviceWidth"),
            height: side("deviceHeight"),
        }));
        let (devtools, taken) =
            (self.0.devtools.clone(), json!({ "sessionId": params["sessionId"].as_i64() }));
        tokio::spawn(async move {
            tokio::time::sleep(PAUSE).await;
            devtools.tell(&session, "Page.screencastFrameAck", taken);
        });
    }
}
