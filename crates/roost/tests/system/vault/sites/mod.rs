//! Sites for a browser to sign in to.

pub mod django;
pub mod shop;

pub const USERNAME: &str = "customer";
/// The marker, which must turn up nowhere.
pub const PASSWORD: &str = "marker-7Qx9-vault-k2Lp";
