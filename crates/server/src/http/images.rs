use axum::Json;
use axum::extract::{Path, State};
use roost_api::image::{Build, Image, ImageKind, NewBuild, Status};
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::Created;
use super::extract::{Answer, Asked, Given, Upload};
use super::{Routes, Shared, table};
use crate::db::User;
use crate::db::images::Details;
use crate::images::builds::Manner;
use crate::images::names::Name;

const LINES_AT_ONCE: usize = 1000;

pub fn routes() -> Routes {
    table! {
        GET "/images" => list, "List the images";
        DELETE "/images/{image}" => remove, "Delete an image or one of its tags. Its computers go on";
        POST "/images/{image}/builds" => build, "Start a build";
        GET "/builds/{build}" => watch, "Describe a build, with the next lines of its log";
        DELETE "/build-cache" => prune, "Forget the results of all steps";
        GET "/uploads/{key}" => is_uploaded, "Say whether an archive for a build is there";
        PUT "/uploads/{key}" => upload, "Store an archive for a build, for a day";
    }
}

async fn list(State(app): Shared, user: User) -> Answer<Json<Vec<Image>>> {
    let (stock, mut all) = (app.stock_images().await?, Vec::new());
    for (name, is_built) in stock.images {
        let progress = stock.progress.clone().filter(|line| !is_built && line.starts_with(&name));
        let unbuilt = if progress.is_some() { Status::Building } else { Status::Waiting };
        let status = if is_built { Status::Ready } else { unbuilt };
        all.push(Image { name, kind: ImageKind::Stock, status, size: 0, created_at: None, progress });
    }
    for image in app.db.images(&user, None).await? {
        let tagged =
            image.tags.iter().filter_map(|tag| Some((Some(&tag.name), image.tagged(Some(&tag.name)).ok()?)));
        let newest =
            image.builds.first().filter(|build| image.tags.is_empty() || build.status == Status::Building);
        all.extend(tagged.chain(newest.map(|build| (build.details.tags.first(), build))).map(
            |(tag, build)| Image {
                name: Name { image: image.name.clone(), tag: tag.cloned() }.to_string(),
                kind: if build.details.sandbox.is_some() { ImageKind::Snapshot } else { ImageKind::Built },
                status: build.status,
                size: build.details.size,
                created_at: Some(build.created_at as u64 / 1000),
                progress: None,
            },
        ));
    }
    Ok(Json(all))
}

async fn remove(State(app): Shared, user: User, Path(name): Path<String>) -> Answer<Json<()>> {
    Ok(Json(app.remove_image(&user, &Name::to_find(&name)?).await?))
}

async fn build(
    State(app): Shared,
    user: User,
    Path(name): Path<String>,
    Given(NewBuild { cpus, memory, recipe }): Given<NewBuild>,
) -> Answer<Created<Build>> {
    let build = app
        .open_build(&user, Some(&Name::parse(&name)?), Details { cpus, memory, ..Details::default() })
        .await?;
    let id = build.id.clone();
    if let Err(refusal) = app.start_build(&user, build, recipe, Manner::Docker).await {
        return Ok(app.db.remove_build(&id).await.and(Err(refusal))?);
    }
    Ok(Created(Build { id, status: Status::Building, lines: Vec::new(), error: None }))
}

#[derive(Deserialize, JsonSchema)]
struct Seen {
    /// How many lines to leave out.
    #[serde(default)]
    after: usize,
}

async fn watch(
    State(app): Shared,
    user: User,
    Path(id): Path<String>,
    Asked(seen): Asked<Seen>,
) -> Answer<Json<Build>> {
    let (build, lines) = app.watch_build(&user, &id, seen.after, LINES_AT_ONCE).await?;
    Ok(Json(Build { id, status: build.status, lines, error: build.details.error }))
}

async fn prune(State(app): Shared, user: User) -> Answer<Json<()>> {
    Ok(Json(app.clear_build_cache(&user).await?))
}

async fn is_uploaded(State(app): Shared, user: User, Path(key): Path<String>) -> Json<bool> {
    Json(app.images.uploads.has(&user, &key))
}

async fn upload(
    State(app): Shared,
    user: User,
    Path(key): Path<String>,
    Upload(body): Upload,
) -> Answer<Json<()>> {
    Ok(Json(app.images.uploads.store(&user, &key, body).await?))
}
