//! The operator's models and routes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::gateway::Api;
use crate::spending::Price;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    pub name: String,
    pub api: Api,
    pub url: Url,
    pub model: Option<String>,
    /// Null goes by the provider's list.
    pub price: Option<Price>,
    pub default: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewModel {
    pub api: Api,
    pub url: Option<Url>,
    pub model: Option<String>,
    pub price: Option<Price>,
    pub key: String,
    #[serde(default)]
    pub default: bool,
}

/// The operator's word that a host name stands for an upstream, which may be private.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Route {
    /// `NAME:PORT`, or `NAME` for every other port.
    pub host: String,
    /// `http://`, `https://`, or `tcp://` for what is not HTTP.
    pub url: Url,
    /// The authority to trust for the upstream, as PEM, in place of the system's.
    pub ca: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewRoute {
    pub url: Url,
    pub ca: Option<String>,
}
