//! Templates, each booted once and saved.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_api::computer::{Backend as Kind, Shape};
use roost_api::image::{Stack, Start};
use roost_wire::{Context, Error, Result};
use tokio::sync::{OnceCell, Semaphore};

use crate::folder::Folder;
use crate::host::{Host, Plan};
use crate::launch::{Disk, Staged};
use crate::machine::Machine;
use crate::snapshot::{Blueprint, Snapshot, processor};
use crate::{blocking, disk, files};

/// What a create asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
    pub backend: Kind,
    pub image: Stack,
    pub shape: Shape,
}

/// Or why there is none: gVisor cannot save all that a user's start command may do, and each of that
/// image's computers then boots.
pub type Template = Result<Snapshot>;

/// Filled by whoever asks first.
type Slot = Arc<OnceCell<Template>>;

/// What is known of one image's templates.
#[derive(Default)]
struct Known {
    templates: Mutex<HashMap<(Kind, Shape), Slot>>,
    /// They are built in turn, since the gateway knows their machines by one name.
    building: tokio::sync::Mutex<()>,
}

pub struct Templates {
    pub host: Arc<Host>,
    /// By the image's id, or a stock image's name.
    known: Mutex<HashMap<String, Arc<Known>>>,
    /// The disk of skills that the known ones were built with.
    pub skills: Mutex<Option<String>>,
    /// Restores that share a processor all end late, and gVisor's spin while they wait for it.
    restoring: Semaphore,
}

