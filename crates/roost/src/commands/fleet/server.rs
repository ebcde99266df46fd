//! `roost server`: a server that leads or follows, and a gateway for its own requests.

use std::net::SocketAddr;

use roost_wire::{Context, Error, Result};
use tokio::process::Child;

use super::Settings;
use crate::commands::up::children::{self, Gateway, Peers, Serving};
use crate::commands::up::{ambient_models, aws, occupy};
use crate::config::parse_address;
use crate::home::{Home, Secrets, require_root};

#[derive(clap::Args)]
pub struct Options {
    /// The address to serve plain HTTP on [default: 127.0.0.1:7420]
    #[arg(long, env = "ROOST_LISTEN", value_name = "ADDR", value_parser = parse_address)]
    listen: Option<SocketAddr>,
    /// PostgreSQL's URL. Other users can read a command line, so give a password in ROOST_DATABASE
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    #[command(flatten)]
    settings: Settings,
    /// Print a new secrets.json, which all of a fleet's servers must share, and do nothing else
    #[arg(long)]
    print_secrets: bool,
}

pub struct Running {
    /// Where nodes reach it.
    pub address: String,
    server: Child,
    gateway: Child,
    /// It has no computers, but ends if these close.
    _unused: (std::os::unix::net::UnixStream, tokio::net::UnixDatagram),
}

pub async fn run(options: Options) -> Result<()> {
    if options.print_secrets {
        println!("{}", serde_json::to_string(&Secrets::generate()?)?);
        return Ok(());
    }
    require_root("server")?;
    let home = Home::from_env();
    let config = home.config()?;
    home.check_free()?;
    let (settings, database) =
        (options.settings.or(config.fleet.clone()), options.database.or(config.database()));
    needs(&settings, database.as_ref())?;
    let listener = children::listen(options.listen.unwrap_or(config.listen), "--listen")?;
    let serving =
        Serving { listener, front: config.https.open().await?, ambient_models: ambient_models()?, database };
    let (_lock, terminated) = occupy(&home)?;
    let mut running = start(&home, settings, serving).await?;
    let outcome = tokio::select! { () = terminated => Ok(()), ended = running.ended() => ended };
    running.end().await;
    outcome
}

/// The bucket and the database.
fn needs(settings: &Settings, database: Option<&String>) -> Result<(String, String)> {
    settings.verdicts().into_iter().try_for_each(|(_, verdict)| verdict)?;
    let bucket = settings.bucket.clone().ok_or_else(|| Error::invalid("a fleet needs a bucket"));
    let database = database.cloned().ok_or_else(|| Error::invalid("a fleet needs PostgreSQL"));
    Ok((bucket.hint("give `--bucket s3://BUCKET/PREFIX`")?, database.hint("set ROOST_DATABASE to its URL")?))
}

pub async fn start(home: &Home, settings: Settings, serving: Serving) -> Result<Running> {
    let (url, database) = needs(&settings, serving.database.as_ref())?;
    let listener = children::listen(settings.listen(), "--fleet-listen")?;
    let address = settings.advertise(listener.local_addr()?)?;
    let Secrets { sealing_key, authority, .. } = home.secrets()?;
    let mut aws = aws::settings();
    aws.extend(
        settings
            .endpoint
            .iter()
            .map(|url| ("AWS_ENDPOINT_URL".to_owned(), url.as_str().trim_end_matches('/').to_owned())),
    );
    let secret = hex::encode(roost_fleet::derive(&sealing_key, "depot"));
    let config = Box::new(roost_fleet::Config {
        database,
        secret: sealing_key,
        address: address.clone(),
        lease: settings.lease(),
        depot: roost_api::node::fleet::Settings { url, aws, secret, interval: settings.upload_every() },
        charter: serde_json::to_value(&authority)?,
    });
    let Gateway { child: gateway, orders, calls, handovers } =
        children::start_gateway(home, authority, "errands").await?;
    let peers = Peers::Fleet { config, listener, endpoint: settings.endpoint };
    let server = children::start_server(home, serving, orders, peers).await?;
    tracing::info!("serving at {}, and to the fleet at {address}", home.owner()?.url);
    Ok(Running { address, server, gateway, _unused: (calls, handovers) })
}

impl Running {
    pub async fn ended(&mut self) -> Result<()> {
        children::why_ended(&mut self.server, &mut self.gateway).await
    }

    pub async fn end(mut self) {
        let _ = tokio::join!(self.server.kill(), self.gateway.kill());
    }
}
