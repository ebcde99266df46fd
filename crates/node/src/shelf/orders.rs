//! What the server asks about images.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use roost_api::computer::{Backend, Changes, Computer, Spec};
use roost_api::image::{self, Settings, Stack, Stock};
use roost_api::node::Named;
use roost_api::node::fleet::Thing;
use roost_images::{Image, Init};
use roost_wire::channel::Sender;

use roost_wire::{Error, Result};

use super::{MAX_LAYERS, Shelf, saved_in, stock_of};
use crate::blocking;
use crate::computer::{Handle, Order, Record, Source};
use crate::folder::Folder;
use crate::service::Node;
use crate::template::Wanted;

impl Node {
    pub(crate) async fn answer_about_images(self: &Arc<Self>, order: image::Order, tx: &Sender) {
        let changed = match &order {
            image::Order::Commit { id, .. }
            | image::Order::Snapshot { id, .. }
            | image::Order::Finish { id, .. } => vec![id.clone()],
            image::Order::Remove(ids) => ids.clone(),
            _ => Vec::new(),
        };
        match order {
            image::Order::Stock => {
                let cache = &self.host.cache;
                let images = Image::all().iter().map(|image| (image.name.to_owned(), cache.has_image(image)));
                tx.reply(Ok(Stock { images: images.collect(), progress: cache.progress() })).await;
            }
            image::Order::List => tx.reply(Ok(self.host.shelf.ids())).await,
            image::Order::Describe(image) => tx.reply(self.describe(image).await).await,
            image::Order::Builder { new, from, changes } => {
                tx.reply(self.builder(new, from, changes).await).await
            }
            image::Order::Commit { computer, id } => tx.reply(self.commit(&computer, id).await).await,
            image::Order::Snapshot { computer, id, with_memory } => {
                tx.reply(self.snapshot(&computer, id, with_memory).await).await;
            }
            image::Order::Finish { from, id, settings } => {
                tx.reply(self.finish(from, id, *settings).await).await
            }
            image::Order::Remove(ids) => tx.reply(self.remove_images(ids).await).await,
        }
        changed.into_iter().for_each(|id| self.note_change(Thing::Image(id), false));
    }

    /// The backend and size of a new computer, where `usual` is the backend of most.
    pub(crate) fn choose(&self, usual: Backend, image: Stack, changes: &Changes) -> Result<(Wanted, Spec)> {
        let (config, stock) = (&self.host.config, stock_of(&image)?);
        let least = stock.map_or(0, |stock| stock.memory).max(config.defaults.shape.memory);
        let (cpus, memory) = (image.settings.cpus, image.settings.memory.or(Some(least)));
        let changes =
            Changes { cpus: changes.cpus.or(cpus), memory: changes.memory.or(memory), ..changes.clone() };
        let mut spec = changes.applied_to(&config.defaults)?;
        if let Some(saved) = self.host.shelf.saved(&image) {
            spec.shape.disk = saved.disk().metadata()?.len().max(changes.disk.map_or(0, |_| spec.shape.disk));
        }
        crate::pressure::check_fits(spec.shape)?;
        let needs_vm = image.needs_vm || stock.is_some_and(|stock| stock.init == Init::Required);
        let is_moved = needs_vm && usual == Backend::Gvisor && config.backend.is_none();
        Ok((Wanted { backend: if is_moved { Backend::Qemu } else { usual }, image, shape: spec.shape }, spec))
    }

    async fn describe(&self, image: String) -> Result<Stack> {
        let host = Arc::clone(&self.host);
        blocking(move || {
            let stack = host.shelf.find(&image)?;
            Ok(Stack { base: Some(host.base_of(&stack)?), ..stack })
        })
        .await
    }

    async fn builder(self: &Arc<Self>, new: Named, from: String, changes: Changes) -> Result<Computer> {
        let (usual, shelf) = (self.check_open()?.wanted.backend, &self.host.shelf);
        let (Wanted { backend, mut image, .. }, mut spec) =
            self.choose(usual, shelf.find(&from)?, &changes)?;
        let mut disk = shelf.saved(&image).map(|saved| saved.disk());
        if disk.is_none() && image.layers.len() == MAX_LAYERS {
            disk = image.layers.pop().map(|top| shelf.layer(&top));
        }
        if let Some(disk) = &disk {
            spec.shape.disk = disk.metadata()?.len();
        }
        self.host.check_space(disk.as_deref().map_or(0, crate::files::allocated))?;
        spec.image.clone_from(&image.stock);
        // Each step is told all that it needs, so that its result depends on nothing else.
        image.settings = Settings::default();
        let record =
            Record { is_builder: true, ..Record::new(new, backend, spec, image, Default::default()) };
        self.start(Handle::new(self, record, Source::Disk(disk))?).await
    }

