//! What the tools ask of an IMAP connection, which is kept for the next call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use imap_proto::rfc4315::UidSetMember;
use imap_proto::{AttributeValue, MailboxDatum, Response, ResponseCode};
use parking_lot::Mutex;
use roost_wire::{Context, Error, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::folders::{Folder, Purpose};
use super::imap::{Command, Imap, MAX_MAIL};
use super::withheld::Remains;
use crate::Office;
use crate::office::{certain, unknown};

pub struct Pool {
    spare: Mutex<Option<(Imap, Instant)>>,
    /// Gmail allows 15 connections, the user's own devices among them.
    turns: Semaphore,
}

impl Default for Pool {
    fn default() -> Self {
        Self { spare: Mutex::default(), turns: Semaphore::new(4) }
    }
}

pub struct Session<'a> {
    pub imap: Imap,
    pub folders: Vec<Folder>,
    pub office: &'a Office,
    _turn: Option<SemaphorePermit<'a>>,
}

/// The folder that commands apply to.
#[derive(Clone)]
pub struct Opened {
    pub folder: Folder,
    pub count: u32,
    pub validity: u32,
    pub next_uid: u32,
    /// How the ids of its mails begin.
    prefix: String,
}

#[derive(Default)]
pub struct Fetched {
    pub id: String,
    pub folder: String,
    pub uid: u32,
    pub flags: Vec<String>,
    pub arrived: DateTime<Utc>,
    pub size: usize,
    pub gmail_thread: Option<u64>,
    /// As much as was asked for.
    pub bytes: Vec<u8>,
    /// Once it has been screened, if anything is withheld.
    pub remains: Option<Arc<Remains>>,
}

impl Fetched {
    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|set| set.eq_ignore_ascii_case(flag))
    }
}

pub const HEADERS: &str = "BODY.PEEK[HEADER.FIELDS (FROM TO SUBJECT MESSAGE-ID CONTENT-TYPE)]";
/// The text of a mail comes before its attachments.
pub const BEGINNING: &str = "BODY.PEEK[]<0.262144>";

impl Office {
    /// The list of folders is also the proof that a kept connection still works.
    pub(crate) async fn imap(&self) -> Result<Session<'_>> {
        let turn = self.sessions.turns.acquire().await?;
        let spare = self.sessions.spare.lock().take();
        if let Some((mut imap, _)) = spare.filter(|(_, since)| since.elapsed() < Duration::from_secs(240))
            && let Ok(Ok(folders)) = tokio::time::timeout(Duration::from_secs(5), list(&mut imap)).await
        {
            return Ok(Session { imap, folders, office: self, _turn: Some(turn) });
        }
        Ok(Session { _turn: Some(turn), ..Session::new(self).await? })
    }
}

async fn list(imap: &mut Imap) -> Result<Vec<Folder>> {
    let mut folders = Vec::new();
    imap.run(Command::new("LIST \"\" \"*\""), |response| {
        if let Response::MailboxData(MailboxDatum::List(listed)) = response {
            folders.extend(Folder::listed(&listed));
        }
    })
    .await?;
    folders.sort_by_key(|folder| (folder.purpose != Some(Purpose::Inbox), !folder.is_marked));
    Ok(folders)
}

impl<'a> Session<'a> {
    pub async fn new(office: &'a Office) -> Result<Self> {
        let mut imap = Imap::connect(office).await.map_err(certain)?;
        Ok(Self { folders: list(&mut imap).await?, imap, office, _turn: None })
    }

    /// Keeps the connection for the next call. One that is dropped instead is closed.
    pub fn keep(self) {
        if !self.imap.is_broken {
            *self.office.sessions.spare.lock() = Some((self.imap, Instant::now()));
        }
    }

    pub fn with_purpose(&self, purpose: Purpose) -> Option<Folder> {
        self.folders.iter().find(|folder| folder.purpose == Some(purpose)).cloned()
    }

