//! Keeps one-time codes, and links that reset a password or sign in, from agents. `roost_vault` says
//! what those are. Each way by which a mail's words reach an agent comes through here.

use std::collections::HashMap;
use std::sync::Arc;

use mail_parser::{Message, MessagePart, MimeHeaders, PartType};
use parking_lot::Mutex;
use roost_vault::Screen;
use roost_wire::text::cut;
use roost_wire::{Error, Kind, Result};

use super::message::{self, Texts};
use super::mime::{contents, media_type, parse};
use super::session::{BEGINNING, Fetched, Opened, Session};
use crate::text::folded;

pub const NOTE: &str = "Codes and links that sign in or reset a password are withheld from agents. \
    `tools vault fill --code REF` types a mailed code into its site.";
/// Of mails within mails. What lies deeper is withheld unread.
const MAX_DEPTH: usize = 3;
const MAX_REMEMBERED: usize = 32 << 20;
/// How many mails are fetched at a time to be screened.
pub const BATCH: usize = 20;

pub fn refusal(what: &str) -> Error {
    Error::new(Kind::Forbidden, format_args!("{what} holds a one-time code, or a link that signs in"))
        .hint(NOTE)
}

pub fn screen(message: &Message, texts: &Texts) -> Screen {
    Screen::of(&message::subject(message), &texts.all())
}

/// A guarded mail may carry its code as a picture, so all of its attachments count.
pub fn is_withheld(message: &Message, screen: &Screen, part: &MessagePart) -> bool {
    screen.is_guarded || holds_any(message, part, 0)
}

fn holds_any(message: &Message, part: &MessagePart, depth: usize) -> bool {
    let is_mail = media_type(part).to_lowercase().starts_with("message/")
        || part.attachment_name().is_some_and(|name| name.to_lowercase().ends_with(".eml"));
    match &part.body {
        _ if is_mail => {
            depth == MAX_DEPTH || {
                let bytes = contents(message, part);
                let inner = parse(&bytes);
                source_holds_any(&inner, &screen(&inner, &Texts::of(&inner)), depth + 1)
            }
        }
        PartType::Text(text) => Screen::of("", &[text]).withholds,
        PartType::Html(html) => Screen::of("", &[&message::markdown(html)]).withholds,
        _ => false,
    }
}

/// Its source has more than is shown: attachments, and links that are only a picture.
pub fn source_holds_any(message: &Message, screen: &Screen, depth: usize) -> bool {
    let has_link = |part: &MessagePart| matches!(&part.body, PartType::Html(html) if Screen::has_link(html));
    screen.withholds
        || message.parts.iter().any(has_link)
        || message.attachments().any(|part| holds_any(message, part, depth))
}

/// What is left for a list to show, and for a search to find, of a mail from which something is withheld.
pub struct Remains {
    pub subject: String,
    text: String,
}

fn searchable(text: &str) -> String {
    folded(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Remains {
    fn of(mail: &Fetched) -> Option<Arc<Self>> {
        let message = parse(&mail.bytes);
        let texts = Texts::of(&message);
        let screen = screen(&message, &texts);
        source_holds_any(&message, &screen, 0).then(|| {
            let subject = screen.withhold(&message::subject(&message));
            let people = [message.from(), message.to(), message.cc()].into_iter().flat_map(message::people);
            let names = message::attachments(&message).map(|(name, _)| name);
            let bodies = texts.all().into_iter().map(|text| cut(&screen.withhold(text), message::MAX_TEXT));
            let all: Vec<_> = people.chain(names).chain([subject.clone()]).chain(bodies).collect();
            Arc::new(Self { subject, text: searchable(&all.join(" ")) })
        })
    }

    pub fn has(&self, words: &str, in_subject: bool) -> bool {
        let words = searchable(words);
        if in_subject { searchable(&self.subject).contains(&words) } else { self.text.contains(&words) }
    }
}

/// By the mail's id, with the bytes that they take in all.
#[derive(Default)]
pub struct Screened(Mutex<(HashMap<String, Verdict>, usize)>);

type Verdict = Option<Arc<Remains>>;

impl Screened {
    pub fn remains(&self, id: &str) -> Verdict {
        self.0.lock().0.get(id)?.clone()
    }

    fn remember(&self, id: String, remains: Verdict) {
        let (all, size) = &mut *self.0.lock();
        *size += 100 + remains.as_ref().map_or(0, |remains| remains.text.len());
        if *size > MAX_REMEMBERED {
            (*all, *size) = Default::default();
        }
        all.insert(id, remains);
    }
}

impl Fetched {
    /// It has been through [`Session::screen_subjects`].
    pub fn shown_subject(&self, message: &Message) -> String {
        self.remains.as_ref().map_or_else(|| message::subject(message), |remains| remains.subject.clone())
    }
}

impl Session<'_> {
    /// Gives each its `remains`.
    pub async fn screen(&mut self, opened: &Opened, mut mails: Vec<&mut Fetched>) -> Result<()> {
        let screened = &self.office.screened;
        for batch in mails.chunks_mut(BATCH) {
            let known =
                |mail: &&mut Fetched| Some((mail.id.clone(), screened.0.lock().0.get(&mail.id)?.clone()));
            let mut found: HashMap<_, _> = batch.iter().filter_map(known).collect();
            let new: Vec<_> =
                batch.iter().filter(|mail| !found.contains_key(&mail.id)).map(|mail| mail.uid).collect();
            let fetched = self.fetch(opened, &new, BEGINNING).await?;
            let screening =
                move || fetched.iter().map(|mail| (mail.id.clone(), Remains::of(mail))).collect::<Vec<_>>();
            for (id, remains) in tokio::task::spawn_blocking(screening).await? {
                screened.remember(id.clone(), remains.clone());
                found.insert(id, remains);
            }
            // Nothing is shown of one that has gone meanwhile.
            let gone = || Some(Arc::new(Remains { subject: String::new(), text: String::new() }));
            batch.iter_mut().for_each(|mail| mail.remains = found.remove(&mail.id).unwrap_or_else(gone));
        }
        Ok(())
    }

    /// Only a mail's text tells whether the number in its subject is a code.
    pub async fn screen_subjects(&mut self, opened: &Opened, mails: &mut [Fetched]) -> Result<()> {
        let guarded = Screen { is_guarded: true, ..Screen::default() };
        let is_doubtful = |mail: &&mut Fetched| {
            let subject = message::subject(&parse(&mail.bytes));
            guarded.withhold(&subject) != subject
        };
        self.screen(opened, mails.iter_mut().filter(is_doubtful).collect()).await
    }
}
