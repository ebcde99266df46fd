//! One lease, as those see it who use or watch it. Its own task is in `life`.

use std::sync::OnceLock;
use std::time::Duration;

use roost_browser::Browser;
use roost_browser::lease::{ListedLease, Phase};
use roost_tools::Call;
use roost_vault::Site;
use roost_wire::{Error, Result};
use tokio::sync::{SetOnce, watch};

use super::computer::Housed;
use super::profiles::Profile;
use crate::db::User;

pub const USUAL_TIME: Duration = Duration::from_secs(30 * 60);
/// In seconds, however often it is extended.
const MAX_LIFE: u64 = 12 * 3600;

#[derive(Clone, PartialEq)]
pub enum Holder {
    User,
    /// One of the assistant's, whatever computer it has.
    Agent(String),
    /// A coding agent's.
    Computer(String),
}

impl From<&Call> for Holder {
    fn from(call: &Call) -> Self {
        let computer = || call.computer.clone().map_or(Self::User, Self::Computer);
        call.agent.clone().map_or_else(computer, Self::Agent)
    }
}

pub struct Lease {
    pub id: String,
    pub user: User,
    pub holder: Holder,
    /// Where its holder's calls wait for approval.
    pub caller: Option<String>,
    pub profile: Profile,
    pub shown: watch::Sender<ListedLease>,
    pub housed: OnceLock<Housed>,
    /// When it became active.
    pub began: OnceLock<u64>,
    /// Why it is to end.
    pub ending: SetOnce<String>,
    /// Once its browser is gone: whether it started, and saved what it should.
    pub ended: SetOnce<Result<()>>,
}

pub fn over(id: &str, why: &str) -> Error {
    Error::not_found(format_args!("the lease {id} has ended: {why}"))
        .hint("`tools cloud_browser_scheduler acquire` gives another")
}

impl Lease {
    /// It starts in the queue, and as one of the user's.
    pub fn new(user: User, profile: Profile, sites: Vec<Site>) -> Self {
        let id = roost_wire::random_hex::<6>();
        let shown = ListedLease {
            id: id.clone(),
            profile: profile.name.clone(),
            state: Phase::Queued,
            writes: false,
            sites,
            holder: "you".into(),
            conversation: None,
            is_by_hand: false,
            is_taken_over: false,
            asks: None,
            expires_at: None,
        };
        Self {
            id,
            user,
            holder: Holder::User,
            caller: None,
            profile,
            shown: watch::Sender::new(shown),
            housed: OnceLock::new(),
            began: OnceLock::new(),
            ending: SetOnce::new(),
            ended: SetOnce::new(),
        }
    }

    pub fn listed(&self) -> ListedLease {
        self.shown.borrow().clone()
    }

    pub fn phase(&self) -> Phase {
        self.shown.borrow().state
    }

    pub async fn until(&self, holds: impl FnMut(&ListedLease) -> bool) {
        let _ = self.shown.subscribe().wait_for(holds).await;
    }

    /// While it is active.
    pub fn browser(&self) -> Result<&Browser> {
        match (self.ending.get(), self.housed.get()) {
            (Some(why), _) => Err(over(&self.id, why)),
            (None, Some(housed)) if self.phase() == Phase::Active => Ok(&housed.browser),
            _ => Err(Error::conflict(format_args!("the lease {} has no browser yet", self.id))),
        }
    }

    /// The first reason stands.
    pub fn end(&self, why: &str) {
        let _ = self.ending.set(why.to_owned());
    }

    /// Returns once the logins are saved and the browser is gone, if it had one.
    pub async fn release(&self, why: &str) -> Result<()> {
        self.end(why);
        if self.began.get().is_some() { self.ended.wait().await.clone() } else { Ok(()) }
    }

    /// Makes it last at least this much longer.
    pub fn keep_for(&self, time: Duration) {
        let Some(began) = self.began.get() else { return };
        let until = Some((roost_api::now() + time.as_secs()).min(began + MAX_LIFE));
        self.shown.send_if_modified(|shown| {
            let is_later = until > shown.expires_at;
            shown.expires_at = shown.expires_at.max(until);
            is_later
        });
    }

    pub async fn take_over(&self) -> Result<()> {
        self.browser()?.take_over().await;
        self.shown.send_modify(|shown| shown.is_taken_over = true);
        Ok(())
    }

    /// One that the user opened has nobody to go back to, and ends.
    pub async fn hand_back(&self) -> Result<()> {
        let ListedLease { is_by_hand, is_taken_over, sites, .. } = self.listed();
        if is_by_hand {
            return self.release("you closed it").await;
        }
        if is_taken_over {
            let browser = self.browser()?;
            // They may have signed in by way of another site, which the agent was not granted.
            let mut others = [browser.visited_by_user(), browser.sites_with_cookies().await?].concat();
            others.retain(|other| sites.iter().all(|site| site.domain() != other.domain()));
            browser.forget(&others).await?;
            browser.hand_back().await;
        }
        self.shown.send_modify(|shown| (shown.is_taken_over, shown.asks) = (false, None));
        Ok(())
    }
}
