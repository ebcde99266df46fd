//! A running guest: its jail, its backend and its control channel. It knows nothing of computers.

use std::fs;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use roost_api::computer::{self, Step};
use roost_api::gateway::Api;
use roost_wire::channel::{self, Channel};
use roost_wire::guest::{BootTimes, Defaults, Identity, Request};
use roost_wire::{Context, Error, Result, door};
use rustix::thread::ThreadNameSpaceType;
use serde::de::DeserializeOwned;
use tokio::net::unix::pipe;

use crate::backend::{Backend, Doze, Link};
use crate::folder::Folder;
use crate::host::Host;
use crate::jail::{Jail, network};
use crate::snapshot::{Blueprint, Snapshot};
use crate::{blocking, disk, files};

/// The longest that a guest may take to flush its disk.
const FLUSH_DEADLINE: Duration = Duration::from_secs(120);

/// How long a guest that was already up has to answer before it is first greeted again.
const GREETING: Duration = Duration::from_secs(3);

pub struct Machine {
    pub host: Arc<Host>,
    pub backend: Arc<dyn Backend>,
    pub folder: Folder,
    pub blueprint: Blueprint,
    pub jail: Arc<Jail>,
    channel: Option<Arc<Channel>>,
    pub timeline: Vec<Step>,
    pub doze: Doze,
    /// Opened before it started, and not yet the gateway's.
    pub early_listeners: parking_lot::Mutex<Option<Vec<OwnedFd>>>,
}

impl Machine {
    pub fn new(
        host: &Arc<Host>,
        backend: Arc<dyn Backend>,
        folder: &Folder,
        blueprint: Blueprint,
        jail: Jail,
    ) -> Self {
        Self {
            host: Arc::clone(host),
            backend,
            folder: folder.clone(),
            blueprint,
            jail: Arc::new(jail),
            channel: None,
            timeline: Vec::new(),
            doze: Doze::default(),
            early_listeners: Default::default(),
        }
    }

    /// Takes back what an earlier node left running. It has no channel until it is resumed.
    pub async fn find(host: &Arc<Host>, folder: &Folder, blueprint: Blueprint) -> Result<Option<Self>> {
        let Some(jail) = Jail::find(folder.path()) else { return Ok(None) };
        let backend = host.backend(blueprint.backend).await?;
        Ok(Some(Self { doze: backend.doze(folder), ..Self::new(host, backend, folder, blueprint, jail) }))
    }

