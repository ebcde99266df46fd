//! Keeps the changed blocks of disks in a bucket, and packs disks into an [`archive`].
//!
//! ```text
//! things/KIND.ID/FENCE-SERIAL-RANDOM     a manifest: its files, and where each block is
//!                FENCE-SERIAL-RANDOM.N   a pack of compressed, encrypted blocks
//! shared/NAME/manifest, RANDOM.N         a file that never changes, such as a base
//!             users/KIND.ID              says that a thing needs it
//! ```
//!
//! No pack's name is used twice, and a manifest names only its own packs and those of an accepted
//! one. So what an accepted manifest has left behind is never needed again, and neither a late
//! write nor a late delete can harm whoever has the thing now.

pub mod archive;
mod bucket;
mod collect;
mod fetch;
mod manifest;
mod s3;
mod seal;
mod sparse;
#[cfg(test)]
mod tests;
mod upload;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::sync::Arc;

use object_store::ObjectStore;
use roost_api::node::fleet::{Settings, Thing};
use roost_wire::{Result, sha256};
use rustix::fs::MemfdFlags;

use self::bucket::Bucket;
pub use self::manifest::Manifest;
use self::seal::Secret;
pub use self::sparse::Stamp;

pub struct Depot {
    bucket: Bucket,
    secret: Secret,
    /// Many computers need the same shared file at once, and one of them sends it.
    sharing: tokio::sync::Mutex<()>,
}

/// All that makes up one thing. The files are open, so that they may be deleted meanwhile.
#[derive(Default)]
pub struct Bundle {
    pub own: Vec<Part>,
    /// Each of these names stands for the same bytes for ever, whichever thing has it.
    pub shared: Vec<Part>,
    /// What its saved memory needs.
    pub processor: String,
}

pub struct Part {
    /// A relative path.
    pub name: String,
    file: Arc<File>,
    /// From when it was opened. A file that has changed since is not stored.
    stamp: Stamp,
    /// Differs if the bytes may.
    mark: String,
    /// Whether it is of use only to saved memory.
    pub is_memory: bool,
}

impl Bundle {
    /// It is the same for as long as nothing but saved memory has changed. No file is read for it.
    pub fn signature(&self) -> String {
        let marks: Vec<_> =
            self.own.iter().filter(|part| !part.is_memory).map(|part| (&part.name, &part.mark)).collect();
        sha256(format!("{marks:?}"))
    }
}

impl Part {
    pub fn new(name: String, file: File, is_memory: bool) -> Result<Self> {
        let stamp = Stamp::of(&file.metadata()?);
        Ok(Self { name, stamp, mark: format!("{stamp:?}"), file: Arc::new(file), is_memory })
    }

    pub fn holding(name: &str, bytes: &[u8]) -> Result<Self> {
        let mut file = File::from(rustix::fs::memfd_create("part", MemfdFlags::CLOEXEC)?);
        file.write_all(bytes)?;
        Ok(Self { mark: sha256(bytes), ..Self::new(name.to_owned(), file, false)? })
    }
}

impl Depot {
    /// Sends nothing yet.
    pub fn open(settings: &Settings) -> Result<Self> {
        let (store, prefix) = s3::open(&settings.url, &settings.aws)?;
        Ok(Self::on(store, &prefix, &settings.secret))
    }

    /// Whether the bucket answers.
    pub async fn probe(&self) -> Result<()> {
        self.bucket.files("probe").await.map(drop)
    }

    fn on(store: Arc<dyn ObjectStore>, prefix: &str, secret: &str) -> Self {
        let secret = Secret::new(secret);
        // Two fleets that were given one prefix must not collect each other's things.
        let bucket = Bucket::new(store, &format!("{prefix}/disks-{}", secret.fingerprint()));
        Self { bucket, secret, sharing: Default::default() }
    }
}

/// Finds out whether these keys may write, read, list and delete there.
pub async fn probe(url: &str, aws: &BTreeMap<String, String>) -> Result<()> {
    let (store, prefix) = s3::open(url, aws)?;
    let (bucket, name) = (Bucket::new(store, &prefix), roost_wire::random_hex::<8>());
    let path = format!("probe/{name}");
    bucket.put(&path, "\n".into()).await?;
    let read = bucket.get(&path).await.and(bucket.files("probe").await);
    bucket.delete("probe", vec![name]).await.and(read.map(drop))
}

fn label(thing: &Thing) -> String {
    format!("{}.{}", thing.kind(), thing.id())
}

fn folder_of(thing: &Thing) -> String {
    format!("things/{}", label(thing))
}

fn shared_folder(name: &str) -> String {
    format!("shared/{}", name.replace('/', "."))
}

/// The name of a shared file's manifest.
const SHARED: &str = "manifest";

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await?
}
