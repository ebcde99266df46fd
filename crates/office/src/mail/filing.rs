//! Folders, flags, moving and deleting.

use imap_proto::{MailboxDatum, Response, StatusAttribute};
use roost_tools::{Call, Effect, Output, Plan};
use roost_wire::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::folders::Purpose;
use super::imap::Command;
use super::message::people;
use super::mime::parse;
use super::session::HEADERS;
use crate::office::Offices;
use crate::text::terse;
use crate::times;

#[derive(Deserialize, JsonSchema)]
pub struct Folders {
    /// The address of one account
    account: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Mark {
    #[serde(rename = "as")]
    state: State,
    #[schemars(length(min = 1, max = 200))]
    ids: Vec<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum State {
    Read,
    Unread,
    Flagged,
    Unflagged,
}

#[derive(Deserialize, JsonSchema)]
pub struct Move {
    /// A folder's name, or inbox, archive, junk or trash
    to: String,
    #[schemars(length(min = 1, max = 200))]
    ids: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Delete {
    #[schemars(length(min = 1, max = 200))]
    ids: Vec<String>,
}

pub async fn folders(offices: Offices, _: Call, Folders { account }: Folders) -> Result<Output> {
    let mut lines = Vec::new();
    for office in super::readable(&offices, account.as_deref())? {
        let mut session = office.imap().await?;
        for folder in session.folders.clone() {
            let mut line =
                json!({ "account": office.account.address, "name": folder.name, "for": folder.purpose });
            // Counting costs a round trip, and an account can have hundreds of folders.
            if folder.purpose.is_some() {
                let command = Command::new("STATUS").text(&folder.path).words("(MESSAGES UNSEEN)");
                let counting = session.imap.run(command, |response| {
                    let Response::MailboxData(MailboxDatum::Status { status, .. }) = response else { return };
                    for attribute in status {
                        match attribute {
                            StatusAttribute::Messages(count) => line["mails"] = count.into(),
                            StatusAttribute::Unseen(count) => line["unread"] = count.into(),
                            _ => (),
                        }
                    }
                });
                counting.await?;
            }
            lines.push(terse(line));
        }
        session.keep();
    }
    Output::json(lines)
}

pub async fn mark(offices: Offices, _: Call, Mark { state, ids }: Mark) -> Result<Output> {
    let flag = if matches!(state, State::Read | State::Unread) { "\\Seen" } else { "\\Flagged" };
    for id in &ids {
        let (office, _) = offices.of(id)?;
        let mut session = office.imap().await?;
        let (_, mail) = session.find(id, true, "").await?;
        session.flag(mail.uid, flag, matches!(state, State::Read | State::Flagged)).await?;
        session.keep();
    }
    Output::json(json!({ "marked": ids.len() }))
}

pub async fn delete(offices: Offices, call: Call, Delete { ids }: Delete) -> Result<Plan> {
    relocate(offices, call, Move { to: Purpose::Trash.usual_name().to_owned(), ids }).await
}

/// Providers empty junk and trash, so a move to either is a deletion.
pub async fn relocate(offices: Offices, call: Call, Move { to, ids }: Move) -> Result<Plan> {
    let purpose = Purpose::of_name(to.trim());
    let (mut is_deletion, mut mails) = (matches!(purpose, Some(Purpose::Junk | Purpose::Trash)), Vec::new());
    for id in &ids {
        let (office, _) = offices.of(id)?;
        let mut session = office.imap().await?;
        if purpose.is_none() {
            is_deletion |= session.folder(&to)?.is_discarded();
        }
        let (opened, mut mail) = session.find(id, false, HEADERS).await?;
        // The agent is told the title.
        session.screen_subjects(&opened, std::slice::from_mut(&mut mail)).await?;
        session.keep();
        let (message, date) = (parse(&mail.bytes), times::written(mail.arrived, call.zone));
        let from = people(message.from()).join(", ");
        mails.push(
            json!({ "from": from, "subject": mail.shown_subject(&message), "date": date, "in": mail.folder }),
        );
    }
    let title = match &mails[..] {
        [only] => format!("Move the mail {} to {to}", only["subject"]),
        _ => format!("Move {} mails to {to}", mails.len()),
    };
    let shown = json!({ "mails": mails, "to": to });
    Ok(Plan::new(if is_deletion { Effect::Deletes } else { Effect::Changes }, title, shown, async move {
        for id in &ids {
            let (office, _) = offices.of(id)?;
            let mut session = office.imap().await?;
            let target = match (session.folder(&to), purpose) {
                (Err(_), Some(purpose)) => session.folder_for(purpose).await?,
                (found, _) => found?,
            };
            let (opened, mail) = session.find(id, true, "").await?;
            // At Gmail, to leave the folder of all mail is only to gain a label.
            if opened.folder.purpose == Some(Purpose::All) && session.imap.can("X-GM-EXT-1") {
                let unlabel = format!("UID STORE {} -X-GM-LABELS (\\Inbox)", mail.uid);
                session.imap.run(Command::new(unlabel), |_| ()).await?;
            }
            if opened.folder.path != target.path {
                let verb = if session.imap.can("MOVE") { "MOVE" } else { "COPY" };
                session
                    .imap
                    .run(Command::new(format!("UID {verb} {}", mail.uid)).text(&target.path), |_| ())
                    .await?;
                if verb == "COPY" {
                    session.remove(mail.uid).await?;
                }
            }
            session.keep();
        }
        Output::json(json!({ "moved": ids.len(), "to": to }))
    }))
}
