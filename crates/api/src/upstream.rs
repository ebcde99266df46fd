//! The operator's models and routes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::gateway::Api;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    pub name: String,
    pub api: Api,
    pub url: Url,
    pub model: Option<String>,
    pub default: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewModel {
    pub api: Api,
    pub url: Option<Url>,
    pub model: Option<String>,
    pub key: String,
    #[serde(default)]
    pub default: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewRoute {
    pub url: Url,
    pub ca: Option<String>,
}
