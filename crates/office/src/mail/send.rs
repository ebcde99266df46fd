//! Drafts, and sending. What the user is shown is read back from the very bytes that will go.

use std::sync::Arc;

use mail_parser::{HeaderName, Message, PartType};
use roost_tools::{Call, Effect, Output, Plan};
use roost_wire::text::cut;
use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::compose::{Compose, Person, sender};
use super::folders::Purpose;
use super::imap::Command;
use super::message::{self, Letter, Texts};
use super::mime::{contents, parse};
use super::session::Fetched;
use super::{read, smtp};
use crate::Office;
use crate::office::{Offices, fingerprint};
use crate::text::terse;

const MAX_RECIPIENTS: usize = 100;

#[derive(Deserialize, JsonSchema)]
pub struct Sending {
    #[serde(flatten)]
    mail: Compose,
    /// The id of a draft to send as it is, instead of a new mail
    draft: Option<String>,
}

pub async fn draft(offices: Offices, _: Call, mail: Compose) -> Result<Output> {
    let (office, bytes) = mail.build(&offices).await?;
    let mut session = office.imap().await?;
    let drafts = session.folder_for(Purpose::Drafts).await?;
    let id = session.append(&drafts, "(\\Draft \\Seen)", &bytes).await?;
    session.keep();
    Output::json(terse(json!({ "id": id, "folder": drafts.name })))
}

pub async fn send(offices: Offices, call: Call, Sending { mail, draft }: Sending) -> Result<Plan> {
    let answers = mail.answers();
    let (office, bytes) = match &draft {
        None => mail.build(&offices).await?,
        Some(_) if !mail.is_empty() => {
            return Err(
                Error::invalid("a draft is sent as it is").hint("give --draft alone, or write a new mail")
            );
        }
        Some(id) => {
            let stored = read::whole(&offices, id).await?;
            if !stored.has("\\Draft") && Purpose::of_name(&stored.folder) != Some(Purpose::Drafts) {
                return Err(Error::invalid("that mail is not a draft").hint("pass it on with --forward"));
            }
            (offices.of(id)?.0, stored.bytes)
        }
    };
    smtp::server(&office)?;
    let reading = move || {
        let mail = Fetched { bytes, ..Fetched::default() };
        Ok::<_, Error>((Outgoing::new(&mail.bytes)?, Letter::new(&mail, &[], call.zone, false)))
    };
    let (outgoing, letter) = tokio::task::spawn_blocking(reading).await??;
    let mut addresses: Vec<_> =
        outgoing.recipients.iter().map(|address| address.to_string().to_lowercase()).collect();
    addresses.sort();
    let (scope, shown) = (addresses.join(", "), outgoing.shown.clone());
    let plan = Plan::new(Effect::Sends, format!("Send mail to {scope}"), shown, async move {
        smtp::send(&office, sender(&office.account)?.address, &outgoing.recipients, &stamped(&outgoing.wire))
            .await?;
        if let Some(witness) = office.witness.get() {
            witness(letter);
        }
        // The mail has gone, so nothing after this may look like a reason to send it again.
        let filing = file(&office, &outgoing, draft, answers);
        let filed = tokio::time::timeout(std::time::Duration::from_secs(60), filing).await;
        let note = filed
            .map_err(Error::from)
            .flatten()
            .err()
            .map(|error| format!("It was sent, but not filed: {error}"));
        Output::json(terse(
            json!({ "sent": true, "to": addresses, "subject": outgoing.shown["subject"], "note": note }),
        ))
    });
    Ok(Plan { scope: Some(scope), ..plan })
}

struct Outgoing {
    recipients: Vec<lettre::Address>,
    shown: Value,
    message_id: Option<String>,
    /// For the recipients, and for the user's own copy, which keeps its Bcc.
    wire: Vec<u8>,
    copy: Vec<u8>,
}