    /// By its name, or by what it is for.
    pub fn folder(&self, name: &str) -> Result<Folder> {
        let exact = self.folders.iter().find(|folder| folder.name == name);
        let named = exact.or_else(|| self.folders.iter().find(|folder| folder.is_called(name))).cloned();
        let purpose = Purpose::of_name(name.trim());
        named
            .or_else(|| self.with_purpose(purpose?))
            .or_else(|| self.with_purpose(Purpose::All).filter(|_| purpose == Some(Purpose::Archive)))
            .ok_or_else(|| Error::not_found(format_args!("there is no folder {name:?}")))
            .hint("`tools mail folders` lists them")
    }

    pub async fn folder_for(&mut self, purpose: Purpose) -> Result<Folder> {
        if self.folder(purpose.usual_name()).is_err() {
            self.imap.run(Command::new("CREATE").text(purpose.usual_name()), |_| ()).await?;
            self.folders = list(&mut self.imap).await?;
        }
        self.with_purpose(purpose).map_or_else(|| self.folder(purpose.usual_name()), Ok)
    }

    /// The folders that between them hold all mail that was not thrown away.
    pub fn everywhere(&self) -> Vec<Folder> {
        match self.with_purpose(Purpose::All) {
            Some(all) => vec![all],
            None => self.folders.iter().filter(|folder| !folder.is_discarded()).cloned().collect(),
        }
    }

    pub async fn open(&mut self, folder: &Folder, to_change: bool) -> Result<Opened> {
        let (mut count, mut validity, mut next_uid) = (0, 0, 0);
        let command = Command::new(if to_change { "SELECT" } else { "EXAMINE" }).text(&folder.path);
        let opening = self.imap.run(command, |response| match response {
            Response::MailboxData(MailboxDatum::Exists(exists)) => count = exists,
            Response::Data { outcome, .. } => match outcome.code {
                Some(ResponseCode::UidValidity(number)) => validity = number,
                Some(ResponseCode::UidNext(number)) => next_uid = number,
                _ => (),
            },
            _ => (),
        });
        opening.await.context(format_args!("cannot open the folder {}", folder.name))?;
        let prefix = self.office.tag() + &folder.tag(validity);
        Ok(Opened { folder: folder.clone(), count, validity, next_uid, prefix })
    }

    /// Opens the folder of the mail with this id, and fetches `parts` of it.
    pub async fn find(&mut self, id: &str, to_change: bool, parts: &str) -> Result<(Opened, Fetched)> {
        let (prefix, uid) = id.trim().split_once('-').ok_or_else(|| unknown(id))?;
        let is_its = |folder: &&Folder| prefix.get(4..11) == folder.tag(0).get(..7);
        let folder = self.folders.iter().find(is_its).cloned().ok_or_else(|| unknown(id))?;
        let opened = self.open(&folder, to_change).await?;
        let uid =
            uid.parse().ok().filter(|uid| *uid > 0 && opened.prefix == prefix).ok_or_else(|| unknown(id))?;
        let fetched = self.fetch(&opened, &[uid], parts).await?.pop().ok_or_else(|| unknown(id))?;
        Ok((opened, fetched))
    }

    pub async fn whole(&mut self, id: &str) -> Result<Fetched> {
        let (_, fetched) = self.find(id, false, &format!("BODY.PEEK[]<0.{MAX_MAIL}>")).await?;
        if fetched.bytes.len() >= MAX_MAIL {
            return Err(Error::invalid(format_args!("the mail is over {} MiB long", MAX_MAIL >> 20)))
                .hint("`tools mail thread` shows its text");
        }
        Ok(fetched)
    }

