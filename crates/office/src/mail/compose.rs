//! Writing a mail: a new one, a reply or a forward.

use std::sync::Arc;

use mail_builder::MessageBuilder;
use mail_builder::headers::address::Address;
use mail_parser::Message;
use roost_tools::File;
use roost_wire::text::one_line;
use roost_wire::{Context, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;

use super::message::{self, OURS, Texts};
use super::mime::{self, parse};
use super::{read, withheld};
use crate::office::Offices;
use crate::{Account, Office};

/// With base64, this comes to the 35 MB that the most generous providers take.
const MAX_ATTACHED: usize = 25 << 20;
const MAX_BODY: usize = 200_000;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Compose {
    /// An address, or `Name <address>`
    to: Vec<String>,
    cc: Vec<String>,
    bcc: Vec<String>,
    subject: Option<String>,
    /// Plain text
    body: Option<String>,
    attach: Vec<File>,
    /// The id of a mail to answer. Its sender and subject are the defaults
    reply: Option<String>,
    /// Answer its other recipients too
    reply_all: bool,
    /// The id of a mail to pass on, with its attachments
    forward: Option<String>,
    /// The address to send from
    account: Option<String>,
}

#[derive(Clone, PartialEq)]
pub struct Person {
    pub name: Option<String>,
    pub address: lettre::Address,
}

impl Person {
    fn new(name: Option<&str>, address: &str) -> Result<Self> {
        let bare = address.trim().trim_start_matches("mailto:");
        let is_sound = |_: &lettre::Address| {
            !bare.contains(|letter: char| letter.is_control() || "<> ".contains(letter))
        };
        let parsed = bare.parse().ok().filter(is_sound).ok_or_else(|| {
            Error::invalid(format_args!("{address:?} is not a mail address")).hint(
                "write name@example.com or Name <name@example.com>. `tools contacts search` finds addresses",
            )
        })?;
        let name = name.map(|name| one_line(name, 200)).filter(|name| !name.is_empty());
        Ok(Self { name, address: parsed })
    }

    pub fn all<'a>(headers: impl IntoIterator<Item = &'a mail_parser::Address<'a>>) -> Result<Vec<Self>> {
        let people = headers.into_iter().flat_map(|header| header.iter());
        people
            .map(|person| Self::new(person.name(), person.address().or(person.name()).unwrap_or_default()))
            .collect()
    }

    /// Each text may hold several, as people paste them.
    pub fn typed(texts: &[String]) -> Result<Vec<Self>> {
        let mut people = Vec::new();
        for text in texts.iter().filter(|text| !text.trim().is_empty()) {
            let listed = text.replace([';', '\r', '\n'], ",").replace("mailto:", "");
            let header = format!("To: {listed}\r\n\r\n");
            let found = Self::all(parse(header.as_bytes()).to())?;
            people.extend(if found.is_empty() { vec![Self::new(None, text)?] } else { found });
        }
        Ok(people)
    }

    pub fn is(&self, address: &str) -> bool {
        address.eq_ignore_ascii_case(self.address.as_ref())
    }

    fn header(&self) -> Address<'static> {
        Address::new_address(self.name.clone(), self.address.to_string())
    }
}

impl std::fmt::Display for Person {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The address comes first, since a name can be made to look like one.
        write!(f, "{}", self.address)?;
        self.name.iter().try_for_each(|name| write!(f, " ({name})"))
    }
}

pub fn sender(account: &Account) -> Result<Person> {
    Person::new(account.name.as_deref(), &account.address)
}

impl Compose {
    pub fn is_empty(&self) -> bool {
        [&self.to, &self.cc, &self.bcc].iter().all(|people| people.is_empty())
            && [&self.subject, &self.body, &self.reply, &self.forward].iter().all(|text| text.is_none())
            && self.attach.is_empty()
    }

    pub fn answers(&self) -> Option<String> {
        self.reply.clone()
    }

    /// The account, and the mail as a draft holds it: with its Bcc.
    pub async fn build(self, offices: &Offices) -> Result<(Arc<Office>, Vec<u8>)> {
        if self.reply.is_some() && self.forward.is_some() || self.reply_all && self.reply.is_none() {
            return Err(Error::invalid("give --reply ID, with or without --reply-all, or else --forward ID"));
        }
        let id = self.reply.as_ref().or(self.forward.as_ref());
        let office = match (id, &self.account) {
            (Some(id), None) => offices.of(id)?.0,
            (_, account) => {
                let named = offices.named(account.as_deref())?;
                named.iter().find(|office| office.account.smtp.is_some()).unwrap_or(&named[0]).clone()
            }
        };
        let original = match id {
            Some(id) => Some(read::whole(offices, id).await?),
            None => None,
        };
        let from = sender(&office.account)?;
        let writing = move || self.write(&from, original.as_ref().map(|mail| parse(&mail.bytes)).as_ref());
        Ok((office, tokio::task::spawn_blocking(writing).await??))
    }

