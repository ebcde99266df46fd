//! The backend's own cost of each operation, for `roost bench` to set beside roost's.
//!
//! The clock runs only while the VMM or `runsc` works. Disks, network and jail are ready before.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use roost_api::computer::Backend;
use roost_wire::channel::{Lane, Message, Stream};
use roost_wire::guest::{Attach, Attached, Command, Event, Input, Request};
use roost_wire::{Error, Result};

use crate::backend::gvisor;
use crate::folder::Folder;
use crate::host::Host;
use crate::jail::Cgroup;
use crate::launch::Staged;
use crate::machine::Machine;
use crate::template::{Templates, Wanted};
use crate::{Config, blocking};

pub struct Bare {
    host: Arc<Host>,
    templates: Templates,
    wanted: Wanted,
    folder: Folder,
    machine: Option<Machine>,
}

impl Bare {
    /// The pause before anything is timed, on both sides, so that each starts on an idle processor.
    pub const REST: Duration = Duration::from_millis(200);

    pub async fn open(config: Config, backend: Backend) -> Result<Self> {
        let host = Host::open(config, None, false).await?;
        let defaults = &host.config.defaults;
        let wanted = Wanted { backend, image: host.shelf.find(&defaults.image)?, shape: defaults.shape };
        let (templates, folder) = (Templates::new(Arc::clone(&host)), Folder::create(&host.config.root)?);
        Ok(Self { host, templates, wanted, folder, machine: None })
    }

    /// Replaces the machine with a restore of the template, up to the guest's first answer.
    pub async fn restore_template(&mut self) -> Result<Duration> {
        self.close().await?;
        self.folder = Folder::create(&self.host.config.root)?;
        tokio::time::sleep(Self::REST).await;
        let machine = self.templates.instantiate(&self.wanted, &self.folder).await?;
        self.keep(machine).await
    }

    /// Pauses and saves the machine, and then ends it.
    pub async fn save(&mut self) -> Result<Duration> {
        let machine = self.machine()?;
        let started = Instant::now();
        machine.pause().await?;
        machine.save().await?;
        machine.jail.end()?;
        let took = started.elapsed();
        machine.halt().await.map(|()| took)
    }

    pub async fn restore(&mut self) -> Result<Duration> {
        tokio::time::sleep(Self::REST).await;
        self.keep(Staged::restore(&self.host, &self.folder).await?.start().await?).await
    }

    pub async fn boot(&mut self) -> Result<Duration> {
        self.machine()?.shut_down().await?;
        self.machine()?.halt().await?;
        let backend = self.host.backend(self.wanted.backend).await?;
        let plan = self.host.plan(&*backend, self.wanted.image.clone(), self.wanted.shape).await?;
        tokio::time::sleep(Self::REST).await;
        self.keep(Staged::boot(&self.host, backend, &self.folder, plan).await?.start().await?).await
    }

    /// Saves, resumes, and restores a second machine from the save.
    pub async fn fork(&mut self) -> Result<Duration> {
        let started = Instant::now();
        self.machine()?.pause().await?;
        self.machine()?.save().await?;
        self.machine()?.resume().await?;
        let saving = started.elapsed();
        self.machine()?.activate("bare", "", Default::default()).await?;
        self.save().await?;
        Ok(saving + self.restore().await?)
    }

    /// Plain `runsc run` or `runsc exec`, up to the command's first output.
    pub async fn runsc(&mut self, argv: &'static [&'static str], in_new_sandbox: bool) -> Result<Duration> {
        let shape = self.wanted.shape;
        self.machine()?
            .on_backend(move |_, jail| gvisor::time_by_hand(jail, shape, argv, in_new_sandbox))
            .await
    }

    /// Runs a command straight over the control channel, and drops its output.
    pub async fn pipe(&mut self, argv: &[&str], input: impl IntoIterator<Item = Bytes>) -> Result<Duration> {
        let command =
            Command { argv: argv.iter().map(|&word| word.to_owned()).collect(), ..Command::default() };
        let process = roost_wire::random_hex::<8>();
        let attach = Attach { process, command: Some(command), from: None, skips_earlier: false };
        let (_alert, started) = (self.machine()?.doze.alert(), Instant::now());
        let Stream { tx, mut rx } = self.machine()?.channel()?.request(&Request::Attach(attach)).await?;
        rx.reply::<Attached>().await?;
        let send = async {
            for bytes in input {
                tx.send(Message::Data(Lane::Main, bytes)).await?;
            }
            tx.control(&Input::End).await
        };
        let hear = async {
            while let Some(message) = rx.next().await? {
                if let Message::Control(json) = message
                    && let Event::Exited(exit) = serde_json::from_slice(&json)?
                {
                    return if exit.code == 0 { Ok(()) } else { Err(Error::failed("the command failed")) };
                }
            }
            Err(Error::failed("the command was cut short"))
        };
        tokio::try_join!(send, hear)?;
        tx.control(&Input::Release).await.map(|()| started.elapsed())
    }

    /// The program of the backend that `runsc` times.
    pub fn runsc_path(&self) -> Result<std::path::PathBuf> {
        Ok(self.host.cache.runsc()?.path("tree/usr/bin/runsc"))
    }

    /// The memory that the machine holds, in bytes.
    pub fn memory(&self) -> u64 {
        Cgroup::memory_held(self.folder.path())
    }

    /// The same measure, summed over all the machines of another node.
    pub fn memory_of(node_root: &std::path::Path) -> u64 {
        Folder::all(node_root).iter().map(|folder| Cgroup::memory_held(folder.path())).sum()
    }

    /// What the machine in a folder of another node has used.
    pub fn processor_time(folder: &std::path::Path) -> Duration {
        Duration::from_millis(Cgroup::cpu_ms(folder))
    }

    /// Removes whatever a killed benchmark left in its folder.
    pub fn sweep(root: &std::path::Path) -> Result<()> {
        Folder::all(root).iter().try_for_each(Folder::delete)
    }

    pub async fn close(&mut self) -> Result<()> {
        if let Some(mut machine) = self.machine.take() {
            machine.halt().await?;
        }
        let folder = self.folder.clone();
        blocking(move || folder.delete()).await
    }

    fn machine(&mut self) -> Result<&mut Machine> {
        self.machine.as_mut().ok_or_else(|| Error::failed("no machine has been started"))
    }

    async fn keep(&mut self, machine: Machine) -> Result<Duration> {
        let took = machine.timeline.iter().filter(|step| step.name == "vmm").map(|step| step.ms).sum::<f64>();
        self.machine.insert(machine).warm_up(Default::default()).await?;
        Ok(Duration::from_secs_f64(took / 1e3))
    }
}
