//! What all of a node's machines share: the backends that work here, and the read-only disks.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use roost_api::computer::{Backend as Kind, MIB, Shape};
use roost_api::conversation::{Harness, SKILLS};
use roost_api::gateway::Handover;
use roost_api::image::Stack;
use roost_images::{Artifact, Cache, DISK, Init, Kernel};
use roost_wire::guest::MOUNTS;
use roost_wire::{Context, Error, Result, descriptors};
use tokio::net::UnixDatagram;
use tokio::sync::{Mutex, RwLock};

use crate::backend::{Backend, Firecracker, Gvisor, Qemu};
use crate::folder::Folder;
use crate::jail::Spares;
use crate::launch::Staged;
use crate::lease::Lease;
use crate::shelf::{Shelf, stock_of};
use crate::snapshot::{Blueprint, host_boot};
use crate::volumes::Volumes;
use crate::{Config, blocking, disk, files};

/// Where KVM works at all, a guest answers in a small part of this.
const KVM_DEADLINE: Duration = Duration::from_secs(8);

pub struct Host {
    pub config: Config,
    pub cache: Cache,
    pub platform: Artifact,
    pub volumes: Volumes,
    pub shelf: Shelf,
    /// Only in a fleet.
    pub lease: Option<Lease>,
    /// Where each running machine's listeners are sent.
    gateway: Option<UnixDatagram>,
    backends: Mutex<HashMap<Kind, Arc<dyn Backend>>>,
    /// The disks that this run has planned with. They stay, whether or not a record names them yet.
    pub pinned: parking_lot::Mutex<HashSet<String>>,
    harness_disks: OnceLock<Vec<String>>,
    /// Held while a folder is packed, and while the skills are read or changed.
    pub packing: parking_lot::Mutex<()>,
    pub shelving: parking_lot::Mutex<()>,
    /// Held for reading while a jail is being made, which cannot be cancelled.
    pub starts: Arc<RwLock<()>>,
    pub spares: Spares,
}

/// A blueprint, with the kernel that it names.
pub struct Plan {
    pub blueprint: Blueprint,
    pub kernel: Option<Kernel>,
    /// It will never be saved, and all that it writes must reach its disk.
    pub is_builder: bool,
    pub is_computer: bool,
}

