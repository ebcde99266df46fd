//! The raw events of each user's agents.

mod tools;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use parking_lot::Mutex;
use roost_memory::{Observation, Observed, Retention, Search, Secrets};
use roost_wire::{Error, Result};

pub use self::tools::tools;
use crate::App;
use crate::db::User;
use crate::http::extract::{Answer, Asked, Given};
use crate::http::{Routes, Shared, table};

#[derive(Default)]
pub struct Observations(Mutex<HashMap<String, Arc<roost_memory::Observations>>>);

pub async fn start(app: &Arc<App>) -> Result<()> {
    for user in app.db.users().await?.iter().filter(|user| app.memory_folder(user).exists()) {
        app.observations(user);
    }
    Ok(())
}

impl App {
    /// Returns at once. `observations(user).stored()` waits for the bucket.
    pub fn observe(self: &Arc<Self>, user: &User, observation: Observation) {
        self.observations(user).append(observation);
    }

    pub fn observations(self: &Arc<Self>, user: &User) -> Arc<roost_memory::Observations> {
        let open = || {
            let (app, whose) = (Arc::clone(self), user.clone());
            let secrets: Secrets = Box::new(move || Box::pin(Arc::clone(&app).known_secrets(whose.clone())));
            let folder = self.memory_folder(user).join("observations");
            let observations = roost_memory::Observations::new(folder, &self.bucket_of(user), secrets);
            self.spawn_for(user, Arc::clone(&observations).tend(self.alarm(user)));
            crate::timeline::nudge(self, user);
            observations
        };
        Arc::clone(self.observations.0.lock().entry(user.0.clone()).or_insert_with(open))
    }

    pub fn forget_observations(&self, user: &User) {
        self.observations.0.lock().remove(&user.0);
    }

    pub async fn store_observations(&self) {
        let all: Vec<_> = self.observations.0.lock().values().cloned().collect();
        futures_util::future::join_all(all.iter().map(|observations| observations.stored())).await;
    }

    async fn known_secrets(self: Arc<Self>, user: User) -> Result<Vec<String>> {
        let mut known = Vec::new();
        for secret in self.db.secrets(&user).await? {
            known.extend(self.secret_value(&user, &secret.name).await?);
        }
        known.extend(self.connection_secrets(&user).await?);
        // Were another user's text scrubbed of the operator's keys, they could test guesses at them.
        if self.is_owner(&user).await? {
            known.extend(self.models().await?.into_iter().map(|model| model.key));
        }
        Ok(known)
    }
}

pub fn routes() -> Routes {
    table! {
        GET "/observations" => search, "Search the observations, the newest first";
        GET "/observations/retention" => retention, "Say how long observations are kept";
        PUT "/observations/retention" => retain, "Set how long observations are kept, and delete older ones";
        GET "/observations/{id}" => one, "Show an observation";
    }
}

async fn search(State(app): Shared, user: User, Asked(search): Asked<Search>) -> Answer<Json<Vec<Observed>>> {
    Ok(Json(app.observations(&user).search(&search).await?))
}

async fn one(State(app): Shared, user: User, Path(id): Path<String>) -> Answer<Json<Observed>> {
    let id = id.parse().map_err(|_| Error::invalid("an observation's id is a number"))?;
    Ok(Json(app.observations(&user).get(id).await?))
}

async fn retention(State(app): Shared, user: User) -> Answer<Json<Retention>> {
    let observations = app.observations(&user);
    // It is kept in the bucket.
    Ok(Json(observations.stored().await.map(|()| observations.retention())?))
}

async fn retain(
    State(app): Shared,
    user: User,
    Given(retention): Given<Retention>,
) -> Answer<Json<Retention>> {
    Ok(Json(app.observations(&user).retain(retention).await.map(|()| retention)?))
}
