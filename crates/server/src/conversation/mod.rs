//! Conversations: a stored log, and one task at a time that turns its messages into turns.
//!
//! Start reading at `turn`. `progress` says why a restart loses and repeats nothing.

mod agents;
mod attachments;
mod dialect;
mod finish;
mod follow;
mod lines;
mod open;
mod prepare;
mod progress;
mod turn;
mod workspace;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use roost_api::access::Notification;
use roost_api::computer::Computer;
use roost_api::conversation::{Body, Conversation, Harness, NewDecision, NewMessage, OpenConversation};
use roost_api::node::{Action, Request};
use roost_wire::{Error, Result};
use tokio::sync::{OnceCell, broadcast, watch};

pub use self::agents::HOME;
pub use self::attachments::{MAX_ATTACHED, MAX_ATTACHMENT, media_type, path_of};
pub use self::dialect::{clip, one_line};
pub use self::finish::{Finished, MAX_OUTPUT};
pub use self::open::blank;
use self::progress::Progress;
pub use self::workspace::Workspace;
use crate::db::User;
use crate::{App, Boxed};

const MAX_MESSAGE: usize = 1 << 20;
const MAX_UNANSWERED: i64 = 1000;

/// What exists of a conversation only while someone is working on it or watching it.
#[derive(Default)]
pub struct Live {
    pub appended: watch::Sender<()>,
    pub working: tokio::sync::Mutex<()>,
}

#[derive(Clone)]
pub enum Change {
    Updated { id: String },
    Removed { user: User, id: String },
}

pub struct Conversations {
    live: Mutex<HashMap<String, Weak<Live>>>,
    pub changes: broadcast::Sender<Change>,
    harnesses: OnceCell<Vec<Harness>>,
}

impl Default for Conversations {
    fn default() -> Self {
        Self { live: Mutex::default(), changes: broadcast::Sender::new(4096), harnesses: OnceCell::new() }
    }
}

impl Conversations {
    pub fn live(&self, id: &str) -> Arc<Live> {
        let mut all = self.live.lock();
        all.get(id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let live = Arc::default();
            all.retain(|_, other| other.strong_count() > 0);
            all.insert(id.to_owned(), Arc::downgrade(&live));
            live
        })
    }
}

fn check_message(NewMessage { id, text, attachments, .. }: &NewMessage) -> Result<()> {
    if (text.trim().is_empty() && attachments.is_empty()) || text.len() > MAX_MESSAGE {
        let length = text.trim().len();
        return Err(Error::invalid(format_args!(
            "a message has 1 byte to 1 MiB of text, and this one has {length}"
        ))
        .hint("put long material in a file, and attach that"));
    }
    if id.is_empty() || id.len() > 200 {
        return Err(Error::invalid("a message's id has 1 to 200 bytes"));
    }
    if attachments.len() > MAX_ATTACHED {
        return Err(Error::invalid(format_args!("a message may have {MAX_ATTACHED} attachments")));
    }
    Ok(())
}

impl App {
    /// Returns the message's place in the log, once it is stored.
    pub async fn post(
        self: &Arc<Self>,
        user: &User,
        conversation: Conversation,
        message: NewMessage,
    ) -> Result<i64> {
        check_message(&message)?;
        let NewMessage { id, text, attachments, approve_all } = message;
        let once = format!("message {id}");
        if let Some(seq) = self.db.find_once(&conversation.id, &once).await? {
            return Ok(seq);
        }
        if self.db.count_unanswered(&conversation.id).await? >= MAX_UNANSWERED {
            return Err(Error::conflict(format_args!(
                "{MAX_UNANSWERED} messages already wait for their turn"
            ))
            .hint("send it again once some are answered"));
        }
        let attachments = self.db.attachments(&conversation.id, &attachments).await?;
        match conversation.computer.clone() {
            _ if conversation.is_assistants() => self.hear_user(user, &conversation, &text).await?,
            // The computer wakes while the message goes to the disk.
            Some(id) => {
                let (app, wake) = (Arc::clone(self), Request::Act { id, action: Action::Wake });
                tokio::spawn(async move { app.node.call::<Computer>(&wake).await });
            }
            None => {
                let again = OpenConversation { name: conversation.id.clone(), ..OpenConversation::default() };
                self.open_conversation(user, again).await?;
            }
        }
        let _storing = self.watch.message(&conversation.id, &id);
        let message = Body::Message { id, source: None, text, attachments, approve_all };
        let seq = self.append(&conversation.id, Some(&once), &message).await?;
        self.advance(conversation.id);
        Ok(seq)
    }

