//! A server whose computers are paused E2B sandboxes: starting it, and listing them.

use reqwest::{Method, RequestBuilder};
use roost_wire::Result;
use serde_json::{Value, json};

use super::{Round, time_list};
use crate::bench::ms;
use crate::bench::rig::Rig;

pub async fn measure(rig: &mut Rig, sandboxes: usize, rounds: u32) -> Result<Vec<Round>> {
    for _ in 0..sandboxes {
        let create = e2b(rig, Method::POST, "/sandboxes")?.json(&json!({ "templateID": "base" }));
        let made: Value = rig.client.send(create).await?.json().await?;
        let id = made["sandboxID"].as_str().unwrap_or_default();
        rig.client.send(e2b(rig, Method::POST, &format!("/sandboxes/{id}/pause"))?).await?;
    }
    let mut all = Vec::new();
    for _ in 0..=rounds {
        let up = ms(rig.restart().await?);
        all.push([up, time_list(rig, e2b(rig, Method::GET, "/v2/sandboxes")?, sandboxes).await?]);
    }
    Ok(all)
}

/// Its routes lie outside `/v1`, and take the key in a header of their own.
fn e2b(rig: &Rig, method: Method, path: &str) -> Result<RequestBuilder> {
    let (http, request) =
        rig.client.request(method, &[])?.header("x-api-key", &rig.client.owner.token).build_split();
    let mut request = request?;
    request.url_mut().set_path(path);
    Ok(RequestBuilder::from_parts(http, request))
}
