//! Which sites an agent may have the user's logins for. "Once" lasts for the lease. "Always" is a standing
//! permission for each site, under one profile.

use roost_api::network::Intent;
use roost_tools::{Call, Effect, Output, Plan, Role};
use roost_vault::Site;
use roost_wire::Result;
use serde_json::json;

use crate::App;
use crate::db::User;

const NAMESPACE: &str = "cloud_browser_scheduler ";
/// What they are listed under, whichever action asked.
const COMMAND: &str = "cloud_browser_scheduler acquire";
const AS: &str = " as ";

/// A plan that waits for the user if one of the sites has not been granted for always.
pub async fn plan(
    app: &App,
    (user, call): (&User, &Call),
    profile: &str,
    sites: &[Site],
    run: impl Future<Output = Result<Output>> + Send + 'static,
) -> Result<Plan> {
    let (holder, mut lacking) = (call.computer.as_deref().filter(|_| call.role == Role::Coder), Vec::new());
    for site in sites.iter().filter(|_| call.role != Role::User) {
        if !app.db.is_permitted(user, holder, COMMAND, Some(&format!("{site}{AS}{profile}"))).await? {
            lacking.push(site.to_string());
        }
    }
    if lacking.is_empty() {
        return Ok(Plan::new(Effect::Changes, "Lease a browser", json!({}), run));
    }
    let (names, shown) = (lacking.join(", "), json!({ "sites": lacking, "profile": profile }));
    let plan =
        Plan::new(Effect::Unknown, format!("Use a browser that is signed in as you at {names}"), shown, run);
    Ok(Plan { scope: Some(format!("{names}{AS}{profile}")), ..plan })
}

/// The commands and scopes that "always" stands for, if the request is for sites.
pub fn standing_grants(intent: &Intent) -> Option<Vec<(&'static str, Option<String>)>> {
    let (sites, profile) =
        intent.scope.as_ref().filter(|_| intent.command.starts_with(NAMESPACE))?.split_once(AS)?;
    Some(sites.split(", ").map(|site| (COMMAND, Some(format!("{site}{AS}{profile}")))).collect())
}

/// So that another profile of the same name inherits nothing.
pub async fn withdraw(app: &App, user: &User, profile: &str) -> Result<()> {
    for permission in app.db.permissions(user).await? {
        let under = permission.scope.as_deref().and_then(|scope| Some(scope.split_once(AS)?.1));
        if permission.command == COMMAND && under == Some(profile) {
            app.db.remove_permission(user, &permission.id).await?;
        }
    }
    Ok(())
}
