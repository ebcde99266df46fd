use axum::Json;
use axum::extract::{Path, State};
use roost_api::secret::{NewGrant, NewSecret, Secret};

use crate::db::{Owned, User};
use crate::http::extract::{Answer, Given};
use crate::http::{Routes, Shared, table};

type Listed = Answer<Json<Vec<Secret>>>;
type Name = Path<(String, String)>;

pub fn routes() -> Routes {
    table! {
        GET "/secrets" => list, "List the secrets, without their values";
        PUT "/secrets/{secret}" => set, "Set a secret, and keep its grants";
        DELETE "/secrets/{secret}" => remove, "Delete a secret";
        PUT "/secrets/{secret}/computers/{computer}" => grant, "Grant a secret to a computer";
        DELETE "/secrets/{secret}/computers/{computer}" => revoke, "Take a secret from a computer";
    }
}

async fn list(State(app): Shared, user: User) -> Listed {
    Ok(Json(app.secrets(&user).await?))
}

async fn set(app: Shared, user: User, Path(name): Path<String>, Given(new): Given<NewSecret>) -> Listed {
    app.set_secret(&user, &name, new).await?;
    list(app, user).await
}

async fn remove(app: Shared, user: User, Path(name): Path<String>) -> Listed {
    app.remove_secret(&user, &name).await?;
    list(app, user).await
}

async fn grant(
    app: Shared,
    user: User,
    computer: Owned,
    Path((name, _)): Name,
    Given(new): Given<NewGrant>,
) -> Listed {
    app.grant(&user, &name, &computer, new.only.map(|only| only.parse()).transpose()?).await?;
    list(app, user).await
}

async fn revoke(app: Shared, user: User, computer: Owned, Path((name, _)): Name) -> Listed {
    app.revoke_secret(&user, &name, &computer).await?;
    list(app, user).await
}
