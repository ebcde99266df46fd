use std::time::Duration;

use axum::Json;
use axum::extract::{Path, State};
use roost_vault::{
    ExportFormat, Import, ImportReport, Item, ItemChanges, ListedItem, MAX_EXPORT, VaultAnswer, VaultRequest,
    Wanted,
};
use roost_wire::Error;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::db::User;
use crate::http::answers::{Created, Download};
use crate::http::extract::{Answer, Asked, Given, Upload};
use crate::http::{Routes, Shared, table};

const UPLOAD_TIME: Duration = Duration::from_secs(600);

/// What gives out secrets is a POST, so that no link leads to it and no key that only reads.
pub fn routes() -> Routes {
    table! {
        GET "/vault/items" => list, "List the vault's items, without their secrets";
        POST "/vault/items" => add, "Add a login, a card or a note";
        PATCH "/vault/items/{item}" => change, "Change an item";
        DELETE "/vault/items/{item}" => remove, "Delete an item";
        POST "/vault/items/{item}/reveal" => reveal, "Show an item with its secrets";
        POST "/vault/import" => import, "Import a password manager's export";
        POST "/vault/export" => export, "Give the whole vault, unencrypted";
        POST "/vault/rotate" => rotate, "Encrypt the vault and the browser profiles under a new key";
        GET "/vault/requests" => requests, "List what agents have asked to be put in the vault";
        GET "/vault/requests/{request}" => request, "Show such a request";
        POST "/vault/requests/{request}" => answer, "Give what a request asks for, and wake its agent";
        DELETE "/vault/requests/{request}" => decline, "Decline a request";
    }
}

#[derive(Deserialize, JsonSchema)]
struct Importing {
    /// The id of the request that this answers.
    request: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Exporting {
    #[serde(default)]
    format: ExportFormat,
}

async fn list(State(app): Shared, user: User) -> Answer<Json<Vec<ListedItem>>> {
    Ok(Json(app.read_vault(&user, |vault| Ok(vault.list())).await?))
}

async fn add(State(app): Shared, user: User, Given(new): Given<ItemChanges>) -> Answer<Created<ListedItem>> {
    Ok(Created(app.change_vault(&app.turn(&user).await, |vault, now| vault.add(new, now)).await?))
}

async fn change(
    State(app): Shared,
    user: User,
    Path(item): Path<String>,
    Given(changes): Given<ItemChanges>,
) -> Answer<Json<ListedItem>> {
    Ok(Json(
        app.change_vault(&app.turn(&user).await, move |vault, now| vault.change(&item, changes, now)).await?,
    ))
}

async fn remove(State(app): Shared, user: User, Path(item): Path<String>) -> Answer<Json<ListedItem>> {
    Ok(Json(app.change_vault(&app.turn(&user).await, move |vault, _| vault.remove(&item)).await?))
}

async fn reveal(State(app): Shared, user: User, Path(item): Path<String>) -> Answer<Json<Item>> {
    Ok(Json(app.read_vault(&user, move |vault| Ok(vault.find(&item)?.item.clone())).await?))
}

async fn import(
    State(app): Shared,
    user: User,
    Asked(Importing { request }): Asked<Importing>,
    Upload(body): Upload,
) -> Answer<Json<ImportReport>> {
    let _room = app.vaults.imports.acquire().await?;
    let Ok(Ok(bytes)) = tokio::time::timeout(UPLOAD_TIME, axum::body::to_bytes(body, MAX_EXPORT)).await
    else {
        let cause = format!("the file was cut short, or is over {} MiB", MAX_EXPORT >> 20);
        return Err(Error::invalid(cause).hint("of a 1PUX archive, `export.data` alone is enough").into());
    };
    let export = tokio::task::spawn_blocking(move || Import::read(&bytes)).await??;
    let turn = app.turn(&user).await;
    if let Some(id) = &request
        && app.open_request(&user, id).await?.kind != Wanted::Import
    {
        return Err(Error::invalid("that request is not for a file").into());
    }
    let report = app.change_vault(&turn, |vault, now| Ok(vault.import(export, now))).await?;
    if let Some(id) = &request {
        let ImportReport { added, updated, skipped, .. } = &report;
        let outcome = format!(
            "The user has imported one: {added} added, {updated} updated, {} skipped.",
            skipped.len()
        );
        app.settle_request(&turn, id, outcome).await?;
    }
    Ok(Json(report))
}

async fn export(
    State(app): Shared,
    user: User,
    Asked(Exporting { format }): Asked<Exporting>,
) -> Answer<Download> {
    Ok(Download(app.read_vault(&user, move |vault| vault.export(format)).await?.into()))
}

async fn rotate(State(app): Shared, user: User) -> Answer<Json<()>> {
    Ok(Json(app.rotate_key(&user).await?))
}

async fn requests(State(app): Shared, user: User) -> Answer<Json<Vec<VaultRequest>>> {
    Ok(Json(app.open_requests(&user).await?.into_iter().map(|open| open.request).collect()))
}

async fn request(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<VaultRequest>> {
    Ok(Json(app.open_request(&user, &id).await?))
}

async fn answer(
    State(app): Shared,
    user: User,
    Path(id): Path<String>,
    Given(answer): Given<VaultAnswer>,
) -> Answer<Json<()>> {
    let turn = app.turn(&user).await;
    let request = app.open_request(&user, &id).await?;
    let outcome = match app.change_vault(&turn, move |vault, now| vault.answer(&request, answer, now)).await?
    {
        Some(item) => format!("The user has put it in the vault, as item {}. Go on.", item.id),
        None => "The user has given it, and `tools vault fill --code REF` types it. Go on.".to_owned(),
    };
    Ok(Json(app.settle_request(&turn, &id, outcome).await?))
}

async fn decline(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<()>> {
    let turn = app.turn(&user).await;
    app.open_request(&user, &id).await?;
    let outcome = "The user has declined. Do not look for another way in.".to_owned();
    Ok(Json(app.settle_request(&turn, &id, outcome).await?))
}
