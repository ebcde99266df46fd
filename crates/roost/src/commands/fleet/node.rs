//! `roost node`: a node and its gateway, which take their orders from a fleet's leader.

use std::path::PathBuf;
use std::sync::Arc;

use roost_fleet::{Membership, Token};
use roost_gateway::Authority;
use roost_node::Node;
use roost_wire::{Context, Error, Result};

use super::settings::check_address;
use crate::cli::Choice;
use crate::commands::up::children::{self, Gateway, asynchronous};
use crate::commands::up::occupy;
use crate::config::Config;
use crate::home::{Home, Versioned, read_versioned, require_root, write_private};

const FORMAT: usize = 1;

#[derive(clap::Args)]
pub struct Options {
    /// A server's fleet address. Name several, so that one is always up
    #[arg(
        long = "server",
        env = "ROOST_SERVERS",
        value_name = "HOST:PORT",
        value_delimiter = ',',
        required = true
    )]
    servers: Vec<String>,
    /// What `roost nodes token` printed. It is needed only at the first start
    #[arg(long, env = "ROOST_JOIN", value_name = "TOKEN", hide_env_values = true)]
    join: Option<String>,
    /// What the fleet calls this node [default: the host's name]
    #[arg(long, env = "ROOST_NAME")]
    name: Option<String>,
    /// auto, firecracker, qemu or gvisor [default: auto]
    #[arg(long)]
    backend: Option<Choice>,
}

fn membership(home: &Home) -> PathBuf {
    home.0.join("fleet.json")
}

pub fn is_member(home: &Home) -> bool {
    membership(home).exists()
}

/// That of the fleet's gateways, which every computer trusts wherever it wakes.
pub fn authority_of(home: &Home) -> Result<Authority> {
    Ok(serde_json::from_value(read_versioned::<Membership>(&membership(home), FORMAT)?.charter)?)
}

pub async fn run(Options { servers, join, name, backend }: Options) -> Result<()> {
    require_root("node")?;
    let home = Home::from_env();
    let mut config = home.config()?;
    config.backend = backend.unwrap_or(config.backend);
    home.check_free()?;
    let servers: Vec<_> = servers.iter().map(|server| server.trim().to_owned()).collect();
    servers.iter().try_for_each(|server| check_address(server))?;
    let missing = || {
        Error::invalid("this node has not joined a fleet")
            .hint("give `--join` what `roost nodes token` prints")
    };
    let token = join.ok_or_else(missing).and_then(|text| text.parse::<Token>());
    if let (Err(error), false) = (&token, is_member(&home)) {
        return Err(error.clone());
    }
    let (_lock, terminated) = occupy(&home)?;
    serve(&home, &config, &servers, name, async { token }, terminated).await
}

/// Leaves computers running, for the next start to take back before their lease ends.
pub async fn serve(
    home: &Home,
    config: &Config,
    servers: &[String],
    name: Option<String>,
    token: impl Future<Output = Result<Token>>,
    ending: impl Future<Output = ()>,
) -> Result<()> {
    let mut opened = None;
    let serve = async {
        if !is_member(home) {
            let joined = Membership::join(&token.await?, servers, &name.unwrap_or_else(host_name)).await;
            let joined = joined.context("cannot join the fleet")?;
            tracing::info!("joined the fleet as {}", joined.name);
            write_private(&membership(home), &Versioned { format: FORMAT, rest: joined }, None)?;
        }
        let (membership, authority) = (read_versioned(&membership(home), FORMAT)?, authority_of(home)?);
        let config = config.node(home.node(), authority.certificate.clone())?;
        let Gateway { child: _gateway, orders, calls, handovers } =
            children::start_gateway(home, authority, "traffic").await?;
        let node = Arc::clone(opened.insert(Node::open_in_fleet(config, Some(handovers)).await?));
        // It links meanwhile, since after an upgrade this may outlast a lease.
        let prepare =
            async { node.prepare().await.map(|backend| tracing::info!("computers run on {backend}")) };
        let (ours, its) = tokio::net::UnixStream::pair()?;
        tokio::select! {
            ended = roost_fleet::serve_node(&membership, servers, [ours, asynchronous(orders)?, asynchronous(calls)?]) => ended,
            () = node.serve(its) => Ok(()),
            Err(failed) = prepare => Err(failed),
        }
    };
    let outcome = tokio::select! { ended = serve => ended, () = ending => Ok(()) };
    if let Some(node) = opened {
        node.close().await?;
    }
    outcome
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}
