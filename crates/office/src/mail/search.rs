//! Finding mail.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use futures_util::future::join_all;
use roost_tools::{Call, Output};
use roost_wire::{Error, Kind, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::folders::{Folder, Purpose};
use super::imap::Command;
use super::message::summary;
use super::mime::parse;
use super::session::{Fetched, HEADERS, Session};
use super::withheld::{BATCH, Remains};
use crate::Office;
use crate::office::Offices;
use crate::times::Typed;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Words that must all be in the headers or the text. Put a phrase in double quotes
    words: Option<String>,
    /// Part of the sender's name or address
    from: Option<String>,
    /// Part of a recipient's name or address
    to: Option<String>,
    /// Part of the subject
    subject: Option<String>,
    /// Arrived on this day or later
    since: Option<String>,
    /// Arrived before this day
    before: Option<String>,
    #[serde(default)]
    unread: bool,
    #[serde(default)]
    flagged: bool,
    /// Without it, all but junk and trash, or the inbox if there is nothing to look for
    folder: Option<String>,
    /// The address of one account
    account: Option<String>,
    #[serde(default = "twenty")]
    #[schemars(range(min = 1, max = 500))]
    limit: usize,
}

fn twenty() -> usize {
    20
}

struct Query {
    keys: Command,
    /// What is looked for in the text, and whether only in the subject.
    words: Vec<(String, bool)>,
    span: std::ops::Range<DateTime<Utc>>,
    folder: Option<String>,
    limit: usize,
}

impl Search {
    fn query(&self, call: &Call) -> Result<Query> {
        let mut keys = Command::new("ALL");
        let pieces = self.words.as_deref().unwrap_or_default().split(['"', '“', '”']).enumerate();
        let words = pieces.flat_map(|(index, piece)| match index % 2 {
            0 => piece.split_whitespace().collect(),
            _ => vec![piece],
        });
        let fields = [("FROM", &self.from), ("TO", &self.to), ("SUBJECT", &self.subject)];
        let fields = fields.into_iter().filter_map(|(key, text)| Some((key, text.as_deref()?)));
        let texts: Vec<_> = words
            .map(|word| ("TEXT", word))
            .chain(fields)
            .filter(|(_, text)| !text.trim().is_empty())
            .collect();
        if texts.len() > 30 || texts.iter().any(|(_, text)| text.len() > 200) {
            return Err(Error::invalid("a search takes 30 words or phrases, each of 200 bytes at most"));
        }
        for (key, text) in &texts {
            keys = keys.words(key).text(text.trim());
        }
        // A server counts days in a zone of its own, so it is asked for a day more.
        let mut span = [DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC];
        for (edge, (key, text, slack)) in
            span.iter_mut().zip([("SINCE", &self.since, -1), ("BEFORE", &self.before, 2)])
        {
            if let Some(text) = text {
                *edge = Typed::parse(text, call.zone)?.start(call.zone);
                keys =
                    keys.words(key).words(&(*edge + TimeDelta::days(slack)).format("%d-%b-%Y").to_string());
            }
        }
        for (_, key) in
            [(self.unread, "UNSEEN"), (self.flagged, "FLAGGED")].iter().filter(|(is_on, _)| *is_on)
        {
            keys = keys.words(key);
        }
        let inbox = (texts.is_empty() && !self.flagged).then(|| Purpose::Inbox.usual_name().to_owned());
        let words = texts.iter().filter(|(key, _)| matches!(*key, "TEXT" | "SUBJECT"));
        let words = words.map(|(key, text)| ((*text).to_owned(), *key == "SUBJECT")).collect();
        Ok(Query {
            keys,
            words,
            span: span[0]..span[1],
            folder: self.folder.clone().or(inbox),
            limit: self.limit,
        })
    }
}

