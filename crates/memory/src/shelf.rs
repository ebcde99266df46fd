//! A repository as it lies in a bucket.
//!
//! ```text
//! format
//! HEAD
//! refs/heads/main/<tip>.bundle    all of the history, as git-remote-s3 keeps it
//! journal/<time>-<tip>.bundle     what one save added
//! journal/<tip>.rewritten         a history from which something was taken out; it counts only with
//! journal/<tip>.forgotten         the ids of what must never come back
//! ```
//!
//! A key names its content, and a bundle is deleted only once another holds its tip. So writers need
//! no lock and no conditional write: whatever a race or a crash leaves, a reader merges all the tips.

use std::collections::{HashMap, HashSet};
use std::io::SeekFrom;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use roost_wire::{Context, Error, Result};
use tokio::fs::File;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWriteExt, BufReader};

use crate::bucket::Bucket;
use crate::git::{BRANCH, Git};
use crate::limits::is_id;

const JOURNAL: &str = "journal";
const MAX_HEADER: u64 = 1 << 20;

pub struct Shelf {
    pub bucket: Bucket,
    pub branch: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    Whole,
    Rewritten,
    Increment,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bundle {
    pub sort: Sort,
    pub key: String,
    pub tip: String,
}

#[derive(Default)]
pub struct Listing {
    /// In the order in which they can be applied, unless a clock went back.
    pub live: Vec<Bundle>,
    /// Of histories that have been forgotten.
    pub dead: Vec<Bundle>,
    /// Rewrites that never came to count.
    pub abandoned: Vec<Bundle>,
    /// The tips that name the lists of what is forgotten.
    pub markers: HashSet<String>,
    /// Those lists that the reader did not have.
    pub news: HashMap<String, Bytes>,
}

pub fn ids(marker: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(marker).lines().map(str::to_owned).collect()
}

fn marker_key(tip: &str) -> String {
    format!("{JOURNAL}/{tip}.forgotten")
}

impl Listing {
    pub fn bury(&mut self, is_forgotten: impl Fn(&String) -> bool) {
        self.dead.extend(self.live.extract_if(.., |bundle| is_forgotten(&bundle.tip)));
    }

    pub fn newly_forgotten(&self) -> HashSet<String> {
        self.news.values().flat_map(|marker| ids(marker)).collect()
    }

    pub fn wholes(&self) -> impl Iterator<Item = &Bundle> {
        self.live.iter().filter(|bundle| bundle.sort == Sort::Whole)
    }
}

impl Shelf {
    pub fn on(bucket: Bucket) -> Self {
        Self { bucket, branch: BRANCH.into() }
    }

    pub async fn list(&self, known_markers: &HashSet<String>) -> Result<Listing> {
        // In this order, since a compaction writes to the second before it deletes from the first.
        let (journal, wholes) = (self.bucket.list(JOURNAL).await?, self.bucket.list(&self.branch).await?);
        let mut listing = Listing::default();
        let names =
            journal.keys().map(|name| (JOURNAL, name)).chain(wholes.keys().map(|name| (&*self.branch, name)));
        for (folder, name) in names {
            let (stem, ending) = name.rsplit_once('.').unwrap_or_default();
            let (tip, key) = (stem.rsplit('-').next().unwrap_or(stem).to_owned(), format!("{folder}/{name}"));
            match (folder, ending) {
                _ if !is_id(&tip) => {}
                (JOURNAL, "forgotten") => drop(listing.markers.insert(tip)),
                (JOURNAL, "rewritten") => listing.live.push(Bundle { sort: Sort::Rewritten, key, tip }),
                (JOURNAL, "bundle") => listing.live.push(Bundle { sort: Sort::Increment, key, tip }),
                (_, "bundle") => listing.live.push(Bundle { sort: Sort::Whole, key, tip }),
                _ => {}
            }
        }
        listing.live.sort();
        let is_abandoned =
            |bundle: &mut Bundle| bundle.sort == Sort::Rewritten && !listing.markers.contains(&bundle.tip);
        listing.abandoned = listing.live.extract_if(.., is_abandoned).collect();
        for tip in listing.markers.difference(known_markers) {
            listing.news.insert(tip.clone(), self.bucket.get(&marker_key(tip)).await?);
        }
        Ok(listing)
    }

