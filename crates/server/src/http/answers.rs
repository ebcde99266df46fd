//! Answers other than a 200 with a value to encode. Each type tells the OpenAPI description what it holds.

use std::marker::PhantomData;

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{self, Operation};
use axum::Json;
use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;

type Described = Vec<(Option<u16>, openapi::Response)>;

/// A 201.
pub struct Created<T>(pub T);

/// A 201 if it is new, and otherwise a 200.
pub struct Opened<T> {
    pub value: T,
    pub is_new: bool,
}

pub struct WithCookie<T>(pub Option<HeaderValue>, pub T);

/// A guest's bytes, which no browser may take for a page.
pub struct Download(pub Body);

/// For a browser to show, or to be sent on by.
pub struct Page(pub Response);

/// Server-sent events whose default event is a `T`.
pub struct Events<T>(Response, PhantomData<T>);

impl<T> Events<T> {
    pub fn new(events: impl IntoResponse) -> Self {
        Self(events.into_response(), PhantomData)
    }
}

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        Opened { value: self.0, is_new: true }.into_response()
    }
}

impl<T: Serialize> IntoResponse for Opened<T> {
    fn into_response(self) -> Response {
        (if self.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(self.value)).into_response()
    }
}

impl<T: Serialize> IntoResponse for WithCookie<T> {
    fn into_response(self) -> Response {
        (self.0.map(|cookie| [(header::SET_COOKIE, cookie)]), Json(self.1)).into_response()
    }
}

/// A `T` whose parts are JSON already.
pub struct Encoded<T>(Vec<u8>, PhantomData<T>);

impl<T> Encoded<Vec<T>> {
    /// One array with the items of all of these.
    pub fn joined(arrays: &[bytes::Bytes]) -> Self {
        let items = arrays.iter().filter_map(|array| array.strip_prefix(b"[")?.strip_suffix(b"]"));
        let mut parts: Vec<&[u8]> =
            items.filter(|items| !items.is_empty()).flat_map(|items| [b",", items]).skip(1).collect();
        parts.insert(0, b"[");
        parts.push(b"]");
        Self(parts.concat(), PhantomData)
    }
}

impl<T> IntoResponse for Encoded<T> {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/json")], self.0).into_response()
    }
}

impl IntoResponse for Download {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "application/octet-stream")], self.0).into_response()
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        self.0
    }
}

impl<T> IntoResponse for Events<T> {
    fn into_response(self) -> Response {
        self.0
    }
}

/// `Type<T>: media type, statuses;`
macro_rules! described {
    ($($answer:ident: $media_type:literal, $statuses:expr;)*) => {$(
        impl<T: JsonSchema> OperationOutput for $answer<T> {
            type Inner = T;

            fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Described {
                let mut response = Json::<T>::operation_response(context, operation).unwrap_or_default();
                response.content = response.content.into_values().map(|body| ($media_type.into(), body)).collect();
                $statuses.map(|status| (Some(status), response.clone())).into()
            }
        }
    )*};
}

described! {
    Created: "application/json", [201];
    Encoded: "application/json", [200];
    Opened: "application/json", [200, 201];
    WithCookie: "application/json", [200];
    Events: "text/event-stream", [200];
}

impl OperationOutput for Page {
    type Inner = ();

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Described {
        axum::response::Html::<String>::inferred_responses(context, operation)
    }
}

impl OperationOutput for Download {
    type Inner = ();

    fn inferred_responses(context: &mut GenContext, operation: &mut Operation) -> Described {
        bytes::Bytes::inferred_responses(context, operation)
    }
}

#[test]
fn arrays_join_whichever_are_empty() {
    let joined = |arrays: &[&'static str]| {
        let arrays: Vec<_> = arrays.iter().map(|array| (*array).into()).collect();
        String::from_utf8(Encoded::<Vec<()>>::joined(&arrays).0).unwrap()
    };
    assert_eq!([joined(&[]), joined(&["[]", "[]"])], ["[]", "[]"]);
    assert_eq!(joined(&["[]", "[1,[2]]", "[]", "[3]", "[]"]), "[1,[2],3]");
}
