//! The `web` tool.

mod fetch;
mod search;
mod vouched;

use std::sync::Arc;

use roost_tools::{Action, Effect, Namespace};
use roost_wire::Result;

pub use self::search::routes;
pub use self::vouched::Vouched;
use crate::App;
use crate::db::User;
use crate::tools::bind;

const FETCH: &str = "Read a page as text, or download a file
An address that the user, a search or a page gave is fetched at once. One that you composed could \
carry private data, so it waits for approval unless the user has allowed its host.";

pub async fn tools(app: &Arc<App>, user: &User) -> Result<Vec<Namespace>> {
    let fetch = Action::planned("fetch", FETCH, Effect::Reads, bind(app, user, fetch::plan));
    let search = Action::new("search", "Search the web", Effect::Reads, bind(app, user, search::run));
    let actions = vec![fetch.positional(&["url"]), search.positional(&["query"])];
    Ok(vec![Namespace::new("web", "Read pages, and search", actions)])
}