impl Host {
    pub async fn open(config: Config, gateway: Option<UnixDatagram>, is_in_fleet: bool) -> Result<Arc<Self>> {
        blocking(move || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(config.root.join("images"))?;
            let cache = Cache::open(&config.cache)?;
            Ok(Arc::new(Self {
                platform: cache.platform()?,
                volumes: Volumes::open(&config.root)?,
                shelf: Shelf::open(&config.root)?,
                lease: is_in_fleet.then(|| Lease::open(&config.root)).transpose()?,
                gateway,
                cache,
                config,
                backends: Mutex::default(),
                pinned: Default::default(),
                harness_disks: OnceLock::new(),
                packing: Default::default(),
                shelving: Default::default(),
                starts: Arc::default(),
                spares: Spares::default(),
            }))
        })
        .await
    }

    pub fn check_lease(&self) -> Result<()> {
        self.lease.iter().try_for_each(Lease::check)
    }

    pub fn fault(&self, point: &str) -> Result<()> {
        crate::fault::point(&self.config.root, point)
    }

    /// Without listeners, says that the machine has halted.
    pub async fn tell_gateway(
        &self,
        computer: &str,
        token: &str,
        listeners: &[BorrowedFd<'_>],
    ) -> Result<()> {
        let Some(gateway) = &self.gateway else { return Ok(()) };
        let handover = Handover { computer: computer.to_owned(), token: token.to_owned() };
        descriptors::send(gateway, &serde_json::to_vec(&handover)?, listeners)
            .await
            .context("cannot reach the gateway")
    }

    pub async fn let_go_of_removed_disks(&self) -> Result<()> {
        let backends: Vec<_> = self.backends.lock().await.values().cloned().collect();
        blocking(move || {
            backends.iter().for_each(|backend| backend.let_go_of_removed_disks());
            Ok(())
        })
        .await
    }

    pub async fn backend(self: &Arc<Self>, kind: Kind) -> Result<Arc<dyn Backend>> {
        let mut backends = self.backends.lock().await;
        if let Some(ready) = backends.get(&kind) {
            return Ok(Arc::clone(ready));
        }
        let cache = self.cache.clone();
        let qemu = |kvm| {
            let cache = cache.clone();
            blocking(move || Ok(Arc::new(Qemu::new(&cache, kvm)?) as Arc<dyn Backend>))
        };
        let backend: Arc<dyn Backend> = match kind {
            Kind::Firecracker => Arc::new(blocking(Firecracker::find).await?),
            Kind::Gvisor => Arc::new(blocking(move || Gvisor::new(&cache)).await?),
            Kind::Qemu => {
                let on_kvm = qemu(true).await?;
                if self.kvm_works(&on_kvm).await.is_ok() { on_kvm } else { qemu(false).await? }
            }
        };
        Ok(Arc::clone(backends.entry(kind).or_insert(backend)))
    }

    /// Whether a guest boots on KVM. A wrong guess costs the deadline, so the answer is kept until
    /// the host's next boot or the next `roost doctor`.
    async fn kvm_works(self: &Arc<Self>, backend: &Arc<dyn Backend>) -> Result<()> {
        let hint = "turn on virtualization in the firmware, or nested virtualization for this VM";
        fs::File::options().write(true).open("/dev/kvm").context("cannot open /dev/kvm").hint(hint)?;
        let (path, key) =
            (self.verdict_path(backend.kind()), format!("{} {}", host_boot().trim(), backend.version()));
        if let Ok((known, verdict)) = files::load::<(String, Result<()>)>(&path)
            && known == key
        {
            return verdict;
        }
        let plan = self.plan(&**backend, self.shelf.find("base")?, self.probe_shape()).await?;
        let verdict = self
            .try_boot(backend, plan, KVM_DEADLINE)
            .await
            .context("KVM cannot run a guest here")
            .hint(hint);
        let _ = files::store(&path, &(key, &verdict));
        verdict
    }

    fn verdict_path(&self, kind: Kind) -> PathBuf {
        self.cache.path(&format!("kvm-{kind}.json"))
    }

    fn probe_shape(&self) -> Shape {
        Shape { cpus: 1, memory: 512 * MIB, disk: 256 * MIB }
    }

    async fn try_boot(
        self: &Arc<Self>,
        backend: &Arc<dyn Backend>,
        plan: Plan,
        deadline: Duration,
    ) -> Result<()> {
        let folder = Folder::create(&self.config.root)?;
        let boot = async {
            let (path, size) = (folder.disk(), plan.blueprint.shape.disk);
            blocking(move || disk::create(&path, size, 0)).await?;
            let staged = Staged::boot(self, Arc::clone(backend), &folder, plan).await?;
            staged.start_within(deadline).await?.warm_up(Default::default()).await
        };
        let outcome = boot.await;
        blocking(move || folder.delete()).await?;
        outcome
    }

    /// Boots a guest on the backend and runs a command in it, whatever was found before.
    pub async fn probe(self: &Arc<Self>, kind: Kind) -> Result<String> {
        files::remove(&self.verdict_path(kind))?;
        let backend = self.usable(kind).await?;
        let plan = self.plan(&*backend, self.shelf.find("base")?, self.probe_shape()).await?;
        self.try_boot(&backend, plan, self.config.boot_deadline).await?;
        Ok(backend.version().to_owned())
    }

    /// The backend, unless it is already known that it would not boot.
    pub async fn usable(self: &Arc<Self>, kind: Kind) -> Result<Arc<dyn Backend>> {
        let backend = self.backend(kind).await?;
        if kind == Kind::Firecracker && self.config.backend != Some(kind) {
            self.kvm_works(&backend).await?;
        }
        Ok(backend)
    }

    /// How to boot `image` today.
    pub async fn plan(self: &Arc<Self>, backend: &dyn Backend, image: Stack, shape: Shape) -> Result<Plan> {
        let (host, kind, vmm, is_vm) =
            (Arc::clone(self), backend.kind(), backend.version().to_owned(), backend.traits().is_vm);
        let init = stock_of(&image)?.map_or(Init::Never, |stock| stock.init);
        let has_own_init = init == Init::Required || (init == Init::OnVm && is_vm);
        if (has_own_init || image.needs_vm) && !is_vm {
            let which = match has_own_init {
                true => format!("the image {}, which needs a Linux kernel", image.stock),
                false => "an image that was made on a VM".to_owned(),
            };
            return Err(Error::invalid(format_args!("{kind} cannot boot {which}"))
                .hint("start roost with `--backend auto`, `firecracker` or `qemu`"));
        }
        blocking(move || {
            let mut disks = vec![host.base_of(&image)?, host.pin(&host.platform)?];
            disks.extend(host.harness_disks.get().cloned().map_or_else(|| host.make_harness_disks(), Ok)?);
            disks.extend(host.skills_disk()?);
            if has_own_init {
                disks.push(host.pin(&host.cache.cloud_kernel()?)?);
            }
            let kernel = is_vm.then(|| host.cache.kernel(has_own_init)).transpose()?;
            let kernel_id =
                kernel.as_ref().map(|kernel| format!("{} {}", kernel.id(), host.config.kernel_args));
            Ok(Plan {
                blueprint: Blueprint {
                    backend: kind,
                    vmm,
                    kernel: kernel_id,
                    shape,
                    has_own_init,
                    disks,
                    layers: image.layers,
                },
                kernel,
                is_builder: false,
                is_computer: false,
            })
        })
        .await
    }

    /// Builds the stock image if need be.
    pub fn base_of(&self, image: &Stack) -> Result<String> {
        match (&image.base, stock_of(image)?) {
            (Some(base), _) => Ok(base.clone()),
            (None, Some(stock)) => self.pin(&self.cache.image(stock)?),
            (None, None) => self.pin(&self.cache.scratch()?),
        }
    }

    fn make_harness_disks(&self) -> Result<Vec<String>> {
        let mut disks = Vec::new();
        for (harness, folder) in &self.config.harnesses {
            let name = harness.name();
            disks.push(match (harness, folder) {
                (Harness::Claude, _) => self.pin(&self.cache.claude(SKILLS)?)?,
                (Harness::Codex, _) => self.pin(&self.cache.codex()?)?,
                (Harness::OpenCode, _) => self.pin(&self.cache.opencode()?)?,
                (Harness::Other(_), None) => continue,
                (Harness::Other(_), Some(folder)) => {
                    self.pack_folders(name, &format!("{MOUNTS}/{name}"), &[(String::new(), folder.clone())])?
                }
            });
        }
        Ok(self.harness_disks.get_or_init(|| disks).clone())
    }

    /// Links a disk into the home, so that emptying the cache takes no computer's base away.
    fn pin(&self, artifact: &Artifact) -> Result<String> {
        self.pinned.lock().insert(artifact.id.clone());
        let pinned = self.disk_path(&artifact.id);
        if !pinned.exists() && fs::hard_link(artifact.path(DISK), &pinned).is_err() && !pinned.exists() {
            // The cache is on another filesystem.
            artifact.keep()?;
            std::os::unix::fs::symlink(artifact.path(DISK), pinned)?;
        }
        Ok(artifact.id.clone())
    }

    /// Keeps a disk of another node's from being collected. The cache has it too, if they share that.
    pub fn pin_if_cached(&self, id: &str) {
        self.pinned.lock().insert(id.to_owned());
        let name = id.rsplit_once('-').map_or(id, |(name, _)| name);
        for folder in files::list(&self.cache.path("")).iter().filter(|folder| folder.starts_with(name)) {
            let artifact = self.cache.path(folder);
            if fs::read_to_string(artifact.join("id")).is_ok_and(|built| built == id) {
                let _ = fs::hard_link(artifact.join(DISK), self.disk_path(id));
            }
        }
    }

    pub fn disk_path(&self, id: &str) -> PathBuf {
        self.config.root.join("images").join(id)
    }
}
