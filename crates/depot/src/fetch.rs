//! Making a manifest's files again.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use roost_wire::Result;

use crate::manifest::{Manifest, Place};
use crate::seal::damaged;
use crate::{Depot, SHARED, blocking, shared_folder, sparse};

const PACKS_IN_FLIGHT: usize = 4;

impl Depot {
    /// Writes a thing's own files into `folder`, and returns once they are on the disk. After a
    /// failure, the folder is to be thrown away.
    pub async fn fetch(&self, manifest: &Manifest, folder: &Path, with_memory: bool) -> Result<()> {
        let mut wanted = BTreeMap::<_, Vec<_>>::new();
        for (name, entry) in manifest.files.iter().filter(|(_, entry)| with_memory || !entry.is_memory) {
            let file = Arc::new(sparse::create(folder, name, entry.stamp.length)?);
            for (number, hash, Place(pack, offset, size)) in entry.blocks.iter().copied() {
                wanted.entry(pack).or_default().push((
                    Arc::clone(&file),
                    number,
                    hash,
                    offset..offset + size,
                ));
            }
        }
        let unpack = |(pack, blocks): (usize, Vec<_>)| {
            let path = format!("{}/{}", manifest.folder, manifest.packs[pack]);
            self.unpack(path, blocks)
        };
        let unpackings: Vec<_> = wanted.into_iter().map(unpack).collect();
        stream::iter(unpackings).buffer_unordered(PACKS_IN_FLIGHT).try_collect::<()>().await?;
        let folder = folder.to_owned();
        blocking(move || sparse::make_durable(&folder)).await
    }

    /// Like [`Self::fetch`]. The file's name is its path in the folder.
    pub async fn fetch_shared(&self, name: &str, folder: &Path) -> Result<()> {
        self.fetch(&self.read_manifest(&shared_folder(name), SHARED).await?, folder, true).await
    }

    async fn unpack(&self, path: String, blocks: Vec<Wanted>) -> Result<()> {
        let (bytes, key) = (self.bucket.get(&path).await?, self.secret.for_object(&path)?);
        blocking(move || {
            blocks.into_iter().try_for_each(|(file, number, hash, range)| {
                let block = key.open(&hash.to_be_bytes(), bytes.get(range).ok_or_else(damaged)?)?;
                sparse::write(&file, number, &block)
            })
        })
        .await
    }
}

/// A block's file and number, its hash, and where it is in its pack.
type Wanted = (Arc<std::fs::File>, u64, crate::manifest::Hash, std::ops::Range<usize>);
