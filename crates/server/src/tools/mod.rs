//! Tool calls, from whichever way they come.
//!
//! ```text
//! graphql ─ line ─┬─ running ─ call ─ consent
//!           mcp ──┘
//! ```

mod bind;
mod call;
mod consent;
mod graphql;
mod line;
mod routes;
mod running;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use roost_tools::{Registry, Rights, Role};
use roost_wire::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::{OnceCell, watch};

pub use self::bind::{Nothing, bind};
pub use self::call::start;
pub use self::graphql::inside_routes;
pub use self::routes::routes;
use crate::assistant::Agent;
use crate::db::User;
use crate::door::Inside;
use crate::{App, Boxed};

#[derive(Default)]
pub struct Tools {
    /// By user.
    registries: Mutex<HashMap<String, Arc<OnceCell<Arc<Registry>>>>>,
    running: running::Calls,
    /// Held from looking for an earlier call like this one until this one is recorded.
    deciding: tokio::sync::Mutex<()>,
    answered: watch::Sender<()>,
    schema: graphql::Schema,
}

/// Where a call comes from: a guest, or else the user.
#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    user: String,
    computer: Option<String>,
    /// Whether the user called with a key that has limits.
    is_limited: bool,
}

impl Source {
    pub fn user(&self) -> User {
        User(self.user.clone())
    }

    /// Call ids are unique within this.
    fn name(&self) -> &str {
        self.computer.as_ref().unwrap_or(&self.user)
    }

    /// What its call with this id is recorded under.
    fn key(&self, id: &str) -> String {
        format!("{} {id}", self.name())
    }
}

impl From<crate::access::Caller> for Source {
    fn from(caller: crate::access::Caller) -> Self {
        Self { is_limited: !caller.is_full(), user: caller.user.0, computer: None }
    }
}

impl From<Inside> for Source {
    fn from(inside: Inside) -> Self {
        Self { user: inside.user.0, computer: Some(inside.computer), is_limited: false }
    }
}

/// What a source is now. Nothing that the guest says has a part in it.
pub struct Caller {
    pub rights: Rights,
    agent: Option<Agent>,
}

impl App {
    pub async fn tool_caller(&self, source: &Source) -> Result<Caller> {
        let (role, grants, agent) = match &source.computer {
            None => (Role::User, Vec::new(), None),
            Some(computer) => match self.agent_on(computer).await? {
                Some(agent) => (agent.role, Vec::new(), Some(agent)),
                None => (Role::Coder, self.db.tool_grants(computer).await?, None),
            },
        };
        Ok(Caller { rights: Rights { role, grants: grants.into() }, agent })
    }

    pub async fn registry(self: &Arc<Self>, user: &User) -> Result<Arc<Registry>> {
        let cell = Arc::clone(self.tools.registries.lock().entry(user.0.clone()).or_default());
        cell.get_or_try_init(|| gather(self, user)).await.cloned()
    }

    /// Some user's tools are no longer what they were.
    pub fn tools_changed(&self) {
        self.tools.registries.lock().clear();
    }

    /// Whether it is the assistant's, or has been granted `memory`.
    pub async fn has_memory(&self, computer: &str) -> Result<bool> {
        Ok(self.db.checkout(computer).await?.is_some())
    }
}

/// Connections come last, so that none can take a built-in name.
fn gather<'a>(app: &'a Arc<App>, user: &'a User) -> Boxed<'a, Arc<Registry>> {
    Box::pin(async move {
        let namespaces = [
            crate::assistant::tools(app, user).await?,
            crate::notes::tools(app, user).await?,
            crate::observations::tools(app, user).await?,
            crate::office::tools(app, user).await?,
            crate::people::tools(app, user).await?,
            crate::schedule::tools(app, user).await?,
            crate::voice::tools(app, user).await?,
            crate::web::tools(app, user).await?,
            crate::browser::tools(app, user).await?,
            crate::vault::tools(app, user).await?,
            crate::connections::tools(app, user).await?,
        ];
        Ok(Arc::new(Registry::new(namespaces.into_iter().flatten())))
    })
}
