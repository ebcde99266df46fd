//! Real nodes and a real S3 server, with the test as their fleet.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_api::computer::{Backend, Computer, GIB, MIB, Shape, Spec};
use roost_api::node::fleet::{Held, Order, Settings, Standing, Thing, Upload};
use roost_api::node::{Action, Reach, Request};
use roost_memory::bucket::Minio;
use roost_wire::channel::{self, Channel, Message};
use roost_wire::guest::{self, Attach, Attached, Command, Event};
use roost_wire::{Error, Kind, Result};
use serde::de::DeserializeOwned;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::{Config, Node, SnapshotPolicy};

const PATIENCE: Duration = Duration::from_secs(300);
pub const LONG: Duration = Duration::from_secs(3600);

/// Each thing's fence and accepted manifest.
type Table = Arc<Mutex<HashMap<Thing, (u64, String)>>>;

pub struct Fleet {
    pub settings: Settings,
    pub table: Table,
    backend: Backend,
    _minio: Minio,
    folder: tempfile::TempDir,
}

pub struct Peer {
    pub node: Arc<Node>,
    pub channel: Channel,
    /// Its own, so that it can die as a process would.
    runtime: Option<Runtime>,
    /// The lease that it is given. With none it hears nothing.
    lease: watch::Sender<Option<Duration>>,
    pub standing: watch::Receiver<Option<Standing>>,
}

pub async fn until(what: &str, mut is_so: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !is_so().await {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("waited in vain until {what}"));
}

impl Fleet {
    pub fn start(backend: Backend) -> Self {
        let folder =
            tempfile::tempdir_in(std::env::var("ROOST_TEST_DIR").unwrap_or("/var/tmp".into())).unwrap();
        let minio = Minio::start(&roost_outside::loopback::program("minio"), folder.path()).unwrap();
        let aws = minio.variables().into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        let settings = Settings {
            url: format!("s3://{}/fleet", Minio::BUCKET),
            aws,
            secret: "made-up".into(),
            interval: LONG,
        };
        Self { settings, table: Table::default(), backend, _minio: minio, folder }
    }

    pub fn root(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// It has joined, and has no lease yet.
    pub async fn node(&self, name: &str) -> Peer {
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (config, (near, far)) =
            (config(&self.root(name), self.backend), std::os::unix::net::UnixStream::pair().unwrap());
        near.set_nonblocking(true).and(far.set_nonblocking(true)).unwrap();
        let open = runtime.spawn(async move {
            let node = Node::open_in_fleet(config, None).await?;
            node.prepare().await?;
            let (serving, far) = (Arc::clone(&node), tokio::net::UnixStream::from_std(far)?);
            tokio::spawn(async move { serving.serve(far).await });
            Result::<_>::Ok(node)
        });
        let node = open.await.unwrap().unwrap();
        let (reader, writer) = tokio::net::UnixStream::from_std(near).unwrap().into_split();
        let channel = channel::connect(reader, writer).await.unwrap();
        let ((lease, mut granted), (stands, standing)) = (watch::channel(None), watch::channel(None));
        let peer = Peer { node, channel, runtime: Some(runtime), lease, standing };
        peer.join(&self.settings).await;

        let (mut uploads, table) =
            (peer.channel.request(&Request::Fleet(Order::Uploads)).await.unwrap(), Arc::clone(&self.table));
        tokio::spawn(async move {
            while let Ok(Upload { thing, fence, manifest }) = uploads.rx.control().await {
                let counts = {
                    let mut table = table.lock();
                    let (current, last) = table.entry(thing).or_default();
                    (*current == fence && *last < manifest).then(|| *last = manifest).is_some()
                };
                uploads.tx.reply(Ok(counts)).await;
            }
        });
        let mut lease = peer.channel.request(&Request::Fleet(Order::Lease)).await.unwrap();
        tokio::spawn(async move {
            while let Ok(standing) = lease.rx.control().await {
                stands.send_replace(Some(standing));
                let Ok(term) = granted.wait_for(Option::is_some).await.map(|term| *term) else { return };
                lease.tx.reply(Ok(term)).await;
            }
        });
        peer
    }

    pub fn manifest(&self, thing: &Thing) -> String {
        self.table.lock().get(thing).map(|(_, manifest)| manifest.clone()).unwrap_or_default()
    }

    /// Raises the thing's fence, and has the node take it.
    pub async fn give(&self, thing: &Thing, to: &Peer) -> Result<Held> {
        let (fence, manifest) = {
            let mut table = self.table.lock();
            let row = table.get_mut(thing).unwrap();
            row.0 += 1;
            row.clone()
        };
        to.order(Order::Take { thing: thing.clone(), fence, manifest }).await
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        for name in crate::files::list(self.folder.path()) {
            Node::erase(&self.root(&name)).unwrap();
        }
    }
}

fn config(root: &Path, backend: Backend) -> Config {
    Config {
        root: root.to_owned(),
        cache: std::env::var("ROOST_CACHE").unwrap_or("/var/cache/roost".into()).into(),
        backend: Some(backend),
        defaults: Spec {
            shape: Shape { cpus: 1, memory: 512 * MIB, disk: GIB },
            idle_seconds: 0,
            ..Spec::default()
        },
        pool_size: 0,
        authority: String::new(),
        boot_deadline: PATIENCE,
        kernel_args: String::new(),
        memory_limit: None,
        snapshots: SnapshotPolicy { compress_after: LONG, drop_after: LONG, budget: 64 * GIB },
        harnesses: Vec::new(),
        skills: root.join("no-skills"),
    }
}

impl Peer {
    pub async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        tokio::time::timeout(PATIENCE, self.channel.call(&request)).await.unwrap()
    }

