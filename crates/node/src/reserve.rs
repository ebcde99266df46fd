//! One machine kept ready for an image that is not the pool's, for as long as that image is in use.

use std::sync::Arc;
use std::time::Duration;

use roost_api::computer::Changes;
use roost_wire::Result;

use crate::machine::Machine;
use crate::pool::Pool;
use crate::service::Node;
use crate::template::Wanted;

/// How long a machine waits to be claimed.
const KEPT_FOR: Duration = Duration::from_secs(30 * 60);
const MAX_RESERVES: usize = 4;

impl Node {
    /// Does nothing where the pool is turned off, or there is no room.
    pub(crate) fn reserve(self: &Arc<Self>, image: &str, changes: &Changes) -> Result<()> {
        let usual = self.check_open()?.wanted.backend;
        let (wanted, _) = self.choose(usual, self.host.shelf.find(image)?, changes)?;
        let mut reserves = self.reserves.lock();
        let is_full = reserves.len() >= MAX_RESERVES || self.host.config.pool_size == 0 || !self.has_room();
        if is_full || reserves.iter().any(|reserve| reserve.wanted == wanted) {
            return Ok(());
        }
        let (node, reserve) = (Arc::clone(self), Arc::new(Pool::new(wanted, 1)));
        reserves.push(Arc::clone(&reserve));
        tokio::spawn(async move {
            let keep = async {
                // The computer just made gets the processors for its first command.
                tokio::time::sleep(Duration::from_millis(100)).await;
                match reserve.add(&node.templates).await {
                    Ok(()) => drop(tokio::time::timeout(KEPT_FOR, reserve.taken.notified()).await),
                    Err(error) => tracing::warn!("cannot keep a computer ready: {error}"),
                }
                node.reserves.lock().retain(|other| !Arc::ptr_eq(other, &reserve));
                reserve.drain().await;
            };
            node.closing.run_until_cancelled(keep).await
        });
        Ok(())
    }

    pub(crate) fn take_reserved(&self, wanted: &Wanted) -> Option<Machine> {
        let mut reserves = self.reserves.lock();
        let at = reserves.iter().position(|reserve| reserve.wanted == *wanted && reserve.count() > 0)?;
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
