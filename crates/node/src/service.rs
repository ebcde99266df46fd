//! The node as its server sees it: the table of computers, and the answer to each request.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use roost_api::computer::{Backend, Changes, Computer};
use roost_api::node::{Action, Info, Reach, Request};

use roost_wire::channel::{self, Stream};

use roost_wire::{Error, Result};
use tokio::net::{UnixDatagram, UnixStream};
use tokio::sync::{RwLock, broadcast};
use tokio_util::sync::CancellationToken;

use crate::computer::{GRACE, Handle, Order, Record, Visit};
use crate::fleet::Member;
use crate::folder::Folder;
use crate::host::Host;
use crate::pool::{Pool, Readiness};
use crate::snapshot::Snapshot;
use crate::template::{Templates, Wanted};
use crate::{Config, blocking};

/// How many computers are started or saved at once when many are asked for together.
pub const AT_ONCE: usize = 4;

pub struct Node {
    pub(crate) host: Arc<Host>,
    pub(crate) templates: Templates,
    pub(crate) pool: OnceLock<Pool>,
    /// The version of the pool's backend, to be had without waiting for another backend's build.
    pub(crate) vmm: OnceLock<String>,
    pub(crate) reserves: Mutex<Vec<Arc<Pool>>>,

    /// Memory promised to computers that are still starting.
    pub(crate) promised: AtomicU64,
    pub(crate) computers: Mutex<HashMap<String, Handle>>,
    deletions: broadcast::Sender<String>,
    pub(crate) member: Option<Member>,
    /// Held for reading while layers are fetched that nothing names yet.
    pub(crate) arrivals: RwLock<()>,
    pub(crate) closing: CancellationToken,
}

impl Node {
    /// Takes back the computers of an earlier run, and removes whatever else it left.
    pub async fn open(config: Config, gateway: Option<UnixDatagram>) -> Result<Arc<Self>> {
        Self::on(Host::open(config, gateway, false).await?).await
    }

    /// Like [`Self::open`], but computers run only under a lease, and all is kept in the fleet's bucket.
    pub async fn open_in_fleet(config: Config, gateway: Option<UnixDatagram>) -> Result<Arc<Self>> {
        Self::on(Host::open(config, gateway, true).await?).await
    }

    async fn on(host: Arc<Host>) -> Result<Arc<Self>> {
        let (owned, garbage): (Vec<_>, Vec<_>) =
            Folder::all(&host.config.root).into_iter().partition(|f| f.record().exists());
        // All are read before any is touched, so that a home of a newer release is refused whole.
        let records = owned.iter().map(Record::load).collect::<Result<Vec<_>>>()?;
        let member = host.lease.as_ref().map(|_| Member::open(&host.config.root)).transpose()?;
        blocking(move || garbage.iter().try_for_each(Folder::delete)).await?;
        let node = Arc::new(Self {
            templates: Templates::new(Arc::clone(&host)),
            host,
            pool: OnceLock::new(),
            vmm: OnceLock::new(),
            reserves: Mutex::default(),
            promised: AtomicU64::new(0),
            computers: Mutex::default(),
            deletions: broadcast::Sender::new(1024),
            member,
            arrivals: RwLock::default(),
            closing: CancellationToken::new(),
        });
        for (folder, record) in owned.into_iter().zip(records) {
            node.computers.lock().insert(record.id.clone(), Handle::recover(&node, folder, record));
        }
        stream::iter(node.all()).for_each(async |computer| computer.settled().await).await;
        Ok(node)
    }

    /// Ends every jail of a node that is not running, and deletes its computers.
    pub fn erase(root: &std::path::Path) -> Result<()> {
        Folder::all(root).iter().try_for_each(Folder::delete)
    }

    /// Chooses the backend by building its default template. A computer can be created afterwards.
    pub async fn prepare(self: &Arc<Self>) -> Result<Backend> {
        // First, since after an upgrade the rest may outlast a lease.
        let node = Arc::clone(self);
        tokio::spawn(async move { node.closing.run_until_cancelled(node.guard_lease()).await });
        let config = &self.host.config;
        let image = self.host.shelf.find(&config.defaults.image)?;
        self.restock().await?;
        let mut failure = Error::failed("no backend was tried");
        for backend in config
            .backend
            .map_or(vec![Backend::Firecracker, Backend::Gvisor, Backend::Qemu], |only| vec![only])
        {
            let (wanted, _) = self.choose(backend, image.clone(), &Changes::default())?;
            let pool = Pool::new(Wanted { backend, ..wanted }, Readiness::Running, config.pool_size);
            let proof = async {
                self.templates.get(&pool.wanted).await??;
                if config.pool_size > 0 && self.has_room() { pool.add(&self.templates).await } else { Ok(()) }
            };
            match proof.await {
                Ok(()) => {
                    let _ = self.vmm.set(self.host.backend(backend).await?.version().to_owned());
                    self.pool.get_or_init(|| pool);
                    let node = Arc::clone(self);
                    tokio::spawn(async move { node.closing.run_until_cancelled(node.tend()).await });
                    return Ok(backend);
                }
                Err(error) if config.backend.is_none() => {
                    tracing::info!("not using {backend}: {error}");
                    failure = error;
                }
                Err(error) => failure = error,
            }
        }
        Err(Error {
            hint: failure.hint.clone().or(Some("`roost doctor` says which backends work here".into())),
            ..failure
        })
    }

