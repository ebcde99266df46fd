//! The gateway beside nginx and mitmproxy, each between the same TLS client and the same TLS upstream.
//!
//! The client runs on the host, and for the gateway in a computer's namespace. So all three are
//! reached over loopback, and no backend's network is counted against one of them.

mod servers;
mod streams;

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;

use futures_util::StreamExt;
use reqwest::Method;
use roost_api::computer::{Changes, GIB, MIB};
use roost_api::http::{Ran, Run};
use roost_api::network::NewRule;
use roost_api::upstream::NewRoute;
use roost_node::jail::Jail;
use roost_wire::guest::{Command, GATEWAY_ADDRESS};
use roost_wire::{Context, Error, Result};
use rustix::thread::ThreadNameSpaceType;
use serde_json::Value;

use self::servers::Servers;
pub use self::servers::check_installed;
use super::Sample;
use super::rig::Rig;

const COMPUTER: &str = "gateway";
const HOST: &str = "bench.test";
const STREAMS: usize = 1000;
/// Stalls most of the connections that it may have, and makes others as fast as it can.
const FLOOD: &str = r#"import resource, socket, ssl
resource.setrlimit(resource.RLIMIT_NOFILE, (3000, 3000))
held = [socket.create_connection(("192.0.2.1", 443)) for _ in range(2000)]
for connection in held: connection.send(b"\x16\x03\x01")
context = ssl.create_default_context()
print(flush=True)
while True: context.wrap_socket(socket.create_connection(("192.0.2.1", 443)), server_hostname="flood.test").close()"#;

/// Lasts for all of one benchmark's rounds.
pub struct Bench {
    servers: Servers,
    jail: Jail,
    /// The upstream's and the gateway's, as PEM.
    authorities: String,
}

/// Where the client connects.
#[derive(Clone, Copy)]
enum Way {
    Gateway,
    Port(u16),
}

impl Bench {
    pub async fn start(rig: &Rig, name: &str) -> Result<Self> {
        let servers = Servers::start(&rig.home.0.join("peers"), name == "gateway-mitmproxy").await?;
        rig.remove(COMPUTER).await;
        rig.create(COMPUTER, Changes { idle_seconds: Some(0), ..Changes::default() }).await?;
        let route = NewRoute {
            url: format!("https://127.0.0.1:{}", servers.upstream).parse()?,
            ca: Some(servers.authority.clone()),
        };
        rig.client.call_with::<Value>(Method::PUT, &["routes", HOST], &route).await?;
        allow(rig, HOST).await?;
        let authorities = servers.authority.clone() + &rig.home.secrets()?.authority.certificate;
        Ok(Self { servers, jail: rig.jail(COMPUTER)?, authorities })
    }

    pub async fn round(&self, rig: &Rig, name: &str) -> Result<Sample> {
        let nginx = Some(("nginx", self.servers.nginx));
        let (options, peer) = match name {
            "gateway" => ("--h1 -c32 --warm-up-time=300ms -D1 /small", nginx),
            "gateway-http2" => ("-c4 -m8 --warm-up-time=300ms -D1 /small", nginx),
            "gateway-mitmproxy" => (
                "--h1 -c32 --warm-up-time=300ms -D1 /small",
                self.servers.mitmproxy.map(|port| ("mitmproxy", port)),
            ),
            "gateway-large" => ("--h1 -n1 /large", nginx),
            "gateway-guest" => return self.download_in_guest(rig).await,
            "gateway-flooded" => return self.beside_a_flood(rig).await,
            "gateway-event" => {
                let added = self.event_delay(Way::Gateway).await?
                    - self.event_delay(Way::Port(self.servers.upstream)).await?;
                return Ok(Sample { roost: added, peer: Some(("its budget", 1.0)) });
            }
            _ => {
                let _open = self.open_streams(STREAMS).await?;
                return Ok(Sample {
                    roost: rig.gateway_memory()? as f64 / MIB as f64,
                    peer: Some(("its budget", 100.0)),
                });
            }
        };
        let scale = if name == "gateway-large" { (GIB / MIB) as f64 } else { 1.0 };
        rig.settle().await?;
        let roost = self.load(Way::Gateway, options).await? * scale;
        let Some((peer, port)) = peer else { return Ok(Sample { roost, peer: None }) };
        rig.settle().await?;
        Ok(Sample { roost, peer: Some((peer, self.load(Way::Port(port), options).await? * scale)) })
    }

