//! `tools vault fill`. A secret goes from the vault straight to the browser, which checks the field's kind
//! and its frame's origin as it types.

use std::sync::Arc;

use roost_browser::{Field, Place};
use roost_tools::{Call, Effect, Output, Plan};
use roost_vault::{Entry, Item, ItemKind, ListedItem, Vault};
use roost_wire::{Error, Kind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::codes::{self, CodeOptions};
use super::target::{Target, origin};
use super::tools::shown;
use crate::App;
use crate::browser::Leased;
use crate::db::User;

pub const ABOUT: &str = "Type a login, a one-time code or a card into a leased browser's page\n\
    Each option takes a field's reference from the snapshot. A card waits for the user to approve; with \
    --submit, that one approval also covers the click that pays.";

#[derive(Deserialize, JsonSchema)]
pub struct Fill {
    /// Its id or its name. Without it, the only login for the page, or the only card
    item: Option<String>,
    /// Needed only if you hold several
    lease: Option<String>,
    username: Option<String>,
    /// Give it again for a field that repeats it
    #[serde(default)]
    #[schemars(length(max = 3))]
    password: Vec<String>,
    /// For the password that it had before `update --new-password`
    old_password: Option<String>,
    /// For a one-time code. Of several boxes, the first
    code: Option<String>,
    /// For a card's number
    number: Option<String>,
    holder: Option<String>,
    /// For its month and year together
    expiry: Option<String>,
    month: Option<String>,
    year: Option<String>,
    cvc: Option<String>,
    /// What to click afterwards
    submit: Option<String>,
    #[serde(flatten)]
    codes: CodeOptions,
}

impl Fill {
    async fn targets(&self, leased: &Leased) -> Result<Vec<Target>> {
        type Value = fn(&Item) -> Option<&str>;
        let all: [(&[String], _, _, Value); 10] = [
            (self.username.as_slice(), Field::Username, "username", |item| Some(&item.username)),
            (self.old_password.as_slice(), Field::Password, "old password", |item| {
                Some(item.old_passwords.first()?)
            }),
            (&self.password, Field::Password, "password", |item| Some(&item.password)),
            (self.code.as_slice(), Field::Code, "code", |_| None),
            (self.number.as_slice(), Field::CardNumber, "number", |item| Some(&item.number)),
            (self.holder.as_slice(), Field::CardHolder, "holder", |item| Some(&item.holder)),
            (self.expiry.as_slice(), Field::CardExpiry, "expiry", |item| Some(&item.expiry)),
            (self.month.as_slice(), Field::CardMonth, "month", |item| item.expiry.get(..2)),
            (self.year.as_slice(), Field::CardYear, "year", |item| item.expiry.get(3..)),
            (self.cvc.as_slice(), Field::CardCvc, "security code", |item| Some(&item.cvc)),
        ];
        let mut targets = Vec::new();
        for (references, field, label, value) in all {
            for reference in references {
                let place = leased.browser().check_field(reference, field).await?;
                targets.push(Target { reference: reference.clone(), field, label, value, place });
            }
        }
        Ok(targets)
    }
}

/// A mailed code needs no item.
fn choose(
    vault: &Vault,
    named: Option<&str>,
    field: Field,
    is_card: bool,
    frame: &Url,
) -> Result<Option<Entry>> {
    let (kind, found) = match (named, is_card) {
        (Some(name), _) => {
            (if is_card { ItemKind::Card } else { ItemKind::Login }, vec![vault.usable(name)?])
        }
        (None, true) => (ItemKind::Card, vault.cards()),
        (None, false) => (ItemKind::Login, vault.logins_for(frame)),
    };
    match found[..] {
        [only] if only.item.kind == kind => Ok(Some(only.clone())),
        [_] => Err(Error::invalid("a card goes only into a card's fields, and a login only into a login's")),
        _ if field == Field::Code && found.iter().all(|entry| entry.item.totp.is_empty()) => Ok(None),
        [] if is_card => {
            Err(Error::not_found("the vault has no card").hint("ask with `tools vault request --kind card`"))
        }
        [] => Err(Error::not_found(format_args!("the vault has no login for {}", origin(frame))).hint(
            format_args!("if that is the right site, ask with `tools vault request {}`", origin(frame)),
        )),
        _ => {
            let choices: Vec<_> =
                found.iter().take(10).map(|entry| shown(&ListedItem::from(*entry))).collect();
            Err(Error::invalid("several items fit, so name one").hint(json!(choices)))
        }
    }
}

pub async fn plan(app: Arc<App>, user: User, call: Call, fill: Fill) -> Result<Plan> {
    let leased = app.leased(&user, &call, fill.lease.as_deref())?;
    let targets = fill.targets(&leased).await?;
    let first =
        targets.first().ok_or_else(|| Error::invalid("name a field, as in --username e3 --password e4"))?;
    let (is_card, field, Place { frame, top }) = (first.is_for_card(), first.field, first.place.clone());
    if targets.iter().any(|target| target.is_for_card() != is_card || target.place.top != top) {
        return Err(Error::invalid("one fill takes a card or a login, on one page"));
    }
    targets.iter().try_for_each(|target| target.check(&leased, None))?;
    let entry = app
        .read_vault(&user, move |vault| choose(&vault, fill.item.as_deref(), field, is_card, &frame))
        .await?;
    for target in &targets {
        target.check(&leased, entry.as_ref())?;
        if target.field != Field::Code {
            target.value(entry.as_ref())?;
        }
    }
    let click = match &fill.submit {
        Some(reference) => Some(leased.browser().plan_click(reference).await?),
        None => None,
    };
    let (effect, title, seen, scope) =
        question(entry.as_ref().filter(|_| is_card), &targets, &top, click.as_ref());
    let run = async move {
        let mut said = String::new();
        for target in &targets {
            let source = put(&app, &user, &leased, target, entry.as_ref(), &fill.codes).await;
            // Nothing has been clicked, so the user need not hear that something may have happened.
            let source = source.map_err(|error| match error.kind {
                Kind::Disconnected => Error { kind: Kind::Failed, ..error },
                _ => error,
            })?;
            said += &format!("Filled {} with the {}{source}.\n", target.reference, target.label);
        }
        if !leased.writes && !is_card {
            said += "This lease only reads, so the sign-in will not be saved.\n";
        }
        let Some(click) = click else { return Ok(Output::text(said)) };
        let clicked = click.run.await?;
        Ok(Output { value: (said + &clicked.printed()).into(), ..clicked })
    };
    Ok(Plan { scope, ..Plan::new(effect, title, seen, run) })
}

/// A login asks only if its click would.
fn question(
    card: Option<&Entry>,
    targets: &[Target],
    top: &Url,
    click: Option<&Plan>,
) -> (Effect, String, serde_json::Value, Option<String>) {
    let (site, mut seen) = (origin(top), click.map_or_else(|| json!({}), |click| click.shown.clone()));
    let Some(ListedItem { id, name, last_digits, .. }) = card.map(ListedItem::from) else {
        return match click.filter(|click| click.effect.needs_consent()) {
            Some(click) => {
                (click.effect, click.title.clone(), seen, Some(format!("{:?} on {site}", click.effect)))
            }
            None => (Effect::Changes, format!("Fill a login on {site}"), json!({}), None),
        };
    };
    let frames: std::collections::BTreeSet<_> =
        targets.iter().map(|target| origin(&target.place.frame)).collect();
    let frames = Vec::from_iter(frames).join(", ");
    (seen["card"], seen["card_goes_to"]) =
        (format!("{name}, ending in {last_digits}").into(), frames.clone().into());
    seen["site"] = seen.get("site").cloned().unwrap_or(site.clone().into());
    let title = match click {
        Some(click) => format!("{}, with the card ending in {last_digits}", click.title),
        None => format!("Give {site} the card ending in {last_digits}"),
    };
    // "Always" for giving a shop the card must not also allow paying there.
    let paying = if click.is_some() { ", and paying" } else { "" };
    (Effect::Pays, title, seen, Some(format!("card {id} on {site} through {frames}{paying}")))
}

/// Returns where a code came from.
async fn put(
    app: &Arc<App>,
    user: &User,
    leased: &Leased,
    target: &Target,
    entry: Option<&Entry>,
    options: &CodeOptions,
) -> Result<&'static str> {
    let Target { reference, field, place, .. } = target;
    let is_as_checked = |frame: &Url, top: &Url| (frame, top) == (&place.frame, &place.top);
    if *field != Field::Code {
        return leased
            .browser()
            .fill_secret(reference, *field, target.value(entry)?, &is_as_checked)
            .await
            .map(|()| "");
    }
    let code =
        codes::find(app, user, entry.map(|entry| &entry.item), &place.frame, leased.began, options).await?;
    leased.browser().fill_secret(reference, *field, &code.text, &is_as_checked).await?;
    code.spend(app, user).await
}
