//! A build as E2B's clients drive it: ask for one, upload its files, start it, and poll it.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use roost_api::computer::MIB;
use roost_api::image::{Level, Line};
use roost_wire::{Error, Kind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::recipe::{self, Template};
use crate::access::origin::Site;
use crate::db::User;
use crate::db::images::Details;
use crate::e2b::time::spell;
use crate::http::Shared;
use crate::http::extract::{Answer, Asked, Given, Upload};
use crate::images::builds::Manner;
use crate::images::names::Name;

const UPLOAD: &str = "template upload";
const UPLOAD_SECONDS: u64 = 3600;
const LINES_AT_ONCE: usize = 1000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NewBuild {
    name: Option<String>,
    alias: Option<String>,
    tags: Option<Vec<String>>,
    cpu_count: Option<u32>,
    #[serde(rename = "memoryMB")]
    memory_mb: Option<u32>,
}

pub async fn open(
    State(app): Shared,
    user: User,
    Given(new): Given<NewBuild>,
) -> Answer<(StatusCode, Json<Value>)> {
    let name = Name::parse(&new.name.or(new.alias).unwrap_or_default())?;
    let (tags, memory) = (new.tags.unwrap_or_default(), new.memory_mb.map(|size| u64::from(size) * MIB));
    let build = app
        .open_build(&user, Some(&name), Details { tags, cpus: new.cpu_count, memory, ..Details::default() })
        .await?;
    let image = app.image(&user, &name).await?;
    let opened = json!({
        "templateID": image.id,
        "buildID": build.id,
        "public": image.is_public,
        "names": [image.name],
        "aliases": [image.name],
        "tags": build.details.tags,
    });
    Ok((StatusCode::ACCEPTED, Json(opened)))
}

/// The client sends no key to the address, which therefore holds a sealed permission.
pub async fn offer_upload(
    State(app): Shared,
    user: User,
    site: Site,
    Path((template, hash)): Path<(String, String)>,
) -> Answer<(StatusCode, Json<Value>)> {
    super::named(&app, &user, &template).await?;
    let proof = app
        .sealer
        .seal(UPLOAD, &serde_json::to_string(&(&user.0, &hash, roost_api::now() + UPLOAD_SECONDS))?)?;
    let origin = match site {
        Site::App(origin) | Site::Preview(origin, _) => origin.to_string(),
        Site::Unknown(host) => format!("http://{host}"),
    };
    let offer = json!({ "present": app.images.uploads.has(&user, &hash), "url": format!("{origin}/template-uploads/{proof}") });
    Ok((StatusCode::CREATED, Json(offer)))
}

pub async fn upload(State(app): Shared, Path(proof): Path<String>, Upload(body): Upload) -> Answer<()> {
    let opened = app
        .sealer
        .open(UPLOAD, &proof)
        .ok()
        .and_then(|json| serde_json::from_str::<(_, String, u64)>(&json).ok());
    let (user, hash, _) = opened
        .filter(|(.., expiry)| *expiry >= roost_api::now())
        .ok_or_else(|| Error::new(Kind::Unauthorized, "the upload's address is wrong, or has expired"))?;
    let user = User(user);
    app.check_active(&user)?;
    Ok(app.images.uploads.store(&user, &hash, body).await?)
}

pub async fn start(
    State(app): Shared,
    user: User,
    Path((_, id)): Path<(String, String)>,
    Given(template): Given<Template>,
) -> Answer<StatusCode> {
    let (build, _) = app.db.build(&user, &id).await?;
    let recipe = recipe::of(template, &app.stock_images().await?)?;
    app.start_build(&user, build, recipe, Manner::E2b).await?;
    Ok(StatusCode::ACCEPTED)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Seen {
    #[serde(default)]
    logs_offset: usize,
    limit: Option<usize>,
}

pub async fn status(
    State(app): Shared,
    user: User,
    Path((_, id)): Path<(String, String)>,
    Asked(seen): Asked<Seen>,
) -> Answer<Json<Value>> {
    let limit = seen.limit.unwrap_or(LINES_AT_ONCE).min(LINES_AT_ONCE);
    let (build, lines) = app.watch_build(&user, &id, seen.logs_offset, limit).await?;
    let entry = |line: &Line| json!({ "timestamp": spell(line.at), "level": line.level.max(Level::Info), "message": line.text });
    let mut status = json!({
        "templateID": build.image,
        "buildID": id,
        "status": build.status,
        "logs": lines.iter().map(|line| &line.text).collect::<Vec<_>>(),
        "logEntries": lines.iter().map(entry).collect::<Vec<_>>(),
    });
    if let Some(error) = &build.details.error {
        // The SDKs point at the line of the user's program that this stands for.
        let step = Some(build.details.step)
            .filter(|step| *step > 0)
            .map_or_else(|| "base".to_owned(), |step| step.to_string());
        status["reason"] = json!({ "message": recipe::in_their_words(error), "step": step });
    }
    Ok(Json(status))
}