/// Newest first. An account or a folder that fails is a line that says so, unless nothing else worked.
pub async fn search(offices: Offices, call: Call, search: Search) -> Result<Output> {
    let query = search.query(&call)?;
    let offices = super::readable(&offices, search.account.as_deref())?;
    let outcomes = join_all(offices.iter().map(|office| query.in_account(office))).await;
    if let Some(Err(error)) = outcomes.first().filter(|_| outcomes.iter().all(Result::is_err)) {
        return Err(error.clone());
    }
    let (mut found, mut problems) = (Vec::new(), Vec::new());
    for (office, outcome) in offices.iter().zip(outcomes) {
        let (mails, errors) = outcome.unwrap_or_else(|error| (Vec::new(), vec![error]));
        found.extend(mails);
        let errors = errors.into_iter().filter(|error| error.kind != Kind::NotFound);
        problems
            .extend(errors.map(|error| json!({ "account": office.account.address, "error": error.message })));
    }
    found.sort_by_key(|mail| std::cmp::Reverse((mail.arrived, mail.uid)));
    let mut seen = HashSet::new();
    let lines = found.iter().filter_map(|mail| {
        let message = parse(&mail.bytes);
        let is_new = message.message_id().is_none_or(|id| seen.insert((id.to_owned(), mail.size)));
        is_new.then(|| summary(mail, &message, &mail.shown_subject(&message), call.zone))
    });
    Output::json(lines.take(query.limit).chain(problems).collect::<Vec<_>>())
}

impl Query {
    /// The server also finds what is withheld, and would so give a code away, a digit at a time.
    fn fits(&self, remains: Option<&Remains>) -> bool {
        remains.is_none_or(|remains| {
            self.words.iter().all(|(words, in_subject)| remains.has(words, *in_subject))
        })
    }

    async fn in_account(&self, office: &Office) -> Result<(Vec<Fetched>, Vec<Error>)> {
        let mut session = office.imap().await?;
        let folders = match &self.folder {
            Some(name) => vec![session.folder(name)?],
            None => session.everywhere(),
        };
        let (mut found, mut errors) = (Vec::new(), Vec::new());
        for folder in &folders {
            match self.in_folder(&mut session, folder).await {
                Ok(mails) => found.extend(mails),
                Err(error) if session.imap.is_broken || folders.len() == 1 => return Err(error),
                Err(error) => errors.push(error),
            }
        }
        session.keep();
        Ok((found, errors))
    }

    /// Goes back from the newest in growing steps, so that a common word costs little in a large folder.
    async fn in_folder(&self, session: &mut Session<'_>, folder: &Folder) -> Result<Vec<Fetched>> {
        let opened = session.open(folder, false).await?;
        let (mut last, mut step, mut found) = (opened.count, 2_000_u32, Vec::new());
        while last > 0 && found.len() < self.limit {
            let first = last.saturating_sub(step) + 1;
            let mut uids = session.search(Command::new(format!("{first}:{last}")).and(&self.keys)).await?;
            // Before any fetch, so that a right guess takes no longer than a wrong one.
            uids.retain(|uid| self.fits(session.office.screened.remains(&opened.id_of(*uid)).as_deref()));
            // Numbers follow the order of filing, which is only roughly that of arrival.
            for some in uids.rchunks(500) {
                let parts = if uids.len() <= self.limit { HEADERS } else { "" };
                let mut mails = session.fetch(&opened, some, parts).await?;
                mails.retain(|mail| self.span.contains(&mail.arrived));
                while !mails.is_empty() && found.len() < self.limit {
                    let mut newest = mails.split_off(mails.len().saturating_sub(BATCH));
                    if !self.words.is_empty() {
                        session.screen(&opened, newest.iter_mut().collect()).await?;
                    }
                    found.extend(newest.into_iter().filter(|mail| self.fits(mail.remains.as_deref())));
                }
                if found.len() >= self.limit {
                    break;
                }
            }
            (last, step) = (first - 1, step.saturating_mul(8));
        }
        found.sort_by_key(|mail| std::cmp::Reverse((mail.arrived, mail.uid)));
        found.truncate(self.limit);
        let bare: Vec<_> = found.extract_if(.., |mail| mail.bytes.is_empty()).map(|mail| mail.uid).collect();
        found.extend(session.fetch(&opened, &bare, HEADERS).await?);
        session.screen_subjects(&opened, &mut found).await?;
        Ok(found)
    }
}
