//! The events of one tab.

use roost_vault::Site;
use serde_json::Value;
use url::Url;

use crate::attach::WORLD;
use crate::devtools::text;
use crate::logs::bounded;
use crate::pages::{Dialog, Document, Loading, Tab};

impl Tab {
    pub fn apply(&mut self, number: u32, session: &str, method: &str, mut params: Value) {
        match method {
            "Runtime.executionContextCreated" if params["context"]["name"] == WORLD => {
                let context = &params["context"];
                let id = bounded(text(&context["auxData"]["frameId"]));
                let Some(frame) = self.frame(&id) else { return };
                frame.document = Some(Document {
                    tab: number,
                    frame: id,
                    session: session.to_owned(),
                    context: context["id"].as_i64().unwrap_or_default(),
                    id: bounded(text(&context["uniqueId"])),
                    origin: Url::parse(&bounded(text(&context["origin"])))
                        .ok()
                        .filter(|url| Site::of(url).is_some()),
                    letters: None,
                });
            }
            "Runtime.executionContextDestroyed" => {
                self.forget_documents(|document| params["executionContextUniqueId"] == document.id);
            }
            "Runtime.executionContextsCleared" => {
                self.forget_documents(|document| document.session == session)
            }
            "Inspector.targetCrashed" => {
                self.forget_documents(|document| document.session == session);
                self.is_crashed |= self.session() == session;
            }
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" if !self.holds_secret => {
                self.logs.console_event(&params);
            }
            "Network.requestWillBeSent"
            | "Network.responseReceived"
            | "Network.loadingFinished"
            | "Network.loadingFailed" => {
                let verb = params["request"]["method"].as_str();
                if let Some(verb) =
                    verb.filter(|_| params["type"] == "Document" && params["frameId"] == self.target)
                {
                    self.is_posting = verb != "GET";
                }
                self.logs.network_event(method, &params);
            }
            "Page.javascriptDialogOpening" if params["type"] != "beforeunload" => {
                let [kind, message, url] =
                    ["type", "message", "url"].map(|name| bounded(text(&params[name])));
                self.dialog = Some(Dialog { kind, message, url });
            }
            "Page.javascriptDialogClosed" => self.dialog = None,
            "Page.fileChooserOpened" => {
                self.chooser =
                    Some((bounded(text(&params["frameId"])), params["backendNodeId"].as_i64().into()));
            }
            "Input.dragIntercepted" => self.dragged = params.get_mut("data").map(Value::take),
            "Page.frameNavigated" => self.navigated(&params["frame"]),
            // One that is swapped goes on in another process.
            "Page.frameDetached" if params["reason"] != "swap" => {
                self.remove_children(text(&params["frameId"]));
                self.frames.remove(text(&params["frameId"]));
            }
            "Page.frameAttached" => {
                if let Some(frame) = self.frame(&bounded(text(&params["frameId"]))) {
                    frame.parent = Some(bounded(text(&params["parentFrameId"])));
                }
            }
            _ => self.loading_event(method, &params),
        }
    }

    fn navigated(&mut self, said: &Value) {
        let id = bounded(text(&said["id"]));
        let url = said["unreachableUrl"].as_str().unwrap_or(text(&said["url"]));
        self.remove_children(&id);
        if id == self.target {
            if std::mem::take(&mut self.holds_secret) && url.contains('?') {
                self.veiled.insert(bounded(url));
            }
            (self.was_posted, self.approved) = (self.is_posting, None);
            (self.holds_card, self.is_crashed, self.chooser, self.dialog) = (false, false, None, None);
            self.logs.requests.iter_mut().for_each(|request| request.is_open = false);
        }
        if let Some(frame) = self.frame(&id) {
            frame.url = bounded(&format!("{url}{}", text(&said["urlFragment"])));
            frame.loading = Loading::Parsing;
        }
    }

    fn loading_event(&mut self, method: &str, params: &Value) {
        let Some(frame) = self.frames.get_mut(text(&params["frameId"])) else { return };
        let is_here = params["disposition"] == "currentTab" && text(&params["url"]).starts_with("http");
        frame.loading = match (method, text(&params["name"]), frame.loading) {
            ("Page.frameRequestedNavigation", ..) if is_here => Loading::Asked,
            ("Page.frameStartedNavigating", ..) => Loading::Fetching,
            ("Page.lifecycleEvent", "DOMContentLoaded", Loading::Parsing) => Loading::Finishing,
            ("Page.lifecycleEvent", "load", Loading::Finishing) => Loading::Done,
            // The page that is being left may stop just then.
            ("Page.frameStoppedLoading", _, now) if now != Loading::Asked => Loading::Done,
            ("Page.navigatedWithinDocument", _, now) => {
                frame.url = bounded(text(&params["url"]));
                if now == Loading::Asked && params["navigationType"] != "historyApi" {
                    Loading::Done
                } else {
                    now
                }
            }
            (.., now) => now,
        };
    }
}
