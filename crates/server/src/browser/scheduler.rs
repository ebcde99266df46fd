//! The `cloud_browser_scheduler` tool.

use std::sync::Arc;
use std::time::Duration;

use roost_api::access::Notification;
use roost_api::conversation::Body;
use roost_browser::lease::{ListedLease, Phase, Wish};
use roost_tools::{Action, Call, Effect, Namespace, Output, Plan, Role};
use roost_vault::Site;
use roost_wire::{Error, Kind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lease::{Holder, Lease, USUAL_TIME, over};
use super::leases::check_not_taken;
use super::life::{self, Terms};
use super::{grants, guidance, logins, pool, profiles};
use crate::App;
use crate::conversation::one_line;
use crate::db::User;
use crate::tools::{Nothing, bind};

const MAX_SITES: usize = 20;
const MAX_TIME: Duration = Duration::from_secs(2 * 3600);
const USUAL_WAIT: Duration = Duration::from_secs(10 * 60);

const ACQUIRE: &str = "Lease a browser that carries the user's logins for these sites
Name each site that you will sign in to or type at; the user is asked for those that they have not granted. \
Then drive it with cloud_browser, sign in with `vault fill`, and release it. A profile has five leases at once, \
and further requests wait.";
const HAND_OVER: &str = "Ask the user to take the browser over, and wait until they hand it back
For a CAPTCHA, or a sign-in that the vault cannot do. You can neither act nor look meanwhile.";

#[derive(Deserialize, JsonSchema)]
struct Acquire {
    /// Such as shop.example.com. Without any, the browser is signed in nowhere
    #[serde(default)]
    site: Vec<String>,
    profile: Option<String>,
    /// Wait for the one lease that saves new logins, or with --no-write leave it. Otherwise you get it if it is free
    write: Option<bool>,
    /// How long it lasts, such as 10m. The default is 30m
    time: Option<String>,
    /// How long to stay in the queue. The default is 10m
    wait: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Extend {
    /// If you hold several
    lease: Option<String>,
    /// How long from now it lasts at least. The default is 30m
    time: Option<String>,
    /// A further site, for which the user may be asked
    #[serde(default)]
    site: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Release {
    /// If you hold several
    lease: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct HandOver {
    /// What the user should do there
    #[schemars(length(max = 500))]
    reason: Option<String>,
    /// If you hold several
    lease: Option<String>,
}

pub fn tools(app: &Arc<App>, user: &User) -> Namespace {
    let (changes, released) = (Effect::Changes, "Save the logins, and end a lease");
    let for_tasks = [
        Action::planned("acquire", ACQUIRE, changes, bind(app, user, acquire)).positional(&["site"]),
        Action::planned("extend", "Give a lease more time, or more sites", changes, bind(app, user, extend))
            .positional(&["lease"]),
        Action::new("release", released, changes, bind(app, user, release)).positional(&["lease"]),
        Action::new("hand_over", HAND_OVER, changes, bind(app, user, hand_over)).positional(&["reason"]),
    ];
    let list =
        Action::new("list", "List the profiles, with their leases", Effect::Reads, bind(app, user, list));
    let actions = for_tasks.into_iter().map(|action| action.only(Role::Task)).chain([list]).collect();
    Namespace::new("cloud_browser_scheduler", "Lease a browser that is signed in as the user", actions)
}

fn duration(text: Option<&str>, usual: Duration) -> Result<Duration> {
    let Some(text) = text else { return Ok(usual) };
    humantime::parse_duration(text.trim()).ok().filter(|time| *time <= MAX_TIME).ok_or_else(|| {
        Error::invalid(format_args!("{text:.40?} is not a time of up to 2 hours"))
            .hint("write it as in `90s` or `20m`")
    })
}

/// Those that `held` lacks, each once.
fn further(held: &[Site], typed: &[String]) -> Result<Vec<Site>> {
    let mut sites = typed.iter().map(|site| site.parse()).collect::<Result<Vec<Site>>>()?;
    sites.sort();
    sites.dedup();
    sites.retain(|site| !held.contains(site));
    if held.len() + sites.len() > MAX_SITES {
        return Err(Error::invalid(format_args!("a lease may carry {MAX_SITES} sites")));
    }
    Ok(sites)
}

/// Only its holder is told its id and sites.
fn describe(shown: ListedLease, is_own: bool) -> Value {
    let ListedLease { id, profile, state, writes, sites, holder, is_taken_over, expires_at, .. } = shown;
    let seconds_left = expires_at.map(|at| at.saturating_sub(roost_api::now()));
    let mut told =
        json!({ "profile": profile, "state": state, "writes": writes, "seconds_left": seconds_left });
    match is_own {
        true => {
            (told["lease"], told["sites"], told["taken_over"]) =
                (json!(id), json!(sites), json!(is_taken_over))
        }
        false => told["holder"] = json!(holder),
    }
    told
}

async fn acquire(app: Arc<App>, user: User, call: Call, asked: Acquire) -> Result<Plan> {
    let (sites, time) = (further(&[], &asked.site)?, duration(asked.time.as_deref(), USUAL_TIME)?);
    let wait = duration(asked.wait.as_deref(), USUAL_WAIT)?;
    let wish = asked.write.map_or(Wish::Either, |writes| if writes { Wish::Write } else { Wish::Read });
    let profile = profiles::find(&app, &user, asked.profile.as_deref()).await?;
    let name = profile.name.clone();
    let lease = Lease {
        holder: (&call).into(),
        caller: call.computer.clone(),
        ..Lease::new(user.clone(), profile, sites.clone())
    };
    let run = queue_up(Arc::clone(&app), lease, Terms { wish, time, first_page: None }, wait);
    let plan = grants::plan(&app, (&user, &call), &name, &sites, run).await?;
    if plan.effect.needs_consent() {
        pool::keep_warm(&app, Duration::ZERO);
    }
    Ok(plan)
}

async fn queue_up(app: Arc<App>, lease: Lease, terms: Terms, wait: Duration) -> Result<Output> {
    match &lease.holder {
        Holder::User => {}
        Holder::Agent(id) => {
            let (task, conversation) = app.db.task(id).await.map(|task| (task.task, task.conversation))?;
            lease.shown.send_modify(|shown| (shown.holder, shown.conversation) = (task, conversation.parent));
        }
        Holder::Computer(id) => {
            let name = app.db.network_standing(id).await?.map(|standing| standing.name).unwrap_or_default();
            lease.shown.send_modify(|shown| shown.holder = name);
        }
    }
    let lease = life::begin(&app, lease, terms)?;
    let turn = async {
        if tokio::time::timeout(wait, lease.until(|shown| shown.state != Phase::Queued)).await.is_err() {
            lease.end("its turn did not come in time");
            let cause = format!("the profile {} has had no such lease free", lease.profile.name);
            return Err(Error::new(Kind::Exhausted, cause)
                .hint("`tools cloud_browser_scheduler list` shows who holds them"));
        }
        lease.until(|shown| shown.state == Phase::Active).await;
        Ok(())
    };
    tokio::select! {
        biased;
        turn = turn => turn?,
        ended = lease.ended.wait() => return ended.clone().and(lease.browser().map(|_| Output::default())),
    }
    let sites = lease.listed().sites;
    introduce(&app, &lease, &sites).await
}

async fn introduce(app: &App, lease: &Lease, new: &[Site]) -> Result<Output> {
    let mut told = describe(lease.listed(), true);
    let advice = guidance::about(app, &lease.user, new).await?;
    if !advice.is_empty() {
        told["guidance"] = advice.into();
    }
    Output::json(told)
}

async fn extend(app: Arc<App>, user: User, call: Call, asked: Extend) -> Result<Plan> {
    let lease = app.browsers.of(&user).held(&(&call).into(), asked.lease.as_deref())?;
    let (new, time) =
        (further(&lease.listed().sites, &asked.site)?, duration(asked.time.as_deref(), USUAL_TIME)?);
    let (runner, name, sites) = (Arc::clone(&app), lease.profile.name.clone(), new.clone());
    let run = async move {
        let leases = runner.browsers.of(&lease.user);
        let (_loading, browser) = (leases.logins.read().await, lease.browser()?);
        // Once more, since a second call may have added them meanwhile, and they would be loaded over newer logins.
        let new = further(&lease.listed().sites, &asked.site)?;
        logins::load(&runner, &lease, browser, Some(&new)).await?;
        lease.shown.send_modify(|shown| shown.sites.extend_from_slice(&new));
        lease.keep_for(time);
        introduce(&runner, &lease, &new).await
    };
    grants::plan(&app, (&user, &call), &name, &sites, run).await
}

async fn release(app: Arc<App>, user: User, call: Call, Release { lease }: Release) -> Result<Output> {
    let lease = app.browsers.of(&user).held(&(&call).into(), lease.as_deref())?;
    check_not_taken(&lease)?;
    lease.release("it was released").await?;
    Output::json(json!({ "released": lease.id, "saved": lease.listed().writes }))
}

async fn hand_over(app: Arc<App>, user: User, call: Call, asked: HandOver) -> Result<Output> {
    let lease = app.browsers.of(&user).held(&(&call).into(), asked.lease.as_deref())?;
    lease.browser()?;
    lease.keep_for(USUAL_TIME);
    let ListedLease { id, holder, conversation, is_taken_over, asks, .. } = lease.listed();
    if !is_taken_over && asks.is_none() {
        let reason = asked.reason.unwrap_or_else(|| "It needs your help with this page.".into());
        let (title, body) = (format!("{holder} asks you to take its browser over"), one_line(&reason));
        lease.shown.send_modify(|shown| shown.asks = Some(reason));
        if let Some(conversation) = conversation {
            app.append(&conversation, None, &Body::Notice { text: format!("{title}: {body}") }).await?;
        }
        let (url, tag) = (format!("/#/browser/leases/{id}"), format!("lease {id}"));
        app.notify(&user, Notification { title, body, url, tag });
    }
    tokio::select! {
        biased;
        why = lease.ending.wait() => Err(over(&id, why)),
        () = lease.until(|shown| !shown.is_taken_over && shown.asks.is_none()) => {
            Ok(Output::text("The user has handed it back. Take a snapshot to see where it stands."))
        }
    }
}

async fn list(app: Arc<App>, user: User, call: Call, _: Nothing) -> Result<Output> {
    let (holder, leases) = (Holder::from(&call), app.browsers.of(&user).all());
    let row = |profile: roost_browser::lease::ListedProfile| {
        let its = leases.iter().filter(|lease| lease.profile.name == profile.name);
        let its: Vec<_> = its
            .map(|lease| describe(lease.listed(), lease.holder == holder || holder == Holder::User))
            .collect();
        let sites: Vec<_> = profile.sites.iter().map(|saved| &saved.site).collect();
        json!({ "profile": profile.name, "locale": profile.settings.locale, "saved_sites": sites, "leases": its })
    };
    Output::json(profiles::list(&app, &user).await?.into_iter().map(row).collect::<Vec<_>>())
}
