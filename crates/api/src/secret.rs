//! Credentials that the gateway adds to requests. No type that leaves the API holds a value.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::network::Rule;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Secret {
    pub name: String,
    /// Where guests find its placeholder.
    pub variable: String,
    pub hosts: Vec<Rule>,
    /// The header's name and value, with `{}` in place of the secret.
    pub header: String,
    /// If there is one, `{}` is this user and the secret, as HTTP Basic encodes them.
    pub user: Option<String>,
    /// Whether roost refreshes it.
    pub oauth: bool,
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Grant {
    pub computer: String,
    pub name: String,
    /// Narrows where this computer's requests get the secret.
    pub only: Option<Rule>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSecret {
    /// With `oauth`, the refresh token.
    pub value: String,
    pub hosts: Vec<String>,
    /// The default is `Authorization: Bearer {}`, or with a user `Authorization: Basic {}`.
    pub header: Option<String>,
    pub user: Option<String>,
    pub oauth: Option<OAuth>,
    /// Granted in addition to those that have it.
    #[serde(default)]
    pub computers: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct OAuth {
    pub token_url: Url,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct NewGrant {
    pub only: Option<String>,
}
