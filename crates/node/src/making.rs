//! New computers: from an image, or as copies of another.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use roost_api::computer::{Changes, Computer};
use roost_api::node::Named;
use roost_wire::Result;
use tokio::sync::oneshot;

use crate::blocking;
use crate::computer::{Handle, Order, Record, Source};
use crate::folder::Folder;
use crate::launch::Disk;
use crate::pool::Readiness;
use crate::service::{AT_ONCE, Node};
use crate::snapshot::Snapshot;

impl Node {
    pub(crate) async fn create(
        self: &Arc<Self>,
        new: Named,
        image: Option<String>,
        changes: Changes,
        env: BTreeMap<String, String>,
        volumes: Vec<roost_wire::volume::Mount>,
    ) -> Result<Computer> {
        let (pool, config) = (self.check_open()?, &self.host.config);
        let reference = image.as_ref().unwrap_or(&config.defaults.image);
        let (wanted, mut spec) =
            self.choose(pool.wanted.backend, self.host.shelf.find(reference)?, &changes)?;
        spec.image = reference.split('@').next().unwrap_or_default().to_owned();
        self.host.check_space(
            self.host.shelf.saved(&wanted.image).map_or(0, |saved| crate::files::allocated(&saved.disk())),
        )?;
        let record = Record::new(new, wanted.backend, spec, wanted.image.clone(), env);
        let is_usual = wanted == pool.wanted;
        let running = if is_usual { pool.take() } else { self.take_reserved(&wanted, Readiness::Running) };
        // The server keeps its own pool of browsers, and volumes must be there before a restore.
        let stages = running.is_none() && !is_usual && !record.is_browser() && volumes.is_empty();
        let ready = if stages { self.take_reserved(&wanted, Readiness::Staged) } else { running };
        let source = Source::Template(Box::new(wanted.clone()), ready.map(Box::new));
        let made = self.start(Handle::new(self, record, source)?.with_mounts(volumes).await?).await?;
        if stages {
            self.stage_another(wanted);
        }
        Ok(made)
    }

    pub(crate) async fn start(&self, computer: Handle) -> Result<Computer> {
        self.computers.lock().insert(computer.view().record.id, computer.clone());
        computer.order(Order::Wake).await?;
        Ok(computer.view().computer)
    }

    pub(crate) async fn fork(self: &Arc<Self>, id: &str, new: Vec<Named>) -> Result<Vec<Computer>> {
        let source = self.find(id)?;
        let scratch = Folder::create(&self.host.config.root)?;
        let copy = Snapshot::at(scratch.scratch());
        let (copied, is_copied) = oneshot::channel();
        // The copies start while the original resumes.
        let fork = async {
            is_copied.await?;
            let (disk, copies) = if new.len() == 1 { (Disk::Taken, 0) } else { (Disk::Copied, new.len()) };
            self.host.check_space(crate::files::allocated(&copy.disk()) * copies as u64)?;
            let Record { backend, spec, image, defaults, .. } = source.view().record;
            let mounts = source.folder.mounts()?;
            let start = async |new: Named| {
                let record = Record::new(new, backend, spec.clone(), image.clone(), defaults.env.clone());
                let computer = Handle::new(self, record, Source::Copy(copy.clone(), disk))?;
                self.start(computer.with_mounts(mounts.clone()).await?).await
            };
            let started: Vec<_> = stream::iter(new.clone()).map(start).buffered(AT_ONCE).collect().await;
            started.into_iter().collect::<Result<Vec<_>>>()
        };
        let (resumed, forked) = tokio::join!(source.order(Order::Copy(copy.clone(), copied)), fork);
        let forked = resumed.and(forked);
        for made in new
            .iter()
            .filter(|_| forked.is_err())
            .filter_map(|new| self.find(&new.id).ok())
            .collect::<Vec<_>>()
        {
            made.order(Order::Remove).await?;
        }
        blocking(move || scratch.delete()).await.and(forked)
    }
}
