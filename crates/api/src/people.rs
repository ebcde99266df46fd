//! The server's users: their profiles and quotas, the invitations that bring them, and their feedback.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::computer::GIB;

crate::computer::spelled_as_json!(Role);

/// Each may do all that those before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Member,
    Admin,
    Owner,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    pub id: String,
    pub name: String,
    pub role: Role,
    pub is_owner: bool,
    /// Such as `Europe/Lisbon`.
    pub zone: String,
    /// Whether the zone is that of the device last used, or was chosen.
    pub zone_follows_device: bool,
    /// The name of the user whose invitation they took.
    pub invited_by: Option<String>,
    pub joined_at: Option<u64>,
    pub is_suspended: bool,
    /// How many people may ever join by their invitations, and how many have.
    pub allowance: u32,
    pub invited: u32,
    /// The owner has none.
    pub quota: Option<Quota>,
    pub computers: u32,
    /// Dollars spent on models today, in UTC.
    pub spent: f64,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProfileChanges {
    /// Holds wherever the user's devices are. `auto` follows them again.
    pub zone: Option<String>,
    /// Where this device is. It counts unless a zone was chosen.
    pub device_zone: Option<String>,
}

/// What an invited user may take of the server. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quota {
    /// The assistant's count too.
    pub computers: u32,
    pub volumes: u32,
    /// Each snapshot of a sandbox is one.
    pub images: u32,
    /// These three are for each computer.
    pub cpus: u32,
    pub memory: u64,
    pub disk: u64,
    /// For models and speech, each day.
    pub dollars: f64,
    /// Whether the owner's routes, which may lead to private addresses, hold for them.
    pub routes: bool,
}

impl Default for Quota {
    fn default() -> Self {
        Self {
            computers: 10,
            volumes: 2,
            images: 20,
            cpus: 2,
            memory: 4 * GIB,
            disk: 256 * GIB,
            dollars: 5.0,
            routes: false,
        }
    }
}

/// What the owner or an admin changes about a user, or about those who have yet to join.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PersonChanges {
    pub role: Option<Role>,
    pub allowance: Option<u32>,
    pub is_suspended: Option<bool>,
    pub computers: Option<u32>,
    pub volumes: Option<u32>,
    pub images: Option<u32>,
    pub cpus: Option<u32>,
    pub memory: Option<u64>,
    pub disk: Option<u64>,
    pub dollars: Option<f64>,
    pub routes: Option<bool>,
}

/// What a user starts with.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub allowance: u32,
    pub quota: Quota,
}

/// A link that lets people join until it is revoked, or its maker's allowance is used up.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Invitation {
    pub id: String,
    pub label: String,
    pub url: Url,
    pub created_at: u64,
    pub uses: u32,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewInvitation {
    /// Whom it is for, to tell it from others.
    pub label: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Joining {
    /// The last part of an invitation's link.
    pub code: String,
    /// The new user's.
    pub name: String,
    /// The name of their first device or key.
    pub device: String,
    pub zone: Option<String>,
}

/// A thread between one user and the owner.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Feedback {
    pub id: String,
    /// The name of the user who began it.
    pub from: String,
    pub is_open: bool,
    /// The oldest first.
    pub remarks: Vec<Remark>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    pub at: u64,
    pub by: Remarker,
    pub text: String,
}

crate::computer::spelled_as_json!(Remarker);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Remarker {
    User,
    Agent,
    Owner,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct NewRemark {
    pub text: String,
    /// Ends the thread, until someone adds to it. The text may then be empty.
    pub close: bool,
}
