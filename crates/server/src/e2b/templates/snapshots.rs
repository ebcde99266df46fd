//! Images of sandboxes.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::db::User;
use crate::db::images::{Details, Image};
use crate::e2b::Sandbox;
use crate::e2b::pages::Page;
use crate::http::Shared;
use crate::http::extract::{Answer, Asked, Given};
use crate::images::names::Name;

#[derive(Deserialize)]
pub struct NewSnapshot {
    name: Option<String>,
    memory: Option<bool>,
}

pub async fn take(
    State(app): Shared,
    sandbox: Sandbox,
    Given(new): Given<NewSnapshot>,
) -> Answer<(StatusCode, Json<Value>)> {
    let name = new.name.as_deref().map(Name::parse).transpose()?;
    let details = Details { sandbox: Some(sandbox.id.clone()), ..Details::default() };
    let _turn = sandbox.take_turn().await?;
    let build = app
        .snapshot(&sandbox.user, &sandbox.computer, name.as_ref(), details, new.memory.unwrap_or(true))
        .await?;
    let image = app.image(&sandbox.user, &Name { image: build.image, tag: None }).await?;
    Ok((StatusCode::CREATED, Json(shown(&image, &build.details.tags[0]))))
}

#[derive(Deserialize)]
pub struct Filters {
    #[serde(rename = "sandboxID")]
    sandbox: Option<String>,
    name: Option<String>,
}

pub async fn list(
    State(app): Shared,
    user: User,
    Asked(page): Asked<Page>,
    Asked(filters): Asked<Filters>,
) -> Answer<Response> {
    let name = filters.name.as_deref().map(Name::parse).transpose()?;
    let (images, mut found) =
        (app.db.images(&user, name.as_ref().map(|name| &*name.image)).await?, Vec::new());
    let wanted_tag = name.and_then(|name| name.tag);
    for (image, tag) in images.iter().flat_map(|image| image.tags.iter().map(move |tag| (image, tag))) {
        let sandbox = image.tagged(Some(&tag.name)).ok().and_then(|build| build.details.sandbox.as_ref());
        if sandbox.is_some()
            && filters.sandbox.as_ref().is_none_or(|wanted| Some(wanted) == sandbox)
            && wanted_tag.as_ref().is_none_or(|wanted| *wanted == tag.name)
        {
            found.push((image, tag));
        }
    }
    Ok(page.of(
        found,
        |(image, tag)| (tag.created_at, format!("{}:{}", image.id, tag.name)),
        |(image, tag)| shown(image, &tag.name),
    )?)
}

fn shown(image: &Image, tag: &str) -> Value {
    let names: Vec<_> = super::shown::names(image).iter().map(|name| format!("{name}:{tag}")).collect();
    json!({ "snapshotID": format!("{}:{tag}", image.name), "names": names })
}
