use axum::Json;
use axum::extract::{Path, State};
use roost_api::gateway::{Route, host_name};
use roost_api::http::{Model, NewModel, NewRoute};
use roost_wire::Error;

use super::Shared;
use super::extract::{Answer, Given};

pub async fn models(State(app): Shared) -> Answer<Json<Vec<Model>>> {
    Ok(Json(app.models().await?.into_iter().map(|keyed| keyed.model).collect()))
}

pub async fn set_model(
    app: Shared,
    Path(name): Path<String>,
    Given(new): Given<NewModel>,
) -> Answer<Json<Vec<Model>>> {
    app.set_model(name, new).await?;
    models(app).await
}

pub async fn remove_model(app: Shared, Path(name): Path<String>) -> Answer<Json<Vec<Model>>> {
    if !app.db.remove_model(&name).await? {
        return Err(Error::not_found(format_args!("there is no stored model named {name:?}"))
            .hint("`roost model ls` lists them")
            .into());
    }
    app.configure_gateway().await?;
    models(app).await
}

pub async fn routes(State(app): Shared) -> Answer<Json<Vec<Route>>> {
    Ok(Json(app.db.routes().await?))
}

pub async fn set_route(
    app: Shared,
    Path(host): Path<String>,
    Given(new): Given<NewRoute>,
) -> Answer<Json<Vec<Route>>> {
    app.set_route(&host, new).await?;
    routes(app).await
}

pub async fn remove_route(app: Shared, Path(host): Path<String>) -> Answer<Json<Vec<Route>>> {
    if !app.db.remove_route(&host_name(&host)?).await? {
        return Err(Error::not_found(format_args!("there is no route for {host}"))
            .hint("`roost route ls` lists them")
            .into());
    }
    app.configure_gateway().await?;
    routes(app).await
}
