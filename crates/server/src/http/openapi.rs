//! The API's description. The handlers' types give most of it, and this adds what all routes share.

use std::sync::LazyLock;

use aide::openapi::OpenApi;
use axum::Json;
use roost_api::access::Notification;
use roost_api::http::{FromClient, ToClient};
use roost_wire::{Error, Result};
use serde_json::{Value, json};

use super::extract::Answer;
use crate::access::scopes::Need;

pub async fn serve() -> Answer<Json<&'static Value>> {
    static DESCRIPTION: LazyLock<Result<Value>> = LazyLock::new(openapi);
    Ok(Json(DESCRIPTION.as_ref().map_err(Error::clone)?))
}

pub fn openapi() -> Result<Value> {
    let open = serde_json::to_value(paths_of(super::open_routes()))?;
    // No route's signature names these.
    aide::generate::in_context(|context| {
        context.schema.subschema_for::<(Error, Notification, FromClient, ToClient)>();
    });
    let mut api = serde_json::to_value(paths_of(super::routes().merge(super::open_routes())))?;
    api["info"] = json!({ "title": "roost", "version": env!("CARGO_PKG_VERSION") });
    api["servers"] = json!([{ "url": "/v1" }]);
    api["security"] = json!([{ "key": [] }, { "device": [] }]);
    api["components"]["securitySchemes"] = json!({
        "key": { "type": "http", "scheme": "bearer", "description": "From `roost env` or `roost key add`" },
        "device": {
            "type": "apiKey",
            "in": "cookie",
            "name": "__Host-Http-roost-device-443",
            "description": "Set by `POST /pair`, and honoured only from the app's own origin",
        },
    });
    api["components"]["responses"]["Error"] = json!({
        "description": "The status follows from the error's kind",
        "content": { "application/json": { "schema": { "$ref": "#/components/schemas/Error" } } },
    });
    for (path, methods) in members(&mut api["paths"]) {
        for (method, operation) in members(methods) {
            complete(path, method, operation);
            if open["paths"][path].get(method).is_some() {
                operation["security"] = json!([]);
            } else {
                let need = Need::of(&method.to_uppercase().parse()?, &format!("/v1{path}"));
                operation["x-scope"] = need.name().into();
            }
        }
    }
    Ok(api)
}

fn paths_of(routes: super::Routes) -> OpenApi {
    let mut api = OpenApi::default();
    let _ = routes.finish_api(&mut api);
    api
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}

fn complete(path: &str, method: &str, operation: &mut Value) {
    let segments = || path.split('/').skip(1);
    let words = segments().map(|segment| segment.replace(['{', '}'], "").replace(['-', '.'], "_"));
    operation["operationId"] = format!("{method}_{}", words.collect::<Vec<_>>().join("_")).into();
    operation["tags"] = segments().take(1).collect();

    // Extractors such as `Owned` read the path themselves, so the path is the only place that tells.
    let in_path = segments().filter_map(|segment| segment.strip_prefix('{')?.strip_suffix('}'));
    let in_path = in_path
        .map(|name| json!({ "name": name, "in": "path", "required": true, "schema": { "type": "string" } }));
    let others =
        operation["parameters"].as_array().into_iter().flatten().filter(|known| known["in"] != "path");
    operation["parameters"] = in_path.chain(others.cloned()).collect();

    for (status, response) in members(&mut operation["responses"]) {
        if response["description"] == "" {
            response["description"] = if status == "201" { "Created" } else { "Done" }.into();
        }
    }
    operation["responses"]["default"] = json!({ "$ref": "#/components/responses/Error" });
}
