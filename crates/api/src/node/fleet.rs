//! What a fleet asks of each of its nodes, beyond what a server asks of its only one.
//!
//! A thing is on one node, under a fence that starts at zero and grows with each move. Its node
//! writes it to the bucket and reports the manifest, which counts only once it has been accepted.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::computer::{Backend, Computer, Shape};

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// Comes first on each connection. Replies with nothing.
    Join(Box<Settings>),
    /// Replies with each [`Held`], and then with none.
    Holdings,
    /// Replies with each computer as it changes, for as long as the stream is open.
    Watch,
    /// The node sends its [`Standing`], and is replied the [`Duration`] of its lease, counted from
    /// when it sent that. It does so again after a sixth of that time, and so on. While it is still
    /// being prepared, it sends none in place of its standing.
    ///
    /// Without a lease no computer starts. With a quarter left they are put to sleep, and at its
    /// end their keepers end them. Stale copies must be dropped before this is opened.
    Lease,
    /// The node sends each [`Upload`], and is replied whether it counts. It does if its fence is the
    /// current one and its manifest sorts after the last, and that must be stored before the reply.
    /// After an error in place of a reply, the node tries again later.
    Uploads,
    /// Fetches a thing from the bucket. A computer arrives asleep or stopped, and its volumes must
    /// be taken before it wakes. An image may be on any number of nodes. Safe to repeat.
    /// Replies with [`Held`].
    Take { thing: Thing, fence: u64, manifest: String },
    /// Replies with [`Held`], once the thing as it now is has been uploaded and accepted.
    Flush(Thing),
    /// Like `Flush`, but a computer is first put to sleep, and the node's copy is then deleted. A
    /// volume goes after the computers that mount it. If this fails, the thing stays on the node.
    Release(Thing),
    /// Deletes the node's copy, since it is stale or was removed. Safe to repeat. Replies with nothing.
    Drop(Thing),
    /// Deletes from the bucket what has been removed for good. Any node can. Replies with nothing.
    Forget(Thing),
    /// Deletes the shared disks that nothing needs. Replies with each [`Thing`] that the bucket has, and
    /// then with none, so that those can be forgotten whose `Forget` was lost.
    Collect,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Thing {
    Computer(String),
    Image(String),
    Volume(String),
}

impl Thing {
    pub fn id(&self) -> &str {
        let (Self::Computer(id) | Self::Image(id) | Self::Volume(id)) = self;
        id
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Computer(_) => "computer",
            Self::Image(_) => "image",
            Self::Volume(_) => "volume",
        }
    }

    pub fn of(kind: &str, id: &str) -> Option<Self> {
        [Self::Computer, Self::Image, Self::Volume]
            .map(|make| make(id.to_owned()))
            .into_iter()
            .find(|thing| thing.kind() == kind)
    }
}

impl fmt::Display for Thing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind(), self.id())
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// `s3://bucket/prefix`.
    pub url: String,
    /// The usual `AWS_` variables, which must hold keys.
    pub aws: BTreeMap<String, String>,
    /// The secret from which the key of all that is stored is derived. It never changes.
    pub secret: String,
    /// How often what is running is uploaded.
    pub interval: Duration,
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("url", &self.url).finish_non_exhaustive()
    }
}

/// Sizes are in bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Standing {
    /// What new computers get.
    pub backend: Backend,
    /// Whether it runs nothing else.
    pub is_only_backend: bool,
    /// Saved memory resumes where both of these are the same.
    pub processor: String,
    pub vmm: String,
    pub cpus: u32,
    pub memory: u64,
    pub free_memory: u64,
    pub free_disk: u64,
    pub awake: u32,
    /// By an image's id, or a stock image's name.
    pub templates: Vec<(String, Shape)>,
    /// How many things are overdue in the bucket, and the last reason why.
    pub overdue: u32,
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Held {
    pub thing: Thing,
    pub fence: u64,
    /// The last that the node knows to have been accepted.
    pub manifest: Option<String>,
    pub computer: Option<Computer>,
    /// The volumes that a computer mounts, which must be on the same node.
    pub volumes: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upload {
    pub thing: Thing,
    pub fence: u64,
    /// Of two from one thing, the later sorts last, byte by byte.
    pub manifest: String,
}
