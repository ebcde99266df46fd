//! What one upload consists of.

use std::collections::BTreeMap;

use roost_api::node::fleet::Thing;
use roost_wire::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::seal::damaged;
use crate::{Depot, Stamp, blocking, folder_of};

/// It comes first, in the clear, and also speaks for the packs.
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub processor: String,
    /// The names of the shared files, each with whether only saved memory needs it.
    pub shared: BTreeMap<String, bool>,
    pub(crate) files: BTreeMap<String, Entry>,
    pub(crate) packs: Vec<String>,
    #[serde(skip)]
    pub(crate) folder: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub stamp: Stamp,
    pub is_memory: bool,
    /// By their numbers in the file.
    pub blocks: Vec<(u64, Hash, Place)>,
}

/// Half of a SHA-256. Only one thing's own blocks are ever compared.
pub type Hash = u128;

/// A pack's position in the manifest, and an offset and a size in that pack.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place(pub usize, pub usize, pub usize);

impl Manifest {
    /// The bytes that its own files take on a disk, at most.
    pub fn size(&self) -> u64 {
        self.files.values().map(|entry| entry.blocks.len() as u64 * crate::sparse::BLOCK).sum()
    }
}

impl Depot {
    pub async fn manifest(&self, thing: &Thing, name: &str) -> Result<Manifest> {
        self.read_manifest(&folder_of(thing), name).await
    }

    /// The name of the manifest to fetch. One that was accepted is gone only if the database and the
    /// bucket are of different moments, as after a restore. The newest whole one then stands in.
    pub async fn accepted_or_newest(&self, thing: &Thing, accepted: &str) -> Result<String> {
        let stored = self.bucket.files(&folder_of(thing)).await?;
        if stored.contains_key(accepted) {
            return Ok(accepted.to_owned());
        }
        for name in stored.keys().rev() {
            let is_pack = name.contains('.');
            if !is_pack && self.is_whole(&self.manifest(thing, name).await?, &stored).await? {
                return Ok(name.clone());
            }
        }
        Err(Error::failed("the bucket has no whole copy of it"))
    }

    async fn is_whole(&self, manifest: &Manifest, stored: &BTreeMap<String, u64>) -> Result<bool> {
        for name in manifest.shared.keys() {
            if !self.has_shared(name).await? {
                return Ok(false);
            }
        }
        Ok(manifest.packs.iter().all(|pack| stored.contains_key(pack)))
    }

    pub(crate) async fn read_manifest(&self, folder: &str, name: &str) -> Result<Manifest> {
        let path = format!("{folder}/{name}");
        let (bytes, key, folder) =
            (self.bucket.get(&path).await?, self.secret.for_object(&path)?, folder.to_owned());
        blocking(move || {
            let (format, sealed) = bytes.split_first_chunk().ok_or_else(damaged)?;
            match u32::from_be_bytes(*format) {
                FORMAT => Ok(Manifest { folder, ..serde_json::from_slice(&key.open(format, sealed)?)? }),
                other => Err(unknown_format(&path, other, FORMAT)),
            }
        })
        .await
    }

    pub(crate) async fn write_manifest(&self, name: &str, manifest: Manifest) -> Result<()> {
        let path = format!("{}/{name}", manifest.folder);
        let (key, format) = (self.secret.for_object(&path)?, FORMAT.to_be_bytes());
        let sealed = blocking(move || key.seal(&format, &serde_json::to_vec(&manifest)?)).await?;
        self.bucket.put(&path, [&format[..], &sealed].concat().into()).await
    }
}

pub fn unknown_format(what: &str, found: u32, known: u32) -> Error {
    Error::invalid(format_args!("{what} has format {found}, and this roost reads {known}"))
        .hint("run the newer roost that wrote it")
}
