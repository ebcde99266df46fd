//! How a phone reaches this server.

/// The `[https]` part of `roost.toml`.
#[derive(Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {}
