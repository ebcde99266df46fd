//! Where all users' memories rest, and moving them elsewhere.

use std::sync::Arc;

use roost_memory::bucket::{Bucket, Location, S3};
use roost_memory::{Credentials, Imported, NewStore, Remote};
use roost_wire::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::App;
use crate::db::User;

const LOCAL: &str = "local";

#[derive(Clone, Serialize, Deserialize)]
pub struct Setting {
    /// None is the server's own folder.
    location: Option<Location>,
    owner: String,
    /// Each folder is named for its user's id. The owner's may be from a server that this one replaces.
    owner_folder: String,
    /// The store before this one, until it has been emptied.
    pub left: Option<Box<Setting>>,
}

pub struct Store {
    pub setting: Setting,
    place: Place,
}

enum Place {
    Directory(Bucket),
    S3(Box<S3>),
}

impl Place {
    fn open(&self, folder: &str) -> Bucket {
        match self {
            Self::Directory(root) => root.within(folder),
            Self::S3(s3) => s3.open(folder),
        }
    }

    /// The folder that it names as its owner's. If it names none, it is made to name `owner`.
    async fn claim(&self, owner: &str) -> Result<String> {
        let bucket = self.open("owner");
        match bucket.find("id").await?.map(|id| String::from_utf8_lossy(&id).trim().to_owned()) {
            Some(id) if id.len() == owner.len() && id.bytes().all(|digit| digit.is_ascii_hexdigit()) => {
                Ok(id)
            }
            Some(_) => Err(Error::conflict("owner/id there is not roost's").hint("choose another prefix")),
            None => bucket.put("id", format!("{owner}\n").into()).await.map(|()| owner.to_owned()),
        }
    }
}

impl Store {
    fn folder<'a>(&'a self, user: &'a User) -> &'a str {
        if user.0 == self.setting.owner { &self.setting.owner_folder } else { &user.0 }
    }

    fn bucket(&self, user: &User) -> Bucket {
        self.place.open(self.folder(user))
    }

    pub fn s3(&self) -> Option<&S3> {
        if let Place::S3(s3) = &self.place { Some(s3) } else { None }
    }

    pub fn url(&self, user: &User) -> String {
        self.s3().map_or(LOCAL.into(), |s3| s3.location.url(self.folder(user)))
    }

    pub async fn read_only(&self, user: &User, seconds: u32) -> Result<Credentials> {
        let local =
            || Error::conflict("memory is kept in the server's own folder").hint("use `roost memory clone`");
        self.s3().ok_or_else(local)?.read_only(self.folder(user), seconds).await
    }
}

impl App {
    pub(super) fn store(&self) -> Arc<Store> {
        self.memories.store.lock().clone().expect("memory is the first part to start")
    }

    pub fn bucket_of(&self, user: &User) -> Bucket {
        self.store().bucket(user)
    }

    fn s3(&self, location: Location) -> S3 {
        S3 { location, account: self.memories.account.clone(), outside: Arc::clone(&self.outside) }
    }

    fn locate(&self, url: &str, endpoint: Option<Url>) -> Result<Location> {
        Location::parse(url, endpoint.or(self.memories.account.endpoint.clone()))
    }

    fn place(&self, location: Option<Location>) -> Result<Place> {
        Ok(match location {
            Some(location) => Place::S3(Box::new(self.s3(location))),
            None => Place::Directory(Bucket::directory(&self.folder.join("bucket"))?),
        })
    }

    fn store_for(&self, setting: Setting) -> Result<Store> {
        Ok(Store { place: self.place(setting.location.clone())?, setting })
    }

    async fn new_store(&self, location: Option<Location>) -> Result<Store> {
        let (User(owner), place) = (self.db.owner().await?, self.place(location.clone())?);
        let owner_folder = place.claim(&owner).await?;
        Ok(Store { setting: Setting { location, owner, owner_folder, left: None }, place })
    }

    async fn set_store(&self, store: Store) -> Result<()> {
        self.db.set_memory_store(&serde_json::to_string(&store.setting)?).await?;
        *self.memories.store.lock() = Some(Arc::new(store));
        Ok(())
    }

    async fn choose(&self, NewStore { url, endpoint, role, .. }: &NewStore) -> Result<Store> {
        let location = match url.trim() {
            LOCAL if self.memories.fleet.is_some() => {
                return Err(Error::conflict(
                    "a fleet keeps memory in S3, where each of its servers can reach it",
                ));
            }
            LOCAL => None,
            url => {
                let role = role.clone().or(self.memories.account.role.clone());
                let location = Location { role, ..self.locate(url, endpoint.clone())? };
                Some(self.s3(location).negotiate().await?.location)
            }
        };
        self.new_store(location).await.context(format_args!("cannot use {url}"))
    }

