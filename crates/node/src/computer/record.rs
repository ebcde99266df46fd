//! What is stored about a computer, in `computer.json`.

use std::collections::BTreeMap;

use roost_api::computer::{Backend, Spec};
use roost_api::image::Stack;
use roost_api::node::{BROWSER_IMAGE, Named};
use roost_wire::Result;
use roost_wire::guest::Defaults;
use serde::{Deserialize, Serialize};

use super::state::State;
use crate::files;
use crate::folder::Folder;
use crate::snapshot::Blueprint;

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub format: u32,
    pub id: String,
    pub name: String,
    pub backend: Backend,
    pub spec: Spec,
    pub image: Stack,
    #[serde(skip)]
    pub is_builder: bool,
    #[serde(default)]
    pub defaults: Defaults,
    pub state: State,
    pub note: Option<String>,
    /// What it last ran with. The first disk is the base, which never changes.
    pub blueprint: Option<Blueprint>,
    /// Present while its processes live, awake or asleep.
    pub boot: Option<Boot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Boot {
    pub id: String,
    /// What the guest shows the gateway. It is worthless anywhere else.
    pub token: String,
}

impl Boot {
    pub fn mint() -> Self {
        Self {
            id: roost_wire::random_hex::<8>(),
            token: format!("roost-boot-{}", roost_wire::random_hex::<20>()),
        }
    }
}

impl Record {
    /// `env` is laid over the image's.
    pub fn new(
        Named { id, name }: Named,
        backend: Backend,
        spec: Spec,
        image: Stack,
        mut env: BTreeMap<String, String>,
    ) -> Self {
        let mut defaults = image.settings.defaults.clone();
        defaults.env.append(&mut env);
        let (format, state) = (FORMAT, State::New);
        Self {
            format,
            id,
            name,
            backend,
            spec,
            image,
            is_builder: false,
            defaults,
            state,
            note: None,
            blueprint: None,
            boot: None,
        }
    }

    pub fn load(folder: &Folder) -> Result<Self> {
        files::load_format(&folder.record(), FORMAT)
    }

    /// It holds its user's cookies, so neither its memory nor its disk is ever copied.
    pub fn is_browser(&self) -> bool {
        self.image.stock == BROWSER_IMAGE
    }

    /// Its record is never stored, so a restart removes it.
    pub fn is_passing(&self) -> bool {
        self.is_builder || self.is_browser()
    }

    /// For a copy that has only the disk.
    pub fn stop(&mut self, note: String) {
        (self.state, self.boot, self.note) = (State::Stopped, None, Some(note));
    }
}
