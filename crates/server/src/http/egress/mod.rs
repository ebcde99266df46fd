//! Routes for rules, requests, traffic, secrets and spending.

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
}
