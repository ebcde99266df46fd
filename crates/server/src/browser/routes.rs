//! What users see and change of their browsers.

use axum::Json;
use axum::extract::{Path, State};
use roost_browser::Settings;
use roost_browser::lease::{
    ListedLease, ListedProfile, NewLease, NewNote, SiteNote, SiteOutcome, Spares, Wish,
};
use roost_vault::Site;
use roost_wire::Error;

use super::lease::{Lease, USUAL_TIME};
use super::life::{self, Terms};
use super::{profiles, screen};
use crate::db::User;
use crate::http::extract::{Answer, Given};
use crate::http::{Routes, Shared, table};
use crate::people::Owner;

const MAX_NOTE: usize = 4000;
const MAX_NOTES: usize = 5000;

pub fn routes() -> Routes {
    table! {
        GET "/browser/profiles" => list_profiles, "List the browser profiles, with the sites that each has saved";
        PUT "/browser/profiles/{profile}" => set_profile, "Make a profile, or replace its settings";
        DELETE "/browser/profiles/{profile}" => remove_profile, "Delete a profile with its logins, and end its leases";
        DELETE "/browser/profiles/{profile}/sites/{site}" => sign_out, "Drop a site's cookies and storage, and end the leases that carry them";
        GET "/browser/leases" => list_leases, "List the leases, and the requests that wait for one";
        POST "/browser/leases" => open, "Open a browser of your own, to sign in by hand";
        GET "/browser/leases/{lease}" => show, "Show a lease";
        DELETE "/browser/leases/{lease}" => release, "Save a lease's logins, and end it";
        POST "/browser/leases/{lease}/extend" => extend, "Make a lease last for half an hour from now";
        GET "/browser/leases/{lease}/screen" => screen::socket, "Watch a lease and take it over, by a WebSocket";
        GET "/browser/pool" => pool, "Count the browsers that are up and wait for a lease";
        GET "/browser/notes" => notes, "List the operator's notes about sites";
        PUT "/browser/notes/{site}" => set_note, "Set the note about a site, for every user's agents";
        DELETE "/browser/notes/{site}" => remove_note, "Remove the note about a site";
        GET "/browser/outcomes" => outcomes, "List how agents' visits have gone, the latest first";
        DELETE "/browser/outcomes/{outcome}" => remove_outcome, "Remove what an agent has recorded";
    }
}

async fn list_profiles(State(app): Shared, user: User) -> Answer<Json<Vec<ListedProfile>>> {
    Ok(Json(profiles::list(&app, &user).await?))
}

async fn set_profile(
    State(app): Shared,
    user: User,
    Path(name): Path<String>,
    Given(settings): Given<Settings>,
) -> Answer<Json<ListedProfile>> {
    Ok(Json(profiles::listed(&app, profiles::set(&app, &user, &name, settings).await?).await?))
}

async fn remove_profile(State(app): Shared, user: User, Path(name): Path<String>) -> Answer<Json<()>> {
    let profile = profiles::find(&app, &user, Some(&name)).await?;
    Ok(Json(profiles::remove(&app, &user, &profile).await?))
}

async fn sign_out(
    State(app): Shared,
    user: User,
    Path((name, site)): Path<(String, String)>,
) -> Answer<Json<ListedProfile>> {
    let profile = profiles::find(&app, &user, Some(&name)).await?;
    profiles::sign_out(&app, &user, &profile, &site.parse()?).await?;
    Ok(Json(profiles::listed(&app, profile).await?))
}

async fn list_leases(State(app): Shared, user: User) -> Json<Vec<ListedLease>> {
    Json(app.browsers.of(&user).all().iter().map(|lease| lease.listed()).collect())
}

async fn open(State(app): Shared, user: User, Given(new): Given<NewLease>) -> Answer<Json<ListedLease>> {
    let first_page =
        new.url.as_deref().filter(|url| !url.trim().is_empty()).map(roost_vault::address).transpose()?;
    let lease =
        Lease::new(user.clone(), profiles::find(&app, &user, new.profile.as_deref()).await?, Vec::new());
    lease.shown.send_modify(|shown| shown.is_by_hand = true);
    Ok(Json(life::begin(&app, lease, Terms { wish: Wish::Write, time: USUAL_TIME, first_page })?.listed()))
}

async fn show(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<ListedLease>> {
    Ok(Json(app.browsers.of(&user).with_id(&id)?.listed()))
}

async fn release(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<()>> {
    Ok(Json(app.browsers.of(&user).with_id(&id)?.release("the user ended it").await?))
}

async fn extend(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<ListedLease>> {
    let lease = app.browsers.of(&user).with_id(&id)?;
    lease.browser()?;
    lease.keep_for(USUAL_TIME);
    Ok(Json(lease.listed()))
}

async fn pool(State(app): Shared, _: User) -> Json<Spares> {
    Json(Spares { ready: app.browsers.pool.ready() })
}

async fn notes(State(app): Shared, _: User) -> Answer<Json<Vec<SiteNote>>> {
    Ok(Json(app.db.site_notes(None).await?))
}

async fn set_note(
    State(app): Shared,
    _: Owner,
    Path(site): Path<String>,
    Given(NewNote { text }): Given<NewNote>,
) -> Answer<Json<SiteNote>> {
    let (site, text) = (site.parse::<Site>()?.domain().to_owned(), text.trim().replace("\r\n", "\n"));
    if !(1..=MAX_NOTE).contains(&text.chars().count()) {
        return Err(Error::invalid(format_args!("a note has 1 to {MAX_NOTE} characters")).into());
    }
    if app.db.site_notes(None).await?.iter().filter(|note| note.site != site).count() >= MAX_NOTES {
        return Err(Error::invalid(format_args!("there may be notes about {MAX_NOTES} sites")).into());
    }
    app.db.set_site_note(&site, &text).await?;
    Ok(Json(SiteNote { site, text, at: roost_api::now() }))
}

async fn remove_note(State(app): Shared, _: Owner, Path(site): Path<String>) -> Answer<Json<()>> {
    let site = site.parse::<Site>()?;
    let missing = || Error::not_found(format_args!("there is no note about {}", site.domain()));
    Ok(Json(app.db.remove_site_note(site.domain()).await?.then_some(()).ok_or_else(missing)?))
}

async fn outcomes(State(app): Shared, user: User) -> Answer<Json<Vec<SiteOutcome>>> {
    Ok(Json(app.db.site_outcomes(&user, None).await?))
}

async fn remove_outcome(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<()>> {
    let missing = || Error::not_found(format_args!("there is no outcome {id:.40?}"));
    Ok(Json(app.db.remove_site_outcome(&user, &id).await?.then_some(()).ok_or_else(missing)?))
}
