//! Leased browsers.

use std::sync::Arc;

use roost_wire::Result;

use crate::App;
use crate::http::Routes;

#[derive(Default)]
pub struct Browsers {}

pub fn routes() -> Routes {
    Routes::new()
}

pub async fn start(_app: &Arc<App>) -> Result<()> {
    Ok(())
}

pub async fn tools(_app: &Arc<App>, _user: &crate::db::User) -> Result<Vec<roost_tools::Namespace>> {
    Ok(Vec::new())
}
