//! Templates and snapshots, which are roost's images.

mod builds;
mod recipe;
mod shown;
mod snapshots;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post, put};
use roost_api::node::{Info, Request};
use roost_wire::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use self::shown::Shown;
use super::Routes;
use super::pages::Page;
use super::time::spell;
use crate::App;
use crate::db::User;
use crate::db::images::Image;
use crate::http::Shared;
use crate::http::extract::{Answer, Asked, Given};
use crate::images::builds::checked_tags;
use crate::images::names::Name;

pub fn routes() -> Routes {
    Routes::new()
        .route("/templates", get(list))
        .route("/v2/templates", get(list_in_pages))
        .route("/v3/templates", post(builds::open))
        .route("/templates/{template}", get(show).patch(publish).delete(remove))
        .route("/v2/templates/{template}", get(show).patch(publish))
        .route("/templates/aliases/{name}", get(find))
        .route("/templates/tags", post(tag).delete(untag))
        .route("/templates/{template}/tags", get(tags))
        .route("/templates/{template}/files/{hash}", get(builds::offer_upload))
        .route("/templates/{template}/builds", get(list_builds))
        .route("/v2/templates/{template}/builds/{build}", post(builds::start))
        .route("/templates/{template}/builds/{build}/status", get(builds::status))
        .route("/sandboxes/{sandbox}/snapshots", post(snapshots::take))
        .route("/snapshots", get(snapshots::list))
}

pub fn open_routes() -> Routes {
    Routes::new().route("/template-uploads/{proof}", put(builds::upload))
}

async fn shown(app: &App) -> Result<Shown> {
    Ok(Shown(app.node.call::<Info>(&Request::Info).await?.defaults.shape))
}

async fn named(app: &App, user: &User, name: &str) -> Result<Image> {
    app.image(user, &Name::to_find(name)?).await
}

/// Snapshots have a list of their own.
async fn templates(app: &App, user: &User) -> Result<Vec<Image>> {
    let mut images = app.db.images(user, None).await?;
    images.retain(|image| image.builds.iter().any(|build| build.details.sandbox.is_none()));
    Ok(images)
}

async fn list(State(app): Shared, user: User) -> Answer<Json<Vec<Value>>> {
    let shown = shown(&app).await?;
    Ok(Json(templates(&app, &user).await?.iter().map(|image| shown.template(image)).collect()))
}

async fn list_in_pages(State(app): Shared, user: User, Asked(page): Asked<Page>) -> Answer<Response> {
    let (shown, all) = (shown(&app).await?, templates(&app, &user).await?);
    Ok(page.of(all, |image| (image.created_at, image.id.clone()), |image| shown.template(&image))?)
}

async fn show(State(app): Shared, user: User, Path(name): Path<String>) -> Answer<Json<Value>> {
    let shown = shown(&app).await?;
    if app.is_stock(&name).await? {
        return Ok(Json(shown.stock(&name)));
    }
    let image = named(&app, &user, &name).await?;
    let mut template = shown.template(&image);
    template["builds"] = image.builds.iter().map(|build| shown.build(&image, build)).collect();
    image.tagged(None).iter().for_each(|build| template["defaultBuild"] = shown.build(&image, build));
    Ok(Json(template))
}

async fn find(State(app): Shared, user: User, Path(name): Path<String>) -> Answer<Json<Value>> {
    let name = Name::to_find(&name)?;
    if app.is_stock(&name.image).await? {
        return Ok(Json(json!({ "templateID": name.image, "public": true })));
    }
    let image = app.image(&user, &name).await?;
    name.tag.as_deref().map(|tag| image.tagged(Some(tag))).transpose()?;
    Ok(Json(json!({ "templateID": image.id, "public": image.is_public })))
}

#[derive(Deserialize)]
struct Visibility {
    public: Option<bool>,
}

/// The mark is kept and shown, and gives no other user the image.
async fn publish(
    State(app): Shared,
    user: User,
    Path(name): Path<String>,
    Given(Visibility { public }): Given<Visibility>,
) -> Answer<Json<Value>> {
    let image = named(&app, &user, &name).await?;
    app.db.set_public(&image, public.unwrap_or(image.is_public)).await?;
    Ok(Json(json!({ "names": shown::names(&image) })))
}

async fn remove(State(app): Shared, user: User, Path(name): Path<String>) -> Answer<StatusCode> {
    app.remove_image(&user, &Name::to_find(&name)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize)]
struct Filters {
    /// Each is a list with commas.
    statuses: Option<String>,
    tags: Option<String>,
}

async fn list_builds(
    State(app): Shared,
    user: User,
    Path(name): Path<String>,
    Asked(page): Asked<Page>,
    Asked(Filters { statuses, tags }): Asked<Filters>,
) -> Answer<Response> {
    let (shown, image) = (shown(&app).await?, named(&app, &user, &name).await?);
    let passes = |filter: &Option<String>, values: &[&str]| {
        filter.as_ref().is_none_or(|filter| {
            filter.is_empty() || filter.split(',').any(|wanted| values.contains(&wanted))
        })
    };
    let mut builds: Vec<_> = image.builds.iter().collect();
    builds.retain(|build| {
        passes(&statuses, &[&build.status.to_string()]) && passes(&tags, &shown::tags(&image, build))
    });
    Ok(page.of(builds, |build| (build.created_at, build.id.clone()), |build| shown.build(&image, build))?)
}

#[derive(Deserialize)]
struct Tagging {
    #[serde(alias = "name")]
    target: String,
    tags: Vec<String>,
}

impl Tagging {
    fn checked(&self) -> Result<(Name, Vec<String>)> {
        if self.tags.is_empty() {
            return Err(Error::invalid("no tag is given"));
        }
        Ok((Name::parse(&self.target)?, checked_tags(&self.tags)?))
    }
}

async fn tag(
    State(app): Shared,
    user: User,
    Given(tagging): Given<Tagging>,
) -> Answer<(StatusCode, Json<Value>)> {
    let (name, tags) = tagging.checked()?;
    let image = app.image(&user, &name).await?;
    let build = &image.tagged(name.tag.as_deref())?.id;
    app.db.set_tags(&image, &tags, Some(build)).await?;
    Ok((StatusCode::CREATED, Json(json!({ "tags": tags, "buildID": build }))))
}

async fn untag(State(app): Shared, user: User, Given(tagging): Given<Tagging>) -> Answer<StatusCode> {
    let (name, tags) = tagging.checked()?;
    app.db.set_tags(&app.image(&user, &name).await?, &tags, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn tags(State(app): Shared, user: User, Path(name): Path<String>) -> Answer<Json<Vec<Value>>> {
    let tags = named(&app, &user, &name).await?.tags.into_iter();
    Ok(Json(
        tags.map(|tag| json!({ "tag": tag.name, "buildID": tag.build, "createdAt": spell(tag.created_at) }))
            .collect(),
    ))
}
