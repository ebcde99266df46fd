//! `account`, `feedback` and the referral links.

use std::sync::Arc;

use roost_api::computer::Size;
use roost_api::people::{NewRemark, ProfileChanges, Remarker};
use roost_tools::{Action, Call, Effect, Namespace, Output, Plan, Role};
use roost_wire::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::App;
use crate::db::User;
use crate::tools::{Nothing, bind};

const GENERATE: &str = "generate_referral_link";
const REVOKE: &str = "revoke_referral_link";
/// Like `/invitations`, these take a full key: whoever joins gets a key that has no limits.
pub const REFERRAL_TOOLS: [&str; 2] = [GENERATE, REVOKE];

#[derive(Deserialize, JsonSchema)]
struct SetZone {
    /// Such as Europe/Lisbon, or auto to follow the user's phone
    zone: String,
}

#[derive(Deserialize, JsonSchema)]
struct Begin {
    /// What happened, and what was expected. Leave out what is private
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct FollowUp {
    /// The thread's
    id: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Generate {
    /// Whom it is for. The same label gives the same link
    #[serde(default)]
    label: String,
}

#[derive(Deserialize, JsonSchema)]
struct Revoke {
    /// The link, its id or its label. `tools account show` lists them
    #[serde(default)]
    link: String,
}

pub async fn tools(app: &Arc<App>, user: &User) -> Result<Vec<Namespace>> {
    let about = "Show the user's name, time zone, local time, quota and referral links";
    let account = vec![
        Action::new("show", about, Effect::Reads, bind(app, user, show)),
        Action::new("set-zone", "Set the user's time zone", Effect::Changes, bind(app, user, set_zone))
            .positional(&["zone"])
            .only(Role::Main),
    ];
    // What an invited user's agent writes is read by someone else.
    let telling = if app.is_owner(user).await? { Effect::Changes } else { Effect::Sends };
    let feedback = vec![
        Action::new("send", "Tell the server's owner of a fault or a wish", telling, bind(app, user, send))
            .positional(&["text"]),
        Action::new(
            "follow-up",
            "Add to feedback for the server's owner",
            telling,
            bind(app, user, follow_up),
        )
        .positional(&["id", "text"]),
        Action::new("list", "List feedback, with the owner's answers", Effect::Reads, bind(app, user, list)),
    ];
    let (inviting, revoking) =
        ("Make a reusable invitation to this server", "Stop an invitation from working");
    let generate = Action::planned("", inviting, Effect::Sends, bind(app, user, generate));
    let revoke = Action::new("", revoking, Effect::Changes, bind(app, user, revoke));
    Ok(vec![
        Namespace::new("account", "The user's account on this server", account),
        Namespace::new("feedback", "Feedback to the server's owner, with follow-ups", feedback),
        Namespace::new(GENERATE, inviting, vec![generate.positional(&["label"]).only(Role::Main)]),
        Namespace::new(REVOKE, revoking, vec![revoke.positional(&["link"]).only(Role::Main)]),
    ])
}

async fn show(app: Arc<App>, user: User, _: Call, _: Nothing) -> Result<Output> {
    let person = app.person(&user.0).await?;
    let now = chrono::Utc::now().with_timezone(&app.zone(&user).await?);
    let quota = person.quota.map(|quota| {
        json!({
            "computers": quota.computers,
            "each_computer": format!("{} cpus, {} of memory, {} of disk", quota.cpus, Size(quota.memory), Size(quota.disk)),
            "dollars_a_day": quota.dollars,
        })
    });
    // The links themselves let strangers in, so an agent gets one only by an approval.
    let links = app.invitations(&user).await?;
    let links: Vec<_> =
        links.iter().map(|link| json!({ "id": link.id, "label": link.label, "uses": link.uses })).collect();
    Output::json(json!({
        "name": person.name,
        "is_owner": person.is_owner,
        "zone": person.zone,
        "now": now.format("%a %F %R %:z").to_string(),
        "computers": person.computers,
        "dollars_spent_today": person.spent,
        "quota": quota,
        "referrals": { "allowance": person.allowance, "joined": person.invited, "links": links },
    }))
}

async fn set_zone(app: Arc<App>, user: User, call: Call, SetZone { zone }: SetZone) -> Result<Output> {
    app.change_profile(&user, ProfileChanges { zone: Some(zone), device_zone: None }).await?;
    show(app, user, call, Nothing {}).await
}

fn remarker(call: &Call) -> Remarker {
    if call.role == Role::User { Remarker::User } else { Remarker::Agent }
}

async fn send(app: Arc<App>, user: User, call: Call, Begin { text }: Begin) -> Result<Output> {
    Output::json(app.remark(&user, remarker(&call), None, NewRemark { text, close: false }).await?)
}

async fn follow_up(app: Arc<App>, user: User, call: Call, FollowUp { id, text }: FollowUp) -> Result<Output> {
    Output::json(app.remark(&user, remarker(&call), Some(&id), NewRemark { text, close: false }).await?)
}

async fn list(app: Arc<App>, user: User, call: Call, _: Nothing) -> Result<Output> {
    let threads = app.feedback(&user, remarker(&call), None).await?;
    Output::json(threads.into_iter().map(|(_, thread)| thread).collect::<Vec<_>>())
}

async fn generate(app: Arc<App>, user: User, _: Call, Generate { label }: Generate) -> Result<Plan> {
    let left = app.places_left(&user).await?;
    let shown = json!({ "label": label, "people_who_can_join": left });
    Ok(Plan::new(Effect::Sends, "Make a link by which others can join this server", shown, async move {
        let link = app.invite(&user, &label).await?;
        Output::json(json!({ "id": link.id, "url": link.url, "uses": link.uses, "places_left": left }))
    }))
}

async fn revoke(app: Arc<App>, user: User, _: Call, Revoke { link }: Revoke) -> Result<Output> {
    app.revoke_invitation(&user, &link).await?;
    Ok(Output::text("It is revoked. Those who have joined by it stay."))
}
