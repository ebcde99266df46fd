//! `roost up`. The process that runs it is the node, and the parent of the rest.

pub mod aws;
pub mod children;
mod questions;
mod systemd;
mod welcome;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use roost_api::gateway::Api;
use roost_api::upstream::NewModel;
use roost_node::Node;
use roost_wire::{Context, Error, Result};
use url::Url;

use self::children::{Gateway, Peers, Serving};
pub use self::systemd::Unit;
use super::fleet;
use crate::cli::Choice;
use crate::config::{Config, parse_address};
use crate::home::{Home, require_root};
use crate::https;
use crate::output::Output;
use crate::service;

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
    if config.fleet.bucket.is_none() && fleet::is_member(&home) {
        return Err(Error::conflict(format_args!("{} is the home of a fleet's node", home.0.display()))
            .hint("run `roost node`, or set ROOST_HOME to another"));
    }
    let is_attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal() && !output.json;
    if options.setup && !is_attended {
        return Err(Error::invalid("`--setup` needs a terminal").hint("`roost up --help` lists the options"));
    }
    let is_guided = options.setup || (is_attended && options.listen.is_none() && config.https.is_empty());
    let address = options.listen.unwrap_or(config.listen);
    let listener = children::listen(address, "--listen")?;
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
    let Some(unit) = unit else {
        let serving = Serving { listener, front, ambient_models, database: config.database() };
        return serve(home, config, serving, model).await;
    };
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

/// What each command that stays up does first. Returns the home's lock, and the signal to end.
pub fn occupy(home: &Home) -> Result<(std::fs::File, impl Future<Output = ()> + use<>)> {
    crate::start_logging();
    service::raise_file_limit()?;
    crate::allocator::return_free_pages()?;
    let terminated = crate::termination()?;
    let lock = home.take()?;
    super::install::settle(home)?;
    Ok((lock, terminated))
}

async fn serve(home: Home, config: Config, serving: Serving, model: Option<NewModel>) -> Result<()> {
    let (_lock, terminated) = occupy(&home)?;
    let greet = async {
        let client = welcome::when_ready(&home, || Ok(())).await?;
        welcome::greet(&client, model, |line| tracing::info!("{line}")).await;
        Ok::<_, Error>(())
    };
    if config.fleet.bucket.is_some() {
        let serve = fleet::serve_both(&home, &config, serving, terminated);
        return tokio::select! { biased; ended = serve => ended, Err(failed) = greet => Err(failed) };
    }
    let authority = home.secrets()?.authority;
    let node_config = config.node(home.node(), authority.certificate.clone())?;
    let Gateway { child: mut gateway, orders, calls, handovers } =
        children::start_gateway(&home, authority, "traffic").await?;
    let (to_server, to_node) = UnixStream::pair()?;
    let peers = Peers::Node { node: to_node, gateway_calls: calls };
    let mut server = children::start_server(&home, serving, orders, peers).await?;

    let mut opened = None;
    let serve = async {
        let node = Arc::clone(opened.insert(Node::open(node_config, Some(handovers)).await?));
        let backend = node.prepare().await?;
        tracing::info!("computers run on {backend}");
        tokio::join!(node.serve(children::asynchronous(to_server)?), greet).1?;
        std::future::pending().await
    };
    let outcome = tokio::select! {
        failed = serve => failed,
        () = terminated => Ok(()),
        ended = children::why_ended(&mut server, &mut gateway) => ended.hint("`roost up` takes the computers back"),
    };
    let _ = tokio::join!(server.kill(), gateway.kill());
    if let Some(node) = opened {
        node.close().await?;
    }
    outcome
}

pub fn ambient_models() -> Result<Vec<(Api, Option<Url>, String)>> {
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
