//! Images as the node keeps them.
//!
//! A user's image is a stock one with frozen disks stacked on it. The server names one to the node
//! as `NAME` if it is stock, and else as `NAME@ID`, where the name is only what computers show.

use roost_wire::guest::{Command, Defaults};
use serde::{Deserialize, Serialize};

use crate::computer::Changes;
use crate::node::Named;

/// The empty stock image, on which an OCI image is unpacked.
pub const SCRATCH: &str = "scratch";

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Replies with [`Stock`].
    Stock,
    /// Replies with the ids of the images that are not stock.
    List,
    /// Replies with the image's [`Stack`], once its stock image has been built.
    Describe(String),
    /// Replies with a computer that is booted to change the image. It does not outlive the node.
    Builder { new: Named, from: String, changes: Changes },
    /// Stops a builder and makes its disk part of a new image. Replies with the [`Stack`].
    Commit { computer: String, id: String },
    /// Makes an image of a computer, which goes on as it was. Replies with the [`Stack`].
    Snapshot { computer: String, id: String, with_memory: bool },
    /// Makes an image with the files of another, and saves its template. Replies with the [`Stack`],
    /// and with the reason if it can have no template.
    Finish { from: String, id: String, settings: Box<Settings> },
    /// What computers still use stays until they are gone.
    Remove(Vec<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stock {
    /// Each with whether it has been built.
    pub images: Vec<(String, bool)>,
    /// What the build that is under way last said.
    pub progress: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    /// A stock image has none.
    pub id: Option<String>,
    pub stock: String,
    /// The build of the stock image that the layers lie on. Without one, it is today's.
    pub base: Option<String>,
    /// The lowest first.
    pub layers: Vec<String>,
    /// Whether a new computer's own disk starts as a copy of one that the image holds.
    pub has_disk: bool,
    /// It is a sandbox as that was, whose start command must not get a build's network.
    pub is_snapshot: bool,
    /// A VM wrote one of its disks, which the host therefore never mounts.
    pub needs_vm: bool,
    /// The bytes that its layers and its disk take, and the part of that in the topmost.
    pub size: u64,
    pub top_size: u64,
    pub settings: Settings,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub defaults: Defaults,
    pub start: Start,
    /// What a computer gets unless it asks for another size.
    pub cpus: Option<u32>,
    pub memory: Option<u64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// Runs in the background from each boot on.
    pub run: Option<Command>,
    /// The template is saved once this has succeeded.
    pub ready: Option<Command>,
}

impl Stack {
    /// How the server names it to the node.
    pub fn reference(&self) -> String {
        self.id.as_ref().map_or_else(|| self.stock.clone(), |id| reference(&self.stock, id))
    }

    /// What the gateway knows the machine by on which its template is made.
    pub fn network_name(id: &str) -> String {
        format!("image-{id}")
    }
}

pub fn reference(name: &str, id: &str) -> String {
    format!("{name}@{id}")
}
