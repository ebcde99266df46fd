//! Who may use the API, and how they get in: pairings, devices, keys, push and previews.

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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct NewKey {
    pub label: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Key {
    pub id: String,
    pub label: String,
    pub created_at: u64,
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
