//! A server of the benchmark's own, and a bare backend beside it.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use reqwest::Method;
use roost_api::computer::{Backend, Changes, Computer, Fork, GIB, NewComputer};
use roost_api::node::Info;
use roost_node::Bare;
use roost_node::jail::Jail;
use roost_wire::guest::Command;
use roost_wire::{Error, Result};
use serde_json::Value;
use tokio::process::Child;

use crate::cli::Choice;
use crate::client::Client;
use crate::home::{Home, cache};

pub const ECHO: [&str; 2] = ["/bin/echo", "hello"];
/// The computer that benchmarks work on, and the one that they make.
pub const KEPT: &str = "kept";
pub const NEW: &str = "new";

pub struct Rig {
    pub backend: Backend,
    pub home: Home,
    server: Child,
    pub client: Client,
    pub bare: Bare,
    pub memory: Option<super::memory::Stage>,
}

pub fn roost(home: &Home) -> tokio::process::Command {
    let mut command = tokio::process::Command::new("/proc/self/exe");
    command.env("ROOST_HOME", &home.0).env_remove("ROOST_URL").env_remove("ROOST_TOKEN");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).process_group(0);
    command
}

/// Returns at the API's first answer.
async fn up(home: &Home, backend: &str) -> Result<(Child, Client, Info)> {
    // It is to have no keys but those of the benchmark's own bucket.
    let mut server = crate::service::without_aws(&mut roost(home))
        .envs(roost_memory::bucket::Minio::ACCOUNT)
        .env("ROOST_LOG", std::env::var_os("ROOST_LOG").unwrap_or("warn".into()))
        .args(["up", "--listen=127.0.0.1:0", "--backend", backend])
        .kill_on_drop(true)
        .spawn()?;
    while server.try_wait()?.is_none() {
        if let Ok(client) = home.owner().and_then(Client::new)
            && let Ok(info) = client.call(Method::GET, &["info"]).await
        {
            return Ok((server, client, info));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Err(Error::failed("the benchmark's server did not start"))
}

fn about(pid: &str, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default()
}

fn private_memory(pid: impl AsRef<str>) -> Option<u64> {
    memory(pid, "RssAnon:")
}

fn memory(pid: impl AsRef<str>, field: &str) -> Option<u64> {
    let kib = |line: &str| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse::<u64>().ok();
    about(pid.as_ref(), "status").lines().find_map(kib).map(|kib| kib << 10)
}

impl Rig {
    pub async fn start(backend: Option<Choice>) -> Result<Self> {
        let home = Home(cache().join("bench"));
        // An earlier run may have been killed.
        Self::clear(&home).await?;
        std::fs::create_dir_all(&home.0)?;
        let own = Home::from_env().config()?;
        let backend = backend.unwrap_or(own.backend).0.map_or("auto".into(), |backend| backend.to_string());
        let (server, client, info) = up(&home, &backend).await?;
        let config = home.config()?.node(home.0.join("bare"), home.secrets()?.authority.certificate)?;
        let mut rig = Self {
            backend: info.backend,
            bare: Bare::open(config, info.backend).await?,
            home,
            server,
            client,
            memory: None,
        };
        rig.bare.restore_template().await?;
        rig.create(KEPT, Changes { idle_seconds: Some(0), ..Changes::default() }).await?;
        Ok(rig)
    }

    /// Starts again from an empty home.
    pub async fn renew(&mut self) -> Result<()> {
        self.stop().await?;
        *self = Self::start(Some(Choice(Some(self.backend)))).await?;
        Ok(())
    }

    /// Says how long `roost up` took. It leaves every computer asleep.
    pub async fn restart(&mut self) -> Result<Duration> {
        self.settle().await?;
        roost(&self.home).arg("down").output().await?;
        self.server.wait().await?;
        tokio::time::sleep(Bare::REST).await;
        let started = Instant::now();
        (self.server, self.client, _) = up(&self.home, &self.backend.to_string()).await?;
        Ok(started.elapsed())
    }

    pub async fn stop(&mut self) -> Result<()> {
        self.bare.close().await?;
        roost(&self.home).arg("down").output().await?;
        self.memory = None;
        Self::clear(&self.home).await?;
        Ok(self.server.wait().await.map(drop)?)
    }

    async fn clear(home: &Home) -> Result<()> {
        if home.0.exists() {
            roost(home).arg("down").output().await?;
            Bare::sweep(&home.0.join("bare"))?;
            std::fs::remove_dir_all(&home.0)?;
        }
        Ok(())
    }

    /// The node's process and its children.
    fn processes(&self) -> Result<Vec<String>> {
        let node = self.server.id().unwrap_or_default().to_string();
        let children = std::fs::read_to_string(format!("/proc/{node}/task/{node}/children"))?;
        Ok(children.split_whitespace().map(str::to_owned).chain([node]).collect())
    }

    /// Of those processes, since they started.
    pub fn processor_time(&self) -> Result<Duration> {
        let threads = |pid| std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
        let time = |thread: std::fs::DirEntry| {
            let counters = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
            counters.split(' ').next()?.parse().ok().map(Duration::from_nanos)
        };
        Ok(self.processes()?.into_iter().flat_map(threads).filter_map(time).sum())
    }

    pub fn private_memory(&self, with_machines: bool) -> Result<u64> {
        // Keepers are counted with their jails.
        let is_counted = |pid: &&String| !with_machines || about(pid, "comm") != "keeper\n";
        let machines = if with_machines { Bare::memory_of(&self.home.node()) } else { 0 };
        Ok(self.processes()?.iter().filter(is_counted).filter_map(private_memory).sum::<u64>() + machines)
    }

    /// The most that each of the node, the server and the gateway has held, less the program that they share.
    pub fn peak_memory(&self) -> Result<u64> {
        let is_own = |pid: &&String| about(pid, "comm") != "keeper\n";
        Ok(self
            .processes()?
            .iter()
            .filter(is_own)
            .filter_map(|pid| memory(pid, "VmHWM:")?.checked_sub(memory(pid, "RssFile:")?))
            .sum())
    }

    pub fn gateway_memory(&self) -> Result<u64> {
        let gateway = self.processes()?.into_iter().find(|pid| about(pid, "cmdline").ends_with("gateway\0"));
        gateway.as_ref().and_then(private_memory).ok_or_else(|| Error::failed("the gateway is gone"))
    }

    pub fn folder(&self, computer: &str) -> Result<PathBuf> {
        let is_its = |folder: &PathBuf| {
            let record = std::fs::read(folder.join("computer.json")).unwrap_or_default();
            serde_json::from_slice::<Value>(&record).is_ok_and(|record| record["name"] == computer)
        };
        let folder = std::fs::read_dir(self.home.node().join("machines"))?
            .flatten()
            .map(|entry| entry.path())
            .find(is_its);
        folder.ok_or_else(|| Error::failed("the computer is gone"))
    }

    pub fn jail(&self, computer: &str) -> Result<Jail> {
        Jail::find(&self.folder(computer)?).ok_or_else(|| Error::failed("the computer is not running"))
    }

    /// Waits for the pool to be full, and for the last round's work to die down.
    pub async fn settle(&self) -> Result<()> {
        for _ in 0..600 {
            tokio::time::sleep(Bare::REST).await;
            let Info { pooled, pool_size, .. } = self.client.call(Method::GET, &["info"]).await?;
            if pooled == pool_size {
                return Ok(());
            }
        }
        Err(Error::failed("the pool does not fill"))
    }

    pub async fn create(&self, name: &str, changes: Changes) -> Result<Value> {
        self.client
            .call_with(Method::POST, &["computers"], &NewComputer { name: name.into(), image: None, changes })
            .await
    }

    /// If it is there.
    pub async fn remove(&self, computer: &str) {
        let _ = self.client.call::<Value>(Method::DELETE, &["computers", computer]).await;
    }

    /// The clock starts once all has settled.
    pub async fn time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<(Duration, T)> {
        self.settle().await?;
        let started = Instant::now();
        work.await.map(|outcome| (started.elapsed(), outcome))
    }

    pub async fn time_unpooled(&self, image: Option<&str>) -> Result<(Duration, Computer)> {
        // The pool holds only the default shape.
        let changes = Changes { disk: Some(255 * GIB), ..Changes::default() };
        let new = NewComputer { name: NEW.into(), image: image.map(str::to_owned), changes };
        self.time(self.client.call_with(Method::POST, &["computers"], &new)).await
    }

    pub async fn time_fork(&self, computer: &str) -> Result<Duration> {
        let (path, fork) = (["computers", computer, "fork"], Fork { names: vec![NEW.into()] });
        Ok(self.time(self.client.call_with::<Value>(Method::POST, &path, &fork)).await?.0)
    }

    /// Times `verb`, and then a wake.
    pub async fn there_and_back(
        &self,
        computer: &str,
        verb: &str,
    ) -> Result<(Duration, (Duration, Computer))> {
        let there =
            self.time(self.client.call::<Value>(Method::POST, &["computers", computer, verb])).await?.0;
        let back = self.time(self.client.call(Method::POST, &["computers", computer, "wake"])).await?;
        self.first_output(computer).await.map(|()| (there, back))
    }

    pub async fn first_output(&self, computer: &str) -> Result<()> {
        let mut socket = self
            .client
            .start(computer, Command { argv: ECHO.map(str::to_owned).to_vec(), ..Command::default() })
            .await?;
        while !socket.next().await.ok_or_else(|| Error::failed("the command printed nothing"))??.is_binary() {
        }
        tokio::spawn(socket.count());
        Ok(())
    }

    /// All that a command prints.
    pub async fn output(&self, computer: &str, argv: &[&str]) -> Result<String> {
        let ran = roost(&self.home).args(["exec", computer, "--"]).args(argv).output().await?;
        match ran.status.success() {
            true => Ok(String::from_utf8(ran.stdout)?),
            false => Err(Error::failed(String::from_utf8_lossy(&ran.stderr))),
        }
    }
}
