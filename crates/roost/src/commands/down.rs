//! `roost down`.

use std::os::fd::OwnedFd;
use std::time::Duration;

use reqwest::Method;
use roost_node::Node;
use roost_wire::{Context, Result};
use rustix::process::{PidfdFlags, Signal};
use tokio::io::unix::AsyncFd;

use crate::client::Client;
use crate::home::{Home, require_root};
use crate::output::Output;

pub async fn down(output: Output) -> Result<()> {
    let home = Home::from_env();
    let is_remote = std::env::var("ROOST_URL")
        .is_ok_and(|url| !url.is_empty() && url.parse().ok() != home.owner().ok().map(|owner| owner.url));
    let work = async {
        if is_remote {
            return Client::from_env()?.call::<()>(Method::POST, &["down"]).await;
        }
        if let Some(ending) = watch(&home)? {
            // A server that is still starting takes no requests.
            if async { Client::new(home.owner()?)?.call::<()>(Method::POST, &["down"]).await }.await.is_ok() {
                return ended(ending).await;
            }
            require_root("down")?;
            terminate(&home).await?;
        }
        put_away_without_server(&home).await
    };
    output.waiting("putting computers to sleep", work).await?;
    output.show(&serde_json::json!({ "down": true }), |_| "roost is down".into())
}

/// Ends the process that serves a home, and leaves its computers running.
pub async fn terminate(home: &Home) -> Result<()> {
    let Some(ending) = watch(home)? else { return Ok(()) };
    let _ = rustix::process::pidfd_send_signal(&ending, Signal::TERM);
    ended(ending).await
}

fn watch(home: &Home) -> Result<Option<AsyncFd<OwnedFd>>> {
    let open = |pid| Ok(roost_sys::watch(rustix::process::pidfd_open(pid, PidfdFlags::empty())?)?);
    home.holder().map(open).transpose()
}

async fn ended(process: AsyncFd<OwnedFd>) -> Result<()> {
    let ended = tokio::time::timeout(Duration::from_secs(120), process.readable()).await;
    ended.context("roost is still up")??.retain_ready();
    Ok(())
}

/// Computers outlive their server, so they may be running with none.
async fn put_away_without_server(home: &Home) -> Result<()> {
    if !home.node().exists() {
        return Ok(());
    }
    require_root("down")?;
    let _lock = home.take()?;
    if super::fleet::is_member(home) {
        let config = home.config()?.node(home.node(), super::fleet::authority_of(home)?.certificate)?;
        return Node::open_in_fleet(config, None).await?.go_down().await;
    }
    let config = home.config()?.node(home.node(), home.secrets()?.authority.certificate)?;
    Node::open(config, None).await?.go_down().await
}