    pub async fn order<T: DeserializeOwned>(&self, order: Order) -> Result<T> {
        self.call(Request::Fleet(order)).await
    }

    pub async fn join(&self, settings: &Settings) {
        self.order::<()>(Order::Join(Box::new(settings.clone()))).await.unwrap();
    }

    /// Goes on renewing it.
    pub async fn grant(&self, term: Duration) {
        self.lease.send_replace(Some(term));
        until("the lease is there", async || self.node.host.check_lease().is_ok()).await;
    }

    /// Its lease has only this long left, of a whole term.
    pub fn cut_off(&self, left: Duration, term: Duration) {
        self.lease.send_replace(None);
        self.node.host.lease.as_ref().unwrap().extend(roost_keeper::lease::now() + left, term).unwrap();
    }

    pub async fn act(&self, id: &str, action: Action) -> Result<Computer> {
        self.call(Request::Act { id: id.into(), action }).await
    }

    /// Returns what the script printed. It may run twice, since a VM's upload can cut the stream.
    pub async fn run(&self, id: &str, script: &str) -> String {
        match self.try_run(id, script).await {
            Err(cut) if cut.kind == Kind::Disconnected => self.try_run(id, script).await.unwrap(),
            ran => ran.unwrap(),
        }
    }

    async fn try_run(&self, id: &str, script: &str) -> Result<String> {
        let mut stream = self.channel.request(&Request::Guest { id: id.into(), reach: Reach::Any }).await?;
        stream.rx.reply::<String>().await?;
        let argv = ["sh", "-ec", script].map(str::to_owned).to_vec();
        let command = Some(Command { argv, user: Some("root".into()), no_input: true, ..Command::default() });
        let attach =
            Attach { process: roost_wire::random_hex::<8>(), command, from: None, skips_earlier: false };
        stream.tx.control(&guest::Request::Attach(attach)).await?;
        stream.rx.reply::<Attached>().await?;
        let mut said = String::new();
        while let Some(message) = stream.rx.next().await? {
            match message {
                Message::Data(_, bytes) => said.push_str(&String::from_utf8_lossy(&bytes)),
                Message::Control(json) if matches!(serde_json::from_slice(&json), Ok(Event::Exited(_))) => {
                    return Ok(said);
                }
                Message::Control(_) => {}
            }
        }
        Err(Error::new(Kind::Disconnected, "the stream was cut"))
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}
