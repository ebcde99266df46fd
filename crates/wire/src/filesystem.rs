//! Calls on a guest's files, which its file server answers as the tenant's root.
//!
//! A relative path, or one that starts with `~`, starts at the caller's home.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A caller's own notes on a file.
pub type Metadata = BTreeMap<String, String>;

#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    /// Who owns what it makes.
    pub user: Option<String>,
    pub op: Op,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Op {
    /// Replies with an [`Entry`].
    Stat {
        path: String,
    },
    /// Makes its parents too, and replies with an [`Entry`]. It is a conflict if it exists.
    MakeFolder {
        path: String,
    },
    /// Replies with an [`Entry`].
    Move {
        from: String,
        to: String,
    },
    /// With all that is in it. It need not exist.
    Remove {
        path: String,
    },
    /// Replies with batches of entries, depth first, and last with an empty one.
    List {
        path: String,
        depth: u32,
    },
    /// Replies with the length, if that is certain. The bytes follow, and then another reply.
    Read {
        path: String,
    },
    /// Is followed, for each file, by [`Upload::Begin`], its bytes and [`Upload::End`], and then by one
    /// more end. Replies with batches of the files' absolute paths, and last with an empty one.
    Write {
        metadata: Metadata,
    },
    /// Replies once it watches, and then with each batch of [`Change`]s.
    Watch(Watch),
    /// Replies with the id of a watcher that keeps its changes.
    Remember(Watch),
    /// Replies with batches of the changes since the last time, and last with an empty one.
    Recall {
        watcher: String,
    },
    Forget {
        watcher: String,
    },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Upload {
    Begin(String),
    End,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Watch {
    pub path: String,
    pub recursive: bool,
    pub with_entries: bool,
}

/// A link is described by what it leads to, if that exists.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Absolute.
    pub path: String,
    pub is_folder: bool,
    pub size: u64,
    /// With the bits of its type.
    pub mode: u32,
    pub owner: String,
    pub group: String,
    /// Seconds since 1970, and nanoseconds.
    pub modified: (i64, u32),
    /// Where it leads in the end, if it is a link.
    pub target: Option<String>,
    pub metadata: Metadata,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the watched folder.
    pub name: String,
    pub what: Happened,
    pub entry: Option<Entry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Happened {
    Create,
    Write,
    Remove,
    /// Under its old name. The new one is a `Create`.
    Rename,
    Chmod,
}
