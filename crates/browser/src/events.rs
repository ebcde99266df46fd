//! The events of the browser as a whole.

use roost_vault::Site;
use roost_wire::Error;
use serde_json::{Value, json};
use url::Url;

use crate::Browser;
use crate::devtools::{Message, ROOT, text};
use crate::logs::bounded;
use crate::pages::{Download, Pages};

pub const MAX_FILE: usize = 32 << 20;
const MAX_DOWNLOADS: usize = 20;
const MAX_VISITED: usize = 10_000;

impl Browser {
    pub(crate) fn handle(&self, Message { session, method, params, .. }: Message) {
        match &*method {
            "Fetch.requestPaused" => self.intercept(&params),
            "Page.screencastFrame" => self.show_picture(session, &params),
            "Runtime.bindingCalled" => {
                let (field, value) = text(&params["payload"]).split_once(' ').unwrap_or_default();
                self.0
                    .secrets
                    .lock()
                    .add_typed(format!("{session:.64} {} {field:.20}", params["executionContextId"]), value);
            }
            _ => self.change(|pages| self.apply(pages, &session, &method, params)),
        }
    }

    fn apply(&self, pages: &mut Pages, session: &str, method: &str, params: Value) {
        match method {
            "Target.attachedToTarget" => self.attach(pages, session, &params),
            "Target.detachedFromTarget" => self.detach(pages, text(&params["sessionId"])),
            "Target.targetInfoChanged" => {
                let info = &params["targetInfo"];
                if let Some(tab) = pages.tabs.values_mut().find(|tab| info["targetId"] == tab.target) {
                    tab.title = bounded(text(&info["title"]));
                }
            }
            "Inspector.targetCrashed" => self.0.devtools.abandon(session),
            "Fetch.authRequired" => self.log_in_to_proxy(pages, &params),
            "Browser.downloadWillBegin" | "Browser.downloadProgress" => self.download_event(pages, &params),
            "Page.windowOpen" => pages.popups[0] = pages.popups[1] + 1,
            "Page.javascriptDialogOpening" if params["type"] == "beforeunload" => {
                self.0.devtools.tell(session, "Page.handleJavaScriptDialog", json!({ "accept": true }));
            }
            _ => {}
        }
        let Some(number) = pages.number_of(|tab| tab.sessions.iter().any(|own| own == session)) else {
            return;
        };
        if method == "Page.frameNavigated" {
            self.note_visit(pages, &params["frame"]);
        }
        if let Some(tab) = pages.tabs.get_mut(&number) {
            tab.apply(number, session, method, params);
        }
    }

    fn note_visit(&self, pages: &mut Pages, frame: &Value) {
        let Ok(url) = Url::parse(text(&frame["url"])) else { return };
        self.0.storage.note_visit(&url);
        self.0.activity.send_replace(());
        if let Some(site) =
            Site::of(&url).filter(|_| frame["parentId"].is_null() && pages.visited.len() < MAX_VISITED)
        {
            *pages.visited.entry(site).or_default() |= pages.is_taken_over;
        }
    }

    fn log_in_to_proxy(&self, pages: &mut Pages, params: &Value) {
        if pages.logged_in.len() > 1000 {
            pages.logged_in.clear();
        }
        // A second challenge means that the login is wrong.
        let is_first = pages.logged_in.insert(bounded(text(&params["requestId"])));
        let answer = match &pages.settings.proxy {
            Some(proxy) if is_first && params["authChallenge"]["source"] == "Proxy" => json!({
                "response": "ProvideCredentials",
                "username": proxy.username.as_deref().unwrap_or_default(),
                "password": proxy.password.as_deref().unwrap_or_default(),
            }),
            _ => json!({ "response": "CancelAuth" }),
        };
        let params = json!({ "requestId": params["requestId"], "authChallengeResponse": answer });
        self.0.devtools.tell(ROOT, "Fetch.continueWithAuth", params);
    }

    fn download_event(&self, pages: &mut Pages, params: &Value) {
        let id = text(&params["guid"]);
        // It becomes part of a path.
        if id.len() > 64 || !id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
            return;
        }
        if let Some(name) = params["suggestedFilename"].as_str() {
            let name = Some(roost_wire::text::bare_name(name)).filter(|name| (1..=255).contains(&name.len()));
            pages.last_download += 1;
            let (number, name) = (pages.last_download, name.unwrap_or("download".into()));
            pages.downloads.push_back(Download { number, id: id.to_owned(), name, outcome: None });
            if pages.downloads.len() > MAX_DOWNLOADS {
                pages.downloads.pop_front();
            }
        } else if let Some(download) =
            pages.downloads.iter_mut().find(|one| one.id == id && one.outcome.is_none())
        {
            if ["totalBytes", "receivedBytes"]
                .iter()
                .any(|size| params[size].as_f64() > Some(MAX_FILE as f64))
            {
                download.outcome =
                    Some(Err(Error::invalid(format_args!("it is over {} MiB", MAX_FILE >> 20))));
                let params = json!({ "guid": id, "browserContextId": pages.context });
                self.0.devtools.tell(ROOT, "Browser.cancelDownload", params);
            } else if params["state"] == "completed" {
                download.outcome = Some(Ok(()));
            } else if params["state"] == "canceled" {
                download.outcome = Some(Err(Error::failed("it was broken off")));
            }
        }
    }
}
