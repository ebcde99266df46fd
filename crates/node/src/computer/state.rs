//! A computer's life, as a function with no I/O.
//!
//! ```text
//!  New ── Creating ──┐          ┌── Saving ── Saved ── Asleep ── Restoring ──┐ (or, failing
//!                    ▼          │      └───── Frozen ── Resuming ──┐         │  that, Booting)
//!  Booting ──────► Running ─────┤◄─────────────────────────────────┴─────────┘
//!   ▲   └─ Failing ── Failed    ├── Copying ── Resuming
//!   └── Stopped ── Discarding ──┴── Stopping
//! ```
//!
//! The owning task stores each state, runs its effect, and feeds the outcome back as an event.

use roost_api::computer::State as Shown;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    New,
    Creating,
    Running,
    Saving,
    Saved,
    Asleep,
    /// Paused in the host's memory, because it could not be saved.
    Frozen,
    Restoring,
    Booting,
    Resuming,
    Copying,
    Swapping,
    Stopping,
    Discarding,
    Stopped,
    Failing,
    Failed,
    Removing,
    Removed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Wake,
    Sleep,
    Stop,
    Remove,
    /// Save memory and disk elsewhere, and go on.
    Copy,
    Rollback,
    /// The node has started, and found this state stored.
    Recover,
    Died,
    Disconnected,
    Succeeded,
    Failed,
    /// The guest is paused, but its memory was not saved.
    Unsaved,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Create,
    Boot,
    Restore,
    /// Unpause, reconnect and activate.
    Resume,
    /// Flush, pause and save.
    Save,
    Copy,
    /// Put a checkpoint's disk and memory in place of the computer's.
    Swap,
    ShutDown,
    /// End the machine, and keep the snapshot.
    Halt,
    /// End the machine, and drop the snapshot.
    Discard,
    Delete,
}

/// The event makes no sense in that state.
#[derive(Debug, PartialEq, Eq)]
pub struct Refusal;

pub fn decide(state: State, event: Event) -> Result<State, Refusal> {
    use {Event as E, State::*};
    let is_settled = matches!(state, Running | Asleep | Frozen | Stopped | Failed);
    Ok(match (state, event) {
        (New, E::Wake) => Creating,
        (Asleep, E::Wake) | (Swapping, E::Succeeded) => Restoring,
        (Stopped | Failed, E::Wake) | (Restoring, E::Failed) => Booting,
        (Frozen, E::Wake) | (Running, E::Disconnected | E::Recover) => Resuming,
        (Saving, E::Failed) | (Copying, E::Succeeded | E::Failed) => Resuming,
        (Creating | Restoring | Booting | Resuming, E::Succeeded) => Running,
        (Booting, E::Failed) | (Failed, E::Recover) => Failing,
        (Failing, E::Succeeded | E::Failed) | (Removing, E::Failed) => Failed,

        (Running, E::Sleep) => Saving,
        (Saving, E::Succeeded) | (Asleep, E::Recover) => Saved,
        (Saved, E::Succeeded | E::Failed) => Asleep,
        (Saving, E::Unsaved) | (Frozen, E::Recover) => Frozen,
        (Running, E::Copy) => Copying,
        (_, E::Rollback) if is_settled => Swapping,

        (Running, E::Stop) | (Stopping, E::Recover) => Stopping,
        (Asleep | Frozen | Failed, E::Stop) | (Stopped, E::Recover) | (Running | Frozen, E::Died) => {
            Discarding
        }
        (Stopping, E::Succeeded | E::Failed) | (Resuming | Swapping, E::Failed) => Discarding,
        (Discarding, E::Succeeded | E::Failed) => Stopped,

        (_, E::Remove) if is_settled || state == New => Removing,
        (Creating, E::Failed) => Removing,
        (Removing, E::Succeeded) => Removed,

        (Running, E::Wake) | (Asleep | Frozen | Stopped | Failed, E::Sleep) | (Stopped, E::Stop) => state,
        _ => return Err(Refusal),
    })
}

impl State {
    /// What must be done on entering this state. A state without an effect is settled.
    pub fn effect(self) -> Option<Effect> {
        Some(match self {
            Self::Creating => Effect::Create,
            Self::Booting => Effect::Boot,
            Self::Restoring => Effect::Restore,
            Self::Resuming => Effect::Resume,
            Self::Saving => Effect::Save,
            Self::Copying => Effect::Copy,
            Self::Swapping => Effect::Swap,
            Self::Stopping => Effect::ShutDown,
            Self::Saved => Effect::Halt,
            Self::Discarding | Self::Failing => Effect::Discard,
            Self::Removing => Effect::Delete,
            Self::New | Self::Running | Self::Asleep | Self::Frozen => return None,
            Self::Stopped | Self::Failed | Self::Removed => return None,
        })
    }

    /// What a node that starts after a crash should find. States that recover alike are stored
    /// alike, so a sleep and a wake cost one write each. Only `Asleep` vouches for the snapshot.
    pub fn stored(self) -> Option<Self> {
        Some(match self {
            Self::New | Self::Creating | Self::Removing | Self::Removed => return None,
            Self::Running
            | Self::Saving
            | Self::Restoring
            | Self::Booting
            | Self::Resuming
            | Self::Copying => Self::Running,
            Self::Saved | Self::Asleep => Self::Asleep,
            Self::Swapping | Self::Discarding | Self::Stopped => Self::Stopped,
            Self::Failing | Self::Failed => Self::Failed,
            Self::Frozen | Self::Stopping => self,
        })
    }

    pub fn shown(self) -> Shown {
        match self {
            Self::New
            | Self::Creating
            | Self::Restoring
            | Self::Booting
            | Self::Resuming
            | Self::Swapping => Shown::Starting,
            Self::Running | Self::Copying => Shown::Running,
            Self::Saving | Self::Saved => Shown::Sleeping,
            Self::Asleep | Self::Frozen => Shown::Asleep,
            Self::Stopping | Self::Discarding | Self::Failing => Shown::Stopping,
            Self::Stopped => Shown::Stopped,
            Self::Failed => Shown::Failed,
            Self::Removing | Self::Removed => Shown::Removing,
        }
    }
}

#[cfg(test)]
#[path = "state_tests.rs"]
mod tests;
