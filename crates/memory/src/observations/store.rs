//! Changing the segments. The caller of each of these holds `remote`.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;

use bytes::Bytes;
use roost_wire::Result;

use super::redact::Redactor;
use super::segment::{Segment, compress, covered, encode};
use super::{DAY, DEFAULT_RETENTION, Observations, RETENTION, Remote, cut};
use crate::files::{blocking, name_of, paths_in, replace};
use crate::traces::Traces;
use crate::{Observation, Observed};

/// So many small segments in a row are joined.
const JOINED: usize = 16;
const SMALL: u64 = 64 << 10;
/// The text that goes into a new segment.
const MAX_SEGMENT: usize = 4 << 20;
/// Compressed. Above it the oldest go, whatever their age.
const MAX_TOTAL: u64 = 2 << 30;

impl Observations {
    async fn held(&self) -> BTreeMap<Segment, u64> {
        self.segments.read().await.clone().unwrap_or_default()
    }

    async fn open(&self) -> Result<()> {
        let mut segments = self.segments.write().await;
        if segments.is_none() {
            fs::create_dir_all(&self.folder)?;
            let mut found = BTreeMap::new();
            for path in paths_in(&self.folder) {
                match Segment::named(name_of(&path)) {
                    Some(segment) => drop(found.insert(segment, path.metadata()?.len())),
                    None => fs::remove_file(path)?,
                }
            }
            self.last.send_replace(found.keys().map(|segment| segment.last).max().unwrap_or(0));
            *segments = Some(found);
        }
        Ok(())
    }

    async fn add(&self, segment: &Segment, bytes: Bytes) -> Result<()> {
        let size = bytes.len() as u64;
        replace(self.folder.join(segment.name()), bytes).await?;
        self.segments.write().await.get_or_insert_default().insert(segment.clone(), size);
        self.last.send_if_modified(|last| std::mem::replace(last, segment.last.max(*last)) < segment.last);
        Ok(())
    }

    pub(super) async fn write_queue(&self) -> Result<()> {
        self.open().await?;
        let mut left = self.queue.lock().waiting.len();
        if left == 0 {
            return Ok(());
        }
        let redactor = Arc::new(Redactor::new(&(self.secrets)().await?)?);
        while left > 0 {
            let mut size = 0;
            let has_room = |one: &&Observed| {
                size += one.observation.text.len();
                size < MAX_SEGMENT
            };
            let mut batch: Vec<_> =
                self.queue.lock().waiting.iter().take(left).take_while(has_room).cloned().collect();
            let (count, redactor, mut last) = (batch.len(), Arc::clone(&redactor), *self.last.borrow());
            for one in &mut batch {
                // The clock may go back, and a cursor must not.
                last = one.id.max(last + 1);
                one.id = last;
            }
            let segment = Segment { first: batch[0].id, last, writer: self.writer.clone() };
            let bytes = blocking(move || {
                for (text, most) in batch.iter_mut().flat_map(|one| one.observation.fields()) {
                    redactor.clean(text)?;
                    cut(text, most);
                }
                encode(&batch)
            });
            self.add(&segment, bytes.await?).await?;
            let mut queue = self.queue.lock();
            queue.waiting.drain(..count);
            queue.bytes = queue.waiting.iter().map(|one| one.observation.text.len()).sum();
            left -= count;
        }
        Ok(())
    }

    /// Joins this writer's latest segments, if they are many, small and of one day.
    async fn join(&self) -> Result<()> {
        let held = self.held().await;
        let day = held.keys().next_back().map(|segment| segment.last / DAY);
        let fits = |(segment, size): &(Segment, u64)| {
            segment.writer == self.writer && *size < SMALL && Some(segment.first / DAY) == day
        };
        let mut run: Vec<_> = held.into_iter().rev().take_while(fits).map(|(segment, _)| segment).collect();
        run.reverse();
        if run.len() < JOINED || !covered(run.iter()).is_empty() {
            return Ok(());
        }
        let (joined, folder) =
            (Segment { last: run[run.len() - 1].last, ..run[0].clone() }, self.folder.clone());
        let bytes = blocking(move || {
            compress(&run.iter().map(|part| part.lines(&folder)).collect::<Result<Vec<_>>>()?.concat())
        });
        self.add(&joined, bytes.await?).await
    }