impl Outgoing {
    fn new(bytes: &[u8]) -> Result<Self> {
        let message = parse(bytes);
        // Anyone can deliver a mail, and an agent can move it among the drafts.
        if message.received().is_some() || message.text_body.len().max(message.html_body.len()) > 50 {
            return Err(Error::invalid("that mail was received, or has over 50 texts")
                .hint("pass it on with --forward"));
        }
        let lists =
            [Person::all(message.all_to())?, Person::all(message.all_cc())?, Person::all(message.all_bcc())?];
        let mut recipients: Vec<_> = lists.iter().flatten().map(|person| person.address.clone()).collect();
        recipients.sort();
        recipients.dedup();
        if !(1..=MAX_RECIPIENTS).contains(&recipients.len()) {
            return Err(Error::invalid(format_args!("a mail needs from 1 to {MAX_RECIPIENTS} recipients"))
                .hint("give each with --to, --cc or --bcc"));
        }
        let [to, cc, bcc] = lists.map(|people| people.iter().map(Person::to_string).collect::<Vec<_>>());
        let attachments: Vec<_> = message::attachments(&message)
            .map(|(name, part)| {
                let bytes = contents(&message, part);
                let begins = str::from_utf8(&bytes).ok().map(|text| cut(text, 1000));
                terse(json!({ "name": name, "bytes": bytes.len(), "sha256": fingerprint(&bytes, 64), "begins": begins }))
            })
            .collect();
        let has_html = message.html_bodies().any(|part| matches!(part.body, PartType::Html(_)));
        let texts = Texts::of(&message);
        let (body, plain) = (texts.best(has_html), texts.best(false));
        let shown = terse(json!({
            "reply_to": message::people(message.reply_to()),
            "plain_body": (plain != body).then_some(plain),
            "from": message::people(message.from()).join(", "),
            "to": to, "cc": cc, "bcc": bcc,
            "subject": message::subject(&message),
            "body": body,
            "attachments": attachments,
        }));
        Ok(Self {
            wire: undated(&message, &[HeaderName::Bcc]),
            copy: undated(&message, &[]),
            message_id: message::ancestry(&message).pop(),
            recipients,
            shown,
        })
    }
}

/// Without these headers, and without its date, which `stamped` adds once the user has approved.
fn undated(message: &Message, without: &[HeaderName]) -> Vec<u8> {
    let (mut bytes, mut from) = (Vec::new(), 0);
    for header in message
        .headers()
        .iter()
        .filter(|header| header.name == HeaderName::Date || without.contains(&header.name))
    {
        bytes.extend(&message.raw_message[from..header.offset_field() as usize]);
        from = header.offset_end() as usize;
    }
    bytes.extend(&message.raw_message[from..]);
    bytes
}

fn stamped(bytes: &[u8]) -> Vec<u8> {
    [format!("Date: {}\r\n", chrono::Utc::now().to_rfc2822()).as_bytes(), bytes].concat()
}

/// Keeps a copy, removes the draft, and marks what was answered.
async fn file(
    office: &Arc<Office>,
    sent: &Outgoing,
    draft: Option<String>,
    answers: Option<String>,
) -> Result<()> {
    let Some(server) = &office.account.imap else { return Ok(()) };
    let mut session = office.imap().await?;
    // Google and Microsoft file what their own servers send, though not at once.
    if !session.imap.can("X-GM-EXT-1") && server.host != "outlook.office365.com" {
        let folder = session.folder_for(Purpose::Sent).await?;
        session.open(&folder, false).await?;
        let is_there = match &sent.message_id {
            Some(id) => !session.search(Command::new("HEADER Message-ID").text(id)).await?.is_empty(),
            None => false,
        };
        if !is_there {
            session.append(&folder, "(\\Seen)", &stamped(&sent.copy)).await?;
        }
    }
    if let Some(id) = draft {
        let (_, draft) = session.find(&id, true, "").await?;
        session.remove(draft.uid).await?;
    }
    if let Some(id) = answers.filter(|id| id.starts_with(&office.tag())) {
        let (_, answered) = session.find(&id, true, "").await?;
        session.flag(answered.uid, "\\Answered", true).await?;
    }
    session.keep();
    Ok(())
}
