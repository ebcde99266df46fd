//! Giving disk space back: old sleepers' memory, and templates and disks that nothing uses.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use roost_wire::Result;

use crate::computer::{Order, State};
use crate::service::Node;
use crate::snapshot::Snapshot;
use crate::{blocking, files};

impl Node {
    /// Never returns.
    pub(crate) async fn keep_house(self: &Arc<Self>) {
        let policy = self.host.config.snapshots;
        let pace = (policy.compress_after.min(policy.drop_after) / 4)
            .clamp(Duration::from_secs(1), Duration::from_secs(60));
        loop {
            tokio::time::sleep(pace).await;
            if let Err(error) = self.shrink_sleepers().await.and(self.collect().await) {
                tracing::warn!("housekeeping: {error}");
            }
        }
    }

    async fn shrink_sleepers(&self) -> Result<()> {
        let policy = self.host.config.snapshots;
        let asleep = self.all().into_iter().filter(|computer| computer.state() == State::Asleep);
        let mut sleepers: Vec<_> =
            asleep.filter_map(|computer| Some((computer.folder.snapshot().age()?, computer))).collect();
        sleepers.sort_by_key(|(age, _)| *age);
        let mut spent = 0;
        for (age, computer) in sleepers {
            let snapshot = computer.folder.snapshot();
            let wants_packing = age > policy.compress_after || spent + snapshot.allocated() > policy.budget;
            if wants_packing
                && age <= policy.drop_after
                && !snapshot.is_compressed()
                && self.host.check_space(snapshot.allocated()).is_ok()
            {
                // A computer that wakes meanwhile takes its snapshot away, and that is no failure.
                let packing = snapshot.clone();
                if let Ok(finish) = blocking(move || packing.compress()).await {
                    let _ = computer.order(Order::WhileAsleep(Box::new(finish))).await;
                }
            }
            let why = match spent + snapshot.allocated() {
                _ if age > policy.drop_after => "it slept for longer than saved memory is kept",
                total if total > policy.budget => "the saved memory of sleeping computers outgrew its budget",
                total => {
                    spent = total;
                    continue;
                }
            };
            // Unless it has woken and gone to sleep again in the meantime.
            if snapshot.age().is_some_and(|now| now >= age) {
                computer.order(Order::Yield(State::Asleep, why.into())).await?;
            }
        }
        Ok(())
    }

    async fn collect(self: &Arc<Self>) -> Result<()> {
        let keep_for = self.host.config.snapshots.drop_after;
        self.restock().await?;
        self.sweep_shelf().await?;
        if let Some(pool) = self.pool.get() {
            self.templates.get(&pool.wanted).await??;
        }
        let (stale, mut snapshots): (Vec<_>, Vec<_>) =
            self.templates.all().into_iter().partition(|t| t.age().is_some_and(|age| age > keep_for));
        let mut used = HashSet::new();
        for computer in self.all() {
            let (view, checkpoints) = (computer.view(), computer.folder.checkpoints());
            let disks = view.record.blueprint.map(|blueprint| blueprint.disks).unwrap_or_default();
            used.extend(disks.into_iter().take(if view.record.boot.is_some() { usize::MAX } else { 1 }));
            snapshots
                .extend(view.computer.checkpoints.iter().map(|label| Snapshot::at(checkpoints.join(label))));
        }
        let images = self.host.config.root.join("images");
        let host = Arc::clone(&self.host);
        blocking(move || {
            stale.iter().try_for_each(|template| files::remove(template.path()))?;
            for image in host.shelf.all()? {
                snapshots.extend(host.shelf.saved(&image));
                used.extend(image.base);
            }
            used.extend(
                snapshots
                    .iter()
                    .filter_map(|snapshot| snapshot.blueprint().ok())
                    .flat_map(|blueprint| blueprint.disks),
            );
            let pinned = host.pinned.lock();
            let unused =
                files::list(&images).into_iter().filter(|id| !used.contains(id) && !pinned.contains(id));
            unused.into_iter().try_for_each(|id| files::remove(&images.join(id)))?;
            drop(pinned);
            host.cache.collect()
        })
        .await?;
        self.host.let_go_of_removed_disks().await
    }
}
