//! The server and the gateway as processes of their own, each without root and without the host's files.

use std::io::Read;
use std::net::TcpListener;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use command_fds::CommandFdExt;
use roost_gateway::Authority;
use roost_node::jail::{Ids, Root};
use roost_server::Sockets;
use roost_wire::{Context, Error, Result};
use rustix::process::{DumpableBehavior, Gid, Resource, Rlimit, Signal, Uid};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::process::{Child, Command};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Role {
    Server,
    Gateway,
}

/// Given on stdin, since it holds keys.
#[derive(Serialize, Deserialize)]
pub enum Brief {
    /// Its descriptors are its listener, and sockets for the gateway and for certificates. Then come the
    /// fleet's listener, or else sockets for the node and the gateway's calls. Last is any for HTTPS.
    Server(Box<roost_server::Config>, Option<Box<roost_fleet::Config>>),
    /// With the folder of its logs. Its descriptors are two sockets to the server, and one to the node.
    Gateway(Authority, PathBuf),
}

#[derive(Serialize, Deserialize)]
struct Orders {
    brief: Brief,
    home: PathBuf,
    fds: Vec<RawFd>,
}

/// Variables that may hold a credential. What a child needs of them is in its brief.
const WITHHELD: &str = "ANTHROPIC_API_KEY OPENAI_API_KEY E2B_API_KEY ROOST_BACKUP_PASSPHRASE ROOST_DATABASE ROOST_JOIN ROOST_TOKEN";

fn without<'a>(prefix: &str, command: &'a mut Command) -> &'a mut Command {
    let names = std::env::vars_os().map(|(name, _)| name);
    names
        .filter(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        .fold(command, Command::env_remove)
}

pub fn without_aws(command: &mut Command) -> &mut Command {
    without("AWS_", command)
}

pub async fn spawn(home: &Path, brief: Brief, fds: Vec<OwnedFd>) -> Result<Child> {
    let role = if let Brief::Server(..) = brief { "server" } else { "gateway" };
    let orders = Orders { brief, home: home.to_owned(), fds: fds.iter().map(AsRawFd::as_raw_fd).collect() };
    let mut command = Command::new("/proc/self/exe");
    command.arg0("roost").args(["service", role]);
    without_aws(WITHHELD.split(' ').fold(&mut command, Command::env_remove));
    // Only the server sends traces, and these may hold the collector's key.
    if let Brief::Gateway(..) = orders.brief {
        without("OTEL_", &mut command);
    }
    // In a group of its own, so that Ctrl-C reaches only the supervisor.
    command.process_group(0).stdin(Stdio::piped()).kill_on_drop(true).as_std_mut().preserved_fds(fds);
    let mut child = command.spawn().context(format_args!("cannot start the {role}"))?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(&serde_json::to_vec(&orders)?).await?;
    }
    Ok(child)
}

pub fn run(role: Role) -> Result<()> {
    crate::start_logging();
    let mut json = Vec::new();
    std::io::stdin().read_to_end(&mut json)?;
    let Orders { brief, home, fds } = serde_json::from_slice(&json)?;
    let mut fds = fds.into_iter().map(|fd| {
        let fd = roost_sys::inherit(fd)?;
        rustix::io::ioctl_fionbio(&fd, true)?;
        Ok::<_, Error>(fd)
    });
    let mut fd = move || fds.next().unwrap_or_else(|| Err(Error::invalid("a descriptor is missing")));
    let stream = |fd: OwnedFd| UnixStream::from_std(fd.into());
    match (role, brief) {
        (Role::Server, Brief::Server(mut config, fleet)) => {
            let _ids = confine(&home, &std::mem::replace(&mut config.folder, DATA.into()))?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            runtime.block_on(async {
                let (listener, gateway, certificates) = (fd()?.into(), fd()?, stream(fd()?)?);
                let Some(fleet) = fleet else {
                    let (node, gateway, gateway_calls) = (stream(fd()?)?, stream(gateway)?, stream(fd()?)?);
                    let https = fd().ok().map(Into::into);
                    let sockets = Sockets { listener, node, gateway, gateway_calls, certificates, https };
                    return roost_server::run(*config, sockets, None).await;
                };
                let (for_fleet, https) = (fd()?.into(), fd().ok().map(Into::into));
                let sockets = roost_fleet::Sockets {
                    fleet: for_fleet,
                    plain: listener,
                    https,
                    gateway: gateway.into(),
                };
                serve_in_fleet(*config, *fleet, sockets, certificates).await
            })
        }
        (Role::Gateway, Brief::Gateway(authority, folder)) => {
            let outside = roost_gateway::Outside::from_env()?;
            let _ids = confine(&home, &folder)?;
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
            let served = runtime.block_on(async {
                roost_gateway::run(
                    &authority,
                    outside,
                    DATA.into(),
                    [stream(fd()?)?, stream(fd()?)?],
                    tokio::net::UnixDatagram::from_std(fd()?.into())?,
                )
                .await
            });
            runtime.shutdown_background();
            served
        }
        _ => Err(Error::invalid("the orders are for another role")),
    }
}

