//! Backups.

use std::sync::Arc;

use roost_wire::Result;

use crate::App;
use crate::http::Routes;

pub fn routes() -> Routes {
    Routes::new()
}

pub async fn start(_app: &Arc<App>) -> Result<()> {
    Ok(())
}
