//! `roost up` and `roost down`. The process that runs `up` is the node, and the parent of the rest.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use roost_api::gateway::Api;
use roost_api::http::Owner;
use roost_node::Node;
use roost_wire::{Context, Error, Result};
use rustix::process::Signal;
use url::Url;

use crate::cli::Choice;
use crate::client::Client;
use crate::home::{Home, Secrets, require_root};
use crate::output::Output;
use crate::service::{self, Brief};

pub async fn up(listen: Option<SocketAddr>, backend: Option<Choice>) -> Result<()> {
    // Whatever can be refused is, before anything is written.
    require_root("up")?;
    let home = Home::from_env();
    let mut config = home.config()?;
    config.backend = backend.unwrap_or(config.backend);
    home.check_free()?;
    let address = listen.unwrap_or(config.listen);
    let listener = TcpListener::bind(address)
        .context(format_args!("cannot listen on {address}"))
        .hint("choose another address with `--listen`")?;
    let (url, ambient_models) = (url_of(listener.local_addr()?)?, ambient_models()?);

    crate::start_logging();
    service::raise_file_limit()?;
    let terminated = crate::termination()?;
    let _lock = home.take()?;
    let Secrets { owner_key, sealing_key, authority } = home.secrets()?;
    home.publish(&Owner { url: url.clone(), token: owner_key.clone() })?;
    let node_config = config.node(home.node(), authority.certificate.clone())?;

    let (to_server, server_to_node) = UnixStream::pair()?;
    let (server_to_gateway, gateway_to_server) = UnixStream::pair()?;
    let (calls_from_gateway, calls_to_server) = UnixStream::pair()?;
    let (to_gateway, gateway_to_node) = UnixDatagram::pair()?;
    let server_config =
        roost_server::Config { folder: home.0.join("server"), owner_key, sealing_key, ambient_models };
    let server_fds =
        vec![listener.into(), server_to_node.into(), server_to_gateway.into(), calls_from_gateway.into()];
    let mut server =
        service::spawn(&home.0, Brief::Server { config: server_config, url }, server_fds).await?;
    let mut gateway = service::spawn(
        &home.0,
        Brief::Gateway(authority),
        vec![gateway_to_server.into(), calls_to_server.into(), gateway_to_node.into()],
    )
    .await?;
    to_server.set_nonblocking(true)?;
    to_gateway.set_nonblocking(true)?;

    let mut opened = None;
    let serve = async {
        let node = Node::open(node_config, Some(tokio::net::UnixDatagram::from_std(to_gateway)?)).await?;
        let node = Arc::clone(opened.insert(node));
        tracing::info!("computers run on {}", node.prepare().await?);
        node.serve(tokio::net::UnixStream::from_std(to_server)?).await;
        std::future::pending().await
    };
    let outcome = tokio::select! {
        failed = serve => failed,
        () = terminated => Ok(()),
        status = server.wait() => match status? {
            status if status.success() => Ok(()),
            status => Err(Error::failed(format_args!("the server ended, with {status}")).hint("`roost up` takes the computers back")),
        },
    };
    let _ = tokio::join!(server.kill(), gateway.kill());
    if let Some(node) = opened {
        node.close().await?;
    }
    outcome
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

pub async fn down(output: Output) -> Result<()> {
    let home = Home::from_env();
    let is_remote = std::env::var("ROOST_URL")
        .is_ok_and(|url| !url.is_empty() && url.parse().ok() != home.owner().ok().map(|owner| owner.url));
    let work = async {
        if is_remote {
            return Client::from_env()?.call::<()>(Method::POST, &["down"]).await;
        }
        if let Some(pid) = home.holder() {
            let ending =
                roost_sys::watch(rustix::process::pidfd_open(pid, rustix::process::PidfdFlags::empty())?)?;
            let asked = async { Client::new(home.owner()?)?.call::<()>(Method::POST, &["down"]).await }.await;
            // A server that is still starting takes no requests.
            if asked.is_err() {
                require_root("down")?;
                let _ = rustix::process::pidfd_send_signal(&ending, Signal::TERM);
            }
            tokio::time::timeout(Duration::from_secs(120), ending.readable())
                .await
                .context("roost is still up")??
                .retain_ready();
            if asked.is_ok() {
                return Ok(());
            }
        }
        put_away_without_server(&home).await
    };
    output.waiting("putting computers to sleep", work).await?;
    output.show(&serde_json::json!({ "down": true }), |_| "roost is down".into())
}

/// Computers outlive their server, so they may be running with none.
async fn put_away_without_server(home: &Home) -> Result<()> {
    if !home.node().exists() {
        return Ok(());
    }
    require_root("down")?;
    let _lock = home.take()?;
    let config = home.config()?.node(home.node(), home.secrets()?.authority.certificate)?;
    Node::open(config, None).await?.go_down().await
}
