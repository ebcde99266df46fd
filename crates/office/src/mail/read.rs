//! Reading a mail, its thread and its attachments.

use std::collections::HashSet;

use mail_parser::Message;
use roost_tools::{Call, File, Output};
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::imap::Command;
use super::message::{self, Letter, Texts};
use super::mime::{contents, parse};
use super::session::{BEGINNING, Fetched};
use super::withheld;
use crate::office::Offices;

const MAX_THREAD: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub struct Read {
    id: String,
    /// Take the HTML part, as Markdown, even if there is a plain one
    #[serde(default)]
    html: bool,
    /// Save it as a file, just as it came
    #[serde(default)]
    raw: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Thread {
    /// Of any mail in it
    id: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Attachment {
    id: String,
    /// Without it, all are saved
    name: Option<String>,
}

pub async fn whole(offices: &Offices, id: &str) -> Result<Fetched> {
    let (office, _) = offices.of(id)?;
    let mut session = office.imap().await?;
    let mail = session.whole(id).await;
    session.keep();
    mail
}

fn own(offices: &Offices) -> Vec<String> {
    offices.0.iter().map(|office| office.account.address.clone()).collect()
}

pub async fn read(offices: Offices, call: Call, Read { id, html, raw }: Read) -> Result<Output> {
    let mail = whole(&offices, &id).await?;
    if raw {
        return spawn_blocking(move || source(mail)).await?;
    }
    let letter = spawn_blocking(move || Letter::new(&mail, &own(&offices), call.zone, html)).await?;
    Ok(Output { vouches: letter.is_received, ..Output::json(letter.shown)? })
}

fn source(mail: Fetched) -> Result<Output> {
    let message = parse(&mail.bytes);
    if withheld::source_holds_any(&message, &withheld::screen(&message, &Texts::of(&message)), 0) {
        return Err(withheld::refusal("the source of that mail"));
    }
    drop(message);
    Ok(Output::file(format!("{}.eml", mail.id), mail.bytes))
}

pub async fn thread(offices: Offices, call: Call, Thread { id }: Thread) -> Result<Output> {
    let (office, _) = offices.of(&id)?;
    let mut session = office.imap().await?;
    let gmail = if session.imap.can("X-GM-EXT-1") { "X-GM-THRID " } else { "" };
    let (_, first) = session.find(&id, false, &format!("{gmail}{BEGINNING}")).await?;
    let ids = message::ancestry(&parse(&first.bytes));
    let headers = ids.iter().flat_map(|id| {
        ["Message-ID", "References", "In-Reply-To"]
            .map(|name| Command::new("HEADER").words(name).text(&format!("<{id}>")))
    });
    let keys = match first.gmail_thread {
        Some(thread) => Some(Command::new(format!("X-GM-THRID {thread}"))),
        None => headers.reduce(|any, other| Command::new("OR").and(&other).and(&any)),
    };
    let mut mails = vec![first];
    for (folder, keys) in session.everywhere().iter().zip(keys.iter().cycle()) {
        let opened = session.open(folder, false).await?;
        let uids = if opened.count > 0 { session.search(keys.clone()).await? } else { Vec::new() };
        mails
            .extend(session.fetch(&opened, &uids[uids.len().saturating_sub(MAX_THREAD)..], BEGINNING).await?);
        mails.sort_by_key(|mail| mail.arrived);
        mails.drain(..mails.len().saturating_sub(2 * MAX_THREAD));
    }
    session.keep();
    let letters = spawn_blocking(move || {
        let mut seen = HashSet::new();
        mails.retain(|mail| seen.insert(parse(&mail.bytes).message_id().unwrap_or(&mail.id).to_owned()));
        let last = &mails[mails.len().saturating_sub(MAX_THREAD)..];
        last.iter().map(|mail| Letter::new(mail, &own(&offices), call.zone, false)).collect::<Vec<_>>()
    });
    let letters = letters.await?;
    let vouches = letters.iter().all(|letter| letter.is_received);
    Ok(Output {
        vouches,
        ..Output::json(letters.into_iter().map(|letter| letter.shown).collect::<Vec<_>>())?
    })
}

pub async fn attachment(offices: Offices, _: Call, Attachment { id, name }: Attachment) -> Result<Output> {
    let mail = whole(&offices, &id).await?;
    spawn_blocking(move || attached(&parse(&mail.bytes), name.as_deref())).await?
}

fn attached(message: &Message, name: Option<&str>) -> Result<Output> {
    let screen = withheld::screen(message, &Texts::of(message));
    let wanted = message::attachments(message).filter(|(own, _)| name.is_none_or(|name| own == name));
    let (kept, given): (Vec<_>, Vec<_>) =
        wanted.partition(|(_, part)| withheld::is_withheld(message, &screen, part));
    let kept: Vec<_> = kept.into_iter().map(|(name, _)| name).collect();
    match (given.is_empty(), kept.is_empty()) {
        (true, true) => {
            let names: Vec<_> = message::attachments(message).map(|(name, _)| name).collect();
            Err(Error::not_found("the mail has no such attachment").hint(format_args!("it has {names:?}")))
        }
        (true, false) => Err(withheld::refusal("that attachment, or its mail,")),
        (false, is_all) => {
            let file = |(name, part)| File { name, bytes: contents(message, part).into() };
            let value = json!((!is_all).then(|| json!({ "withheld": kept, "why": withheld::NOTE })));
            Ok(Output { value, files: given.into_iter().map(file).collect(), ..Output::default() })
        }
    }
}
