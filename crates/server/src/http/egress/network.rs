use axum::Json;
use axum::extract::{Path, State};
use roost_api::network::{Network, NetworkChanges, NewAnswer, NewRule, OpenRequest, Verb};

use crate::db::{Owned, User};
use crate::http::extract::{Answer, Given};
use crate::http::{Routes, Shared, table};

type Shown = Answer<Json<Network>>;

pub fn routes() -> Routes {
    table! {
        GET "/network" => defaults, "Show what computers may reach and spend by default";
        PATCH "/network" => change_defaults, "Change the default level or cap";
        POST "/network/allow" => |app, user, rule| default_rule(app, user, Verb::Allow, rule), "Allow a host for every computer";
        POST "/network/deny" => |app, user, rule| default_rule(app, user, Verb::Deny, rule), "Deny a host for every computer";
        POST "/network/forget" => |app, user, rule| default_rule(app, user, Verb::Forget, rule), "Remove a default rule";
        GET "/computers/{computer}/network" => async |computer: Owned| Json(computer.network), "Show a computer's own level, cap and rules";
        PATCH "/computers/{computer}/network" => change, "Change a computer's level or cap";
        POST "/computers/{computer}/allow" => |app, user, computer, rule| own_rule(app, user, computer, Verb::Allow, rule), "Allow a host";
        POST "/computers/{computer}/deny" => |app, user, computer, rule| own_rule(app, user, computer, Verb::Deny, rule), "Deny a host";
        POST "/computers/{computer}/forget" => |app, user, computer, rule| own_rule(app, user, computer, Verb::Forget, rule), "Remove a rule";
        GET "/requests" => requests, "List what computers have asked for, the oldest first";
        POST "/requests/{request}" => answer, "Answer a request, and list those that are left";
    }
}

async fn defaults(State(app): Shared, user: User) -> Shown {
    Ok(Json(app.default_network(&user).await?))
}

async fn change_defaults(State(app): Shared, user: User, Given(changes): Given<NetworkChanges>) -> Shown {
    Ok(Json(app.change_network(&user, None, changes).await?))
}

async fn change(
    State(app): Shared,
    user: User,
    computer: Owned,
    Given(changes): Given<NetworkChanges>,
) -> Shown {
    Ok(Json(app.change_network(&user, Some(&computer.id), changes).await?))
}

async fn default_rule(State(app): Shared, user: User, verb: Verb, Given(rule): Given<NewRule>) -> Shown {
    Ok(Json(app.change_rules(&user, None, verb, rule.host.parse()?).await?))
}

async fn own_rule(
    State(app): Shared,
    user: User,
    computer: Owned,
    verb: Verb,
    Given(rule): Given<NewRule>,
) -> Shown {
    Ok(Json(app.change_rules(&user, Some(&computer.id), verb, rule.host.parse()?).await?))
}

async fn requests(State(app): Shared, user: User) -> Answer<Json<Vec<OpenRequest>>> {
    Ok(Json(app.db.open_requests(&user).await?))
}

async fn answer(
    app: Shared,
    user: User,
    Path(id): Path<String>,
    Given(new): Given<NewAnswer>,
) -> Answer<Json<Vec<OpenRequest>>> {
    app.answer_request(&user, &id, new.answer).await?;
    requests(app, user).await
}