    /// Does something with the address, in the network namespace from which it is reached.
    fn beside<T: Send>(&self, way: Way, work: impl FnOnce(SocketAddr) -> Result<T> + Send) -> Result<T> {
        match way {
            Way::Gateway => {
                self.jail.inside(ThreadNameSpaceType::NETWORK, || work((GATEWAY_ADDRESS, 443).into()))
            }
            Way::Port(port) => work((Ipv4Addr::LOCALHOST, port).into()),
        }
    }

    /// Requests a second. The last of the options is the path.
    async fn load(&self, way: Way, options: &str) -> Result<f64> {
        let (options, path) = options.rsplit_once(' ').unwrap_or_default();
        let client = self.beside(way, |address| {
            let mut client = std::process::Command::new("h2load");
            client
                .args(options.split(' '))
                .arg(format!("--connect-to={address}"))
                .arg(format!("https://{HOST}{path}"));
            Ok(client.stdout(Stdio::piped()).spawn()?)
        })?;
        let said =
            String::from_utf8(tokio::task::spawn_blocking(|| client.wait_with_output()).await??.stdout)?;
        let is_clean = said.contains(" 0 failed, 0 errored") && said.contains(" 0 3xx, 0 4xx, 0 5xx");
        let figure =
            |before: &str, after: &str| said.split_once(before)?.1.split_once(after)?.0.rsplit(' ').next();
        // Its own rate has too few digits for one long request.
        let took = figure("finished in", ",").and_then(|took| humantime::parse_duration(took).ok());
        let rate = match options.ends_with("-n1") {
            true => took.map(|took| took.as_secs_f64().recip()),
            false => figure("finished in", " req/s").and_then(|rate| rate.parse().ok()),
        };
        rate.filter(|rate| is_clean && *rate > 0.0)
            .ok_or_else(|| Error::failed(format_args!("requests failed:\n{said}")))
    }

    async fn beside_a_flood(&self, rig: &Rig) -> Result<Sample> {
        rig.create("flood", Changes::default()).await?;
        rig.settle().await?;
        let quiet = self.opening_time().await?;
        let command =
            Command { argv: ["python3", "-c", FLOOD].map(str::to_owned).to_vec(), ..Command::default() };
        let mut flood = rig.client.start("flood", command).await?;
        // The first message says that it has started, and the second is its output.
        if flood.by_ref().skip(1).next().await.transpose()?.is_none_or(|said| said.into_data() != "\x01\n") {
            return Err(Error::failed("the flood did not start"));
        }
        let flooded = self.opening_time().await?;
        rig.client.call::<Value>(Method::DELETE, &["computers", "flood"]).await?;
        Ok(Sample { roost: flooded, peer: Some(("no flood", quiet)) })
    }

    /// What a user gets of 256 MiB, beside the same download with nothing decrypted on the way.
    async fn download_in_guest(&self, rig: &Rig) -> Result<Sample> {
        let download = async |rule: String| {
            allow(rig, &rule).await?;
            rig.settle().await?;
            let argv = format!(
                "curl -fksS --http1.1 -r 0-268435455 -o /dev/null -w %{{speed_download}} https://{HOST}/large"
            );
            let command =
                Command { argv: argv.split(' ').map(str::to_owned).collect(), ..Command::default() };
            let ran: Ran = rig
                .client
                .call_with(
                    Method::POST,
                    &["computers", COMPUTER, "exec"],
                    &Run { command, stdin: String::new() },
                )
                .await?;
            let speed: f64 = ran
                .stdout
                .parse()
                .ok()
                .filter(|_| ran.exit.code == 0)
                .ok_or(Error::failed(ran.stderr))
                .context("curl")?;
            Ok::<_, Error>(speed / MIB as f64)
        };
        Ok(Sample {
            roost: download(HOST.into()).await?,
            peer: Some(("uninspected", download(format!("uninspected {HOST}")).await?)),
        })
    }
}

async fn allow(rig: &Rig, rule: &str) -> Result<Value> {
    rig.client
        .call_with(Method::POST, &["computers", COMPUTER, "allow"], &NewRule { host: rule.to_owned() })
        .await
}
