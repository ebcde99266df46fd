//! Leased browsers. Each is a computer of its own, which the server drives and no agent can reach.
//!
//! `scheduler` is what agents call, `life` is one lease from start to end, and `logins` is what outlasts it.
//! Leases are kept only in memory: a browser does not survive the server that drives it.

mod computer;
mod grants;
mod guidance;
mod lease;
mod leases;
mod life;
mod logins;
mod pool;
mod profiles;
mod routes;
mod scheduler;
mod screen;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roost_browser::lease::Phase;
use roost_tools::{Namespace, Role};
use roost_wire::Result;

pub use self::grants::standing_grants;
pub use self::lease::Holder;
pub use self::leases::Leased;
use self::leases::{Leases, Resolver};
pub use self::routes::routes;
use crate::App;
use crate::db::User;

#[derive(Default)]
pub struct Browsers {
    /// By user.
    leases: Mutex<HashMap<String, Arc<Leases>>>,
    pool: pool::Pool,
}

impl Browsers {
    fn of(&self, user: &User) -> Arc<Leases> {
        Arc::clone(self.leases.lock().entry(user.0.clone()).or_default())
    }

    fn everyones(&self) -> Vec<Arc<Leases>> {
        self.leases.lock().values().cloned().collect()
    }

    /// The leases that have a browser, and those that wait for one.
    pub fn count(&self) -> (usize, usize) {
        let all: Vec<_> = self.everyones().iter().flat_map(|leases| leases.all()).collect();
        let queued = all.iter().filter(|lease| lease.phase() == Phase::Queued).count();
        (all.len() - queued, queued)
    }
}

/// Removes the browsers of the last run.
pub async fn start(app: &Arc<App>) -> Result<()> {
    for left in app.db.browser_computers().await? {
        tokio::spawn(computer::remove(Arc::clone(app), left));
    }
    Ok(())
}

pub async fn tools(app: &Arc<App>, user: &User) -> Result<Vec<Namespace>> {
    let actions = roost_browser::actions(Arc::new(Resolver { app: Arc::clone(app), user: user.clone() }));
    let actions = actions.into_iter().map(|action| action.only(Role::Task)).collect();
    let about = "Drive a browser that you have leased with cloud_browser_scheduler";
    Ok(vec![
        scheduler::tools(app, user),
        Namespace::new("cloud_browser", about, actions),
        guidance::tools(app, user),
    ])
}

impl App {
    /// Returns once their logins are saved.
    pub async fn end_leases(&self, user: &User) {
        self.browsers.of(user).end("its user's rights have changed", |_| true).await;
    }

    pub async fn end_leases_of(&self, holder: Holder) {
        for leases in self.browsers.everyones() {
            leases.end("its agent was cleaned up", |lease| lease.holder == holder).await;
        }
    }

    pub async fn put_browsers_away(self: &Arc<Self>) {
        let everyones = self.browsers.everyones();
        let ends = everyones.iter().map(|leases| leases.end("roost went down", |_| true));
        futures_util::future::join_all(ends).await;
        pool::close(self).await;
    }
}
