//! `roost up`. The process that runs it is the node, and the parent of the rest.

pub mod aws;
mod questions;
mod systemd;
mod welcome;

use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use roost_api::gateway::Api;
use roost_api::http::Owner;
use roost_api::upstream::NewModel;
use roost_node::Node;
use roost_wire::{Context, Error, Result};
use tokio::process::Child;
use url::Url;

pub use self::systemd::Unit;
use crate::cli::Choice;
use crate::config::{Config, parse_address};
use crate::home::{Home, Secrets, require_root};
use crate::https::{self, Front};
use crate::output::Output;
use crate::service::{self, Brief};

#[derive(clap::Args)]
pub struct Options {
    /// The address to serve plain HTTP on. With it, nothing is asked [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// auto, firecracker, qemu or gvisor [default: auto]
    #[arg(long)]
    backend: Option<Choice>,
    /// Ask the first run's questions again
    #[arg(long)]
    setup: bool,
    #[command(flatten, next_help_heading = "The address for phones, which is remembered")]
    https: https::Settings,
}

pub async fn up(options: Options, output: Output) -> Result<()> {
    // Whatever can be refused is, before anything is written.
    require_root("up")?;
    let home = Home::from_env();
    let mut config = home.config()?;
    config.backend = options.backend.unwrap_or(config.backend);
    home.check_free()?;
    let is_attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal() && !output.json;
    if options.setup && !is_attended {
        return Err(Error::invalid("`--setup` needs a terminal").hint("`roost up --help` lists the options"));
    }
    let is_guided = options.setup || (is_attended && options.listen.is_none() && config.https.is_empty());
    let address = options.listen.unwrap_or(config.listen);
    let listener = crate::listen::bind(address)
        .context(format_args!("cannot listen on {address}"))
        .hint("choose another address with `--listen`")?;
    let ambient_models = ambient_models()?;
    let (settings, front) = match &options.https {
        given if given.is_empty() && is_guided => questions::address(address, output).await?,
        given if given.is_empty() => (config.https.clone(), config.https.open().await?),
        given => (given.clone(), given.open().await?),
    };

    let unit = Unit::for_home(&home).filter(|_| is_guided);
    let unit = if unit.is_some() && questions::service()? { unit } else { None };
    // A service does not get this shell's keys.
    let needs_model = is_guided && (unit.is_some() || ambient_models.is_empty());
    let model = if needs_model { questions::model()? } else { None };
    if settings != config.https {
        settings.store(&home)?;
    }
    let Some(unit) = unit else { return serve(home, config, listener, front, ambient_models, model).await };
    drop((listener, front));
    let listen = options.listen.map(|address| format!(" --listen {address}")).unwrap_or_default();
    let backend = options.backend.and_then(|choice| choice.0).map(|backend| format!(" --backend {backend}"));
    unit.start(&(listen + &backend.unwrap_or_default()))?;
    eprintln!("\nroost is now a service. `journalctl -fu roost` shows its log.");
    let ready = welcome::when_ready(&home, || unit.check_running());
    let client = output.waiting("preparing, which takes some minutes the first time", ready).await?;
    welcome::greet(&client, model, |line| eprintln!("{line}")).await;
    Ok(())
}

