use axum::Json;
use axum::extract::{Path, State};
use roost_api::computer::{Changes, Computer, ComputerDetail, Fork, NewComputer};
use roost_api::node::{Action, Request};
use schemars::JsonSchema;
use serde::Deserialize;

use super::answers::{Created, Encoded};
use super::extract::{Answer, Asked, Given};
use super::{Routes, Shared, table};
use crate::db::{Owned, User};

type Shown = Answer<Json<Computer>>;
type Label = Path<(String, String)>;

pub fn routes() -> Routes {
    table! {
        GET "/computers" => list, "List the computers, in the order of their names";
        POST "/computers" => create, "Create a computer, and answer when it takes commands";
        GET "/computers/{computer}" => show, "Describe a computer";
        PATCH "/computers/{computer}" => change, "Change a computer's size, or what it does when idle";
        DELETE "/computers/{computer}" => remove, "Delete a computer and its disk";
        POST "/computers/{computer}/sleep" => sleep, "Save a computer's memory, and free it";
        POST "/computers/{computer}/wake" => wake, "Wake or boot a computer";
        POST "/computers/{computer}/stop" => stop, "End a computer's processes, and keep its disk";
        POST "/computers/{computer}/fork" => fork, "Make all of the copies, or none";
        PUT "/computers/{computer}/checkpoints/{label}" => checkpoint, "Make a checkpoint";
        DELETE "/computers/{computer}/checkpoints/{label}" => remove_checkpoint, "Delete a checkpoint";
        POST "/computers/{computer}/checkpoints/{label}/rollback" => roll_back, "Go back to a checkpoint";
        GET "/computers/{computer}/console" => console, "Read the console";
    }
}

async fn act(State(app): Shared, computer: Owned, action: Action) -> Shown {
    Ok(Json(app.act(&computer, action).await?))
}

#[derive(Deserialize, JsonSchema)]
struct ComputersPage {
    /// Only those whose names follow this one.
    #[serde(default)]
    after: String,
    /// All unless given.
    limit: Option<u32>,
}

async fn list(
    State(app): Shared,
    user: User,
    Asked(page): Asked<ComputersPage>,
) -> Answer<Encoded<Vec<Computer>>> {
    Ok(Encoded::joined(&app.list(&user, &page.after, page.limit.unwrap_or(u32::MAX)).await?))
}

async fn create(State(app): Shared, user: User, Given(new): Given<NewComputer>) -> Answer<Created<Computer>> {
    Ok(Created(app.create(&user, new).await?))
}

async fn fork(
    State(app): Shared,
    user: User,
    source: Owned,
    Given(fork): Given<Fork>,
) -> Answer<Created<Vec<Computer>>> {
    Ok(Created(app.fork(&user, source, fork.names).await?))
}

async fn show(State(app): Shared, owned: Owned) -> Answer<Json<ComputerDetail>> {
    Ok(Json(ComputerDetail { computer: app.act(&owned, Action::Show).await?, network: owned.network }))
}

async fn change(app: Shared, computer: Owned, Given(changes): Given<Changes>) -> Shown {
    act(app, computer, Action::Change(changes)).await
}

async fn remove(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Remove).await
}

async fn sleep(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Sleep).await
}

async fn wake(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Wake).await
}

async fn stop(app: Shared, computer: Owned) -> Shown {
    act(app, computer, Action::Stop).await
}

async fn checkpoint(app: Shared, computer: Owned, Path((_, label)): Label) -> Shown {
    act(app, computer, Action::Checkpoint(label)).await
}

async fn remove_checkpoint(app: Shared, computer: Owned, Path((_, label)): Label) -> Shown {
    act(app, computer, Action::RemoveCheckpoint(label)).await
}

async fn roll_back(app: Shared, computer: Owned, Path((_, label)): Label) -> Shown {
    act(app, computer, Action::Rollback(label)).await
}

async fn console(State(app): Shared, computer: Owned) -> Answer<String> {
    Ok(app.node.call(&Request::Console { id: computer.id }).await?)
}
