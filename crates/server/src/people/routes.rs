use axum::Json;
use axum::extract::{Path, State};
use roost_api::access::{Device, MadeKey, Pairing};
use roost_api::people::{
    Feedback, Invitation, Joining, NewInvitation, NewRemark, Person, PersonChanges, ProfileChanges, Remarker,
    Terms,
};

use super::{Admin, Owner};
use crate::access::Caller;
use crate::access::origin::Site;
use crate::db::{Holder, User};
use crate::http::access::{Brief, FromApp, key, with_cookie};
use crate::http::answers::{Created, WithCookie};
use crate::http::extract::{Answer, Given};
use crate::http::{Routes, Shared, table};

pub fn routes() -> Routes {
    table! {
        GET "/profile" => profile, "Describe the user, with their quota and what they use of it";
        PATCH "/profile" => change_profile, "Set the user's time zone";
        GET "/people" => people, "List the users (owner or admin)";
        PATCH "/people/{person}" => change_person, "Change a user's role, quota or allowance, or suspend them (owner or admin)";
        DELETE "/people/{person}" => delete_person, "Delete a user and all that they have (owner only)";
        POST "/people/{person}/pairings" => pair_person, "Make a pairing for a user who has lost their device (owner only)";
        GET "/terms" => terms, "Show what a new user starts with (owner or admin)";
        PATCH "/terms" => change_terms, "Change what a new user starts with (owner or admin)";
        GET "/invitations" => invitations, "List the user's referral links";
        POST "/invitations" => invite, "Make a referral link, or give the one that has this label";
        DELETE "/invitations/{invitation}" => revoke, "Revoke a referral link";
        GET "/feedback" => feedback, "List the user's feedback, or everyone's for the owner";
        POST "/feedback" => begin, "Send feedback to the owner";
        POST "/feedback/{feedback}" => follow_up, "Add to a thread of feedback, or close it";
    }
}

pub fn open_routes() -> Routes {
    table! {
        POST "/join" => join, "Become a user by an invitation, and set this device's cookie";
        POST "/join/key" => join_with_key, "Become a user by an invitation, and get an API key";
    }
}

async fn profile(State(app): Shared, user: User) -> Answer<Json<Person>> {
    Ok(Json(app.person(&user.0).await?))
}

async fn change_profile(
    app: Shared,
    user: User,
    Given(changes): Given<ProfileChanges>,
) -> Answer<Json<Person>> {
    app.change_profile(&user, changes).await?;
    profile(app, user).await
}

async fn people(State(app): Shared, _: Admin) -> Answer<Json<Vec<Person>>> {
    Ok(Json(app.people(None).await?))
}

async fn change_person(
    State(app): Shared,
    by: Admin,
    caller: Caller,
    Path(person): Path<String>,
    Given(changes): Given<PersonChanges>,
) -> Answer<Json<Person>> {
    // The role would outlast the key that gave it.
    if changes.role.is_some() {
        caller.check_full()?;
    }
    Ok(Json(app.change_person(by, &person, changes).await?))
}

async fn delete_person(State(app): Shared, _: Owner, Path(person): Path<String>) -> Answer<Json<Person>> {
    Ok(Json(app.delete_person(&person).await?))
}

async fn pair_person(
    State(app): Shared,
    _: Owner,
    caller: Caller,
    site: Site,
    Path(person): Path<String>,
) -> Answer<Created<Pairing>> {
    let user = User(app.person(&person).await?.id);
    Ok(Created(app.offer_pairing(&user, &caller, &site).await?))
}

async fn terms(State(app): Shared, _: Admin) -> Answer<Json<Terms>> {
    Ok(Json(app.db.terms().await?))
}

async fn change_terms(
    State(app): Shared,
    by: Admin,
    Given(changes): Given<PersonChanges>,
) -> Answer<Json<Terms>> {
    Ok(Json(app.change_terms(by, changes).await?))
}

async fn invitations(State(app): Shared, user: User) -> Answer<Json<Vec<Invitation>>> {
    Ok(Json(app.invitations(&user).await?))
}

async fn invite(
    State(app): Shared,
    user: User,
    Given(new): Given<NewInvitation>,
) -> Answer<Created<Invitation>> {
    Ok(Created(app.invite(&user, &new.label).await?))
}

async fn revoke(app: Shared, user: User, Path(which): Path<String>) -> Answer<Json<Vec<Invitation>>> {
    app.revoke_invitation(&user, &which).await?;
    invitations(app, user).await
}

async fn join(State(app): Shared, FromApp(origin, joining): FromApp<Joining>) -> Answer<WithCookie<Device>> {
    with_cookie(&origin, app.join(joining, Holder::Device).await?)
}

async fn join_with_key(State(app): Shared, Brief(joining): Brief<Joining>) -> Answer<Created<MadeKey>> {
    let (made, secret) = app.join(joining, Holder::Key).await?;
    Ok(Created(MadeKey { listed: key(made), key: secret }))
}

async fn feedback(State(app): Shared, user: User) -> Answer<Json<Vec<Feedback>>> {
    Ok(Json(app.feedback(&user, Remarker::User, None).await?.into_iter().map(|(_, thread)| thread).collect()))
}

async fn begin(State(app): Shared, user: User, Given(new): Given<NewRemark>) -> Answer<Created<Feedback>> {
    Ok(Created(app.remark(&user, Remarker::User, None, new).await?))
}

async fn follow_up(
    State(app): Shared,
    user: User,
    Path(thread): Path<String>,
    Given(new): Given<NewRemark>,
) -> Answer<Json<Feedback>> {
    Ok(Json(app.remark(&user, Remarker::User, Some(&thread), new).await?))
}
