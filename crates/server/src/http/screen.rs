//! A desktop's screen.

use super::Routes;

pub fn routes() -> Routes {
    Routes::new()
}
