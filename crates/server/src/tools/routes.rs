//! What users see of their tools, and what they grant.

use axum::Json;
use axum::extract::{Path, State};
use roost_tools::{ListedAction, ListedNamespace, Permission};
use roost_wire::Error;

use crate::access::Caller;
use crate::db::{Owned, User};
use crate::http::extract::{Answer, Given, Upload};
use crate::http::{Routes, Shared, table};

const MAX_GRANTS: usize = 500;

pub fn routes() -> Routes {
    table! {
        POST "/graphql" => graphql, "Execute a command line of `tools`, as the user";
        GET "/tools" => namespaces, "List the namespaces of tools";
        GET "/tools/{namespace}" => actions, "List a namespace's actions";
        GET "/permissions" => permissions, "List what agents may do without asking";
        DELETE "/permissions/{permission}" => withdraw, "Withdraw a standing permission";
        GET "/computers/{computer}/tools" => grants, "List the commands that a computer is granted";
        PUT "/computers/{computer}/tools" => grant, "Replace them; `memory` also gives it /memory";
    }
}

async fn graphql(
    State(app): Shared,
    caller: Caller,
    Upload(body): Upload,
) -> Answer<Json<serde_json::Value>> {
    super::graphql::serve(app, caller.into(), body).await
}

async fn namespaces(State(app): Shared, user: User) -> Answer<Json<Vec<ListedNamespace>>> {
    Ok(Json(app.registry(&user).await?.namespaces().map(Into::into).collect()))
}

async fn actions(
    State(app): Shared,
    user: User,
    Path(name): Path<String>,
) -> Answer<Json<Vec<ListedAction>>> {
    Ok(Json(app.registry(&user).await?.namespace(&name)?.commands().map(Into::into).collect()))
}

async fn permissions(State(app): Shared, user: User) -> Answer<Json<Vec<Permission>>> {
    Ok(Json(app.db.permissions(&user).await?))
}

async fn withdraw(app: Shared, user: User, Path(id): Path<String>) -> Answer<Json<Vec<Permission>>> {
    if !app.db.remove_permission(&user, &id).await? {
        return Err(Error::not_found(format_args!("there is no permission {id:?}"))
            .hint("`roost permissions` lists them")
            .into());
    }
    permissions(app, user).await
}

async fn grants(State(app): Shared, computer: Owned) -> Answer<Json<Vec<String>>> {
    Ok(Json(app.db.tool_grants(&computer.id).await?))
}

async fn grant(
    app: Shared,
    user: User,
    computer: Owned,
    Given(wanted): Given<Vec<String>>,
) -> Answer<Json<Vec<String>>> {
    if app.sandboxes.on(&computer.id).is_some() || app.agent_on(&computer.id).await?.is_some() {
        return Err(
            Error::conflict("tools are granted to coding agents' computers, and this is not one").into()
        );
    }
    if wanted.len() > MAX_GRANTS {
        return Err(Error::invalid(format_args!("a computer may have {MAX_GRANTS} grants")).into());
    }
    let (registry, held) = (app.registry(&user).await?, app.db.tool_grants(&computer.id).await?);
    // One that is held stays, even while its namespace cannot be reached.
    let spelled = |start: String| if held.contains(&start) { Ok(start) } else { registry.spelled(&start) };
    let commands = wanted.into_iter().map(spelled).collect::<Result<Vec<_>, _>>()?;
    match commands.iter().any(|command| command == "memory") {
        true => app.give_memory(&computer.id).await?,
        false => app.withdraw_memory(&computer.id).await?,
    }
    app.db.set_tool_grants(&computer.id, &commands).await?;
    grants(app, computer).await
}
