//! Volumes.

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
}

pub fn open_routes() -> Routes {
    Routes::new()
}