impl Templates {
    pub fn new(host: Arc<Host>) -> Self {
        let restoring = Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from) + 1);
        Self { host, known: Mutex::default(), skills: Mutex::default(), restoring }
    }

    /// Forgets every template if this is another disk, and returns whether it is.
    pub fn expect_skills(&self, disk: Option<String>) -> bool {
        let mut skills = self.skills.lock();
        let is_new = *skills != disk;
        if is_new {
            *skills = disk;
            self.known.lock().values().for_each(|known| known.templates.lock().clear());
        }
        is_new
    }

    /// Those that are known to be there, by image.
    pub fn ready(&self) -> Vec<(String, Shape)> {
        let mut ready = Vec::new();
        for (image, known) in self.known.lock().iter() {
            let templates = known.templates.lock();
            let built = templates.iter().filter(|(_, slot)| matches!(slot.get(), Some(Ok(_))));
            ready.extend(built.map(|((_, shape), _)| (image.clone(), *shape)));
        }
        ready
    }

    pub fn forget(&self, image: &str) {
        self.known.lock().remove(image);
    }

    fn known(&self, image: &Stack) -> Arc<Known> {
        Arc::clone(self.known.lock().entry(image.id.as_ref().unwrap_or(&image.stock).clone()).or_default())
    }

    /// A snapshot that has memory for such a machine is its own template.
    pub async fn get(&self, wanted: &Wanted) -> Result<Template> {
        let fits =
            |blueprint: Blueprint| (blueprint.backend, blueprint.shape) == (wanted.backend, wanted.shape);
        match self.host.shelf.saved(&wanted.image).filter(|saved| saved.blueprint().is_ok_and(fits)) {
            Some(saved) => Ok(Ok(saved)),
            None => self.booted(wanted).await,
        }
    }

    async fn booted(&self, wanted: &Wanted) -> Result<Template> {
        if wanted.image.is_snapshot && wanted.image.settings.start != Start::default() {
            return Ok(Err(Error::failed(
                "a snapshot's start command runs only under its own computer's rules",
            )));
        }
        let known = self.known(&wanted.image);
        let cell = Arc::clone(known.templates.lock().entry((wanted.backend, wanted.shape)).or_default());
        let in_turn = || async {
            let _turn = known.building.lock().await;
            self.find_or_build(wanted).await
        };
        let template = cell.get_or_try_init(in_turn).await?;
        template.iter().for_each(Snapshot::touch);
        Ok(template.clone())
    }

    /// A new machine in `folder`.
    pub async fn instantiate(&self, wanted: &Wanted, folder: &Folder) -> Result<Machine> {
        let template = self.restorable(wanted).await?;
        // One that hangs must not hold up the rest for long.
        let _turn = tokio::time::timeout(Duration::from_secs(10), self.restoring.acquire()).await;
        Staged::copy_of(&self.host, &template, Disk::Copied, folder).await?.start().await
    }

    /// A template that no longer restores is built again.
    pub async fn restorable(&self, wanted: &Wanted) -> Result<Snapshot> {
        let template = self.get(wanted).await??;
        if template.ready().is_ok() && template.disk().exists() {
            return Ok(template);
        }
        self.known(&wanted.image).templates.lock().remove(&(wanted.backend, wanted.shape));
        self.booted(wanted).await?
    }

    pub fn all(&self) -> Vec<Snapshot> {
        let ids = self.host.shelf.ids();
        let folders = ids.iter().map(Some).chain([None]).map(|id| self.folder(id));
        folders
            .flat_map(|folder| {
                files::list(&folder).into_iter().map(move |name| Snapshot::at(folder.join(name)))
            })
            .collect()
    }

    fn folder(&self, image: Option<&String>) -> PathBuf {
        image.map_or_else(|| self.host.config.root.join("templates"), |id| self.host.shelf.templates(id))
    }

    async fn find_or_build(&self, Wanted { backend: kind, image, shape }: &Wanted) -> Result<Template> {
        let backend = self.host.usable(*kind).await?;
        let plan = self.host.plan(&*backend, image.clone(), *shape).await?;
        let template =
            Snapshot::at(self.folder(image.id.as_ref()).join(name(&image.stock, &plan.blueprint)?));
        if template.ready().is_err() || !template.disk().exists() {
            tracing::info!("saving a template of {} on {kind}", image.reference());
            let folder = Folder::create(&self.host.config.root)?;
            let built = self.build(plan, image, &folder, template.clone()).await;
            blocking(move || folder.delete()).await?;
            return Ok(built.context(format_args!("cannot start a computer on {kind}"))?.map(|()| template));
        }
        Ok(Ok(template))
    }

    async fn build(
        &self,
        plan: Plan,
        image: &Stack,
        folder: &Folder,
        template: Snapshot,
    ) -> Result<Result<()>> {
        let (path, blueprint) = (folder.disk(), plan.blueprint.clone());
        let original = self.host.shelf.saved(image).map(|saved| saved.disk());
        blocking(move || disk::provide(&path, original.as_deref(), &blueprint)).await?;
        let backend = self.host.backend(plan.blueprint.backend).await?;
        let mut machine = Staged::boot(&self.host, backend, folder, plan).await?.start().await?;
        let draft = Snapshot::at(folder.scratch());
        let save = async {
            machine.warm_up(image.settings.defaults.clone()).await?;
            self.start(&machine, image).await?;
            machine.pause().await?;
            Ok(machine.save_with_disk(&draft).await)
        };
        let saved = save.await;
        match machine.halt().await.and(saved)? {
            Err(why) if machine.blueprint.backend == Kind::Gvisor && image.settings.start.run.is_some() => {
                return Ok(Err(why));
            }
            saved => saved?,
        }
        blocking(move || {
            draft.make_durable()?;
            files::remove(template.path())?;
            fs::create_dir_all(template.path())?;
            Ok(fs::rename(draft.path(), template.path())?)
        })
        .await
        .map(Ok)
    }

    /// A user's start command has the network, and is given up on if its image is removed or the disk fills.
    async fn start(&self, machine: &Machine, image: &Stack) -> Result<()> {
        let Some(id) = image.id.as_ref().filter(|_| image.settings.start != Start::default()) else {
            return machine.start_up(image).await;
        };
        let removed = async {
            while self.host.shelf.has(id) {
                self.host.check_space(0)?;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            Err(Error::not_found("the image has been removed"))
        };
        let name = Stack::network_name(id);
        // The guest is not told this token, so it reaches no model.
        machine.go_online(&name, &roost_wire::random_hex::<20>()).await?;
        let started =
            tokio::select! { started = machine.start_up(image) => started, removed = removed => removed };
        self.host.tell_gateway(&name, "", &[]).await.and(started)
    }
}

/// Stock images that start different programs may share a disk, as browsers and desktops do. A restored
/// guest also depends on the host's processor, which may change between two boots.
fn name(stock: &str, blueprint: &Blueprint) -> Result<String> {
    Ok(files::short_digest(&serde_json::to_vec(&(stock, blueprint, processor()))?))
}

#[cfg(test)]
mod tests {
    use super::{Blueprint, Kind, Shape, name};

    #[test]
    fn images_that_share_a_disk_have_templates_of_their_own() {
        let blueprint = Blueprint {
            backend: Kind::Gvisor,
            vmm: "runsc".into(),
            kernel: None,
            shape: Shape { cpus: 1, memory: 1 << 30, disk: 1 << 30 },
            has_own_init: false,
            disks: vec!["desktop".into()],
            layers: Vec::new(),
        };
        assert_ne!(name("browser", &blueprint).ok(), name("desktop", &blueprint).ok());
    }
}
