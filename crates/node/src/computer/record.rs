//! What is stored about a computer, in `computer.json`.

use std::collections::BTreeMap;

use roost_api::computer::{Backend, Spec};
use roost_api::image::Stack;
use roost_api::node::Named;
use roost_wire::guest::Defaults;
use roost_wire::{Error, Result};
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
    /// A builder's record is never stored, so a restart removes it.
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
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = folder.record();
        match files::load::<Versioned>(&path)?.format {
            FORMAT => files::load(&path),
            newer => Err(Error::failed(format_args!(
                "{} has format {newer}, and this roost reads {FORMAT}",
                path.display()
            ))
            .hint("run the newer roost that wrote it")),
        }
    }
}
