//! Finding the one-time code that a site has just mailed, for the vault to type.

use chrono::{DateTime, TimeDelta, Utc};
use mail_parser::Message;
use roost_vault::Site;
use roost_wire::Result;

use super::folders::Purpose;
use super::imap::Command;
use super::message::{Texts, is_received};
use super::mime::parse;
use super::session::{BEGINNING, Fetched};
use super::withheld::{BATCH, screen};
use crate::Office;

const MAX_SITES: usize = 10;

pub struct MailedCode {
    /// The mail's.
    pub id: String,
    pub arrived: DateTime<Utc>,
    pub code: String,
}

impl Office {
    /// The newest that one of these sites has sent since then. A code that resets a password is never one.
    pub async fn mailed_code(&self, sites: &[Site], since: DateTime<Utc>) -> Result<Option<MailedCode>> {
        let sites: Vec<_> = sites.iter().take(MAX_SITES).cloned().collect();
        let senders = sites.iter().map(|site| Command::new("FROM").text(site.domain()));
        let senders = senders.reduce(|any, other| Command::new("OR").and(&other).and(&any));
        let Some(senders) = senders.filter(|_| self.account.imap.is_some()) else { return Ok(None) };
        // A server counts days in a zone of its own.
        let keys = senders.words("SINCE").words(&(since - TimeDelta::days(1)).format("%d-%b-%Y").to_string());
        let (mut session, mut mails) = (self.imap().await?, Vec::new());
        let usual = session.with_purpose(Purpose::All).or(session.with_purpose(Purpose::Inbox));
        for folder in usual.into_iter().chain(session.with_purpose(Purpose::Junk)) {
            let opened = session.open(&folder, false).await?;
            let uids = if opened.count > 0 { session.search(keys.clone()).await? } else { Vec::new() };
            let dated = session.fetch(&opened, &uids[uids.len().saturating_sub(BATCH)..], "").await?;
            let fresh: Vec<_> =
                dated.iter().filter(|mail| mail.arrived >= since).map(|mail| mail.uid).collect();
            let is_junk = folder.purpose == Some(Purpose::Junk);
            mails.extend(
                session.fetch(&opened, &fresh, BEGINNING).await?.into_iter().map(|mail| (mail, is_junk)),
            );
        }
        session.keep();
        mails.sort_by_key(|(mail, _)| std::cmp::Reverse((mail.arrived, mail.uid)));
        let own = [self.account.address.clone()];
        let finding = move || mails.iter().find_map(|(mail, is_junk)| code_in(mail, *is_junk, &sites, &own));
        Ok(tokio::task::spawn_blocking(finding).await?)
    }
}

fn code_in(mail: &Fetched, is_junk: bool, sites: &[Site], own: &[String]) -> Option<MailedCode> {
    let message = parse(&mail.bytes);
    let senders: Vec<_> = message.from()?.iter().collect();
    let [sender] = senders[..] else { return None };
    let (_, host) = sender.address()?.rsplit_once('@')?;
    let site = sites.iter().find(|site| site.has_host(host))?;
    let is_believed = is_received(mail, &message, own) && is_authentic(&message, site).unwrap_or(!is_junk);
    let screen =
        is_believed.then(|| screen(&message, &Texts::of(&message))).filter(|screen| !screen.is_reset)?;
    Some(MailedCode { id: mail.id.clone(), arrived: mail.arrived, code: screen.code? })
}

/// By the word of the user's own mail server, if that has checked. Its headers stand above any that came
/// with the mail, so only the first result of DMARC counts.
fn is_authentic(message: &Message, site: &Site) -> Option<bool> {
    let headers =
        message.headers_raw().filter(|(name, _)| name.eq_ignore_ascii_case("Authentication-Results"));
    let results: Vec<_> =
        headers.flat_map(|(_, value)| value.split(';')).map(|result| result.trim().to_lowercase()).collect();
    let is_of = |result: &String, methods: &[&str]| methods.iter().any(|method| result.starts_with(method));
    let names_site = |result: &String| {
        let properties = result.split_whitespace().filter_map(|word| word.split_once('='));
        let mut names =
            properties.filter(|(name, _)| ["header.d", "header.i", "smtp.mailfrom"].contains(name));
        names.any(|(_, value)| site.has_host(value.trim_matches('"').rsplit('@').next().unwrap_or_default()))
    };
    match results.iter().find(|result| is_of(result, &["dmarc="])) {
        Some(dmarc) if is_of(dmarc, &["dmarc=pass"]) => Some(true),
        Some(dmarc) if is_of(dmarc, &["dmarc=fail"]) => Some(false),
        _ => results.iter().any(|result| is_of(result, &["dmarc=", "dkim=", "spf="])).then(|| {
            results.iter().any(|result| is_of(result, &["dkim=pass", "spf=pass"]) && names_site(result))
        }),
    }
}
