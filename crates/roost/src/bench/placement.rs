//! A real server on PostgreSQL, with simulated nodes on real links, against the same with ten.
//!
//! Each of the many nodes brings a thousand sleeping computers, and each of the ten a hundred.

use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt, stream};
use reqwest::Method;
use roost_api::computer::{Backend, NewComputer, State};
use roost_api::node::Named;
use roost_api::node::fleet::Thing;
use roost_fleet::simulated::{Host, Replica};
use roost_fleet::{JoinToken, Leadership, Membership, NewJoinToken};
use roost_memory::bucket::Minio;
use roost_wire::{Context, Error, Result};
use serde::de::IgnoredAny;
use tokio::process::{Child, Command};
use url::Url;

use super::rig::{Rig, roost};
use super::{Sample, find_program, is_installed, time_program};
use crate::client::Client;
use crate::home::Home;

/// A PostgreSQL in which the benchmark may make a database, and drop it again.
const DATABASE: &str = "ROOST_BENCH_DATABASE";
const FEW: usize = 10;
const CLIENTS: usize = 32;
const IN_A_ROUND: usize = 200;

pub fn check_installed() -> Result<()> {
    if is_installed("minio") && is_installed("psql") && std::env::var_os(DATABASE).is_some() {
        return Ok(());
    }
    Err(Error::failed("the placement benchmarks need PostgreSQL, and minio and psql on the PATH")
        .hint(format_args!("set {DATABASE} to a URL whose role may create databases")))
}

pub async fn sample(rig: &Rig, name: &str, rounds: u32) -> Result<Vec<Sample>> {
    let nodes = std::env::var("ROOST_BENCH_NODES").map_or(Ok(1000), |count| count.parse::<usize>());
    let nodes = nodes.context("ROOST_BENCH_NODES is not a number")?.max(FEW);
    let minio = Minio::start(&find_program("minio").unwrap_or_default(), &rig.home.0)?;
    let (admin, mut figures) = (std::env::var(DATABASE)?.parse::<Url>()?, Vec::new());
    for (nodes, each) in [(FEW, 100), (nodes, 1000)] {
        let (own, mut database) = (format!("roost_bench_{nodes}_{each}"), admin.clone());
        database.set_path(&own);
        let remove = format!("DROP DATABASE IF EXISTS {own} WITH (FORCE)");
        // An earlier run may have been killed.
        psql(&admin, &remove).await?;
        psql(&admin, &format!("CREATE DATABASE {own}")).await?;
        let stage = Stage { home: Home(rig.home.0.join(&own)), database, minio: &minio };
        let measured = stage.measure(name, nodes, each, rounds).await;
        psql(&admin, &remove).await?;
        figures.push(measured?);
    }
    let sample = |(few, many): (&f64, &f64)| Sample { roost: *many, peer: Some(("ten nodes", *few)) };
    Ok(figures[0].iter().zip(&figures[1]).map(sample).collect())
}

async fn psql(database: &Url, sql: &str) -> Result<()> {
    time_program(Command::new("psql").args(["--no-psqlrc", "--command", sql, database.as_str()]))
        .await
        .map(drop)
}

struct Stage<'a> {
    home: Home,
    database: Url,
    minio: &'a Minio,
}

impl Stage<'_> {
    /// Returns once it answers.
    async fn serve(&self, address: &str) -> Result<(Child, Client, Leadership)> {
        let _ = std::fs::remove_file(self.home.0.join("owner.json"));
        let bucket = format!("s3://{}/{}", Minio::BUCKET, self.database.path().trim_start_matches('/'));
        let mut server = crate::service::without_aws(&mut roost(&self.home))
            .envs(self.minio.variables())
            .envs([("ROOST_DATABASE", self.database.as_str()), ("ROOST_LOG", "error")])
            .args(["server", "--listen=127.0.0.1:0", "--fleet-listen", address, "--bucket", &bucket])
            .kill_on_drop(true)
            .spawn()?;
        while server.try_wait()?.is_none() {
            if let Ok(client) = self.home.owner().and_then(Client::new)
                && let Ok(leadership) = client.call(Method::GET, &["fleet"]).await
            {
                return Ok((server, client, leadership));
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Err(Error::failed("the benchmark's server did not start"))
    }

    async fn measure(&self, name: &str, nodes: usize, each: usize, rounds: u32) -> Result<Vec<f64>> {
        tracing::info!("linking {nodes} nodes with {} computers", nodes * each);
        let (mut server, client, Leadership { leader, .. }) = self.serve("127.0.0.1:0").await?;
        let new = NewJoinToken { valid_seconds: Some(24 * 3600) };
        let token =
            client.call_with::<JoinToken>(Method::POST, &["nodes", "tokens"], &new).await?.token.parse()?;
        let servers = vec![leader.clone()];
        let link = async |node| {
            let host = Host::new(Membership::join(&token, &servers, &format!("node-{node}")).await?);
            fill(&host, node, each);
            let plug = host.plug(servers.clone());
            // The leader takes a node's calls once it is ready.
            host.calls.subscribe().wait_for(Option::is_some).await?;
            Ok::<_, Error>(plug)
        };
        let _plugs: Vec<_> = stream::iter(0..nodes).map(link).buffer_unordered(4).try_collect().await?;
        let rows = "INSERT INTO computers (id, user_id, name, network)
                    SELECT id, (SELECT id FROM users), id, (SELECT network FROM users) FROM fleet_placements; ANALYZE";
        psql(&self.database, rows).await?;

        if name == "placement-takeover" {
            // One round, which is long. The first of any benchmark's is left out.
            server.kill().await?;
            let began = Instant::now();
            let (_server, client, _) = self.serve(&leader).await?;
            create(&client, "first".into()).await?;
            return Ok(vec![began.elapsed().as_secs_f64(); 2]);
        }
        let mut rates = Vec::new();
        for round in 0..=rounds {
            let (began, one) = (Instant::now(), |number| create(&client, format!("new-{round}-{number}")));
            stream::iter(0..IN_A_ROUND).map(one).buffer_unordered(CLIENTS).try_collect::<()>().await?;
            rates.push(IN_A_ROUND as f64 / began.elapsed().as_secs_f64());
        }
        Ok(rates)
    }
}

fn fill(host: &Host, node: usize, computers: usize) {
    let asleep = |number| {
        let id = format!("old-{node}-{number}");
        let named = Named { id: id.clone(), name: id.clone() };
        (Thing::Computer(id), Replica::of_computer(named, Backend::Gvisor, State::Asleep))
    };
    host.contents().things.extend((0..computers).map(asleep));
}

async fn create(client: &Client, name: String) -> Result<()> {
    let new = NewComputer { name, image: None, changes: Default::default() };
    client.call_with::<IgnoredAny>(Method::POST, &["computers"], &new).await.map(drop)
}