    fn write(self, from: &Person, original: Option<&Message>) -> Result<Vec<u8>> {
        let (mut to, mut cc, bcc) =
            (Person::typed(&self.to)?, Person::typed(&self.cc)?, Person::typed(&self.bcc)?);
        let (mut subject, mut body) = (self.subject, self.body.unwrap_or_default());
        let mut files: Vec<_> = self
            .attach
            .into_iter()
            .map(|file| (media_type(&file.name).to_owned(), file.name, file.bytes.to_vec()))
            .collect();
        let id = format!("{OURS}{}@{}", uuid::Uuid::new_v4().simple(), from.address.domain());
        let mut mail = MessageBuilder::new().from(from.header()).message_id(id);

        if let Some(original) = original {
            let texts = Texts::of(original);
            let screen = withheld::screen(original, &texts);
            let (old, prefix) = (
                screen.withhold(&message::subject(original)),
                if self.reply.is_some() { "Re:" } else { "Fwd:" },
            );
            let has_prefix = old.to_lowercase().starts_with(&prefix.to_lowercase());
            subject = subject.or(Some(if has_prefix { old.clone() } else { format!("{prefix} {old}") }));
            if self.reply.is_some() {
                address_reply(original, from, self.reply_all, &mut to, &mut cc)
                    .context("cannot answer that mail")?;
                let ids = message::ancestry(original);
                if let Some(last) = ids.last() {
                    mail = mail.in_reply_to(last.clone()).references(ids);
                }
            } else if screen.is_guarded
                || original.attachments().any(|part| withheld::is_withheld(original, &screen, part))
            {
                return Err(withheld::refusal("that mail"));
            } else {
                let [sender, recipients] =
                    [original.from(), original.to()].map(|who| message::people(who).join(", "));
                let date = original.date().map(|date| date.to_rfc822()).unwrap_or_default();
                let text = screen.withhold(texts.best(false));
                body += &format!(
                    "\n\n----- Forwarded mail -----\nFrom: {sender}\nDate: {date}\nSubject: {old}\nTo: {recipients}\n\n{text}"
                );
                let attached = message::attachments(original);
                files.extend(
                    attached
                        .map(|(name, part)| (mime::media_type(part), name, mime::contents(original, part))),
                );
            }
        }
        if body.len() > MAX_BODY
            || files.len() > 100
            || files.iter().map(|file| file.2.len()).sum::<usize>() > MAX_ATTACHED
        {
            return Err(Error::invalid(
                "a mail takes 200 kB of text, and 100 attachments of 25 MiB together",
            ))
            .hint("attach a long text as a file, and send a link to a large file");
        }
        for (name, people) in
            [("To", to), ("Cc", cc), ("Bcc", bcc)].into_iter().filter(|(_, all)| !all.is_empty())
        {
            mail = mail.header(name, Address::new_list(people.iter().map(Person::header).collect()));
        }
        for (kind, name, bytes) in files {
            // A mail within a mail may not be encoded, and other files must be, to arrive unchanged.
            let kind =
                if kind.starts_with("message/") { "application/octet-stream".to_owned() } else { kind };
            mail = mail.attachment(kind, one_line(&name, 200), bytes);
        }
        let subject = one_line(&subject.unwrap_or_default(), 900);
        Ok(mail.subject(subject).text_body(body.replace("\r\n", "\n").replace('\r', "\n")).write_to_vec()?)
    }
}

fn address_reply(
    original: &Message,
    from: &Person,
    all: bool,
    to: &mut Vec<Person>,
    cc: &mut Vec<Person>,
) -> Result<()> {
    if to.is_empty() {
        let is_own = original.from().is_some_and(|sender| sender.contains(from.address.as_ref()));
        *to = Person::all(if is_own { original.to() } else { original.reply_to().or(original.from()) })?;
    }
    if all {
        for other in Person::all(original.all_to().chain(original.all_cc()))? {
            if !to.iter().chain(&*cc).chain([from]).any(|known| known.is(other.address.as_ref())) {
                cc.push(other);
            }
        }
    }
    Ok(())
}

/// Enough for a reader to show the commonest files in place. Any other is opened by its name.
fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "pdf" => "application/pdf",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "wav" => "audio/wav",
        "ics" => "text/calendar",
        _ => "application/octet-stream",
    }
}