    async fn commit(&self, computer: &str, id: String) -> Result<Stack> {
        let builder = self.find(computer)?;
        let record = builder.view().record;
        if !record.is_builder {
            return Err(Error::invalid("only a builder's disk can become a layer"));
        }
        builder.order(Order::Stop(None)).await?;
        self.host.fault("commit")?;
        let disk = builder.folder.disk();
        self.with_draft(async |draft| {
            self.on_shelf(move |shelf| shelf.commit(&id, stack_of(record), &disk, &draft)).await
        })
        .await
    }

    async fn snapshot(&self, computer: &str, id: String, with_memory: bool) -> Result<Stack> {
        let computer = self.find(computer)?;
        self.with_draft(async |draft| {
            computer.order(Order::Keep { to: saved_in(&draft), with_memory }).await?;
            let record = computer.view().record;
            let (defaults, shape) = (record.defaults.clone(), record.spec.shape);
            let mut stack = Stack { has_disk: true, is_snapshot: true, ..stack_of(record) };
            stack.settings =
                Settings { defaults, cpus: Some(shape.cpus), memory: Some(shape.memory), ..stack.settings };
            self.on_shelf(move |shelf| {
                saved_in(&draft).make_durable()?;
                shelf.put(&id, &draft, || Ok(stack))
            })
            .await
        })
        .await
    }

    async fn finish(&self, from: String, id: String, settings: Settings) -> Result<(Stack, Option<Error>)> {
        let parent = self.describe(from).await?;
        let put = move |shelf: &Shelf, draft: PathBuf| {
            shelf.put(&id, &draft, || {
                if let Some(saved) = shelf.saved(&parent) {
                    fs::hard_link(saved.disk(), saved_in(&draft).disk())?;
                    crate::files::sync_parent(&saved_in(&draft).disk())?;
                }
                Ok(Stack { settings, is_snapshot: false, ..parent })
            })
        };
        let stack = self.with_draft(async |draft| self.on_shelf(|shelf| put(shelf, draft)).await).await?;
        let (wanted, _) =
            self.choose(self.check_open()?.wanted.backend, stack.clone(), &Changes::default())?;
        self.host.check_space(0)?;
        let _admitted = self.admit(128 << 20).await?;
        self.templates.get(&wanted).await.map(|template| (stack, template.err()))
    }

    pub(crate) async fn remove_images(self: &Arc<Self>, ids: Vec<String>) -> Result<()> {
        ids.iter().for_each(|id| self.templates.forget(id));
        self.release_reserves(|wanted| wanted.image.id.as_ref().is_some_and(|id| ids.contains(id))).await;
        self.on_shelf(move |shelf| ids.iter().try_for_each(|id| shelf.remove(id))).await?;
        self.sweep_shelf().await
    }

    /// Runs `work` with a place that a restart clears, should it leave anything there.
    async fn with_draft<T>(&self, work: impl AsyncFnOnce(PathBuf) -> Result<T>) -> Result<T> {
        let folder = Folder::create(&self.host.config.root)?;
        let outcome = work(folder.scratch()).await;
        blocking(move || folder.delete()).await.and(outcome)
    }

    async fn on_shelf<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Shelf) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let host = Arc::clone(&self.host);
        blocking(move || work(&host.shelf)).await
    }

    pub(crate) async fn sweep_shelf(self: &Arc<Self>) -> Result<()> {
        let (node, Ok(_no_arrivals)) = (Arc::clone(self), self.arrivals.try_write()) else { return Ok(()) };
        self.on_shelf(move |shelf| {
            shelf.sweep(|mut used, keep_only| {
                let computers = node.computers.lock();
                used.extend(computers.values().flat_map(|computer| computer.view().record.image.layers));
                keep_only(used)
            })
        })
        .await?;
        self.host.let_go_of_removed_disks().await
    }
}

/// What lies under a computer's own disk.
fn stack_of(Record { image, blueprint, backend, .. }: Record) -> Stack {
    let base = blueprint.and_then(|blueprint| blueprint.disks.into_iter().next());
    Stack { base, is_snapshot: false, needs_vm: backend != Backend::Gvisor, ..image }
}
