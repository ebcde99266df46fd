//! Sandboxes. Each is a computer that never goes idle, with a deadline in place of that.

mod birth;
mod journal;
mod life;
mod routes;
mod shown;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use parking_lot::Mutex;
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;

use self::journal::Journal;
pub use self::routes::routes;
use super::network::Settings;
use crate::App;
use crate::db::User;
use crate::http::extract::{Answer, Refusal, segment};
use crate::volumes::Mount;

/// Seconds.
const DEFAULT_TIMEOUT: u64 = 300;

/// What is stored of a sandbox.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub template: String,
    alias: Option<String>,
    pub access_token: String,
    /// Ports want it, unless they are public.
    pub traffic_token: String,
    idempotency_key: Option<String>,
    metadata: BTreeMap<String, String>,
    pub network: Settings,
    allows_internet: Option<bool>,
    mounts: Vec<Mount>,
    started_ms: i64,
    /// When it times out, or when it was paused.
    ends_ms: i64,
    /// The seconds that it was made with, and gets again when traffic resumes it.
    timeout: u64,
    paused: Option<Keep>,
    /// Without it, a timeout kills.
    pauses: Option<Keep>,
    resumes_on_traffic: bool,
    /// The seconds for which it is kept once paused. The default is for ever.
    retention: Option<u64>,
}

/// What a pause keeps.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Keep {
    Memory,
    Disk,
}

#[derive(Clone)]
pub struct Sandbox(Arc<Live>);

pub struct Live {
    /// Whoever knows it can reach the public ports. So it is not the computer's id, which certificates publish.
    pub id: String,
    pub computer: String,
    pub user: User,
    record: watch::Sender<Arc<Record>>,
    /// Held while it is made or changed.
    turn: tokio::sync::Mutex<()>,
    is_made: AtomicBool,
    /// Cancelled by a pause or a kill, which cuts every connection to it.
    run: Mutex<CancellationToken>,
    gone: CancellationToken,
    /// Its computer was woken by other means than E2B's.
    woken: Notify,
    pub journal: Journal,
}

impl std::ops::Deref for Sandbox {
    type Target = Live;

    fn deref(&self) -> &Live {
        &self.0
    }
}

impl Sandbox {
    fn new(id: String, computer: String, user: User, record: Record) -> Self {
        let gone = CancellationToken::new();
        let run = gone.child_token();
        if record.paused.is_some() {
            run.cancel();
        }
        Self(Arc::new(Live {
            id,
            computer,
            user,
            record: watch::Sender::new(Arc::new(record)),
            turn: Default::default(),
            is_made: AtomicBool::new(false),
            run: Mutex::new(run),
            gone,
            woken: Notify::new(),
            journal: Journal::default(),
        }))
    }

    pub fn new_id() -> String {
        format!("i{}", roost_wire::random_hex::<12>())
    }

    pub fn is_id(text: &str) -> bool {
        text.strip_prefix('i')
            .is_some_and(|rest| rest.len() == 24 && rest.bytes().all(|c| c.is_ascii_hexdigit()))
    }

    pub fn record(&self) -> Arc<Record> {
        Arc::clone(&self.record.borrow())
    }

    /// Ends with the present run, and has already ended if there is none.
    pub fn run(&self) -> CancellationToken {
        self.run.lock().clone()
    }

    fn sealed(&self, app: &App, record: &Record) -> Result<String> {
        app.sealer.seal(&purpose(&self.computer), &serde_json::to_string(record)?)
    }

    /// The caller has the turn.
    async fn change(&self, app: &App, edit: impl FnOnce(&mut Record)) -> Result<()> {
        let mut record = Record::clone(&self.record());
        edit(&mut record);
        app.db.set_sandbox(&self.computer, &self.sealed(app, &record)?).await?;
        self.record.send_replace(Arc::new(record));
        Ok(())
    }
}

fn purpose(computer: &str) -> String {
    format!("sandbox {computer}")
}

pub fn missing(id: &str) -> Error {
    Error::not_found(format_args!("the sandbox {id:?} was not found"))
}

/// Each is there under its own id and its computer's.
#[derive(Default)]
pub struct Sandboxes(Mutex<HashMap<String, Sandbox>>);

impl Sandboxes {
    fn add(&self, sandbox: &Sandbox) {
        self.0.lock().extend([&sandbox.id, &sandbox.computer].map(|key| (key.clone(), sandbox.clone())));
    }

    pub fn find(&self, id: &str) -> Result<Sandbox> {
        let found = self.0.lock().get(id).filter(|sandbox| sandbox.id == id).cloned();
        found.filter(|sandbox| sandbox.is_made.load(Ordering::Relaxed)).ok_or_else(|| missing(id))
    }

    pub fn on(&self, computer: &str) -> Option<Sandbox> {
        self.0.lock().get(computer).cloned()
    }

    /// Also those that are still being made.
    pub fn all(&self) -> Vec<Sandbox> {
        self.0
            .lock()
            .iter()
            .filter(|(key, sandbox)| **key == sandbox.id)
            .map(|(_, sandbox)| sandbox.clone())
            .collect()
    }

    pub fn forget(&self, computer: &str) {
        let mut all = self.0.lock();
        if let Some(sandbox) = all.remove(computer) {
            all.remove(&sandbox.id);
            sandbox.gone.cancel();
        }
    }

    /// A paused sandbox that its user wakes through roost is running again, and so gets a deadline.
    pub fn notice_wake(&self, computer: &str) {
        if let Some(sandbox) = self.on(computer).filter(|sandbox| sandbox.record().paused.is_some()) {
            sandbox.woken.notify_one();
        }
    }
}

impl App {
    pub async fn load_sandboxes(&self) -> Result<()> {
        for (id, computer, user, sealed) in self.db.sandboxes().await? {
            let json =
                self.sealer.open(&purpose(&computer), &sealed).context(format_args!("the sandbox {id}"))?;
            self.sandboxes.add(&Sandbox::new(id, computer, User(user), serde_json::from_str(&json)?));
        }
        Ok(())
    }
}

/// The sandbox that the path names, if it is the user's.
impl FromRequestParts<Arc<App>> for Sandbox {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let (user, id) = (User::from_request_parts(parts, app).await?, segment(parts, "sandbox").await?);
        Ok(app.sandboxes.find(&id).ok().filter(|sandbox| sandbox.user == user).ok_or_else(|| missing(&id))?)
    }
}
