//! Telling a user's phones that something happened.

use std::sync::Arc;

use serde::Serialize;

use crate::App;
use crate::db::User;

#[derive(Serialize)]
pub struct Notification {
    pub title: String,
    pub body: String,
    /// What a tap opens, such as `/#/requests`.
    pub url: String,
    /// A newer notification replaces one with the same tag.
    pub tag: String,
}

impl App {
    /// Returns at once.
    pub fn notify(self: &Arc<Self>, user: &User, notification: Notification) {
        tracing::debug!("for {}: {}", user.0, notification.title);
    }
}
