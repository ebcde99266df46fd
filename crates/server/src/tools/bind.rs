//! Makes an action's handler of a function that also needs the server and the user.

use std::sync::Arc;

use roost_tools::Call;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::App;
use crate::db::User;

/// The arguments of an action that takes none.
#[derive(Deserialize, JsonSchema)]
pub struct Nothing {}

pub fn bind<A, F, R>(app: &Arc<App>, user: &User, run: R) -> impl Fn(Call, A) -> F + use<A, F, R>
where
    R: Fn(Arc<App>, User, Call, A) -> F,
{
    let (app, user) = (Arc::clone(app), user.clone());
    move |call, arguments| run(Arc::clone(&app), user.clone(), call, arguments)
}
