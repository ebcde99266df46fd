//! What the server asks of a node. Each request has a stream of its own, and one reply.

pub mod fleet;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::computer::{Backend, Changes, GIB, MIB, Spec};

/// The stock image of leased browsers. Their computers hold cookies, so they are never saved or
/// copied: a sleep stops one.
pub const BROWSER_IMAGE: &str = "browser";

/// How much of a filesystem of this size is left for running computers to write to.
pub fn space_kept_free(size: u64) -> u64 {
    (size / 10).clamp(128 * MIB, 4 * GIB)
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Replies with [`Info`].
    Info,
    /// Replies with each computer, and then with none.
    List,
    /// Replies with those of these computers that exist, in order.
    Describe {
        ids: Vec<String>,
    },
    /// Replies with the computer, once it takes commands.
    Create {
        new: Named,
        image: Option<String>,
        changes: Changes,
        env: BTreeMap<String, String>,
        volumes: Vec<roost_wire::volume::Mount>,
    },
    /// Has one machine kept ready for a while, for the next create like this. Replies at once.
    Reserve {
        image: String,
        changes: Changes,
    },
    /// Replies with the copies. They are all made, or none is.
    Fork {
        id: String,
        new: Vec<Named>,
    },
    /// Replies with the computer, once the action is complete.
    Act {
        id: String,
        action: Action,
    },
    /// Replies with a [`Usage`] for each of these computers that is running.
    Usage {
        ids: Vec<String>,
    },
    /// Replies with the text of the console.
    Console {
        id: String,
    },
    /// Replies with the boot's id, and then joins the stream to one of the guest's.
    Guest {
        id: String,
        reach: Reach,
    },
    /// Replies with each id as its computer deletes itself, for as long as the stream is open.
    WatchDeletions,
    /// Goes on as [`crate::volume`] says.
    Volume(crate::volume::Request),
    Image(crate::image::Order),
    /// Replies with the harnesses that its computers boot with.
    Harnesses,
    /// Replies with the skills.
    Skills,
    /// Is followed by a folder's archive of this size. Replies with the skill.
    SetSkill {
        name: String,
        size: usize,
    },
    /// Replies with the skill.
    RemoveSkill {
        name: String,
    },
    /// Sends as data an archive of disks, volumes, images and added skills, and then replies with
    /// nothing. Without that reply the archive is not whole. Computers go on running.
    Export {
        /// The computers and volumes to put in it.
        only: std::collections::HashSet<String>,
    },
    Fleet(fleet::Order),
    /// Puts every computer to sleep and refuses all further work. The node ends when the server does.
    Down,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Named {
    pub id: String,
    pub name: String,
}

/// What a computer takes from its host. Sizes are in bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Usage {
    pub id: String,
    /// Since its machine started.
    pub cpu_ms: u64,
    pub memory: u64,
    pub cache: u64,
    pub disk: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Action {
    Show,
    Wake,
    Sleep,
    /// A sleep that waits for no command.
    Pause,
    Stop,
    Remove,
    Change(Changes),
    Checkpoint(String),
    Rollback(String),
    RemoveCheckpoint(String),
}

/// A boot lasts as long as the computer's processes do: through sleeps, but not a stop or rollback.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reach {
    /// Wakes or boots the computer.
    Any,
    /// Wakes the computer, but fails as not found if this boot is over.
    Wake(String),
    /// Like `Wake`, but leaves a computer that its user put to sleep, and waits for it.
    Await(String),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Info {
    pub backend: Backend,
    pub defaults: Spec,
    /// How many computers are ready to be claimed, and how many should be.
    pub pooled: usize,
    pub pool_size: usize,
}
