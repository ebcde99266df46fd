//! Browsers that are up and belong to nobody yet. They are kept only while browsers are in use.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use parking_lot::Mutex;
use roost_api::node::{Info, Request};
use roost_wire::Result;
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::computer::{self, Housed};
use crate::App;

/// Fewer, if the node's own pool is smaller.
const SPARES: usize = 2;
const KEPT_FOR: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub struct Pool {
    /// One that is still starting is nearer to ready than a new one.
    spares: Mutex<VecDeque<JoinHandle<Result<Housed>>>>,
    /// Spares start in turn, since leased browsers need the processors too.
    starting: tokio::sync::Mutex<()>,
    tending: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Pool {
    pub fn ready(&self) -> usize {
        self.spares.lock().iter().filter(|spare| spare.is_finished()).count()
    }

    fn next(&self) -> Option<JoinHandle<Result<Housed>>> {
        self.spares.lock().pop_front()
    }
}

pub async fn take(app: &Arc<App>) -> Result<Housed> {
    while let Some(spare) = app.browsers.pool.next() {
        match spare.await? {
            Ok(housed) if housed.browser.closed().now_or_never().is_none() => return Ok(housed),
            Ok(dead) => drop(tokio::spawn(computer::remove(Arc::clone(app), dead.computer))),
            Err(error) => tracing::warn!("cannot keep a browser ready: {error}"),
        }
    }
    computer::make(Arc::clone(app)).await
}

/// Fills the pool after `delay`, and empties it once this has not been called for a while.
pub fn keep_warm(app: &Arc<App>, delay: Duration) {
    let tender = Arc::clone(app);
    let tend = async move {
        tokio::time::sleep(delay).await;
        let size =
            tender.node.call::<Info>(&Request::Info).await.map_or(0, |info| info.pool_size.min(SPARES));
        let start = |app: Arc<App>| async move {
            let _turn = app.browsers.pool.starting.lock().await;
            computer::make(Arc::clone(&app)).await
        };
        let lacking = size.saturating_sub(tender.browsers.pool.spares.lock().len());
        tender
            .browsers
            .pool
            .spares
            .lock()
            .extend((0..lacking).map(|_| tokio::spawn(start(Arc::clone(&tender)))));
        tokio::time::sleep(KEPT_FOR).await;
        // This task may be aborted at any wait.
        tokio::spawn(async move { drain(&tender, |_| true).await });
    };
    *app.browsers.pool.tending.lock() = Some(AbortOnDropHandle::new(tokio::spawn(tend)));
}

/// One that is still starting is left to the next start of the server.
pub async fn close(app: &Arc<App>) {
    app.browsers.pool.tending.lock().take();
    drain(app, JoinHandle::is_finished).await;
}

async fn drain(app: &Arc<App>, is_awaited: fn(&JoinHandle<Result<Housed>>) -> bool) {
    let spares = std::mem::take(&mut *app.browsers.pool.spares.lock());
    for spare in spares {
        if is_awaited(&spare)
            && let Ok(Ok(housed)) = spare.await
        {
            computer::remove(Arc::clone(app), housed.computer).await;
        }
    }
}
