//! Requests in, and errors out, all in one shape.

use std::collections::HashMap;
use std::sync::Arc;

use aide::generate::GenContext;
use aide::openapi::Operation;
use aide::{OperationInput, OperationOutput};
use axum::body::Body;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use roost_api::access::Scope;
use roost_api::conversation::Conversation;
use roost_wire::{Context, Error, Kind};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::Peer;
use crate::App;
use crate::access::Caller;
use crate::access::origin::Site;
use crate::db::{Owned, User};

pub type Answer<T> = Result<T, Refusal>;

pub struct Refusal(pub Error);

impl<E: Into<Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

pub fn status_of(error: &Error) -> StatusCode {
    match error.kind {
        Kind::Invalid | Kind::NoCommand => StatusCode::BAD_REQUEST,
        Kind::Unauthorized => StatusCode::UNAUTHORIZED,
        Kind::Forbidden => StatusCode::FORBIDDEN,
        Kind::NotFound => StatusCode::NOT_FOUND,
        Kind::Conflict => StatusCode::CONFLICT,
        Kind::Exhausted => StatusCode::INSUFFICIENT_STORAGE,
        Kind::Disconnected => StatusCode::SERVICE_UNAVAILABLE,
        Kind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // The error itself is for a layer that must put it in another shape.
        (status_of(&self.0), axum::Extension(self.0.clone()), axum::Json(self.0)).into_response()
    }
}

/// A JSON body, whatever its content type says. None at all is an empty object.
pub struct Given<T>(pub T);

impl<T: DeserializeOwned, S: Sync + Send> FromRequest<S> for Given<T> {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Answer<Self> {
        let too_large = |_| {
            Error::invalid(format_args!("the body was cut short, or is over {} MiB", super::MAX_JSON >> 20))
        };
        let bytes = Bytes::from_request(request, state).await.map_err(too_large)?;
        Ok(Self(
            serde_json::from_slice(if bytes.is_empty() { b"{}" } else { &bytes })
                .map_err(|error| Error::invalid(format_args!("the body is wrong: {error}")))?,
        ))
    }
}

pub struct Asked<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Asked<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        Ok(Self(Query::try_from_uri(&parts.uri).map_err(Error::invalid)?.0))
    }
}

/// A body of raw bytes, as a stream and of any length.
pub struct Upload(pub Body);

impl<S: Sync + Send> FromRequest<S> for Upload {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Answer<Self> {
        Ok(Self(request.into_body()))
    }
}

/// What the layers in front of the handler have found out.
macro_rules! found_earlier {
    ($($found:ty),*) => {$(
        impl<S: Sync> FromRequestParts<S> for $found {
            type Rejection = Refusal;

            async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
                let found = parts.extensions.get().cloned();
                Ok(found.ok_or_else(|| Error::new(Kind::Unauthorized, "no key was given"))?)
            }
        }

        impl OperationInput for $found {}
    )*};
}
found_earlier!(User, Caller, Site, Peer);

pub async fn segment(parts: &mut Parts, name: &str) -> Answer<String> {
    let Path(mut all) =
        Path::<HashMap<String, String>>::from_request_parts(parts, &()).await.map_err(Error::invalid)?;
    Ok(all.remove(name).unwrap_or_default())
}

/// The computer that the path names, if it is the user's.
impl FromRequestParts<Arc<App>> for Owned {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let caller = Caller::from_request_parts(parts, app).await?;
        let computer = app.db.computer(&caller.user, &segment(parts, "computer").await?).await?;
        // Whoever runs commands in a computer has all that it was given.
        if !caller.has(Scope::Memory) && app.has_memory(&computer.id).await? {
            caller.check_scope(Scope::Memory).context("the computer holds memory")?;
        }
        if !caller.has(Scope::Tools)
            && (app.agent_on(&computer.id).await?.is_some()
                || app.db.tool_grants(&computer.id).await?.iter().any(|granted| granted != "memory"))
        {
            caller.check_scope(Scope::Tools).context("the computer can call tools")?;
        }
        Ok(computer)
    }
}

/// The conversation that the path names, if it is the user's.
pub struct Theirs(pub Conversation);

impl FromRequestParts<Arc<App>> for Theirs {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Answer<Self> {
        let (user, name) =
            (User::from_request_parts(parts, app).await?, segment(parts, "conversation").await?);
        let missing = || Error::not_found(format_args!("there is no conversation named {name:?}"));
        Ok(Self(app.db.conversation(&user, &name).await?.ok_or_else(missing)?))
    }
}

impl OperationInput for Owned {}
impl OperationInput for Theirs {}

impl OperationOutput for Refusal {
    type Inner = Error;
}

impl OperationInput for Upload {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Bytes::operation_input(context, operation);
    }
}

impl<T: JsonSchema> OperationInput for Given<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        axum::Json::<T>::operation_input(context, operation);
    }
}

impl<T: JsonSchema> OperationInput for Asked<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Query::<T>::operation_input(context, operation);
    }
}