/// Relays until it is elected, and then starts as a single machine's server does.
async fn serve_in_fleet(
    mut config: roost_server::Config,
    fleet: roost_fleet::Config,
    sockets: roost_fleet::Sockets,
    certificates: UnixStream,
) -> Result<()> {
    let (listener, https) =
        (sockets.plain.try_clone()?, sockets.https.as_ref().map(TcpListener::try_clone).transpose()?);
    let mut server = roost_fleet::Server::start(fleet, sockets)?;
    let roost_fleet::Lead { term, fleet, node, gateway, gateway_calls } = server.elected().await?;
    config.postgres.iter_mut().for_each(|postgres| postgres.term = term);
    let [node, gateway, gateway_calls] = [node, gateway, gateway_calls].map(UnixStream::from_std);
    let sockets = Sockets {
        listener,
        node: node?,
        gateway: gateway?,
        gateway_calls: gateway_calls?,
        certificates,
        https,
    };
    tokio::select! {
        biased;
        why = server.deposed() => Err(why),
        served = roost_server::run(config, sockets, Some(fleet)) => served,
    }
}

const DATA: &str = "/data";

/// Must come before any thread is started. The process keeps `data`, and what git and name
/// resolution read.
fn confine(home: &Path, data: &Path) -> Result<Ids> {
    let (ids, root) = (Ids::reserve()?, Root::new(&home.join("root"))?);
    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(data)?;
    hand_over(&data.canonicalize()?, ids.first())?;
    root.bind(data, DATA, true)?;
    // Folders, since resolv.conf is replaced as the host's network changes.
    let resolver = Path::new("/etc/resolv.conf")
        .canonicalize()
        .ok()
        .and_then(|path| Some(path.parent()?.to_str()?.to_owned()));
    for folder in ["/etc", "/usr", "/lib", "/lib64"]
        .into_iter()
        .filter(|folder| Path::new(folder).exists())
        .chain(resolver.as_deref().filter(|folder| !folder.starts_with("/etc")))
    {
        root.bind(folder.as_ref(), folder, false)?;
    }
    root.enter()?;
    raise_file_limit()?;
    let (uid, gid) = (Uid::from_raw(ids.first()), Gid::from_raw(ids.first()));
    rustix::thread::set_thread_groups(&[])?;
    rustix::thread::set_thread_res_gid(gid, gid, gid)?;
    rustix::thread::set_thread_res_uid(uid, uid, uid)?;
    rustix::thread::set_no_new_privs(true)?;
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    crate::allocator::return_free_pages()?;
    Ok(ids)
}

/// Follows no link. The operator may have put files anywhere in it, as from a backup.
fn hand_over(path: &Path, id: u32) -> Result<()> {
    let about = path.symlink_metadata()?;
    if about.is_dir() {
        std::fs::read_dir(path)?.try_for_each(|entry| hand_over(&entry?.path(), id))?;
    }
    if about.uid() != id {
        std::os::unix::fs::lchown(path, Some(id), Some(id))?;
    }
    Ok(())
}

/// Each computer and each connection takes a few descriptors.
pub fn raise_file_limit() -> Result<()> {
    let Rlimit { maximum, .. } = rustix::process::getrlimit(Resource::Nofile);
    Ok(rustix::process::setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}
