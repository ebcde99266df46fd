//! What is known of the browser's tabs, frames and documents.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use roost_tools::Effect;
use roost_vault::Site;
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use url::Url;

use crate::logs::Logs;
use crate::{Settings, Viewport};

pub const MAX_TABS: usize = 30;
/// Chromium's own limit for a page.
pub const MAX_FRAMES: usize = 1000;

#[derive(Default)]
pub struct Pages {
    /// The browser context, which keeps everything in memory and holds the proxy.
    pub context: String,
    pub settings: Settings,
    pub user_agent: String,
    /// What the agent has asked for, and what the user has during a take-over.
    pub resized: [Option<Viewport>; 2],
    pub tabs: BTreeMap<u32, Tab>,
    pub current: u32,
    pub last_tab: u32,
    /// How many documents have been given letters.
    pub lettered: u32,
    /// How many windows pages have asked for, and how many of them have come.
    pub popups: [u32; 2],
    pub downloads: VecDeque<Download>,
    pub last_download: u32,
    /// Each site, and whether the user was on it.
    pub visited: BTreeMap<Site, bool>,
    pub is_taken_over: bool,
    /// The user's finger is down.
    pub is_pressed: bool,
    /// Those of the list that the user has tapped.
    pub choices: Option<Vec<String>>,
    pub watchers: usize,
    /// The session that sends pictures.
    pub casting: Option<String>,
    /// Requests that have been given the proxy's login.
    pub logged_in: BTreeSet<String>,
}

#[derive(Default)]
pub struct Tab {
    /// It is also the id of the main frame.
    pub target: String,
    /// Its own, and then those of frames in other processes.
    pub sessions: Vec<String>,
    pub opener: Option<u32>,
    pub title: String,
    pub frames: HashMap<String, Frame>,
    pub dialog: Option<Dialog>,
    /// What the user approved of the last step, which may have opened a dialog.
    pub approved: Option<Effect>,
    /// The frame and node of a file field that waits for files.
    pub chooser: Option<(String, Value)>,
    pub dragged: Option<Value>,
    pub logs: Logs,
    /// Since its page was loaded, a secret has been put in one of its frames.
    pub holds_secret: bool,
    pub holds_card: bool,
    /// Addresses that it went to from a page that held one, which a form may have put in their queries.
    pub veiled: BTreeSet<String>,
    /// Its page is the answer to a form, which reloading sends again.
    pub was_posted: bool,
    /// The same of the page that is on its way.
    pub is_posting: bool,
    pub is_crashed: bool,
    /// The last whole snapshot, and the id of its document.
    pub seen: Option<(String, String)>,
}

#[derive(Default)]
pub struct Frame {
    pub parent: Option<String>,
    pub url: String,
    pub loading: Loading,
    pub document: Option<Document>,
    /// The parent's script knows which element holds it.
    pub is_adopted: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Loading {
    #[default]
    Done,
    /// The page has asked to leave, and the browser has yet to agree.
    Asked,
    Fetching,
    Parsing,
    /// Only pictures and the like are missing.
    Finishing,
}

/// Our script's world in one document.
#[derive(Clone)]
pub struct Document {
    pub tab: u32,
    pub frame: String,
    pub session: String,
    pub context: i64,
    /// Unlike `context`, never used again, so a command cannot reach a later document.
    pub id: String,
    pub origin: Option<Url>,
    /// What its references start with, once it has any.
    pub letters: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Dialog {
    /// `alert`, `confirm` or `prompt`.
    pub kind: String,
    pub message: String,
    #[serde(skip)]
    pub(crate) url: String,
}

#[derive(Clone)]
pub struct Download {
    pub number: u32,
    pub id: String,
    pub name: String,
    /// Once it has ended: whether it is whole.
    pub outcome: Option<Result<()>>,
}

impl Pages {
    pub fn tab(&self) -> Result<&Tab> {
        self.tabs.get(&self.current).ok_or_else(|| Error::conflict("no tab is open").hint("use `navigate`"))
    }

    pub fn number_of(&self, test: impl Fn(&Tab) -> bool) -> Option<u32> {
        self.tabs.iter().find(|(_, tab)| test(tab)).map(|(number, _)| *number)
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.tabs.values().flat_map(Tab::documents)
    }

    pub fn viewport(&self) -> Viewport {
        self.resized[1].or(self.resized[0]).or(self.settings.viewport).unwrap_or_default()
    }

    /// No two documents get the same, so a reference from an earlier page never names something else.
    pub fn letters_for(&mut self, document: &Document) -> Option<String> {
        let frame = self.tabs.get_mut(&document.tab)?.frames.get_mut(&document.frame)?;
        let known = frame.document.as_mut().filter(|known| known.id == document.id)?;
        let letters = known.letters.get_or_insert_with(|| {
            self.lettered += 1;
            let places = std::iter::successors(Some(self.lettered - 1), |rest| (rest / 26).checked_sub(1));
            places.map(|place| char::from(b'a' + (place % 26) as u8)).collect()
        });
        Some(letters.clone())
    }
}

impl Tab {
    pub fn session(&self) -> &str {
        self.sessions.first().map_or("", String::as_str)
    }

    pub fn url(&self) -> &str {
        self.frames.get(&self.target).map_or("", |frame| &frame.url)
    }

    fn is_veiled(&self) -> bool {
        self.url().split('#').next().is_some_and(|url| self.veiled.contains(url))
    }

    /// For the agent.
    pub fn shown_url(&self) -> String {
        if self.is_veiled() { crate::logs::without_values(self.url()) } else { self.url().to_owned() }
    }

    /// For the agent. That of a page without one is its address.
    pub fn shown_title(&self) -> &str {
        if self.is_veiled() || self.holds_secret { "" } else { &self.title }
    }

    pub fn document(&self, frame: &str) -> Option<&Document> {
        self.frames.get(frame)?.document.as_ref()
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.frames.values().filter_map(|frame| frame.document.as_ref())
    }

    pub fn frame(&mut self, id: &str) -> Option<&mut Frame> {
        let has_room = self.frames.len() <= MAX_FRAMES || self.frames.contains_key(id);
        has_room.then(|| self.frames.entry(id.to_owned()).or_default())
    }

    pub fn remove_children(&mut self, id: &str) {
        let mut gone = vec![id.to_owned()];
        while let Some(id) = gone.pop() {
            let children = self.frames.extract_if(|_, frame| frame.parent.as_ref() == Some(&id));
            gone.extend(children.map(|(child, _)| child));
        }
    }

    pub fn forget_documents(&mut self, test: impl Fn(&Document) -> bool) {
        self.frames.values_mut().for_each(|frame| drop(frame.document.take_if(|document| test(document))));
    }

    pub fn hold_secret(&mut self) {
        self.holds_secret = true;
        self.logs.console.clear();
    }
}