    pub async fn on_backend<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Backend, &Jail) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (backend, jail) = (Arc::clone(&self.backend), Arc::clone(&self.jail));
        let _alert = self.doze.alert();
        blocking(move || work(&*backend, &jail)).await
    }

    /// QEMU's serial port can bring the greeting before the news that a host is there. The guest
    /// then takes the port for ended, and drops its answer. So a silent one is greeted again.
    pub async fn reconnect(&mut self, deadline: Instant) -> Result<()> {
        let mut patience = GREETING;
        while self.backend.kind() == computer::Backend::Qemu {
            match tokio::time::timeout(patience, self.connect(deadline)).await {
                Ok(outcome) => return outcome,
                Err(_) => patience *= 2,
            }
        }
        self.connect(deadline).await
    }

    pub async fn connect(&mut self, deadline: Instant) -> Result<()> {
        self.channel = None;
        let connect = async {
            match self.on_backend(move |backend, jail| backend.connect(jail, deadline)).await? {
                Link::Pipes(from, to) => {
                    channel::connect(pipe::Receiver::from_owned_fd(from)?, pipe::Sender::from_owned_fd(to)?)
                        .await
                }
                Link::Socket(socket) => {
                    socket.set_nonblocking(true)?;
                    let (from, to) = tokio::net::UnixStream::from_std(socket)?.into_split();
                    channel::connect(from, to).await
                }
            }
        };
        let channel = tokio::select! {
            connected = tokio::time::timeout_at(deadline.into(), connect) => connected.map_err(|_| silent())??,
            _ = self.jail.ended() => return Err(Error::failed("the guest has ended")),
        };
        self.channel = Some(Arc::new(channel));
        Ok(())
    }

    pub fn channel(&self) -> Result<&Arc<Channel>> {
        self.channel.as_ref().ok_or_else(|| Error::failed("the guest is paused"))
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request, patience: Duration) -> Result<T> {
        self.within(patience, self.channel()?.call(&request)).await
    }

    pub async fn within<T>(&self, patience: Duration, answer: impl Future<Output = Result<T>>) -> Result<T> {
        let _alert = self.doze.alert();
        let answer = tokio::time::timeout(patience, answer).await.map_err(|_| silent())?;
        // The guest's words may end up in a record, and are not trusted to be short.
        answer.map_err(|error| Error::failed(error.message.chars().take(600).collect::<String>()))
    }

    /// Tells the guest who it is and what time it is.
    pub async fn activate(&self, hostname: &str, token: &str, defaults: Defaults) -> Result<BootTimes> {
        self.host.fault("activate")?;
        let identity = Identity {
            hostname: hostname.replace('_', "-"),
            token: token.to_owned(),
            now: SystemTime::now(),
            seed: roost_wire::random(),
            cpus: self.blueprint.shape.cpus,
            disk: self.blueprint.shape.disk,
            authority: self.host.config.authority.clone(),
            pinned_hosts: Api::ALL.map(|api| api.host().to_owned()).to_vec(),
            door: format!("http://{}", door::HOST),
            defaults,
        };
        self.ask(Request::Activate(identity), self.host.config.boot_deadline).await
    }

    async fn listen(&self) -> Result<Vec<OwnedFd>> {
        let listeners = self.on_backend(|_, jail| jail.inside(ThreadNameSpaceType::NETWORK, network::listen));
        listeners.await.context("cannot open the gateway's listeners")
    }

    /// Gives the gateway the machine's listeners, to serve under the policy that it has for `name`.
    pub async fn go_online(&self, name: &str, token: &str) -> Result<()> {
        self.host.fault("listen")?;
        let early = self.early_listeners.lock().take();
        let listeners = if let Some(early) = early { early } else { self.listen().await? };
        self.host.tell_gateway(name, token, &listeners.iter().map(AsFd::as_fd).collect::<Vec<_>>()).await
    }

    /// Has the guest flush and freeze its disk, and pauses it.
    pub async fn pause(&mut self) -> Result<()> {
        self.flush(Request::Quiesce).await?;
        self.channel = None;
        self.host.fault("pause")?;
        self.on_backend(|backend, jail| backend.pause(jail)).await
    }

    /// The guest is running and connected afterwards. Its disk is frozen until it is activated.
    pub async fn resume(&mut self) -> Result<()> {
        self.host.fault("resume")?;
        self.on_backend(|backend, jail| backend.resume(jail)).await?;
        self.reconnect(Instant::now() + self.host.config.boot_deadline).await
    }

    /// Saves a paused machine's memory as its folder's snapshot.
    pub async fn save(&self) -> Result<()> {
        self.host.fault("save")?;
        let (folder, blueprint) = (self.folder.clone(), self.blueprint.clone());
        self.on_backend(move |backend, jail| {
            let snapshot = folder.snapshot();
            let names = backend.traits().snapshot_files;
            let saved =
                backend.save(jail, &folder).and_then(|()| snapshot.fill(&folder.outbox(), names, &blueprint));
            if saved.is_err() {
                // An empty snapshot tells the next save that it cannot build on this one.
                files::remove(snapshot.path())?;
                fs::create_dir(snapshot.path())?;
                names.iter().try_for_each(|name| files::remove(&folder.outbox().join(name)))?;
            }
            saved
        })
        .await
    }

    /// Saves a paused machine's memory and disk into `copy`.
    pub async fn save_with_disk(&self, copy: &Snapshot) -> Result<()> {
        self.save().await?;
        self.host.fault("save-disk")?;
        let (folder, copy, is_mapped) =
            (self.folder.clone(), copy.clone(), self.backend.traits().maps_snapshot);
        blocking(move || {
            folder.snapshot().share(&copy)?;
            copy.take_disk(&folder.disk())?;
            if is_mapped { Ok(()) } else { files::remove(folder.snapshot().path()) }
        })
        .await
    }

    pub fn is_vm(&self) -> bool {
        self.backend.traits().is_vm
    }

    /// Copies the disk and keeps the channel. The disk may be frozen until the guest is activated.
    pub async fn copy_disk(&self, to: Snapshot) -> Result<()> {
        self.ask::<()>(Request::Quiesce, FLUSH_DEADLINE).await?;
        let (disk, is_frozen) = (self.folder.disk(), self.is_vm());
        self.on_backend(move |backend, jail| match is_frozen {
            true => to.take_disk(&disk),
            false => backend.pause(jail).and_then(|()| to.take_disk(&disk)).and(backend.resume(jail)),
        })
        .await
    }

    /// Has the guest save its work in /memory, if it has that.
    pub async fn save_checkout(&self) -> Result<()> {
        self.ask(Request::Checkout(door::Checkout::Save), FLUSH_DEADLINE).await
    }

    /// Has the guest end its programs and flush its disk.
    pub async fn shut_down(&self) -> Result<()> {
        self.flush(Request::Shutdown).await
    }

    async fn flush(&self, request: Request) -> Result<()> {
        self.host.fault("flush")?;
        self.ask::<()>(request, FLUSH_DEADLINE).await?;
        let path = self.folder.disk();
        if self.backend.traits().discards {
            return self.on_backend(move |backend, jail| backend.finish_discards(jail, &path)).await;
        }
        let free: Vec<_> =
            self.ask(Request::FreeExtents { allocated: files::allocated(&path) }, FLUSH_DEADLINE).await?;
        blocking(move || disk::punch(&path, &free)).await
    }

    /// Ends the jail at once.
    pub async fn halt(&mut self) -> Result<()> {
        self.channel = None;
        let folder = self.folder.clone();
        self.on_backend(move |_, jail| jail.end().and_then(|()| folder.evict())).await
    }
}

fn silent() -> Error {
    Error::failed("the guest did not answer in time")
}
