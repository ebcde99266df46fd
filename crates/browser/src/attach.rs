//! Setting up each tab and frame before it runs.

use serde_json::{Value, json};

use crate::Browser;
use crate::devtools::{ROOT, text};
use crate::logs::bounded;
use crate::pages::{Loading, MAX_FRAMES, MAX_TABS, Pages, Tab};

pub const WORLD: &str = "roost";

macro_rules! blocks {
    ($($name:literal),*) => { concat!($("{\n", include_str!(concat!("script/", $name, ".js")), "}\n"),*) };
}

/// A document that is there already may be given it twice.
const SCRIPT: &str = concat!(
    "'use strict'; if (!Object.hasOwn(globalThis, 'roost')) {",
    blocks!("core", "sealing", "names", "kinds", "outline", "aiming", "writing", "context"),
    "}"
);

pub fn auto_attach() -> Value {
    json!({ "autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true })
}

impl Browser {
    pub(crate) fn attach(&self, pages: &mut Pages, outer: &str, params: &Value) {
        let (session, info) = (bounded(text(&params["sessionId"])), &params["targetInfo"]);
        let target = bounded(text(&info["targetId"]));
        let is_ours = info["browserContextId"] == pages.context;
        match text(&info["type"]) {
            "page" if is_ours && pages.tabs.len() >= MAX_TABS => {
                pages.popups[1] += 1;
                self.0.devtools.tell(ROOT, "Target.closeTarget", json!({ "targetId": target }));
            }
            "page" if is_ours => {
                let opener = pages.number_of(|tab| info["openerId"] == tab.target);
                let mut tab =
                    Tab { target: target.clone(), sessions: vec![session.clone()], opener, ..Tab::default() };
                if let Some(frame) = tab.frame(&target) {
                    frame.url = "about:blank".into();
                    frame.loading = if opener.is_some() { Loading::Asked } else { Loading::Done };
                }
                // Its opener can write into it, or put a secret in its address.
                tab.holds_secret =
                    opener.and_then(|opener| pages.tabs.get(&opener)).is_some_and(|tab| tab.holds_secret);
                pages.last_tab += 1;
                pages.popups[1] += 1;
                // A page in the background does not get to choose what the next command acts on.
                if opener.is_none_or(|opener| opener == pages.current) {
                    pages.current = pages.last_tab;
                }
                pages.tabs.insert(pages.last_tab, tab);
                self.set_up(pages, &session);
                self.fit(pages, &session);
            }
            "iframe" => {
                let is_its = |tab: &&mut Tab| {
                    tab.sessions.len() < MAX_FRAMES && tab.sessions.iter().any(|own| own == outer)
                };
                if let Some(tab) = pages.tabs.values_mut().find(is_its) {
                    tab.sessions.push(session.clone());
                    if let (Some(frame), Some(parent)) = (tab.frame(&target), info["parentFrameId"].as_str())
                    {
                        frame.parent = Some(bounded(parent));
                    }
                    self.set_up(pages, &session);
                }
            }
            _ => {}
        }
        self.0.devtools.tell(&session, "Runtime.runIfWaitingForDebugger", json!({}));
    }

    pub(crate) fn detach(&self, pages: &mut Pages, session: &str) {
        self.0.devtools.abandon(session);
        let closed = pages.number_of(|tab| tab.session() == session);
        if let Some(tab) = closed.and_then(|number| pages.tabs.remove(&number)) {
            tab.sessions.iter().for_each(|session| self.0.devtools.abandon(session));
            if closed == Some(pages.current) {
                let opener = tab.opener.filter(|opener| pages.tabs.contains_key(opener));
                pages.current = opener.or(pages.tabs.keys().last().copied()).unwrap_or_default();
            }
        }
        for tab in pages.tabs.values_mut() {
            tab.sessions.retain(|own| own != session);
            tab.forget_documents(|document| document.session == session);
        }
    }

    /// A session carries its commands out in order, so none of these needs waiting for.
    fn set_up(&self, pages: &Pages, session: &str) {
        let script = json!({ "source": SCRIPT, "worldName": WORLD, "runImmediately": true });
        let commands = [
            ("Page.enable", json!({})),
            ("Page.setLifecycleEventsEnabled", json!({ "enabled": true })),
            ("Runtime.enable", json!({})),
            ("Runtime.addBinding", json!({ "name": "roostTyped", "executionContextName": WORLD })),
            ("Page.addScriptToEvaluateOnNewDocument", script),
            (
                "Network.enable",
                json!({ "maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1 }),
            ),
            ("Page.setInterceptFileChooserDialog", json!({ "enabled": true })),
            ("Emulation.setFocusEmulationEnabled", json!({ "enabled": true })),
            ("Target.setAutoAttach", auto_attach()),
        ];
        commands.into_iter().for_each(|(method, params)| self.0.devtools.tell(session, method, params));
        self.emulate(pages, session);
    }

    pub(crate) fn emulate(&self, pages: &Pages, session: &str) {
        let (settings, tell) =
            (&pages.settings, |method, params| self.0.devtools.tell(session, method, params));
        let mut identity = json!({ "userAgent": settings.user_agent.as_ref().unwrap_or(&pages.user_agent) });
        if let Some(locale) = &settings.locale {
            identity["acceptLanguage"] = locale.as_str().into();
            tell("Emulation.setLocaleOverride", json!({ "locale": locale }));
        }
        tell("Emulation.setUserAgentOverride", identity);
        if let Some(zone) = &settings.zone {
            tell("Emulation.setTimezoneOverride", json!({ "timezoneId": zone }));
        }
    }

    pub(crate) fn fit(&self, pages: &Pages, session: &str) {
        let size = pages.viewport();
        let metrics =
            json!({ "width": size.width, "height": size.height, "deviceScaleFactor": 1, "mobile": false });
        self.0.devtools.tell(session, "Emulation.setDeviceMetricsOverride", metrics);
    }

    pub(crate) fn fit_all(&self, pages: &Pages) {
        pages.tabs.values().for_each(|tab| self.fit(pages, tab.session()));
    }
}