    pub(super) async fn open_store(self: &Arc<Self>) -> Result<()> {
        let folder = self.folder.join("bucket");
        Bucket::sweep(&folder)?;
        let (url, endpoint) = match self.memories.fleet.clone() {
            Some((url, endpoint)) => (format!("{}/memory", url.trim_end_matches('/')), endpoint),
            None => (LOCAL.to_owned(), None),
        };
        let usual = NewStore { url, endpoint, role: None, merge: false };
        let Some(setting) = self.db.memory_store().await? else {
            return self.set_store(self.choose(&usual).await?).await;
        };
        let setting: Setting = serde_json::from_str(&setting)?;
        let must_move = setting.location.is_none() && self.memories.fleet.is_some();
        if must_move && !folder.join("owner").exists() {
            return Err(Error::conflict("memory is still in the home that this fleet was made from")
                .hint("start that machine first, which moves it to S3"));
        }
        *self.memories.store.lock() = Some(Arc::new(self.store_for(setting)?));
        if must_move {
            Box::pin(self.move_memories(usual)).await.context("cannot move memory to the fleet's bucket")?;
        }
        Ok(())
    }

    pub(super) async fn clear_buckets(&self, user: &User) -> Result<()> {
        let store = self.store();
        if let Some(left) = &store.setting.left {
            self.store_for(Setting::clone(left))?.bucket(user).clear().await?;
        }
        store.bucket(user).clear().await
    }

    /// Also brings back whatever the new store holds already. Until all is there, the old one stays in use.
    pub(super) async fn move_memories(self: &Arc<Self>, to: NewStore) -> Result<()> {
        let _moving = self.memories.moving.write().await;
        let mut new = self.choose(&to).await?;
        // A store that is gone for good must not hold up the move away from it.
        let _ = self.finish_move().await.inspect_err(|error| tracing::warn!("{error}"));
        let old = self.store();
        let (is_same, mut is_whole) = (old.setting.location == new.setting.location, true);
        for user in self.db.users().await? {
            let (memory, observations, bucket) =
                (self.unloaded_memory(&user), self.observations(&user), new.bucket(&user));
            let read =
                async { memory.ready().await.and(memory.compact().await).and(observations.stored().await) };
            if !is_same && let Err(error) = read.await {
                is_whole = false;
                if memory.head().is_empty() {
                    return Err(error).context("the server has no copy of a memory that it should move");
                }
            }
            memory.copy_to(bucket.clone(), to.merge).await?;
            observations.copy_to(&bucket).await?;
        }
        // What could not be read may hold more than the server does, so it is not deleted.
        new.setting.left =
            (is_whole && !is_same).then(|| Box::new(Setting { left: None, ..old.setting.clone() }));
        self.set_store(new).await?;
        let users = self.db.users().await?;
        for user in &users {
            self.unloaded_memory(user).switch_to(self.bucket_of(user)).await;
            self.observations(user).switch_to(&self.bucket_of(user)).await;
        }
        for user in &users {
            self.unloaded_memory(user).compact().await?;
            self.observations(user).stored().await?;
            self.spread_rewrite(user).await?;
        }
        self.finish_move().await
    }

    /// Empties the earlier store, which forgetting would not reach. The caller holds `moving`.
    pub(super) async fn finish_move(self: &Arc<Self>) -> Result<()> {
        let store = self.store();
        let Some(left) = &store.setting.left else { return Ok(()) };
        let old = self.store_for(Setting::clone(left))?;
        for user in self.db.users().await? {
            let leave = async {
                self.memory(&user).await?.compact().await?;
                self.observations(&user).stored().await?;
                old.bucket(&user).leave_for(&store.bucket(&user)).await
            };
            leave
                .await
                .context(format_args!("memory has moved, but {} is not emptied yet", old.url(&user)))?;
        }
        self.set_store(self.store_for(Setting { left: None, ..store.setting.clone() })?).await
    }

    pub(super) async fn import_remote(
        self: &Arc<Self>,
        user: &User,
        Remote { url, endpoint }: Remote,
    ) -> Result<Imported> {
        let remote = self.s3(self.locate(&url, endpoint)?).open("");
        self.memory(user).await?.import(remote).await.context(format_args!("cannot import {url}"))
    }
}
