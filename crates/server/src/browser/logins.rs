//! A profile's cookies and site storage. Each domain's are sealed apart and replaced in one write, so a
//! lease reads and writes only those of its sites, and a crash leaves each either old or new.

use std::collections::BTreeMap;
use std::sync::Arc;

use roost_browser::{Browser, State};
use roost_vault::Site;
use roost_wire::{Context, Error, Kind, Result};
use tokio::task::spawn_blocking;

use super::lease::Lease;
use super::profiles::Profile;
use crate::App;
use crate::db::User;

const MAX_SITES: usize = 1000;

fn name(profile: &Profile, domain: &str) -> String {
    format!("profile {} {domain}", profile.id)
}

fn by_domain(sites: &[Site]) -> BTreeMap<String, Vec<Site>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    sites.iter().for_each(|site| all.entry(site.domain().to_owned()).or_default().push(site.clone()));
    all
}

/// Those of these sites, or else all.
pub async fn load(app: &Arc<App>, lease: &Lease, browser: &Browser, sites: Option<&[Site]>) -> Result<()> {
    let domains = match sites {
        Some(sites) => by_domain(sites).into_keys().collect::<Vec<_>>(),
        None => app.db.saved_sites(&lease.profile.id).await?.into_iter().map(|saved| saved.site).collect(),
    };
    // The sites of one domain share their cookies, and those that are in the browser are the newer.
    let loaded = lease.began.get().map(|_| lease.listed().sites).unwrap_or_default();
    for domain in domains {
        let Some(bytes) = app.sealed(&lease.user, &name(&lease.profile, &domain)).await? else { continue };
        let state = spawn_blocking(move || State::from_bytes(&bytes)).await?;
        let mut state = state.context(format_args!("cannot read what is saved for {domain}"))?;
        state.replace(&loaded, State::default());
        browser.import(if let Some(sites) = sites { state.only(sites) } else { state }).await?;
    }
    Ok(())
}

/// Does nothing unless it is the write lease.
pub async fn save(app: &Arc<App>, lease: &Lease, browser: &Browser, is_last: bool) -> Result<()> {
    let shown = lease.listed();
    let sites = match shown.is_by_hand {
        true => [browser.visited(), browser.sites_with_cookies().await?].concat(),
        false => shown.sites,
    };
    if !shown.writes || sites.is_empty() {
        return Ok(());
    }
    let now = Arc::new(if is_last { browser.finish(&sites).await } else { browser.export(&sites).await }?);
    let mut outcome = Ok(());
    for (domain, sites) in by_domain(&sites) {
        outcome = outcome.and(save_domain(app, lease, &domain, sites, Arc::clone(&now)).await);
    }
    outcome
}

async fn save_domain(
    app: &Arc<App>,
    lease: &Lease,
    domain: &str,
    sites: Vec<Site>,
    now: Arc<State>,
) -> Result<()> {
    let Lease { user, profile, .. } = lease;
    let old = app.sealed(user, &name(profile, domain)).await?;
    let was_saved = old.is_some();
    let merge = move || {
        let mut state = old.as_deref().map(State::from_bytes).transpose()?.unwrap_or_default();
        state.replace(&sites, now.only(&sites));
        let new = (!state.sites().is_empty()).then(|| state.to_bytes());
        Ok::<_, Error>((new != old).then_some(new))
    };
    match spawn_blocking(merge).await?? {
        None => Ok(()),
        Some(None) => remove(app, user, profile, domain).await,
        Some(Some(_)) if !was_saved && app.db.saved_sites(&profile.id).await?.len() >= MAX_SITES => {
            Err(Error::new(Kind::Exhausted, format_args!("a profile holds {MAX_SITES} sites"))
                .hint("sign out of some with `roost browser sign-out SITE`"))
        }
        // The row comes first and goes last, so that nothing is sealed which no row leads to.
        Some(Some(bytes)) => {
            app.db.add_saved_site(&profile.id, domain).await?;
            app.keep_sealed(user, &name(profile, domain), bytes).await
        }
    }
}

pub async fn remove(app: &Arc<App>, user: &User, profile: &Profile, domain: &str) -> Result<()> {
    app.drop_sealed(user, &name(profile, domain)).await?;
    app.db.remove_saved_site(&profile.id, domain).await
}
