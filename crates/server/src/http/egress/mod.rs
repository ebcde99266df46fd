//! Routes for rules, requests, traffic, secrets and spending.

mod network;
mod secrets;
mod traffic;

use super::Routes;

pub fn routes() -> Routes {
    network::routes().merge(secrets::routes()).merge(traffic::routes())
}
