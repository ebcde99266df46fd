//! The file that holds all of a home.
//!
//! ```text
//! roost backup 1          its format
//! {"salt":…,"rounds":…}   how its key follows from the passphrase
//! sealed blocks           of one zstd stream, of frames that make up parts:
//!     home/PATH           root's own files
//!     database            a dump
//!     node                the node's archive of disks, images and volumes
//!     notes/PATH          each user's record of imports
//!     memory/PATH         each user's folder of the bucket
//!     end                 whether all of that is whole
//! ```
//!
//! The server makes the parts from `database` on. It cannot see root's files, so the command adds those.

mod file;
pub mod parts;
mod seal;
#[cfg(test)]
mod tests;

pub use crate::file::{Contents, unpack, write};
pub use crate::seal::Header;

pub const DATABASE: &str = "database";
pub const NODE: &str = "node";
pub const NOTES: &str = "notes/";
pub const MEMORY: &str = "memory/";
