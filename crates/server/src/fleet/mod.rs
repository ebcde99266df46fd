//! The nodes. A single machine has one, which can only be looked at.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use roost_api::node::Request;
use roost_api::node::fleet::{Order, Standing, Thing};
use roost_fleet::{Fleet, JoinToken, Leadership, NewJoinToken, Node, Whereabouts};
use roost_wire::{Error, Result};

use crate::db::Owned;
use crate::http::answers::Created;
use crate::http::extract::{Answer, Given};
use crate::http::{Routes, Shared, table};
use crate::people::{Admin, Owner};
use crate::{App, Boxed};

/// What a single machine's node is called.
const LOCAL: &str = "local";

pub fn routes() -> Routes {
    table! {
        GET "/fleet" => leadership, "Say which server leads, or nothing on a single machine";
        GET "/nodes" => list, "List the nodes";
        DELETE "/nodes/{node}" => remove, "Remove a node that is drained or lost";
        POST "/nodes/{node}/drain" => drain, "Start to move a node's computers away";
        POST "/nodes/{node}/resume" => resume, "Let a node take computers again";
        POST "/nodes/tokens" => new_token, "Make a token with which nodes can join";
        DELETE "/nodes/tokens" => revoke_tokens, "End every join token";
        GET "/computers/{computer}/node" => whereabouts, "Say where a computer is, and when it was last uploaded";
    }
}

impl App {
    /// A single machine's rows must outlast the first start as a fleet, which comes before its node joins.
    pub async fn found_fleet(&self) -> Result<()> {
        let Some(fleet) = &self.fleet else { return Ok(()) };
        if !fleet.is_empty().await? {
            return Ok(());
        }
        let computers = self.db.computer_ids(None).await?.into_iter().map(Thing::Computer);
        let volumes = self.db.volumes(None).await?.into_iter().map(|volume| Thing::Volume(volume.id));
        fleet.expect(computers.chain(volumes).collect()).await
    }

    pub fn nodes(&self) -> Boxed<'_, Vec<Node>> {
        Box::pin(async move {
            if let Some(fleet) = &self.fleet {
                return fleet.nodes().await;
            }
            let standing: Standing =
                self.node.request(&Request::Fleet(Order::Lease)).await?.rx.control().await?;
            let computers = self.db.computer_ids(None).await?.len() as u64;
            Ok(vec![Node { computers, ..Node::new(LOCAL.into(), LOCAL.into(), Some(&standing)) }])
        })
    }

    fn fleet(&self) -> Result<&Arc<Fleet>> {
        self.fleet.as_ref().ok_or_else(|| {
            Error::conflict("this server runs on a single machine")
                .hint("`roost migrate` makes it the start of a fleet")
        })
    }
}

async fn leadership(State(app): Shared, _: Admin) -> Json<Option<Leadership>> {
    Json(app.fleet.as_ref().map(|fleet| fleet.leadership()))
}

async fn list(State(app): Shared, _: Admin) -> Answer<Json<Vec<Node>>> {
    Ok(Json(app.nodes().await?))
}

async fn remove(State(app): Shared, _: Owner, Path(node): Path<String>) -> Answer<Json<Node>> {
    Ok(Json(app.fleet()?.remove_node(&node).await?))
}

async fn drain(State(app): Shared, _: Admin, Path(node): Path<String>) -> Answer<Json<Node>> {
    Ok(Json(app.fleet()?.set_draining(&node, true).await?))
}

async fn resume(State(app): Shared, _: Admin, Path(node): Path<String>) -> Answer<Json<Node>> {
    Ok(Json(app.fleet()?.set_draining(&node, false).await?))
}

async fn new_token(
    State(app): Shared,
    _: Owner,
    Given(new): Given<NewJoinToken>,
) -> Answer<Created<JoinToken>> {
    Ok(Created(app.fleet()?.new_token(new).await?))
}

async fn revoke_tokens(State(app): Shared, _: Owner) -> Answer<Json<()>> {
    Ok(Json(app.fleet()?.revoke_tokens().await?))
}

async fn whereabouts(State(app): Shared, computer: Owned) -> Answer<Json<Whereabouts>> {
    let Some(fleet) = &app.fleet else {
        return Ok(Json(Whereabouts { node: Some(LOCAL.into()), fence: 0, uploaded_at: None }));
    };
    Ok(Json(fleet.whereabouts(&computer.id).await?))
}
