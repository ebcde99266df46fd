//! The server: who may do what, the database, conversations, and the HTTP API over them.
//!
//! It runs unprivileged, and reaches computers only by asking its node.

mod access;
mod assistant;
mod backup;
mod browser;
mod checkouts;
mod computers;
mod connections;
mod conversation;
mod db;
mod door;
mod e2b;
mod egress;
mod fleet;
mod http;
mod images;
mod mcp;
mod memory;
mod notes;
mod notify;
mod observations;
mod office;
mod operate;
mod people;
mod ports;
mod previews;
mod process;
mod schedule;
mod sealing;
mod settings;
mod timeline;
mod tools;
mod vault;
mod voice;
mod volumes;
mod web;

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use roost_api::gateway::Api;
use roost_fleet::Fleet;
use roost_wire::Result;
use roost_wire::channel::{self, Channel};
use serde::{Deserialize, Serialize};
use tokio::net::UnixStream;
use tokio_util::sync::CancellationToken;
use url::Url;

pub use crate::access::certificates::Certificate;
pub use crate::access::origin::{Address, PreviewOrigins};
pub use crate::backup::{PROOF_HEADER as BACKUP_PROOF_HEADER, proof as backup_proof};
use crate::conversation::Conversations;
use crate::db::Db;
pub use crate::db::{ELSEWHERE as DATABASE_ELSEWHERE, FILE as DATABASE_FILE, MIGRATIONS, check_home};
pub use crate::http::openapi;
pub use crate::memory::MemorySettings;
use crate::sealing::Sealer;

/// A future whose type is hidden. The compiler proves each handler `Send` by walking all that it awaits, so
/// without this on the functions that most of them reach, the crate takes minutes to compile.
type Boxed<'a, T> = futures_util::future::BoxFuture<'a, Result<T>>;

#[derive(Serialize, Deserialize)]
pub struct Config {
    /// Where the database is kept.
    pub folder: PathBuf,
    /// Holds the database, in place of the folder.
    pub postgres: Option<roost_db::Postgres>,
    pub owner_key: String,
    /// Encrypts the keys in the database, and is kept outside it.
    pub sealing_key: [u8; 32],
    /// Models from the environment. They are never stored.
    pub ambient_models: Vec<(Api, Option<Url>, String)>,
    pub address: Option<Address>,
    pub memory: MemorySettings,
}

/// What the server is handed, since it has no rights to get them itself.
pub struct Sockets {
    pub listener: std::net::TcpListener,
    pub node: UnixStream,
    pub gateway: UnixStream,
    pub gateway_calls: UnixStream,
    /// Brings the certificates that the server does not order itself.
    pub certificates: UnixStream,
    pub https: Option<std::net::TcpListener>,
}

struct App {
    /// The only one that the server can write to.
    folder: PathBuf,
    /// Where plain HTTP is served.
    listening: SocketAddr,
    /// For hosts that the operator names. See also `outside_for`.
    outside: Arc<dyn roost_outside::Outside>,
    db: Db,
    /// With one, `node` and `gateway` lead to its router.
    fleet: Option<Arc<Fleet>>,
    node: Channel,
    gateway: Arc<Channel>,
    sealer: Sealer,
    ambient_models: Vec<settings::KeyedModel>,
    /// Held from reading a setting until the gateway has it, so that the two never disagree.
    configuring: tokio::sync::Mutex<()>,
    access: access::Access,
    origins: access::origin::Origins,
    certificates: Arc<access::certificates::Certificates>,
    previews: previews::Previews,
    pools: ports::Pools,
    conversations: Conversations,
    egress: egress::Egress,
    images: images::Images,
    sandboxes: e2b::Sandboxes,
    memories: memory::Memories,
    observations: observations::Observations,
    notes: notes::Notes,
    timelines: timeline::Timelines,
    checkouts: checkouts::Checkouts,
    office: office::Office,
    connections: connections::Connections,
    voices: voice::Voices,
    schedules: schedule::Schedules,
    tools: tools::Tools,
    vouched: web::Vouched,
    watch: operate::Watch,
    vaults: vault::Vaults,
    browsers: browser::Browsers,
    /// How long the last harness on each computer took to start, for its timeline.
    harness_starts: parking_lot::Mutex<HashMap<String, Duration>>,
    closing: CancellationToken,
}