    /// The first decision on an approval stands. Returns its place in the log.
    pub async fn decide(&self, conversation: &str, approval: i64, decision: NewDecision) -> Result<i64> {
        let (NewDecision { allow, answers }, once) = (decision, format!("decision {approval}"));
        if answers.iter().flatten().map(|answer| answer.len() + 1).sum::<usize>() + answers.len() > 64 << 10 {
            return Err(Error::invalid("answers may take 64 KiB together"));
        }
        if let Some(seq) = self.db.find_once(conversation, &once).await? {
            return Ok(seq);
        }
        if self.db.conversation_with_id(conversation).await?.1.is_assistants()
            || !Progress::parse(&self.db.standing(conversation).await?.1)?.awaits(approval)
        {
            return Err(Error::conflict("that request has lapsed, or never was one"));
        }
        self.append(conversation, Some(&once), &Body::Decision { approval, allow, answers }).await
    }

    /// Stops a message's turn, or else the running one. With none left to stop, nothing is stored.
    /// Unless it only takes back a message that waits, this also stops the assistant's other work.
    pub async fn stop_turn(
        self: &Arc<Self>,
        conversation: &Conversation,
        message: Option<i64>,
    ) -> Result<i64> {
        let (id, answered) = (&conversation.id, self.db.standing(&conversation.id).await?.0);
        let after = message.map_or(answered, |message| message.saturating_sub(1).max(answered));
        let running = self.db.next_message(id, answered).await?.map(|entry| entry.seq);
        let seq = match self.db.next_message(id, after).await?.map(|entry| entry.seq) {
            Some(next) if message.is_none_or(|message| message == next) => {
                self.append(id, Some(&format!("stop {next}")), &Body::Stop { message: next }).await?
            }
            _ => conversation.last_seq,
        };
        if conversation.is_assistants()
            && running.zip(message).is_none_or(|(running, named)| running == named)
        {
            self.stop_helpers(conversation).await?;
        }
        Ok(seq)
    }

    pub fn append<'a>(
        &'a self,
        conversation: &'a str,
        once: Option<&'a str>,
        body: &'a Body,
    ) -> Boxed<'a, i64> {
        Box::pin(async move {
            self.db.append(conversation, once, body).await.inspect(|_| self.changed(conversation))
        })
    }

    /// Called once more model use has been stored for the conversation.
    pub fn on_spent(&self, conversation: &str) {
        self.changed(conversation);
    }

    pub fn changed(&self, id: &str) {
        self.conversations.live(id).appended.send_replace(());
        let _ = self.conversations.changes.send(Change::Updated { id: id.to_owned() });
    }

    pub fn tell(self: &Arc<Self>, user: &User, conversation: &Conversation, body: String) {
        let (title, tag) = (conversation.name.clone(), conversation.id.clone());
        self.notify(user, Notification { title, body, url: format!("/#/c/{tag}"), tag });
    }

    /// Runs a turn for each message that has none, in the background.
    pub fn advance(self: &Arc<Self>, id: String) {
        let app = Arc::clone(self);
        tokio::spawn(async move {
            let live = app.conversations.live(&id);
            let _working = live.working.lock().await;
            loop {
                match turn::run_next(&app, &id, &live).await {
                    Ok(true) => {}
                    Ok(false) => return,
                    // The turn stays open, and the next start takes it up.
                    Err(error) => return tracing::warn!("conversation {id}: {error}"),
                }
            }
        });
    }
}
