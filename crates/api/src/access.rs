//! Who may use the API, and how they get in: pairings, devices, keys, push and previews.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

/// Two ways for one browser to get in. Using either spends both.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Pairing {
    pub url: Url,
    /// To be typed where the link cannot be opened.
    pub code: String,
    pub expires_at: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewDevice {
    /// A pairing's code, or the last part of its link.
    pub code: String,
    pub name: String,
}

/// A paired browser.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Device {
    pub id: String,
    pub name: String,
    pub paired_at: u64,
    /// Right to within five minutes.
    pub seen_at: u64,
    /// Whether it takes notifications.
    pub push: bool,
    /// Whether it is the one asking.
    pub current: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Me {
    pub name: String,
    /// The id of the device that is asking, or null for a key.
    pub device: Option<String>,
}

crate::computer::spelled_as_json!(Scope);

/// A part of the API that a key can be held to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Computers,
    Sandboxes,
    Chat,
    Memory,
    Tools,
    Browser,
    Vault,
    Account,
    Metrics,
    Admin,
}

/// What a key may do of all that its user may. Without any limit, it is a full key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct KeyLimits {
    /// Null for all of them.
    pub scopes: Option<BTreeSet<Scope>>,
    pub read_only: bool,
    pub expires_at: Option<u64>,
}

/// A misspelled limit is refused, since it would otherwise make a full key.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub label: String,
    /// Null for all of them.
    pub scopes: Option<BTreeSet<Scope>>,
    #[serde(default)]
    pub read_only: bool,
    pub expires_at: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Key {
    pub id: String,
    pub label: String,
    pub created_at: u64,
    #[serde(flatten)]
    pub limits: KeyLimits,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MadeKey {
    #[serde(flatten)]
    pub listed: Key,
    /// Shown this once. The server keeps only its hash.
    pub key: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct PushKey {
    /// The `applicationServerKey` to subscribe with, as base64url.
    pub public_key: String,
}

/// What a browser's `PushSubscription.toJSON()` gives.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Subscription {
    pub endpoint: Url,
    pub keys: SubscriptionKeys,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SubscriptionKeys {
    pub p256dh: String,
    pub auth: String,
}

/// What a device's service worker is given.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Notification {
    pub title: String,
    pub body: String,
    /// Where in the app a tap leads.
    pub url: String,
    /// A notification replaces an earlier one with the same tag.
    pub tag: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewPreview {
    pub port: std::num::NonZeroU16,
    /// Where to start, such as `/docs?page=2`.
    pub path: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// Lets one browser in, within five minutes.
    pub url: Url,
}
