//! One machine kept ready for an image that is not the pool's, for as long as that image is in use.

use std::sync::Arc;
use std::time::Duration;

use roost_api::computer::{Changes, MIB};
use roost_wire::Result;

use crate::pool::{Pool, Readiness, Ready};
use crate::service::Node;
use crate::template::Wanted;
use crate::{HEAD_START, files};

/// How long a machine waits to be claimed.
const KEPT_FOR: Duration = Duration::from_secs(30 * 60);
/// Of each readiness.
const MAX_RESERVES: usize = 4;
/// A template's disk holds little, unless it is a user's snapshot.
const MAX_STAGED_DISK: u64 = 64 * MIB;

impl Node {
    pub(crate) fn reserve(self: &Arc<Self>, image: &str, changes: &Changes) -> Result<()> {
        let usual = self.check_open()?.wanted.backend;
        let (wanted, _) = self.choose(usual, self.host.shelf.find(image)?, changes)?;
        self.keep_ready(wanted, Readiness::Running);
        Ok(())
    }

    /// After a create that found no running machine, so that the next such one waits only for its restore.
    pub(crate) fn stage_another(self: &Arc<Self>, wanted: Wanted) {
        let node = Arc::clone(self);
        tokio::spawn(async move {
            if let Ok(Ok(template)) = node.templates.get(&wanted).await
                && files::allocated(&template.disk()) <= MAX_STAGED_DISK
            {
                node.keep_ready(wanted, Readiness::Staged);
            }
        });
    }

    /// Does nothing where the pool is turned off, or there is no room.
    fn keep_ready(self: &Arc<Self>, wanted: Wanted, readiness: Readiness) {
        let mut reserves = self.reserves.lock();
        let alike = || reserves.iter().filter(|reserve| reserve.readiness == readiness);
        let is_full = alike().count() >= MAX_RESERVES || self.host.config.pool_size == 0 || !self.has_room();
        if is_full || alike().any(|reserve| reserve.wanted == wanted) {
            return;
        }
        let (node, reserve) = (Arc::clone(self), Arc::new(Pool::new(wanted, readiness, 1)));
        reserves.push(Arc::clone(&reserve));
        tokio::spawn(async move {
            let keep = async {
                tokio::time::sleep(HEAD_START).await;
                match reserve.add(&node.templates).await {
                    Ok(()) => drop(tokio::time::timeout(KEPT_FOR, reserve.taken.notified()).await),
                    Err(error) => tracing::warn!("cannot keep a computer ready: {error}"),
                }
                node.reserves.lock().retain(|other| !Arc::ptr_eq(other, &reserve));
                reserve.drain().await;
            };
            node.closing.run_until_cancelled(keep).await
        });
    }

    pub(crate) fn take_reserved(&self, wanted: &Wanted, readiness: Readiness) -> Option<Ready> {
        let mut reserves = self.reserves.lock();
        let fits = |reserve: &Arc<Pool>| reserve.wanted == *wanted && reserve.readiness == readiness;
        let at = reserves.iter().position(|reserve| fits(reserve) && reserve.count() > 0)?;
        reserves.swap_remove(at).take()
    }

    pub(crate) async fn drain_pools(&self) {
        if let Some(pool) = self.pool.get() {
            pool.drain().await;
        }
        self.release_reserves(|_| true).await;
    }

    /// A machine that is still starting is discarded once it has.
    pub(crate) async fn release_reserves(&self, is_unwanted: impl Fn(&Wanted) -> bool) {
        let unwanted: Vec<_> =
            self.reserves.lock().extract_if(.., |reserve| is_unwanted(&reserve.wanted)).collect();
        for reserve in unwanted {
            reserve.drain().await;
        }
    }
}