    pub async fn put_marker(&self, tip: &str, ids: Bytes) -> Result<()> {
        self.bucket.put(&marker_key(tip), ids).await
    }

    /// Stores all that leads to `tip`, less what leads to `basis`.
    pub async fn put(&self, git: &Git, sort: Sort, tip: &str, basis: Option<&str>) -> Result<()> {
        let key = match sort {
            Sort::Whole => {
                self.bucket.put_format().await?;
                self.bucket.put("HEAD", self.branch.clone().into()).await?;
                format!("{}/{tip}.bundle", self.branch)
            }
            Sort::Rewritten => format!("{JOURNAL}/{tip}.rewritten"),
            Sort::Increment => format!("{JOURNAL}/{:016}-{tip}.bundle", crate::observations::microseconds()),
        };
        // `git bundle` would read the branch, which may have moved on.
        let needs = basis.map(|basis| format!("-{basis}\n")).unwrap_or_default();
        let mut file = spare_file(git)?;
        file.write_all(format!("# v2 git bundle\n{needs}{tip} {BRANCH}\n{tip} HEAD\n\n").as_bytes()).await?;
        let (command, range) = git.packing(tip, basis);
        git.pipe(command, range.as_bytes(), &mut file, u64::MAX).await?.ok()?;
        file.flush().await?;
        file.rewind().await?;
        self.bucket.upload(&key, file).await
    }

    /// Brings bundles into `git`. One that builds on something `forgotten` is added to that instead.
    pub async fn fetch(
        &self,
        git: &Git,
        bundles: Vec<Bundle>,
        forgotten: &mut HashSet<String>,
    ) -> Result<()> {
        let mut waiting = bundles;
        loop {
            let (count, mut refusal) = (waiting.len(), None);
            let downloads =
                stream::iter(std::mem::take(&mut waiting)).map(|bundle| self.download(git, bundle));
            let mut downloads = downloads.buffered(8).boxed();
            while let Some(download) = downloads.next().await {
                let (bundle, needs, pack) = download?;
                if needs.iter().any(|id| forgotten.contains(id)) {
                    forgotten.insert(bundle.tip);
                } else if let Err(error) = git.take_pack(pack, 0).await {
                    refusal
                        .get_or_insert(Error::failed(format_args!("{} cannot be read: {error}", bundle.key)));
                    waiting.push(bundle);
                }
            }
            match refusal {
                None => return Ok(()),
                Some(error) if waiting.len() == count => {
                    return Err(
                        error.hint("put back a sound copy of it, or move it away to go on without it")
                    );
                }
                Some(_) => {}
            }
        }
    }

    /// Returns the commits that it builds on, and its pack.
    async fn download(&self, git: &Git, bundle: Bundle) -> Result<(Bundle, Vec<String>, File)> {
        let mut file = spare_file(git)?;
        self.bucket.download(&bundle.key, &mut file).await?;
        file.rewind().await?;
        let (mut header, mut needs, mut length) =
            (BufReader::new((&mut file).take(MAX_HEADER)), Vec::new(), 0);
        let mut line = Vec::new();
        while header.read_until(b'\n', &mut line).await.context(&bundle.key)? > 1 {
            length += line.len() as u64;
            needs.extend(
                line.strip_prefix(b"-").and_then(|id| String::from_utf8(id.get(..40)?.to_vec()).ok()),
            );
            line.clear();
        }
        file.seek(SeekFrom::Start(length + 1)).await?;
        Ok((bundle, needs, file))
    }

    pub async fn delete<'a>(&self, bundles: impl Iterator<Item = &'a Bundle>) -> Result<()> {
        self.bucket.delete(bundles.map(|bundle| bundle.key.clone()).collect()).await
    }
}

fn spare_file(git: &Git) -> Result<File> {
    Ok(tempfile::tempfile_in(git.folder.join("staging"))?.into())
}
