//! Profiles: a name, settings, and the logins that were saved under it.

use std::sync::Arc;

use roost_browser::Settings;
use roost_browser::lease::ListedProfile;
use roost_vault::Site;
use roost_wire::{Error, Kind, Result};

use super::lease::Lease;
use super::{grants, logins};
use crate::App;
use crate::db::User;
use crate::db::browser::StoredProfile;

/// Every user has this one.
const DEFAULT: &str = "default";
const MAX_PROFILES: usize = 50;

pub struct Profile {
    pub id: String,
    pub name: String,
    pub settings: Settings,
}

fn purpose(user: &User, name: &str) -> String {
    format!("browser profile {} {name}", user.0)
}

fn seal(app: &App, user: &User, name: &str, settings: &Settings) -> Result<String> {
    app.sealer.seal(&purpose(user, name), &serde_json::to_string(settings)?)
}

fn open(app: &App, user: &User, StoredProfile { id, name, sealed }: StoredProfile) -> Result<Profile> {
    let settings = serde_json::from_str(&app.sealer.open(&purpose(user, &name), &sealed)?)?;
    Ok(Profile { id, name, settings })
}

pub async fn find(app: &App, user: &User, name: Option<&str>) -> Result<Profile> {
    let name = name.unwrap_or(DEFAULT).trim().to_lowercase();
    let mut found = app.db.browser_profiles(user, Some(&name)).await?.pop();
    if found.is_none() && name == DEFAULT {
        app.db.add_browser_profile(user, DEFAULT, &seal(app, user, DEFAULT, &Settings::default())?).await?;
        found = app.db.browser_profiles(user, Some(DEFAULT)).await?.pop();
    }
    let missing = || {
        Error::not_found(format_args!("there is no browser profile named {name:.80?}"))
            .hint("`tools cloud_browser_scheduler list` shows them, and the user makes them")
    };
    open(app, user, found.ok_or_else(missing)?)
}

pub async fn list(app: &App, user: &User) -> Result<Vec<ListedProfile>> {
    find(app, user, None).await?;
    let mut all = Vec::new();
    for stored in app.db.browser_profiles(user, None).await? {
        all.push(listed(app, open(app, user, stored)?).await?);
    }
    Ok(all)
}

pub async fn listed(app: &App, Profile { id, name, mut settings }: Profile) -> Result<ListedProfile> {
    settings.proxy.iter_mut().for_each(|proxy| proxy.password = None);
    Ok(ListedProfile { name, settings, sites: app.db.saved_sites(&id).await? })
}

/// Makes or changes it, for the leases that follow. The same proxy and login keep their password.
pub async fn set(app: &App, user: &User, name: &str, mut settings: Settings) -> Result<Profile> {
    let name = name.trim().to_lowercase();
    roost_api::check_name("browser profile", &name)?;
    settings.zone = settings
        .zone
        .map(|zone| crate::people::parse_zone(&zone).map(|zone| zone.name().into()))
        .transpose()?;
    let mut all = app.db.browser_profiles(user, None).await?;
    let old = all
        .iter()
        .position(|profile| profile.name == name)
        .map(|at| open(app, user, all.remove(at)))
        .transpose()?;
    if let (Some(new), Some(old)) =
        (&mut settings.proxy, old.as_ref().and_then(|old| old.settings.proxy.as_ref()))
        && (&new.server, &new.username, &new.password) == (&old.server, &old.username, &None)
    {
        new.password.clone_from(&old.password);
    }
    settings.check()?;
    let sealed = seal(app, user, &name, &settings)?;
    match old {
        Some(old) => app.db.set_browser_settings(&old.id, &sealed).await?,
        None if all.len() >= MAX_PROFILES => {
            return Err(Error::new(
                Kind::Exhausted,
                format_args!("a user may have {MAX_PROFILES} browser profiles"),
            ));
        }
        None => app.db.add_browser_profile(user, &name, &sealed).await?,
    }
    find(app, user, Some(&name)).await
}

/// Ends the leases that carry the site, and drops what is saved for its domain.
pub async fn sign_out(app: &Arc<App>, user: &User, profile: &Profile, site: &Site) -> Result<()> {
    let (leases, domain) = (app.browsers.of(user), site.domain());
    let _removing = leases.logins.write().await;
    let carries = |lease: &Lease| {
        let shown = lease.shown.borrow();
        let has_site = shown.is_by_hand || shown.sites.iter().any(|site| site.domain() == domain);
        lease.profile.id == profile.id && lease.began.get().is_some() && has_site
    };
    leases.end(&format!("the user signed out of {domain}"), carries).await;
    if app.db.saved_sites(&profile.id).await?.iter().all(|saved| saved.site != domain) {
        return Err(Error::not_found(format_args!("the profile {} holds nothing of {domain}", profile.name))
            .hint("`roost browser profiles` lists their sites"));
    }
    logins::remove(app, user, profile, domain).await
}

pub async fn remove(app: &Arc<App>, user: &User, profile: &Profile) -> Result<()> {
    let leases = app.browsers.of(user);
    let _removing = leases.logins.write().await;
    leases.end("the user deleted its profile", |lease| lease.profile.id == profile.id).await;
    grants::withdraw(app, user, &profile.name).await?;
    for saved in app.db.saved_sites(&profile.id).await? {
        logins::remove(app, user, profile, &saved.site).await?;
    }
    app.db.remove_browser_profile(&profile.id).await
}
