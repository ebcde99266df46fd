//! What models were used, and what that cost.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// Those that were neither read from a cache nor written to one.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

/// One user's, over some days. Costs are in dollars.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spending {
    pub cost: f64,
    pub computers: Vec<Spent>,
    pub conversations: Vec<Spent>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spent {
    pub id: String,
    /// Null once it has been removed.
    pub name: Option<String>,
    pub requests: u64,
    pub tokens: Tokens,
    pub cost: f64,
}
