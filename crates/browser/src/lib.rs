//! Drives Chromium for an agent, and keeps its secrets from that agent.
//!
//! [`devtools`] carries commands and events. Events keep [`pages`] up to date, and all waiting is done on
//! that. An action takes a [`turn`], and does its work through `script/`, which runs in every document.

mod actions;
mod attach;
mod browser;
mod devtools;
mod difference;
mod events;
mod frames;
mod hidden;
mod judge;
mod keys;
pub mod lease;
mod live;
mod logs;
mod outline;
mod pages;
mod pointer;
mod scrub;
mod secrets;
mod settings;
mod settling;
mod state;
mod steering;
mod storage;
mod tab_events;
mod takeover;
#[cfg(test)]
mod tests;
mod turn;

pub use self::actions::{Lease, Leases, actions};
pub use self::browser::{Browser, flags};
pub use self::live::{Picture, Sight, Status, TabStatus};
pub use self::pages::Dialog;
pub use self::secrets::{Field, Place};
pub use self::settings::{Proxy, Settings, Viewport};
pub use self::state::State;
pub use self::takeover::{Input, MouseKind};
