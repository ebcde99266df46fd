//! Starting a machine, in two steps. Staging makes all that the host provides, and runs no guest code, so it
//! can be done ahead of time or while the computer's state is being stored.

use std::fs::{self, File};
use std::sync::Arc;
use std::time::{Duration, Instant};

use roost_api::computer::Step;
use roost_wire::{Error, Result};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::backend::{Backend, Launch, Origin};
use crate::folder::Folder;
use crate::host::{Host, Plan};
use crate::jail::Jail;
use crate::lease::Lease;
use crate::machine::Machine;
use crate::snapshot::{Blueprint, Snapshot};
use crate::{blocking, files};

/// How a new machine gets a snapshot's disk.
#[derive(Clone, Copy)]
pub enum Disk {
    Copied,
    /// From a snapshot that nothing else will use.
    Taken,
}

/// A machine that has its disks, network and jail, and whose guest takes no memory yet.
pub struct Staged {
    pub machine: Machine,
    launch: Arc<Launch>,
    /// Ends once a new disk would outlast a power cut.
    syncing: Option<JoinHandle<std::io::Result<()>>>,
}

impl Staged {
    pub async fn boot(
        host: &Arc<Host>,
        backend: Arc<dyn Backend>,
        folder: &Folder,
        plan: Plan,
    ) -> Result<Self> {
        files::remove(folder.snapshot().path())?;
        let Plan { blueprint, kernel, is_builder, is_computer } = plan;
        let kernel_args = host.config.kernel_args.clone();
        Self::new(
            host,
            backend,
            folder,
            blueprint,
            Origin::Boot { kernel, kernel_args, is_builder, is_computer },
        )
        .await
    }

    /// For the folder's snapshot, which must have been taken over the folder's disk as it is.
    pub async fn restore(host: &Arc<Host>, folder: &Folder) -> Result<Self> {
        let snapshot = folder.snapshot();
        let blueprint = blocking(move || snapshot.ready()).await?;
        let backend = host.backend(blueprint.backend).await?;
        if backend.version() != blueprint.vmm {
            return Err(Error::failed(format_args!(
                "it was saved by {}, which is now {}",
                blueprint.vmm,
                backend.version()
            )));
        }
        Self::new(host, backend, folder, blueprint, Origin::Restore).await
    }

    /// For a new machine in an empty folder, from a snapshot that has a disk.
    pub async fn copy_of(host: &Arc<Host>, source: &Snapshot, disk: Disk, folder: &Folder) -> Result<Self> {
        let (started, source, copy) = (Instant::now(), source.clone(), folder.clone());
        host.fault("copy-disk")?;
        let disk = blocking(move || {
            source.share(&copy.snapshot())?;
            match disk {
                Disk::Copied => files::copy_sparse(&source.disk(), &copy.disk()),
                Disk::Taken => {
                    Ok(fs::rename(source.disk(), copy.disk()).and_then(|()| File::open(copy.disk()))?)
                }
            }
        })
        .await?;
        let (copied, syncing) =
            (Step::new("disk", started.elapsed()), spawn_blocking(move || disk.sync_all()));
        let mut staged = Self::restore(host, folder).await?;
        staged.machine.timeline.insert(0, copied);
        Ok(Self { syncing: Some(syncing), ..staged })
    }

    async fn new(
        host: &Arc<Host>,
        backend: Arc<dyn Backend>,
        folder: &Folder,
        blueprint: Blueprint,
        origin: Origin,
    ) -> Result<Self> {
        let (started, keeper) = (Instant::now(), host.platform.path("keeper"));
        let is_computer = !matches!(origin, Origin::Boot { is_computer: false, .. });
        let launch = Arc::new(Launch {
            folder: folder.clone(),
            disks: blueprint.disks.iter().map(|id| host.disk_path(id)).collect(),
            layers: blueprint.layers.iter().map(|id| host.shelf.layer(id)).collect(),
            blueprint: blueprint.clone(),
            volumes: host.volumes.clone(),
            origin,
        });
        host.fault("start-jail")?;
        let lease = host.lease.as_ref().filter(|_| is_computer).map(Lease::for_keeper).transpose()?;
        let (furnisher, launched, spares) = (Arc::clone(&backend), Arc::clone(&launch), host.spares.clone());
        let turn = Arc::clone(&host.starts).read_owned().await;
        let (jail, listeners) = blocking(move || {
            let (_turn, folder, shape) = (turn, &launched.folder, launched.blueprint.shape);
            folder.evict()?;
            fs::create_dir(folder.outbox())?;
            let console = File::options().create(true).append(true).open(folder.console())?;
            let (groundwork, listeners) = spares.take(furnisher.traits().is_vm)?;
            let furnish = |site: &mut _| furnisher.furnish(&launched, site);
            Ok((Jail::start(folder.path(), &keeper, console, shape, lease, groundwork, furnish)?, listeners))
        })
        .await?;
        let mut machine = Machine::new(host, backend, folder, blueprint, jail);
        machine.timeline.push(Step::new("jail", started.elapsed()));
        // What is nobody's computer may never go online, and its connections are better refused than kept waiting.
        *machine.early_listeners.get_mut() = Some(listeners).filter(|_| is_computer);
        Ok(Self { machine, launch, syncing: None })
    }

    pub async fn start(self) -> Result<Machine> {
        let patience = self.machine.host.config.boot_deadline;
        self.start_within(patience).await
    }

    /// Returns once the guest has answered. A failure leaves nothing running.
    pub async fn start_within(self, patience: Duration) -> Result<Machine> {
        let (Self { mut machine, launch, syncing }, started) = (self, Instant::now());
        let (deadline, is_restore) = (started + patience, matches!(launch.origin, Origin::Restore));
        let start = async {
            machine.host.fault("start-guest")?;
            machine.jail.open_gate()?;
            machine.on_backend(move |backend, jail| backend.start(&launch, jail, deadline)).await?;
            if is_restore { machine.reconnect(deadline).await } else { machine.connect(deadline).await }?;
            machine.timeline.push(Step::new("vmm", started.elapsed()));
            if let Some(syncing) = syncing {
                syncing.await??;
            }
            if is_restore && !machine.backend.traits().maps_snapshot {
                // Moved aside first: freeing its blocks is slow, and the name may soon be used again.
                let spent = machine.folder.scratch();
                fs::rename(machine.folder.snapshot().path(), &spent)?;
                spawn_blocking(move || files::remove(&spent));
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = start.await {
            let exited = machine.on_backend(|_, jail| Ok(jail.ends_within(1))).await?;
            machine.halt().await?;
            let said = machine.folder.last_words();
            let cause = if exited { "the guest ended while starting".to_owned() } else { error.message };
            return Err(Error::failed(if said.is_empty() { cause } else { format!("{cause}: {said}") }));
        }
        machine.host.spares.refill_soon(machine.is_vm());
        machine.doze = machine.backend.doze(&machine.folder);
        Ok(machine)
    }
}