    /// Afterwards the folder and the bucket hold the same.
    pub(super) async fn synchronise(&self, remote: &mut Remote) -> Result<()> {
        self.write_queue().await?;
        self.join().await?;
        let mut theirs = match remote.segments.take() {
            Some(known) => known,
            None => {
                remote.parent.check_format().await?;
                let listed = remote.bucket.list("").await?;
                if listed.contains_key(RETENTION) {
                    let retention = serde_json::from_slice(&remote.bucket.get(RETENTION).await?)?;
                    *self.retention.lock() = retention;
                } else if self.retention().days != DEFAULT_RETENTION.days {
                    remote.keep(self.retention()).await?;
                }
                listed.into_iter().filter_map(|(name, size)| Some((Segment::named(&name)?, size))).collect()
            }
        };
        let ours = self.held().await;
        let mut all: BTreeMap<_, _> =
            ours.iter().chain(&theirs).map(|(segment, size)| (segment.clone(), *size)).collect();
        let mut spent = covered(all.keys());
        for segment in &spent {
            all.remove(segment);
        }
        let (cutoff, mut total) = (self.cutoff(), 0);
        for (segment, size) in all.into_iter().rev() {
            total += size;
            match (ours.get(&segment), theirs.get(&segment)) {
                _ if segment.last <= cutoff || total > MAX_TOTAL => spent.push(segment),
                (Some(ours), Some(theirs)) if ours == theirs => {}
                // A segment changes only by forgetting, so the one with fewer lines is the later.
                (ours, Some(_)) => {
                    let bytes = remote.bucket.get(&segment.name()).await?;
                    if ours.is_none()
                        || zstd::decode_all(&bytes[..])?.len() < segment.lines(&self.folder)?.len()
                    {
                        self.add(&segment, bytes).await?;
                    } else {
                        theirs.insert(segment.clone(), self.upload(remote, &segment).await?);
                    }
                }
                (_, None) => drop(theirs.insert(segment.clone(), self.upload(remote, &segment).await?)),
            }
        }
        let gone = spent.iter().filter(|segment| theirs.remove(segment).is_some());
        remote.bucket.delete(gone.map(Segment::name).collect()).await?;
        remote.segments = Some(theirs);
        let mut segments = self.segments.write().await;
        for segment in
            spent.iter().filter(|segment| segments.get_or_insert_default().remove(segment).is_some())
        {
            fs::remove_file(self.folder.join(segment.name()))?;
        }
        Ok(())
    }

    async fn upload(&self, remote: &Remote, segment: &Segment) -> Result<u64> {
        let bytes = tokio::fs::read(self.folder.join(segment.name())).await?;
        let size = bytes.len() as u64;
        remote.bucket.put(&segment.name(), bytes.into()).await.map(|()| size)
    }

    /// Removes each observation that holds a trace, and returns how many do.
    pub(crate) async fn forget(&self, traces: Arc<Traces>, is_dry: bool) -> Result<usize> {
        let (mut remote, mut count) = (self.remote.lock().await, 0);
        self.store(&mut remote).await?;
        for segment in self.held().await.into_keys() {
            let (traces, folder, read) = (Arc::clone(&traces), self.folder.clone(), segment.clone());
            let sift = blocking(move || {
                let mut kept = read.read(&folder)?;
                let before = kept.len();
                kept.retain(|Observed { id, observation: Observation { thread, topic, who, text, .. } }| {
                    !traces.sources.contains(id)
                        && ![thread, topic, who, text].iter().any(|text| traces.are_in(text))
                });
                Ok((
                    before - kept.len(),
                    (before > kept.len() && !is_dry).then(|| encode(&kept)).transpose()?,
                ))
            });
            let (removed, bytes) = sift.await?;
            count += removed;
            // An emptied segment stays, so that an older copy of it is known for what it is.
            if let Some(bytes) = bytes {
                remote.segments = None;
                remote.bucket.put(&segment.name(), bytes.clone()).await?;
                self.add(&segment, bytes).await?;
            }
        }
        Ok(count)
    }
}
