//! Each user's memory: its repository, and its copy in the bucket.

mod git;
mod routes;
mod store;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_memory::bucket::{Account, Bucket};
use roost_memory::{Author, Forget, Forgotten, Memory, Status};
use roost_wire::{Context, Error, Result};
use url::Url;

pub use self::git::{inside_routes, open_routes};
pub use self::routes::routes;
use self::store::Store;
use crate::db::User;
use crate::notify::Notification;
use crate::{App, Boxed};

/// How long `roost down` waits for the bucket. The next start takes up what is left.
const PUTTING_AWAY: Duration = Duration::from_secs(60);

#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct MemorySettings {
    /// AWS's environment variables, with what the operator's profile adds to them.
    pub aws: BTreeMap<String, String>,
    /// A fleet's `s3://bucket/prefix`, and its endpoint. With it, memory never rests in the server's folder.
    pub fleet: Option<(String, Option<Url>)>,
}

pub struct Memories {
    account: Account,
    fleet: Option<(String, Option<Url>)>,
    store: Mutex<Option<Arc<Store>>>,
    open: Mutex<HashMap<String, Arc<Memory>>>,
    /// Written to move to another store, and read to forget, which must not miss a copy in the making.
    moving: tokio::sync::RwLock<()>,
}

impl Memories {
    pub fn new(MemorySettings { aws, fleet }: MemorySettings) -> Self {
        Self {
            account: Account::new(|name| aws.get(name).cloned()),
            fleet,
            store: Mutex::default(),
            open: Mutex::default(),
            moving: Default::default(),
        }
    }
}

/// Takes up whatever was left unsaved, and does not wait for the bucket.
pub async fn start(app: &Arc<App>) -> Result<()> {
    app.open_store().await?;
    for user in app.db.users().await?.into_iter().filter(|user| app.memory_folder(user).exists()) {
        let memory = app.unloaded_memory(&user);
        tokio::spawn(async move { memory.ready().await });
    }
    let app = Arc::clone(app);
    tokio::spawn(async move {
        let _moving = app.memories.moving.write().await;
        app.finish_move().await.inspect_err(|error| tracing::warn!("{error}"))
    });
    Ok(())
}

impl App {
    pub fn memory<'a>(self: &'a Arc<Self>, user: &'a User) -> Boxed<'a, Arc<Memory>> {
        Box::pin(async move {
            let memory = self.unloaded_memory(user);
            memory.ready().await.map(|()| memory)
        })
    }

    pub async fn memory_author(&self, user: &User) -> Result<Author> {
        let author = self.db.author(user).await?;
        let name = if author.name.is_empty() { self.db.user_name(user).await? } else { author.name };
        Ok(Author::user(&name, &author.email))
    }

    /// All that is in it can be had again from the bucket.
    pub fn memory_folder(&self, user: &User) -> PathBuf {
        self.folder.join("memory").join(&user.0)
    }

    fn unloaded_memory(self: &Arc<Self>, user: &User) -> Arc<Memory> {
        let open = || {
            let memory = Memory::new(self.memory_folder(user).join("memory.git"), self.bucket_of(user));
            self.spawn_for(user, Arc::clone(&memory).tend(self.alarm(user)));
            let (app, whose, mut heads) = (Arc::clone(self), user.clone(), memory.watch());
            self.spawn_for(user, async move {
                while heads.changed().await.is_ok() {
                    let _ = app.spread_rewrite(&whose).await.inspect_err(|error| tracing::warn!("{error}"));
                }
            });
            memory
        };
        Arc::clone(self.memories.open.lock().entry(user.0.clone()).or_insert_with(open))
    }

    /// Tells the user that the bucket has begun to fail.
    pub fn alarm(self: &Arc<Self>, user: &User) -> impl Fn(Error) + use<> {
        let (app, user) = (Arc::clone(self), user.clone());
        move |error| {
            tracing::warn!("{error}");
            let (title, url, tag) = ("Memory is not being saved".into(), "/#/memory".into(), "memory".into());
            app.notify(&user, Notification { title, body: error.message, url, tag });
        }
    }

    /// Removes what was derived from a history that has been replaced.
    async fn spread_rewrite(self: &Arc<Self>, user: &User) -> Result<()> {
        let memory = self.unloaded_memory(user);
        let _spreading = memory.spreading.lock().await;
        loop {
            let marks = memory.rewrites().await;
            if marks.is_empty() {
                return Ok(());
            }
            crate::assistant::forgot(self, user).await?;
            crate::notes::forgot(self, user).await.context("cannot clear the search index")?;
            crate::checkouts::forgot(self, user).await.context("cannot reset the computers' copies")?;
            marks.iter().try_for_each(std::fs::remove_file)?;
        }
    }

    async fn forget_memory(self: &Arc<Self>, user: &User, what: &Forget) -> Result<Forgotten> {
        if self.store().setting.left.is_some() && !what.dry_run {
            let _moving = self.memories.moving.write().await;
            self.finish_move().await.context("an earlier store still has a copy")?;
        }
        let _moving = self.memories.moving.read().await;
        let memory = self.memory(user).await?;
        let forgotten = {
            let _held = crate::timeline::hold(self, user).await;
            memory.forget(what, &self.observations(user)).await?
        };
        self.spread_rewrite(user).await.map(|()| forgotten)
    }

    async fn memory_status(self: &Arc<Self>, user: &User) -> Result<Status> {
        let (memory, store) = (self.unloaded_memory(user), self.store());
        // After a failure it is being tried again already.
        let is_ready =
            (memory.failure().is_none() && memory.ready().await.is_ok()) || !memory.head().is_empty();
        Ok(Status {
            store: store.url(user),
            is_scoped: store.s3().is_some_and(|s3| s3.location.is_scoped),
            head: is_ready.then(|| memory.head()),
            failure: memory.failure().or(self.observations(user).failure()),
            unsaved: memory.unsaved().await?,
            conflicts: if is_ready { memory.conflicts().await? } else { Vec::new() },
        })
    }

    /// Puts the user's memory and observations into an empty bucket, as they are now.
    pub fn copy_memory<'a>(self: &'a Arc<Self>, user: &'a User, to: Bucket) -> Boxed<'a, ()> {
        Box::pin(async move {
            let _moving = self.memories.moving.read().await;
            if !self.memory_folder(user).exists() && self.bucket_of(user).list("").await?.is_empty() {
                return Ok(());
            }
            self.observations(user).stored().await?;
            self.observations(user).copy_to(&to).await?;
            self.memory(user).await?.copy_to(to, false).await
        })
    }

    /// For a user whose background work has ended. Safe to repeat.
    pub fn erase_memory<'a>(self: &'a Arc<Self>, user: &'a User) -> Boxed<'a, ()> {
        Box::pin(async move {
            let _moving = self.memories.moving.read().await;
            self.memories.open.lock().remove(&user.0);
            self.clear_buckets(user).await?;
            match tokio::fs::remove_dir_all(self.memory_folder(user)).await {
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.into()),
                _ => Ok(()),
            }
        })
    }

    /// Leaves the bucket as stock tools read it.
    pub async fn put_memory_away(self: &Arc<Self>) {
        let memories: Vec<_> = self.memories.open.lock().values().cloned().collect();
        let loose = memories.iter().filter(|memory| !memory.head().is_empty() && !memory.is_compact());
        let compacted = futures_util::future::join_all(loose.map(|memory| memory.compact()));
        let all = async { tokio::join!(compacted, self.store_observations()) };
        let _ = tokio::time::timeout(PUTTING_AWAY, all).await;
    }
}
