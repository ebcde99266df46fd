//! What the HTTP API says about profiles, leases and guidance.

use roost_vault::Site;
use roost_wire::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Input, Settings, Status};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ListedProfile {
    pub name: String,
    /// Without the proxy's password.
    pub settings: Settings,
    pub sites: Vec<SavedSite>,
}

/// A site for which a profile holds cookies or storage.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SavedSite {
    pub site: String,
    pub saved_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "LeaseState")]
pub enum Phase {
    Queued,
    Starting,
    Active,
    Ending,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ListedLease {
    pub id: String,
    pub profile: String,
    pub state: Phase,
    /// Whether it is the profile's write lease. That is known once it has left the queue.
    pub writes: bool,
    /// Those whose logins it carries.
    pub sites: Vec<Site>,
    /// The name of its agent, or "you".
    pub holder: String,
    pub conversation: Option<String>,
    /// The user opened it to sign in. It carries and saves every site, and no agent can have it.
    pub is_by_hand: bool,
    pub is_taken_over: bool,
    /// Why the agent wants the user to take over, in its own words.
    pub asks: Option<String>,
    /// Its time runs from when it is active.
    pub expires_at: Option<u64>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct NewLease {
    pub profile: Option<String>,
    pub url: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Spares {
    /// Browsers that are up and wait for a lease.
    pub ready: usize,
}

/// The text messages of a lease's screen. Each binary one is a JPEG.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToViewer {
    Lease(ListedLease),
    Status(Status),
    Error(Error),
    /// Why.
    Ended(String),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FromViewer {
    /// The last picture has arrived, so the next may be sent.
    Seen,
    TakeOver,
    HandBack,
    Input(Input),
}

/// The operator's advice about a site, for every user's agents.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SiteNote {
    pub site: String,
    pub text: String,
    pub at: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "NewSiteNote")]
pub struct NewNote {
    pub text: String,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "VisitOutcome")]
pub enum Outcome {
    Worked,
    Blocked,
    Failed,
}

/// How a visit went, as its agent tells it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct SiteOutcome {
    pub id: String,
    pub site: String,
    pub profile: String,
    pub outcome: Outcome,
    pub note: String,
    pub at: u64,
}
