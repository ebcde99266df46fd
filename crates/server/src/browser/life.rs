//! The task that owns a lease.
//!
//! ```text
//! queued ─ starting ─ active ─ ending: save, remove the computer, leave the queue
//! ```
//!
//! It leaves the queue last. So the next writer loads what this one saved, and no sixth browser is ever up.

use std::sync::Arc;
use std::time::Duration;

use roost_api::network::Ask;
use roost_browser::lease::{Phase, Wish};
use roost_browser::{Browser, Input};
use roost_wire::{Context, Error, Result};
use url::Url;

use super::computer::{self, Housed};
use super::lease::{Lease, over};
use super::{logins, pool};
use crate::App;

/// From a use to the save that follows it, which is what a crash can lose.
const SAVE_AFTER: Duration = Duration::from_secs(5);
/// A browser that was just leased gets the processors for its first page.
const REFILL_AFTER: Duration = Duration::from_secs(2);
/// How much longer it lasts each time that its agent is found waiting for the user.
const GRACE: Duration = Duration::from_secs(5 * 60);

pub struct Terms {
    pub wish: Wish,
    pub time: Duration,
    /// For one that the user opens by hand.
    pub first_page: Option<Url>,
}

pub fn begin(app: &Arc<App>, lease: Lease, terms: Terms) -> Result<Arc<Lease>> {
    let lease = Arc::new(lease);
    app.browsers.of(&lease.user).join(&lease, terms.wish)?;
    tokio::spawn(run(Arc::clone(app), Arc::clone(&lease), terms));
    Ok(lease)
}

async fn run(app: Arc<App>, lease: Arc<Lease>, terms: Terms) {
    // On a task of its own, so that even a panic gives its place back.
    let living = tokio::spawn(live(Arc::clone(&app), Arc::clone(&lease), terms));
    let outcome = living.await.map_err(Error::from).flatten();
    if let Err(error) = &outcome {
        lease.end(&error.message);
    }
    if let Some(Housed { computer, browser }) = lease.housed.get() {
        browser.close();
        computer::remove(Arc::clone(&app), computer.clone()).await;
        pool::keep_warm(&app, Duration::ZERO);
    }
    app.browsers.of(&lease.user).leave(&lease);
    let _ = lease.ended.set(outcome);
}

async fn unless_ending(lease: &Lease, work: impl Future<Output = Result<()>>) -> Result<()> {
    tokio::select! { biased; why = lease.ending.wait() => Err(over(&lease.id, why)), done = work => done }
}

async fn live(app: Arc<App>, lease: Arc<Lease>, Terms { time, first_page, .. }: Terms) -> Result<()> {
    let turn = async {
        lease.until(|shown| shown.state != Phase::Queued).await;
        app.check_quota(&lease.user, app.browsers.of(&lease.user).admitted()).await
    };
    unless_ending(&lease, turn).await?;
    let housed = pool::take(&app).await?;
    let housed = lease.housed.get_or_init(|| housed);
    unless_ending(&lease, prepare(&app, &lease, housed, time)).await?;
    pool::keep_warm(&app, REFILL_AFTER);

    let browser = &housed.browser;
    let saves = async {
        // Its failure shows on the screen.
        if let Some(url) = first_page {
            let _ = browser.input(Input::Open { url: url.into() }).await;
        }
        save_now_and_then(&app, &lease, browser).await;
    };
    tokio::select! {
        biased;
        () = browser.closed() => {
            return Err(Error::failed("its browser crashed, so the logins are as they were last saved"));
        }
        () = expiry(&app, &lease) => lease.end("its time ran out"),
        () = saves => {}
    }
    lease.shown.send_modify(|shown| shown.state = Phase::Ending);
    logins::save(&app, &lease, browser, true)
        .await
        .inspect_err(|error| tracing::warn!("cannot save the profile {}: {error}", lease.profile.name))
        .context("the lease has ended, but its newest logins could not be saved")
}

async fn prepare(app: &Arc<App>, lease: &Lease, housed: &Housed, time: Duration) -> Result<()> {
    let (leases, browser, shown) = (app.browsers.of(&lease.user), &housed.browser, lease.listed());
    let _loading = leases.logins.read().await;
    let online = async {
        let _configuring = app.configuring.lock().await;
        computer::let_online(app, &lease.user, &housed.computer).await
    };
    let signed_in = async {
        let mut settings = lease.profile.settings.clone();
        settings.zone.get_or_insert(app.zone(&lease.user).await?.name().to_owned());
        browser.configure(&settings).await?;
        logins::load(app, lease, browser, (!shown.is_by_hand).then_some(&shown.sites)).await
    };
    tokio::try_join!(online, signed_in)?;
    if shown.is_by_hand {
        browser.take_over().await;
    }
    lease.began.get_or_init(roost_api::now);
    // The clock's second is already partly over.
    lease.keep_for(time + Duration::from_secs(1));
    lease.shown.send_modify(|shown| (shown.state, shown.is_taken_over) = (Phase::Active, shown.is_by_hand));
    Ok(())
}

/// Returns once the lease is to end.
async fn save_now_and_then(app: &Arc<App>, lease: &Lease, browser: &Browser) {
    let mut activity = browser.activity();
    let saving = async {
        while activity.changed().await.is_ok() {
            tokio::time::sleep(SAVE_AFTER).await;
            activity.mark_unchanged();
            if let Err(error) = logins::save(app, lease, browser, false).await {
                tracing::warn!("cannot save the profile {} for now: {error}", lease.profile.name);
            }
        }
    };
    tokio::select! { _ = lease.ending.wait() => {}, () = saving => {} }
}

async fn expiry(app: &App, lease: &Lease) {
    let left = || lease.shown.borrow().expires_at.unwrap_or_default().saturating_sub(roost_api::now());
    while left() > 0 {
        tokio::time::sleep(Duration::from_secs(left())).await;
        if left() == 0 && awaits_approval(app, lease).await {
            lease.keep_for(GRACE);
        }
    }
}

async fn awaits_approval(app: &App, lease: &Lease) -> bool {
    let Some(computer) = &lease.caller else { return false };
    let open = app.db.requests_of(computer).await.unwrap_or_default();
    open.iter().any(|asked| matches!(asked.ask, Ask::Action(_)))
}