/// Serves until told to go down, or until the node or the gateway is gone.
pub async fn run(config: Config, sockets: Sockets, fleet: Option<Arc<Fleet>>) -> Result<()> {
    let Sockets { listener, node, gateway, gateway_calls, certificates, https } = sockets;
    let https_on = https.as_ref().map(|https| https.local_addr()).transpose()?.map(|address| address.ip());
    // A fleet's clients wait through a change of leader.
    let is_alone = fleet.is_none();
    let app = tokio::select! {
        app = start(config, fleet, node, gateway, listener.local_addr()?, https_on) => app?,
        failed = http::serve_starting(listener.try_clone()?), if is_alone => return failed,
    };
    tokio::spawn(Arc::clone(&app).keep_certified());
    tokio::select! {
        served = http::serve(&app, listener, https) => served,
        Err(failed) = app.certificates.follow(certificates) => Err(failed),
        failed = app.forget_deleted() => failed,
        ended = app.answer_gateway(gateway_calls) => Err(ended),
    }
}

async fn start(
    config: Config,
    fleet: Option<Arc<Fleet>>,
    node: UnixStream,
    gateway: UnixStream,
    listening: SocketAddr,
    https_on: Option<IpAddr>,
) -> Result<Arc<App>> {
    let connect = |socket: UnixStream| {
        let (reader, writer) = socket.into_split();
        channel::connect(reader, writer)
    };
    let db = Db::open(&config).await?;
    db.set_owner_key(&config.owner_key).await?;
    let gateway = Arc::new(connect(gateway).await?);
    let app = Arc::new(App {
        db,
        outside: Arc::new(egress::fetch::Errands { gateway: Arc::clone(&gateway), skips_routes: false }),
        gateway,
        fleet,
        node: connect(node).await?,
        sealer: Sealer::new(&config.sealing_key)?,
        ambient_models: config.ambient_models.into_iter().map(settings::ambient).collect::<Result<_>>()?,
        configuring: Default::default(),
        access: Default::default(),
        origins: access::origin::Origins(config.address),
        certificates: Default::default(),
        previews: previews::Previews::new(https_on),
        pools: Default::default(),
        conversations: Conversations::default(),
        egress: Default::default(),
        sandboxes: Default::default(),
        observations: Default::default(),
        notes: Default::default(),
        timelines: Default::default(),
        checkouts: Default::default(),
        office: Default::default(),
        connections: Default::default(),
        voices: Default::default(),
        schedules: Default::default(),
        tools: Default::default(),
        vouched: Default::default(),
        watch: Default::default(),
        vaults: Default::default(),
        browsers: Default::default(),
        memories: memory::Memories::new(config.memory),
        images: images::Images::open(&config.folder)?,
        harness_starts: Default::default(),
        folder: config.folder,
        listening,
        closing: CancellationToken::new(),
    });
    app.found_fleet().await?;
    app.configure_gateway().await?;
    memory::start(&app).await?;
    app.load_sandboxes().await?;
    app.reconcile().await?;
    app.reconcile_volumes().await?;
    app.tend_sandboxes();
    app.resume_images().await?;
    app.load_certificates().await?;
    app.resume_previews().await?;
    observations::start(&app).await?;
    checkouts::start(&app).await?;
    connections::start(&app).await?;
    assistant::start(&app).await?;
    timeline::start(&app).await?;
    schedule::start(&app).await?;
    office::start(&app).await?;
    browser::start(&app).await?;
    vault::start(&app).await?;
    operate::start(&app).await?;
    backup::start(&app).await?;
    tools::start(&app).await?;
    for conversation in app.db.unfinished_conversations().await? {
        app.advance(conversation);
    }
    Ok(app)
}
