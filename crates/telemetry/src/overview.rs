//! What the owner's page plots.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Overview {
    /// Seconds from one point to the next.
    pub step: u64,
    /// The oldest first, with none left out.
    pub points: Vec<LoadPoint>,
    /// For the days in UTC that the points touch, the highest first.
    pub spenders: Vec<Spender>,
}

/// All computers together, over the step that starts `at`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadPoint {
    pub at: u64,
    /// How many cores were busy, on average.
    pub cpus: f64,
    /// These two are the highest that was seen.
    pub memory: u64,
    pub running: u64,
    /// At the step's end.
    pub asleep: u64,
    /// Dollars spent on models.
    pub cost: f64,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spender {
    pub id: String,
    pub name: String,
    pub cost: f64,
}
