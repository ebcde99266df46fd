//! E2B's routes for volumes themselves. They take the user's key.

mod content;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::content::open_routes;
use super::Routes;
use crate::App;
use crate::db::User;
use crate::db::volumes::Volume;
use crate::http::Shared;
use crate::http::extract::{Answer, Given};

pub fn routes() -> Routes {
    Routes::new()
        .route("/volumes", get(list).post(create))
        .route("/volumes/{volume}", get(show).delete(remove))
}

#[derive(Deserialize)]
struct NewVolume {
    name: String,
}

async fn create(
    State(app): Shared,
    user: User,
    Given(new): Given<NewVolume>,
) -> Answer<(StatusCode, Json<Value>)> {
    // A client that gives up must not leave half of it done.
    let made = tokio::spawn(async move { with_token(&app, &app.create_volume(user, new.name).await?) });
    Ok((StatusCode::CREATED, made.await??))
}

async fn list(State(app): Shared, user: User) -> Answer<Json<Value>> {
    let volumes = app.db.volumes(Some(&user)).await?;
    Ok(Json(volumes.iter().map(|volume| json!({ "volumeID": volume.id, "name": volume.name })).collect()))
}

async fn show(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<Value>> {
    with_token(&app, &app.volume(&user, &id).await?)
}

async fn remove(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<StatusCode> {
    tokio::spawn(async move { app.remove_volume(app.volume(&user, &id).await?).await }).await??;
    Ok(StatusCode::NO_CONTENT)
}

fn with_token(app: &App, volume: &Volume) -> Answer<Json<Value>> {
    Ok(Json(json!({ "volumeID": volume.id, "name": volume.name, "token": app.volume_token(volume)? })))
}