    /// Boots a guest on the backend and runs a command in it. Returns the backend's version.
    pub async fn probe(&self, backend: Backend) -> Result<String> {
        self.host.probe(backend).await
    }

    async fn tend(self: &Arc<Self>) {
        let refill = async {
            let Some(pool) = self.pool.get() else { return };
            pool.refill(&self.templates, || self.has_room(), || self.promised.load(Ordering::Relaxed) > 0)
                .await;
        };
        tokio::join!(
            refill,
            self.watch_memory(),
            self.watch_space(),
            self.keep_house(),
            Box::pin(self.belong())
        );
    }

    /// Answers the server until it hangs up.
    pub async fn serve(self: &Arc<Self>, server: UnixStream) {
        let (reader, writer) = server.into_split();
        channel::serve(reader, writer, |stream| drop(tokio::spawn(Arc::clone(self).answer(stream)))).await;
    }

    /// Removes the pool, and leaves every computer as it is.
    pub async fn close(&self) -> Result<()> {
        self.closing.cancel();
        for passing in self.all().into_iter().filter(|computer| computer.view().record.is_passing()) {
            let _ = passing.order(Order::Remove).await;
        }
        let owned: Vec<_> = self.all().into_iter().map(|computer| computer.folder).collect();
        let root = self.host.config.root.clone();
        let is_garbage = move |folder: &Folder| !owned.iter().any(|own| own.path() == folder.path());
        // A start that was just cancelled may still be at work on one of the pool's threads.
        let _turn = self.host.starts.write().await;
        blocking(move || {
            Folder::all(&root).into_iter().filter(is_garbage).try_for_each(|folder| folder.delete())
        })
        .await
    }

    /// Leaves no process: what cannot be saved is stopped.
    pub async fn go_down(&self) -> Result<()> {
        self.close().await?;
        let put_away = async |computer: Handle| {
            computer.put_away(Order::Sleep(GRACE), "roost went down, and its memory could not be saved").await
        };
        let outcomes: Vec<_> =
            stream::iter(self.all()).map(put_away).buffer_unordered(AT_ONCE).collect().await;
        let asleep: Vec<_> = self.all().into_iter().map(|computer| computer.folder.snapshot()).collect();
        blocking(move || {
            asleep.iter().filter(|snapshot| snapshot.path().exists()).try_for_each(Snapshot::make_durable)
        })
        .await?;
        outcomes
            .into_iter()
            .filter(|outcome| !matches!(outcome, Err(gone) if gone.kind == roost_wire::Kind::NotFound))
            .collect()
    }

    pub(crate) fn all(&self) -> Vec<Handle> {
        self.computers.lock().values().cloned().collect()
    }

    pub(crate) fn forget(&self, id: &str, tell_server: bool) {
        self.computers.lock().remove(id);
        if tell_server {
            let _ = self.deletions.send(id.to_owned());
        }
    }

    pub(crate) fn find(&self, id: &str) -> Result<Handle> {
        self.check_open()?;
        self.computers.lock().get(id).cloned().ok_or_else(|| Error::not_found("the computer was removed"))
    }

    pub(crate) fn check_open(&self) -> Result<&Pool> {
        let open = self.pool.get().filter(|_| !self.closing.is_cancelled());
        open.ok_or_else(|| Error::new(roost_wire::Kind::Disconnected, "roost is going down"))
    }

