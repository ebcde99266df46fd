//! What the owner and admins may do that members may not.
//!
//! An admin manages members and watches the machines. Whatever leads to another user's data, such as
//! choosing the model or pairing a device for them, is the owner's alone.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use roost_api::people::{PersonChanges, Role};
use roost_wire::{Error, Kind, Result};

use crate::access::Caller;
use crate::http::extract::{Answer, Refusal};

/// A route that takes this is refused to all other users.
pub struct Owner;

/// A route that takes this is refused to members.
pub struct Admin(pub Role);

fn require(has: Role, needs: Role, what: &str) -> Result<()> {
    if has >= needs {
        return Ok(());
    }
    let who = if needs == Role::Owner { "the server's owner" } else { "the server's owner or an admin" };
    Err(Error::new(Kind::Forbidden, format_args!("only {who} may {what}"))
        .hint("ask the owner with `roost feedback send`"))
}

impl<S: Sync> FromRequestParts<S> for Owner {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        require(Caller::from_request_parts(parts, state).await?.role, Role::Owner, "do this")?;
        Ok(Self)
    }
}

impl<S: Sync> FromRequestParts<S> for Admin {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        let role = Caller::from_request_parts(parts, state).await?.role;
        require(role, Role::Admin, "do this")?;
        Ok(Self(role))
    }
}

impl aide::OperationInput for Owner {}
impl aide::OperationInput for Admin {}

impl Admin {
    /// Whether they may make these changes to a user who has this role.
    pub fn check(&self, subject: Role, changes: &PersonChanges) -> Result<()> {
        match changes {
            PersonChanges { role: Some(Role::Owner), .. } => {
                Err(Error::invalid("a server has one owner").hint("the other roles are admin and member"))
            }
            PersonChanges { role: Some(_), .. } => require(self.0, Role::Owner, "give a role"),
            PersonChanges { routes: Some(_), .. } => require(self.0, Role::Owner, "say who may use routes"),
            _ if subject > Role::Member => require(self.0, Role::Owner, "change an admin or the owner"),
            _ => Ok(()),
        }
    }
}
