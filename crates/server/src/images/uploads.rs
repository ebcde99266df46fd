//! Archives that clients have sent for their builds. The server stores them, and never unpacks one.

use std::fs;
use std::io::SeekFrom;
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::body::Body;
use futures_util::{StreamExt, TryStreamExt};
use roost_api::computer::{GIB, MIB, Size};
use roost_wire::{Context, Error, Kind, Result};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufWriter};
use tokio_util::io::ReaderStream;

use crate::db::User;
use roost_outside::Chunks;

const MAX_SIZE: u64 = 32 * GIB;
const BUFFER: usize = 256 << 10;
const KEPT: Duration = Duration::from_secs(2 * 24 * 3600);
const DRAFT: &str = "draft-";

pub struct Uploads(PathBuf);

/// Removes the file, unless it has been renamed.
pub struct Doomed(pub PathBuf);

impl Drop for Doomed {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl Uploads {
    pub fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        remove_where(&folder, |file| file.file_name().to_string_lossy().starts_with(DRAFT))?;
        Ok(Self(folder))
    }

    /// The client chooses the key, so each user has keys of their own.
    fn path(&self, user: &User, key: &str) -> PathBuf {
        self.0.join(format!("{}.{}", user.0, roost_wire::sha256(key)))
    }

    pub fn clear(&self, user: &User) -> Result<()> {
        remove_where(&self.0, |file| file.path().file_stem().is_some_and(|owner| *owner == *user.0))
    }

    /// Whether it is there, and will be for long enough to build with.
    pub fn has(&self, user: &User, key: &str) -> bool {
        age(&self.path(user, key)).is_some_and(|age| age < KEPT / 2)
    }

    pub fn find(&self, user: &User, key: &str) -> Result<PathBuf> {
        Some(self.path(user, key))
            .filter(|path| path.exists())
            .ok_or_else(|| Error::invalid("its files were not uploaded"))
    }

    pub async fn store(&self, user: &User, key: &str, body: Body) -> Result<()> {
        let draft = Doomed(self.0.join(format!("{DRAFT}{}", roost_wire::random_hex::<8>())));
        let mut file = BufWriter::with_capacity(BUFFER, tokio::fs::File::create_new(&draft.0).await?);
        let (mut chunks, mut size, mut allowed) = (body.into_data_stream(), 0, 0);
        while let Some(chunk) = chunks.next().await {
            let chunk =
                chunk.map_err(|cut| Error::invalid(format_args!("the upload was cut short: {cut}")))?;
            size += chunk.len() as u64;
            if size > allowed {
                self.check_room(size)?;
                allowed = size + 16 * MIB;
            }
            file.write_all(&chunk).await.context("cannot store the upload")?;
        }
        file.flush().await?;
        file.get_ref().sync_all().await?;
        tokio::fs::rename(&draft.0, self.path(user, key)).await?;
        Ok(tokio::fs::File::open(&self.0).await?.sync_all().await?)
    }

    /// Leaves as much free as the node does, for running computers to write.
    fn check_room(&self, size: u64) -> Result<()> {
        if size > MAX_SIZE {
            return Err(Error::invalid(format_args!("an upload may be up to {}", Size(MAX_SIZE))));
        }
        let space = rustix::fs::statvfs(&self.0)?;
        if space.f_bavail * space.f_frsize < roost_api::node::space_kept_free(space.f_blocks * space.f_frsize)
        {
            return Err(Error::new(Kind::Exhausted, "not enough disk space for the upload")
                .hint("free some, for instance with `roost image prune`"));
        }
        Ok(())
    }

    pub async fn expire(&self) -> Result<()> {
        let folder = self.0.clone();
        tokio::task::spawn_blocking(move || remove_where(&folder, |file| age(&file.path()) > Some(KEPT)))
            .await?
    }
}

pub async fn read(path: &Path, start: u64, length: u64) -> Result<Chunks> {
    let mut file = tokio::fs::File::open(path).await?;
    file.seek(SeekFrom::Start(start)).await?;
    Ok(ReaderStream::with_capacity(file.take(length), BUFFER).err_into().boxed())
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

fn remove_where(folder: &Path, is_doomed: impl Fn(&fs::DirEntry) -> bool) -> Result<()> {
    Ok(fs::read_dir(folder)?.flatten().filter(is_doomed).try_for_each(|file| fs::remove_file(file.path()))?)
}
