//! Where a one-time code comes from: the user, a TOTP seed, or mail, in that order.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use roost_vault::{CODE_LIFE, Item, Site};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep};
use url::Url;

use crate::db::User;
use crate::{App, Boxed};

/// In seconds, by which a mail server's clock may be behind.
const SKEW: u64 = 60;
/// A TOTP code with fewer seconds left would be stale by the time it is sent.
const MIN_LEFT: u64 = 5;
const MAX_SPENT: usize = 1000;

#[derive(Deserialize, JsonSchema)]
pub struct CodeOptions {
    /// Take the code from mail, although the login has a TOTP seed
    #[serde(default)]
    from_mail: bool,
    /// How many seconds to wait for that mail. 60 unless given
    #[schemars(range(max = 300))]
    wait: Option<u64>,
}

pub struct Code {
    pub text: String,
    source: Source,
}

enum Source {
    User,
    Seed,
    /// With the mail's id.
    Mail(String),
}

/// `began` is when the lease did. A code from before that was meant for another browser.
pub fn find<'a>(
    app: &'a Arc<App>,
    user: &'a User,
    login: Option<&'a Item>,
    frame: &'a Url,
    began: u64,
    options: &'a CodeOptions,
) -> Boxed<'a, Code> {
    Box::pin(async move {
        let (now, url) = (roost_api::now(), frame.clone());
        if !options.from_mail {
            if let Some(text) = app.read_vault(user, move |vault| Ok(vault.given_code(&url, now))).await? {
                return Ok(Code { text, source: Source::User });
            }
            if let Some((_, left)) = login.and_then(|login| login.code_at(now)) {
                sleep(Duration::from_secs(if left < MIN_LEFT { left } else { 0 })).await;
            }
            if let Some((text, _)) = login.and_then(|login| login.code_at(roost_api::now())) {
                return Ok(Code { text, source: Source::Seed });
            }
        }
        let sites: Vec<_> =
            Site::of(frame).into_iter().chain(login.into_iter().flat_map(Item::sites)).collect();
        let since = began.saturating_sub(SKEW).max(now - CODE_LIFE);
        mailed(app, user, &sites, since, Duration::from_secs(options.wait.unwrap_or(60))).await?.ok_or_else(
            || {
                let site = frame.origin().ascii_serialization();
                Error::not_found(format_args!("no new code has come by mail from {site}")).hint(format_args!(
                "have the site send another, or ask the user with `tools vault request {site} --kind code`"
            ))
            },
        )
    })
}

async fn mailed(
    app: &Arc<App>,
    user: &User,
    sites: &[Site],
    since: u64,
    wait: Duration,
) -> Result<Option<Code>> {
    let (offices, deadline) = (crate::office::offices(app, user).await?, Instant::now() + wait);
    let since = chrono::DateTime::from_timestamp(since as i64, 0).unwrap_or_default();
    loop {
        let outcomes = join_all(offices.iter().map(|office| office.mailed_code(sites, since))).await;
        let newest = outcomes.iter().flatten().flatten().max_by_key(|mail| mail.arrived);
        let is_spent =
            |id: &String| app.vaults.spent.lock().iter().any(|(by, spent)| by == user && spent == id);
        if let Some(mail) = newest.filter(|mail| !is_spent(&mail.id)) {
            return Ok(Some(Code { text: mail.code.clone(), source: Source::Mail(mail.id.clone()) }));
        } else if Instant::now() >= deadline || outcomes.iter().all(Result::is_err) {
            return outcomes.into_iter().find_map(Result::err).map_or(Ok(None), Err);
        }
        sleep(Duration::from_secs(2)).await;
    }
}

impl Code {
    /// So that the next sign-in waits for a code of its own. Returns where this one came from.
    pub async fn spend(self, app: &App, user: &User) -> Result<&'static str> {
        match self.source {
            Source::Seed => Ok(" from the login's seed"),
            Source::User => {
                let spend = move |vault: &mut roost_vault::Vault, _| {
                    vault.spend_code(&self.text);
                    Ok(" that the user gave")
                };
                app.change_vault(&app.turn(user).await, spend).await
            }
            Source::Mail(id) => {
                let mut spent = app.vaults.spent.lock();
                spent.push_front((user.clone(), id));
                spent.truncate(MAX_SPENT);
                Ok(" from mail")
            }
        }
    }
}