    async fn answer(self: Arc<Self>, mut stream: Stream) {
        let request = match stream.rx.control().await {
            Ok(request) => request,
            Err(error) => return stream.tx.reply::<()>(Err(error)).await,
        };
        let tx = &stream.tx;
        match request {
            Request::Info => tx.reply(self.info()).await,
            Request::List => {
                for computer in self.all() {
                    tx.reply(Ok(Some(computer.shown()))).await;
                }
                tx.reply(Ok(None::<Computer>)).await;
            }
            Request::Describe { ids } => {
                let known: Vec<_> =
                    ids.iter().filter_map(|id| self.computers.lock().get(id).map(Handle::listed)).collect();
                tx.reply(Ok(known.iter().map(|json| &**json).collect::<Vec<_>>())).await;
            }
            Request::Export { only } => tx.reply(Box::pin(self.export(&only, tx)).await).await,
            Request::Fleet(order) => Box::pin(self.answer_fleet(order, stream)).await,
            Request::Create { new, image, changes, env, volumes } => {
                tx.reply(self.create(new, image, changes, env, volumes).await).await
            }
            Request::Reserve { image, changes } => tx.reply(self.reserve(&image, &changes)).await,
            Request::Usage { ids } => tx.reply(self.usage(ids).await).await,
            Request::Fork { id, new } => tx.reply(self.fork(&id, new).await).await,
            Request::Act { id, action } => tx.reply(self.act(&id, action).await).await,
            Request::Console { id } => tx.reply(self.console(&id)).await,
            Request::Guest { id, reach } => self.join_guest(&id, &reach, stream).await,
            Request::Volume(request) => self.answer_volume(request, stream).await,
            Request::WatchDeletions => {
                let mut deletions = self.deletions.subscribe();
                while let Ok(id) = deletions.recv().await {
                    tx.reply(Ok(id)).await;
                }
            }
            Request::Image(order) => self.answer_about_images(order, tx).await,
            Request::Harnesses => {
                tx.reply(Ok(self
                    .host
                    .config
                    .harnesses
                    .iter()
                    .map(|(harness, _)| harness)
                    .collect::<Vec<_>>()))
                    .await;
            }
            Request::Skills => tx.reply(self.skills().await).await,
            Request::SetSkill { name, size } => {
                tx.reply(self.set_skill(name, size, &mut stream.rx).await).await
            }
            Request::RemoveSkill { name } => tx.reply(self.change_skill(name, None).await).await,
            Request::Down => tx.reply(self.go_down().await).await,
        }
    }

    fn info(&self) -> Result<Info> {
        let (pool, config) = (self.check_open()?, &self.host.config);
        let reserves = self.reserves.lock();
        Ok(Info {
            backend: pool.wanted.backend,
            defaults: config.defaults.clone(),
            pooled: pool.count() + reserves.iter().map(|reserve| reserve.count()).sum::<usize>(),
            pool_size: config.pool_size + reserves.len(),
        })
    }

    async fn act(&self, id: &str, action: Action) -> Result<Computer> {
        let computer = self.find(id)?;
        let order = match action {
            Action::Show => return Ok(computer.view().computer),
            Action::Wake => Order::Wake,
            Action::Sleep => Order::Sleep(GRACE),
            Action::Pause => Order::Sleep(std::time::Duration::ZERO),
            Action::Stop => Order::Stop(None),
            Action::Remove => Order::Remove,
            Action::Change(changes) => {
                crate::pressure::check_fits(changes.applied_to(&computer.view().record.spec)?.shape)?;
                Order::Change(changes)
            }
            Action::Checkpoint(label) => Order::Checkpoint(label),
            Action::Rollback(label) => Order::Rollback(label),
            Action::RemoveCheckpoint(label) => Order::RemoveCheckpoint(label),
        };
        computer.order(order).await.map(|()| computer.view().computer)
    }

    fn console(&self, id: &str) -> Result<String> {
        let console = std::fs::read(self.find(id)?.folder.console())?;
        Ok(String::from_utf8_lossy(&console[console.len().saturating_sub(512 << 10)..]).into_owned())
    }

    async fn join_guest(&self, id: &str, reach: &Reach, mut stream: Stream) {
        let enter = async {
            // The channel is not kept: it must end when the computer lets go of it.
            loop {
                let Visit { channel, boot, in_use } = self.find(id)?.visit(reach).await?;
                match channel.open() {
                    Ok(guest) => return Ok((guest, boot, in_use)),
                    // It has ended, and the computer is about to reconnect.
                    Err(_) => tokio::time::sleep(std::time::Duration::from_millis(20)).await,
                }
            }
        };
        // The server says nothing before the reply, unless it gives up waiting.
        match tokio::select! { entered = enter => entered, _ = stream.rx.next() => return } {
            Ok((guest, boot, _in_use)) => {
                stream.tx.reply(Ok(boot)).await;
                stream.relay(guest).await;
            }
            Err(error) => stream.tx.reply::<()>(Err(error)).await,
        }
    }
}