async fn serve(
    home: Home,
    config: Config,
    listener: TcpListener,
    Front { address, listener: https_listener, certificate }: Front,
    ambient_models: Vec<(Api, Option<Url>, String)>,
    model: Option<NewModel>,
) -> Result<()> {
    let url = url_of(listener.local_addr()?)?;
    crate::start_logging();
    service::raise_file_limit()?;
    let terminated = crate::termination()?;
    let _lock = home.take()?;
    super::install::settle(&home)?;
    let Secrets { owner_key, sealing_key, authority } = home.secrets()?;
    home.publish(&Owner { url: url.clone(), token: owner_key.clone() })?;
    let node_config = config.node(home.node(), authority.certificate.clone())?;

    let (to_server, server_to_node) = UnixStream::pair()?;
    let (server_to_gateway, gateway_to_server) = UnixStream::pair()?;
    let (calls_from_gateway, calls_to_server) = UnixStream::pair()?;
    let (to_gateway, gateway_to_node) = UnixDatagram::pair()?;
    let (certificates, certificates_to_server) = UnixStream::pair()?;
    let folder = home.0.join("server");
    let server_config = roost_server::Config {
        folder,
        postgres: config.database().map(|url| roost_db::Postgres { url, term: 0 }),
        owner_key,
        sealing_key,
        ambient_models,
        address,
        memory: roost_server::MemorySettings { aws: aws::settings(), fleet: None },
    };
    let sockets =
        [server_to_node, server_to_gateway, calls_from_gateway, certificates_to_server].map(OwnedFd::from);
    let server_fds = [listener.into()].into_iter().chain(sockets).chain(https_listener.map(Into::into));
    let mut server =
        service::spawn(&home.0, Brief::Server(Box::new(server_config)), server_fds.collect()).await?;
    let mut gateway = service::spawn(
        &home.0,
        Brief::Gateway(authority),
        vec![gateway_to_server.into(), calls_to_server.into(), gateway_to_node.into()],
    )
    .await?;
    to_server.set_nonblocking(true)?;
    to_gateway.set_nonblocking(true)?;
    certificates.set_nonblocking(true)?;
    if let Some(certificate) = certificate {
        tokio::spawn(certificate.supply(tokio::net::UnixStream::from_std(certificates)?));
    }

    let mut opened = None;
    let serve = async {
        let node = Node::open(node_config, Some(tokio::net::UnixDatagram::from_std(to_gateway)?)).await?;
        let node = Arc::clone(opened.insert(node));
        tracing::info!("computers run on {}", node.prepare().await?);
        let greet = async {
            let client = welcome::when_ready(&home, || Ok(())).await?;
            welcome::greet(&client, model, |line| tracing::info!("{line}")).await;
            Ok::<_, Error>(())
        };
        tokio::join!(node.serve(tokio::net::UnixStream::from_std(to_server)?), greet).1?;
        std::future::pending().await
    };
    let outcome = tokio::select! {
        failed = serve => failed,
        () = terminated => Ok(()),
        // Either takes the other with it, and the gateway may be seen first even at `roost down`.
        _ = async { tokio::select! { status = server.wait() => status, status = gateway.wait() => status } } => {
            why_ended(&mut server, &mut gateway).await
        }
    };
    let _ = tokio::join!(server.kill(), gateway.kill());
    if let Some(node) = opened {
        node.close().await?;
    }
    outcome
}

async fn why_ended(server: &mut Child, gateway: &mut Child) -> Result<()> {
    let status =
        async |child: &mut Child| match tokio::time::timeout(Duration::from_secs(2), child.wait()).await {
            Ok(Ok(status)) => Some(status),
            _ => None,
        };
    let server = status(server).await;
    if server.is_some_and(|status| status.success()) {
        return Ok(());
    }
    let ended = [("server", server), ("gateway", status(gateway).await)];
    let ended = ended.map(|(role, status)| status.map(|status| format!("the {role} ended, with {status}")));
    Err(Error::failed(ended.into_iter().flatten().collect::<Vec<_>>().join("; "))
        .hint("`roost up` takes the computers back"))
}

fn url_of(mut address: SocketAddr) -> Result<Url> {
    match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
        _ => {}
    }
    Ok(format!("http://{address}").parse()?)
}

fn ambient_models() -> Result<Vec<(Api, Option<Url>, String)>> {
    let variable = |api: Api, name| {
        std::env::var(format!("{}_{name}", api.to_string().to_uppercase()))
            .ok()
            .filter(|value| !value.is_empty())
    };
    let with_url = |(api, key)| {
        let url = variable(api, "BASE_URL").map(|url| url.parse()).transpose();
        Ok((api, url.context(format_args!("the base URL for {api} in the environment"))?, key))
    };
    Api::ALL.into_iter().filter_map(|api| Some((api, variable(api, "API_KEY")?))).map(with_url).collect()
}
