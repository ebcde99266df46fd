use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use roost_api::computer::{Changes, Computer};
use roost_api::gateway::Rules;
use roost_api::http::{ComputerDetail, Fork, Host, NewComputer};
use roost_api::node::{Action, Request};

use super::Shared;
use super::extract::{Answer, Given};
use crate::db::{Owned, User};

type Shown = Answer<Json<Computer>>;
type Label = Path<(String, String)>;

async fn act(State(app): Shared, computer: Owned, action: Action) -> Shown {
    Ok(Json(app.act(&computer, action).await?))
}

pub async fn list(State(app): Shared, user: User) -> Answer<Json<Vec<Computer>>> {
    Ok(Json(app.list(&user).await?))
}

pub async fn create(
    State(app): Shared,
    user: User,
    Given(new): Given<NewComputer>,
) -> Answer<(StatusCode, Json<Computer>)> {
    Ok((StatusCode::CREATED, Json(app.create(&user, new).await?)))
}

pub async fn fork(
    State(app): Shared,
    user: User,
    source: Owned,
    Given(fork): Given<Fork>,
) -> Answer<(StatusCode, Json<Vec<Computer>>)> {
    Ok((StatusCode::CREATED, Json(app.fork(&user, source, fork.names).await?)))
}

pub async fn show(State(app): Shared, owned: Owned) -> Answer<Json<ComputerDetail>> {
    Ok(Json(ComputerDetail { computer: app.act(&owned, Action::Show).await?, network: owned.rules }))
}

pub async fn change(app: Shared, computer: Owned, Given(changes): Given<Changes>) -> Shown {
    act(app, computer, Action::Change(changes)).await
}

pub async fn remove(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Remove).await
}

pub async fn sleep(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Sleep).await
}

pub async fn wake(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Wake).await
}

pub async fn stop(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Stop).await
}

pub async fn checkpoint(app: Shared, computer: Owned, Path((_, label)): Label) -> Shown {
    act(app, computer, Action::Checkpoint(label)).await
}

pub async fn remove_checkpoint(app: Shared, computer: Owned, Path((_, label)): Label) -> Shown {
    act(app, computer, Action::RemoveCheckpoint(label)).await
}

pub async fn roll_back(app: Shared, computer: Owned, Path((_, label)): Label) -> Shown {
    act(app, computer, Action::Rollback(label)).await
}

pub async fn console(State(app): Shared, computer: Owned) -> Answer<String> {
    Ok(app.node.call(&Request::Console { id: computer.id }).await?)
}

pub async fn allow(
    State(app): Shared,
    user: User,
    Path(name): Path<String>,
    Given(given): Given<Host>,
) -> Answer<Json<Rules>> {
    Ok(Json(app.set_rule(&user, &name, given.host.try_into()?, true).await?))
}

pub async fn deny(
    State(app): Shared,
    user: User,
    Path(name): Path<String>,
    Given(given): Given<Host>,
) -> Answer<Json<Rules>> {
    Ok(Json(app.set_rule(&user, &name, given.host.try_into()?, false).await?))
}
