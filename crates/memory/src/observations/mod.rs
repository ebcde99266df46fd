//! Raw events, kept apart from the repository. They go from a queue to the server's disk, which is
//! what searches read, and from there to the bucket.

mod redact;
mod search;
mod segment;
mod store;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use roost_wire::{Context, Error, Result};
use tokio::sync::{Notify, RwLock, watch};

use self::segment::Segment;
use crate::bucket::Bucket;
use crate::keep::backoff;
use crate::{Observation, Observed, Retention};

const DEFAULT_RETENTION: Retention = Retention { days: 90 };
const MAX_DAYS: u32 = 36_500;
/// Kept beside the segments, so that a new server expires nothing that the old one would have kept.
const RETENTION: &str = "retention.json";
const DAY: u64 = 86_400_000_000;
/// Events come in bursts, and each write costs the same.
const GATHERING: Duration = Duration::from_millis(500);
const MAX_TEXT: usize = 64 << 10;
const MAX_LABEL: usize = 512;
/// Kept past the limit until secrets have been removed, so that no cut hides one.
const SLACK: usize = 8 << 10;
const MAX_QUEUE: usize = 256 << 20;

/// Gives the secrets that the server holds for the user.
pub type Secrets = Box<dyn Fn() -> BoxFuture<'static, Result<Vec<String>>> + Send + Sync>;

pub struct Observations {
    folder: PathBuf,
    secrets: Secrets,
    writer: String,
    queue: Mutex<Queue>,
    retention: Mutex<Retention>,
    appended: Notify,
    /// The last id that can be read.
    last: watch::Sender<u64>,
    failure: Mutex<Option<Error>>,
    /// Held to change the bucket or the folder, and taken before `segments`.
    remote: tokio::sync::Mutex<Remote>,
    /// Those in the folder, with their sizes. None until it has been read.
    segments: RwLock<Option<BTreeMap<Segment, u64>>>,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<Observed>,
    bytes: usize,
}

struct Remote {
    /// The user's folder, in which `bucket` lies.
    parent: Bucket,
    bucket: Bucket,
    /// None until it has been listed, and again after a failure.
    segments: Option<BTreeMap<Segment, u64>>,
}

pub fn microseconds() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

impl Observation {
    /// Each field, with the most that it may hold.
    fn fields(&mut self) -> [(&mut String, usize); 4] {
        [
            (&mut self.thread, MAX_LABEL),
            (&mut self.topic, MAX_LABEL),
            (&mut self.who, MAX_LABEL),
            (&mut self.text, MAX_TEXT),
        ]
    }
}

fn cut(text: &mut String, most: usize) {
    if text.len() > most {
        *text = format!("{}…", &text[..text.floor_char_boundary(most)]);
    }
}

impl Observations {
    pub fn new(folder: PathBuf, bucket: &Bucket, secrets: Secrets) -> Arc<Self> {
        Arc::new(Self {
            folder,
            secrets,
            writer: roost_wire::random_hex::<4>(),
            queue: Mutex::default(),
            retention: DEFAULT_RETENTION.into(),
            appended: Notify::new(),
            last: watch::Sender::default(),
            failure: Mutex::default(),
            remote: Remote::on(bucket).into(),
            segments: RwLock::default(),
        })
    }

    /// With both their copy and their bucket in `folder`, and no known secrets.
    pub fn scratch(folder: &Path) -> Result<Arc<Self>> {
        let none: Secrets = Box::new(|| Box::pin(async { Ok(Vec::new()) }));
        Ok(Self::new(folder.join("observations"), &Bucket::directory(&folder.join("bucket"))?, none))
    }

    /// Returns at once.
    pub fn append(&self, mut observation: Observation) {
        let mut queue = self.queue.lock();
        if queue.bytes > MAX_QUEUE {
            return tracing::warn!("an observation was dropped, since too many wait to be written");
        }
        for (text, most) in observation.fields() {
            cut(text, most + SLACK);
            queue.bytes += text.len() + size_of::<String>();
        }
        queue.waiting.push(Observed { id: microseconds(), observation });
        self.appended.notify_one();
    }

    /// Returns once all that has been appended is in the bucket.
    pub async fn stored(&self) -> Result<()> {
        self.store(&mut *self.remote.lock().await).await
    }

    async fn store(&self, remote: &mut Remote) -> Result<()> {
        let outcome = self.synchronise(remote).await.context("cannot save observations");
        if outcome.is_err() {
            remote.segments = None;
            self.appended.notify_one();
        }
        *self.failure.lock() = outcome.as_ref().err().cloned();
        outcome
    }

    pub fn watch(&self) -> watch::Receiver<u64> {
        self.last.subscribe()
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.lock().clone()
    }

    pub fn retention(&self) -> Retention {
        *self.retention.lock()
    }

    /// Returns once what is older is gone.
    pub async fn retain(&self, retention: Retention) -> Result<()> {
        if !(1..=MAX_DAYS).contains(&retention.days) {
            return Err(Error::invalid(format_args!("observations are kept for 1 to {MAX_DAYS} days")));
        }
        let mut remote = self.remote.lock().await;
        remote.keep(retention).await?;
        *self.retention.lock() = retention;
        self.appended.notify_one();
        self.store(&mut remote).await
    }

    /// Whatever has this id or a smaller one has expired.
    fn cutoff(&self) -> u64 {
        microseconds().saturating_sub(u64::from(self.retention().days).saturating_mul(DAY))
    }

    /// Takes in what another bucket holds, and then puts everything there.
    pub async fn copy_to(&self, bucket: &Bucket) -> Result<()> {
        let _held = self.remote.lock().await;
        self.synchronise(&mut Remote::on(bucket)).await
    }

    pub async fn switch_to(&self, bucket: &Bucket) {
        *self.remote.lock().await = Remote::on(bucket);
    }

    /// Writes, expires, and tries again after a failure. `tell` hears when failing begins.
    pub async fn tend(self: Arc<Self>, tell: impl Fn(Error)) {
        let mut tries = 0;
        loop {
            if let Err(error) = self.stored().await {
                if tries == 0 {
                    tell(error);
                }
                // The disk need not wait for the bucket.
                let retry = tokio::time::Instant::now() + backoff(tries);
                while tokio::time::timeout_at(retry, self.appended.notified()).await.is_ok() {
                    tokio::time::sleep(GATHERING).await;
                    let _held = self.remote.lock().await;
                    let _ = self.write_queue().await;
                }
                tries += 1;
                continue;
            }
            tries = 0;
            let oldest = self.segments.read().await.iter().flatten().map(|(segment, _)| segment.last).min();
            let expiry =
                Duration::from_micros(oldest.unwrap_or(0).saturating_sub(self.cutoff()).min(365 * DAY));
            tokio::select! {
                () = self.appended.notified() => {}
                () = tokio::time::sleep(expiry), if oldest.is_some() => {}
            }
            tokio::time::sleep(GATHERING).await;
        }
    }
}

impl Remote {
    async fn keep(&self, retention: Retention) -> Result<()> {
        self.parent.check_format().await?;
        self.bucket.put(RETENTION, serde_json::to_vec(&retention)?.into()).await
    }

    fn on(bucket: &Bucket) -> Self {
        Self { parent: bucket.clone(), bucket: bucket.within("observations"), segments: None }
    }
}
