//! What the server asks of a node about volumes.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Replies with the ids.
    List,
    Create(String),
    /// Safe to repeat.
    Remove(String),
    /// The path starts at the volume's top, and so does that of any link on the way.
    Content {
        volume: String,
        path: String,
        action: Action,
    },
}

/// Each replies once its change is on the disk. Unless it says otherwise, it replies with an [`Entry`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Action {
    Show,
    /// Replies with each entry, and then with none.
    List {
        depth: u32,
    },
    /// The entry is followed by as many bytes as it says, unless the file shrinks meanwhile.
    Read,
    /// Is followed by the bytes, and then by an empty control message, without which nothing changes.
    /// `force` makes missing folders, and replaces a file that is there.
    Write {
        rights: Rights,
        force: bool,
    },
    /// `force` makes missing folders, and accepts a folder that is there.
    MakeFolder {
        rights: Rights,
        force: bool,
    },
    Change(Rights),
    /// Removes a folder with all that it holds. Replies with nothing.
    Remove,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rights {
    pub uid: Option<u32>,
    pub gid: Option<u32>,
    pub mode: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub path: String,
    pub kind: roost_wire::guest::FileKind,
    pub size: u64,
    pub mode: u32,
    pub uid: u32,
    pub gid: u32,
    /// Of the last access, modification and change, in milliseconds since 1970.
    pub times: [i64; 3],
    /// What a link says.
    pub target: Option<String>,
}
