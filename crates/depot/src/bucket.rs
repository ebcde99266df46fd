//! The depot's part of a bucket.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use roost_wire::{Error, Result};

#[derive(Clone)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
}

/// Not `NotFound`, which would tell the server that a computer is gone for good.
fn failed(error: object_store::Error) -> Error {
    Error::failed(format_args!("the bucket failed: {:.600}", Error::from(error).message))
}

impl Bucket {
    pub fn new(store: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        Self { store, prefix: prefix.into() }
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(Path::from(key).parts()).collect()
    }

    pub async fn get(&self, key: &str) -> Result<Bytes> {
        self.store.get(&self.path(key)).await.map_err(failed)?.bytes().await.map_err(failed)
    }

    pub async fn has(&self, key: &str) -> Result<bool> {
        match self.store.head(&self.path(key)).await {
            Err(object_store::Error::NotFound { .. }) => Ok(false),
            found => found.map(|_| true).map_err(failed),
        }
    }

    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.store.put(&self.path(key), bytes.into()).await.map(drop).map_err(failed)
    }

    /// The sizes of the objects that lie directly in a folder, by name.
    pub async fn files(&self, folder: &str) -> Result<BTreeMap<String, u64>> {
        let objects = self.list(folder).await?.objects.into_iter();
        Ok(objects.filter_map(|object| Some((object.location.filename()?.to_owned(), object.size))).collect())
    }

    pub async fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let folders = self.list(folder).await?.common_prefixes;
        Ok(folders.iter().filter_map(|folder| Some(folder.filename()?.to_owned())).collect())
    }

    async fn list(&self, folder: &str) -> Result<object_store::ListResult> {
        self.store.list_with_delimiter(Some(&self.path(folder))).await.map_err(failed)
    }

    pub async fn delete(&self, folder: &str, names: Vec<String>) -> Result<()> {
        let paths: Vec<_> = names.iter().map(|name| Ok(self.path(&format!("{folder}/{name}")))).collect();
        let deleted = self.store.delete_stream(stream::iter(paths).boxed()).map(|outcome| match outcome {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(failed(error)),
        });
        deleted.try_collect().await
    }
}