    /// In ascending order.
    pub async fn search(&mut self, keys: Command) -> Result<Vec<u32>> {
        let command = Command::new(if keys.is_ascii() { "UID SEARCH" } else { "UID SEARCH CHARSET UTF-8" });
        let mut uids = Vec::new();
        let searching = self.imap.run(command.and(&keys).words("UNDELETED"), |response| {
            if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                uids.extend(found);
            }
        });
        let searched = searching.await.context("cannot search");
        if keys.is_ascii() {
            searched?
        } else {
            searched.hint("some servers, such as Outlook's, take only words without accents")?
        }
        uids.sort_unstable();
        Ok(uids)
    }

    /// Oldest first. Mail that has gone meanwhile is left out.
    pub async fn fetch(&mut self, opened: &Opened, uids: &[u32], parts: &str) -> Result<Vec<Fetched>> {
        let mut all = Vec::new();
        // Servers limit a command to about 8,000 bytes.
        for some in uids.chunks(500) {
            let set = some.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
            let items = format!("UID FLAGS INTERNALDATE RFC822.SIZE {parts}");
            let command = Command::new(format!("UID FETCH {set} ({})", items.trim()));
            let fetching = self.imap.run(command, |response| {
                if let Response::Fetch(_, attributes) = response {
                    all.extend(opened.fetched(attributes).filter(|mail| some.contains(&mail.uid)));
                }
            });
            fetching.await.context("cannot fetch mail")?;
        }
        all.sort_by_key(|mail| (mail.arrived, mail.uid));
        Ok(all)
    }

    /// Returns the new mail's id, if the server tells its number.
    pub async fn append(&mut self, folder: &Folder, flags: &str, bytes: &[u8]) -> Result<Option<String>> {
        let (tag, mut id) = (self.office.tag(), None);
        let command = Command::new("APPEND").text(&folder.path).words(flags).literal(bytes);
        let appending = self.imap.run(command, |response| {
            if let Response::Done { outcome, .. } = response
                && let Some(ResponseCode::AppendUid(validity, uids)) = outcome.code
                && let [UidSetMember::Uid(uid)] = uids[..]
            {
                id = Some(format!("{tag}{}-{uid}", folder.tag(validity)));
            }
        });
        appending.await.context(format_args!("cannot save the mail in {}", folder.name))?;
        Ok(id)
    }

    pub async fn flag(&mut self, uid: u32, flag: &str, is_set: bool) -> Result<()> {
        let sign = if is_set { '+' } else { '-' };
        self.imap.run(Command::new(format!("UID STORE {uid} {sign}FLAGS.SILENT ({flag})")), |_| ()).await
    }

    /// A plain EXPUNGE would also take whatever else the user has marked, so without UIDPLUS it is only marked.
    pub async fn remove(&mut self, uid: u32) -> Result<()> {
        self.flag(uid, "\\Deleted", true).await?;
        if self.imap.can("UIDPLUS") {
            self.imap.run(Command::new(format!("UID EXPUNGE {uid}")), |_| ()).await?;
        }
        Ok(())
    }
}

impl Opened {
    pub fn id_of(&self, uid: u32) -> String {
        format!("{}-{uid}", self.prefix)
    }

    /// A server also tells, unasked, of changed flags. Those responses have no date.
    fn fetched(&self, attributes: Vec<AttributeValue>) -> Option<Fetched> {
        let (mut mail, mut date) = (Fetched { folder: self.folder.name.clone(), ..Fetched::default() }, None);
        for attribute in attributes {
            match attribute {
                AttributeValue::Uid(uid) => mail.uid = uid,
                AttributeValue::Flags(flags) => mail.flags = flags.into_iter().map(Into::into).collect(),
                AttributeValue::InternalDate(text) => date = Some(text),
                AttributeValue::Rfc822Size(size) => mail.size = size as usize,
                AttributeValue::GmailThrId(thread) => mail.gmail_thread = Some(thread),
                AttributeValue::BodySection { data: Some(data), .. } => mail.bytes = data.into_owned(),
                _ => (),
            }
        }
        let arrived =
            DateTime::parse_from_str(date?.trim(), "%d-%b-%Y %H:%M:%S %z").unwrap_or_default().to_utc();
        Some(Fetched { id: self.id_of(mail.uid), arrived, ..mail })
    }
}
