//! Where memories rest: a directory, or a prefix of an S3 bucket.

mod minio;
mod s3;
mod sts;
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use roost_wire::{Context, Error, Kind, Result};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

pub use self::minio::Minio;
pub use self::s3::{Account, Location, S3};

/// A larger object goes up in parts of this size.
const PART: usize = 8 << 20;

/// An object in each user's folder. It holds the version of all that lies there.
const FORMAT_KEY: &str = "format";
const FORMAT: u32 = 1;

/// One user's part of the store.
#[derive(Clone)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
}

/// S3 explains itself in XML, which object_store passes on whole.
fn explained(error: object_store::Error) -> Error {
    let is_missing = matches!(error, object_store::Error::NotFound { .. });
    let said = Error::from(error).message;
    let start =
        said.find("<Error>").zip(said.find("</Error>")).and_then(|(start, end)| said.get(start..end + 8));
    match start.and_then(sts::complaint) {
        Some(said) if said.starts_with("NoSuchBucket") => Error::failed(said).hint("create the bucket first"),
        _ if is_missing => Error::not_found("the bucket has no such object"),
        Some(said) => Error::failed(format_args!("the bucket answered {said}")),
        None => Error::failed(said.trim_start_matches("Generic S3 error: ")),
    }
}

fn is_denial(error: &Error) -> bool {
    ["AccessDenied", "InvalidAccessKeyId", "InvalidToken"].iter().any(|code| error.message.contains(code))
}

impl Bucket {
    pub fn directory(folder: &std::path::Path) -> Result<Self> {
        std::fs::create_dir_all(folder).context(folder.display())?;
        Ok(Self::on(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)), ""))
    }

    /// Removes what killed writers left in a directory. It is in no listing, so nothing else would.
    pub fn sweep(folder: &std::path::Path) -> Result<()> {
        let mut folders = vec![folder.to_owned()];
        while let Some(folder) = folders.pop() {
            for path in crate::files::paths_in(&folder) {
                if path.is_dir() {
                    folders.push(path);
                } else if crate::files::name_of(&path).contains('#') {
                    std::fs::remove_file(path)?;
                }
            }
        }
        Ok(())
    }

    pub(crate) fn on(store: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        Self { store, prefix: prefix.into() }
    }

    #[must_use]
    pub fn within(&self, folder: &str) -> Self {
        Self { store: Arc::clone(&self.store), prefix: self.path(folder) }
    }

    /// With the same credentials.
    #[cfg(test)]
    pub(crate) fn aimed_at(&self, prefix: &str) -> Self {
        Self::on(Arc::clone(&self.store), prefix)
    }

    fn path(&self, key: &str) -> Path {
        self.prefix.parts().chain(Path::from(key).parts()).collect()
    }

    /// The size of everything under a folder, by its name there.
    pub async fn list(&self, folder: &str) -> Result<BTreeMap<String, u64>> {
        let folder = self.path(folder);
        let name =
            |path: &Path| path.prefix_match(&folder).into_iter().flatten().collect::<Path>().to_string();
        let listed = self.store.list(Some(&folder)).map_ok(|object| (name(&object.location), object.size));
        listed.try_collect().await.map_err(explained)
    }

    pub async fn get(&self, key: &str) -> Result<Bytes> {
        let mut bytes = Vec::new();
        self.download(key, &mut bytes).await.map(|()| bytes.into())
    }

    pub async fn find(&self, key: &str) -> Result<Option<Bytes>> {
        self.get(key)
            .await
            .map(Some)
            .or_else(|error| if error.kind == Kind::NotFound { Ok(None) } else { Err(error) })
    }

    /// Comes before anything else is read or written.
    pub(crate) async fn check_format(&self) -> Result<()> {
        let Some(stored) = self.find(FORMAT_KEY).await? else { return Ok(()) };
        match serde_json::from_slice(&stored).context("the bucket's `format` is no number")? {
            ..=FORMAT => Ok(()),
            newer => Err(Error::failed(format_args!(
                "the bucket has format {newer}, and this roost reads up to {FORMAT}"
            ))
            .hint("run the newer roost that wrote it")),
        }
    }

    pub(crate) async fn put_format(&self) -> Result<()> {
        self.put(FORMAT_KEY, format!("{FORMAT}\n").into()).await
    }

    pub(crate) async fn download(&self, key: &str, mut to: impl AsyncWrite + Unpin) -> Result<()> {
        let mut chunks = self.store.get(&self.path(key)).await.map_err(explained)?.into_stream();
        while let Some(chunk) = chunks.next().await {
            to.write_all(&chunk.map_err(explained)?).await?;
        }
        Ok(to.flush().await?)
    }

    pub async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.upload(key, &bytes[..]).await
    }

    pub(crate) async fn upload(&self, key: &str, from: impl AsyncRead + Unpin) -> Result<()> {
        let unwrapped = |error: std::io::Error| error.downcast().map_or_else(Error::from, explained);
        let mut to =
            BufWriter::with_capacity(Arc::clone(&self.store), self.path(key), PART).with_max_concurrency(2);
        let mut from = tokio::io::BufReader::with_capacity(256 << 10, from);
        if let Err(error) = tokio::io::copy_buf(&mut from, &mut to).await {
            let _ = to.abort().await;
            return Err(unwrapped(error));
        }
        to.shutdown().await.map_err(unwrapped)
    }

    pub async fn delete(&self, keys: Vec<String>) -> Result<()> {
        let paths: Vec<_> = keys.iter().map(|key| Ok(self.path(key))).collect();
        let mut deleted = self.store.delete_stream(stream::iter(paths).boxed());
        while let Some(outcome) = deleted.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(explained(error)),
            }
        }
        Ok(())
    }

    /// Deletes what it holds, unless that is the very place that `other` names in other words.
    pub async fn leave_for(&self, other: &Self) -> Result<()> {
        let probe = format!("probe-{}", roost_wire::random_hex::<8>());
        other.put(&probe, Bytes::from_static(b"\n")).await?;
        let held = self.list("").await;
        other.delete(vec![probe.clone()]).await?;
        let held = held?;
        if held.contains_key(&probe) {
            return Ok(());
        }
        self.delete_own(held).await
    }

    /// Deletes what roost has put there.
    pub async fn clear(&self) -> Result<()> {
        self.delete_own(self.list("").await?).await
    }

    async fn delete_own(&self, held: BTreeMap<String, u64>) -> Result<()> {
        let is_ours = |key: &String| {
            ["HEAD", FORMAT_KEY].contains(&key.as_str())
                || ["refs/heads/main/", "journal/", "observations/"].iter().any(|ours| key.starts_with(ours))
        };
        self.delete(held.into_keys().filter(is_ours).collect()).await
    }
}
