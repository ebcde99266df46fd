//! A browser's computer. It has no row among its user's, and so no door, model or secret, and no route
//! leads into it. Until it is leased it has no network either.

use std::sync::Arc;

use bytes::Bytes;
use roost_api::computer::{Changes, Computer};
use roost_api::gateway::{self, Policy};
use roost_api::network::{Level, Network, Scope};
use roost_api::node::{Action, BROWSER_IMAGE, Request};
use roost_browser::Browser;
use roost_wire::channel::{Lane, MAX_PAYLOAD};
use roost_wire::{Context, Error, Kind, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};

use crate::App;
use crate::db::User;
use crate::process::{Address, Output, Process};

#[derive(Clone)]
pub struct Housed {
    pub computer: String,
    pub browser: Browser,
}

pub async fn make(app: Arc<App>) -> Result<Housed> {
    let new = crate::computers::named("browser".into());
    let computer = new.id.clone();
    app.db.add_browser_computer(&computer).await?;
    let started = async {
        let (image, changes) = (Some(BROWSER_IMAGE.into()), Changes::default());
        let create = Request::Create { new, image, changes, env: Default::default(), volumes: Vec::new() };
        app.node.call::<Computer>(&create).await?;
        let address = Address { computer: computer.clone(), process: BROWSER_IMAGE.into(), boot: None };
        let (near, far) = tokio::io::duplex(4 * MAX_PAYLOAD);
        tokio::spawn(carry(Process::join(&app, address), far));
        let (reader, writer) = tokio::io::split(near);
        Browser::connect(reader, writer).await
    };
    match started.await.context("cannot start a browser") {
        Ok(browser) => Ok(Housed { computer, browser }),
        Err(error) => {
            remove(app, computer).await;
            Err(error)
        }
    }
}

/// Until either end closes.
async fn carry(mut chromium: Process, pipe: DuplexStream) -> Result<()> {
    let ((mut reader, mut writer), input) = (tokio::io::split(pipe), chromium.input.clone());
    let inward = async {
        let mut buffer = vec![0; MAX_PAYLOAD];
        while let length @ 1.. = reader.read(&mut buffer).await? {
            input.send(Bytes::copy_from_slice(&buffer[..length])).await?;
        }
        Ok::<_, Error>(())
    };
    let outward = async {
        loop {
            match chromium.next().await? {
                Output::Data(Lane::Main, bytes) => writer.write_all(&bytes).await?,
                Output::Exited(_) => return Ok(()),
                // Its complaints quote pages, so they go to no log.
                Output::Data(Lane::Stderr, _) | Output::Attached { .. } => {}
            }
        }
    };
    tokio::select! { ended = inward => ended, ended = outward => ended }
}

/// What cannot be removed now is tried again at the next start.
pub async fn remove(app: Arc<App>, computer: String) {
    let removed = async {
        match app.node.call::<Computer>(&Request::Act { id: computer.clone(), action: Action::Remove }).await
        {
            Err(error) if error.kind != Kind::NotFound => return Err(error),
            _ => set_policy(&app, &computer, None).await?,
        }
        app.db.remove_browser_computer(&computer).await
    };
    if let Err(error) = removed.await {
        tracing::warn!("cannot remove a browser's computer: {error}");
    }
}

async fn set_policy(app: &App, computer: &str, policy: Option<Box<Policy>>) -> Result<()> {
    app.gateway.call(&gateway::Request::SetPolicy { computer: computer.to_owned(), policy }).await
}

/// Pages load from anywhere, so it reaches every public host that its user has not denied.
/// The caller holds `configuring`.
pub async fn let_online(app: &App, user: &User, computer: &str) -> Result<()> {
    let (mut defaults, may_use_routes) =
        tokio::try_join!(app.db.default_network(user), app.may_use_routes(user))?;
    // A narrower rule would strip the cookies from what the level lets through whole.
    defaults.allow.retain(|rule| rule.scope == Scope::All);
    let own = Network { level: Some(Level::Open), deny: app.own_sites().collect(), ..Network::default() };
    let (name, skips_routes) = ("a leased browser".into(), !may_use_routes);
    let policy = Policy { name, own, defaults, skips_routes, is_sandbox: true, ..Policy::default() };
    set_policy(app, computer, Some(Box::new(policy))).await
}

impl App {
    /// The user's default rules have changed. The caller holds `configuring`.
    pub async fn send_browser_policies(&self, user: &User) -> Result<()> {
        for lease in self.browsers.of(user).all() {
            if let Some(housed) = lease.housed.get().filter(|_| lease.ending.get().is_none()) {
                let_online(self, user, &housed.computer).await?;
            }
        }
        Ok(())
    }
}
