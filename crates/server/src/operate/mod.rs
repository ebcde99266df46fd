//! What the owner watches.

use std::sync::Arc;

use roost_wire::Result;

use crate::App;
use crate::http::Routes;

#[derive(Default)]
pub struct Watch {}

pub fn routes() -> Routes {
    Routes::new()
}

pub async fn start(_app: &Arc<App>) -> Result<()> {
    Ok(())
}
