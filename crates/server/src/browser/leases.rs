//! One user's leases, and which of them a call means.

use std::collections::VecDeque;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use roost_browser::Browser;
use roost_browser::lease::{Phase, Queue, Wish};
use roost_tools::Call;
use roost_wire::{Error, Result};
use url::Url;

use super::lease::{Holder, Lease, over};
use crate::App;
use crate::db::User;

/// For how many it is remembered why they ended.
const REMEMBERED: usize = 64;

struct Past {
    id: String,
    holder: Holder,
    why: String,
}

#[derive(Default)]
pub struct Leases {
    queue: Mutex<Queue<Arc<Lease>>>,
    /// The latest first.
    past: Mutex<VecDeque<Past>>,
    /// Read while logins are loaded, and written while they are removed. So no lease saves them back.
    pub logins: tokio::sync::RwLock<()>,
}

fn admit(queue: &mut Queue<Arc<Lease>>) {
    queue.admit(|lease, writes| {
        lease.shown.send_modify(|shown| (shown.state, shown.writes) = (Phase::Starting, writes))
    });
}

impl Leases {
    pub fn all(&self) -> Vec<Arc<Lease>> {
        self.queue.lock().items().cloned().collect()
    }

    pub fn admitted(&self) -> usize {
        self.queue.lock().admitted()
    }

    pub fn join(&self, lease: &Arc<Lease>, wish: Wish) -> Result<()> {
        let mut queue = self.queue.lock();
        queue.join(&lease.profile.id, wish, Arc::clone(lease))?;
        admit(&mut queue);
        Ok(())
    }

    pub fn leave(&self, lease: &Lease) {
        let (mut queue, mut past) = (self.queue.lock(), self.past.lock());
        queue.leave(|other| other.id == lease.id);
        admit(&mut queue);
        let why = lease.ending.get().cloned().unwrap_or_default();
        past.push_front(Past { id: lease.id.clone(), holder: lease.holder.clone(), why });
        past.truncate(REMEMBERED);
    }

    /// Any of the user's.
    pub fn with_id(&self, id: &str) -> Result<Arc<Lease>> {
        self.find(Some(id), |_| true)
    }

    /// The holder's only one, unless it is named.
    pub fn held(&self, holder: &Holder, id: Option<&str>) -> Result<Arc<Lease>> {
        self.find(id, |other| other == holder)
    }

    fn find(&self, id: Option<&str>, is_holder: impl Fn(&Holder) -> bool) -> Result<Arc<Lease>> {
        let is_meant = |its: &str, holder| is_holder(holder) && id.is_none_or(|id| id == its);
        let (all, past) = (self.all(), self.past.lock());
        let mut found = all.iter().filter(|lease| is_meant(&lease.id, &lease.holder));
        match (found.next(), found.next(), past.iter().find(|past| is_meant(&past.id, &past.holder))) {
            (Some(lease), None, _) => Ok(Arc::clone(lease)),
            (Some(_), Some(_), _) => Err(Error::invalid("you hold several leases")
                .hint("name one with --lease; `tools cloud_browser_scheduler list` shows them")),
            (None, _, Some(Past { id, why, .. })) => Err(over(id, why)),
            (None, _, None) => {
                let cause =
                    id.map_or("you hold no lease".into(), |id| format!("you hold no lease {id:.40?}"));
                Err(Error::not_found(cause).hint(
                    "`tools cloud_browser_scheduler acquire` gives one; a restart of roost ends them all",
                ))
            }
        }
    }

    /// Returns once those that had a browser have saved and gone.
    pub async fn end(&self, why: &str, is_meant: impl Fn(&Lease) -> bool) {
        let mut meant = self.all();
        meant.retain(|lease| is_meant(lease));
        futures_util::future::join_all(meant.iter().map(|lease| lease.release(why))).await;
    }
}

/// A lease that its caller may drive now.
#[derive(Clone)]
pub struct Leased {
    app: Arc<App>,
    lease: Arc<Lease>,
    browser: Browser,
    pub writes: bool,
    pub began: u64,
}

impl Leased {
    pub fn browser(&self) -> &Browser {
        &self.browser
    }

    /// Whether the address is on one of the sites that it was granted.
    pub fn covers(&self, url: &Url) -> bool {
        self.lease.shown.borrow().sites.iter().any(|site| site.covers(url))
    }
}

impl roost_browser::Lease for Leased {
    fn browser(&self) -> &Browser {
        &self.browser
    }

    fn is_granted(&self, url: &Url) -> bool {
        self.covers(url)
    }

    fn is_vouched(&self, url: &Url) -> bool {
        self.app.vouched.follow(&self.lease.user, url)
    }
}

impl App {
    pub fn leased(self: &Arc<Self>, user: &User, call: &Call, id: Option<&str>) -> Result<Leased> {
        let lease = self.browsers.of(user).held(&call.into(), id)?;
        let browser = lease.browser()?.clone();
        check_not_taken(&lease)?;
        let (writes, began) = (lease.shown.borrow().writes, lease.began.get().copied().unwrap_or_default());
        Ok(Leased { app: Arc::clone(self), lease, browser, writes, began })
    }
}

pub fn check_not_taken(lease: &Lease) -> Result<()> {
    if lease.shown.borrow().is_taken_over {
        return Err(Error::conflict("the user has taken this browser over")
            .hint("`tools cloud_browser_scheduler hand_over` waits until they hand it back"));
    }
    Ok(())
}

pub struct Resolver {
    pub app: Arc<App>,
    pub user: User,
}

#[async_trait]
impl roost_browser::Leases for Resolver {
    async fn resolve(&self, call: &Call, lease: Option<&str>) -> Result<Arc<dyn roost_browser::Lease>> {
        Ok(Arc::new(self.app.leased(&self.user, call, lease)?))
    }
}
