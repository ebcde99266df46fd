//! Conversations: a stored log, and one task at a time that turns its messages into turns.

mod claude;
mod lines;
mod progress;
mod turn;

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use roost_api::computer::NewComputer;
use roost_api::conversation::{Body, Conversation, NewMessage, OpenConversation};
use roost_wire::{Error, Kind, Result};
use tokio::sync::watch;

use self::progress::Progress;
use crate::App;
use crate::db::User;

const MAX_MESSAGE: usize = 1 << 20;
const AGENTS: [&str; 1] = ["claude"];

/// What exists of a conversation only while someone is working on it or watching it.
#[derive(Default)]
pub struct Live {
    pub appended: watch::Sender<()>,
    working: tokio::sync::Mutex<()>,
}

#[derive(Default)]
pub struct Conversations {
    live: Mutex<HashMap<String, Weak<Live>>>,
    opening: tokio::sync::Mutex<()>,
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

impl App {
    /// Returns the conversation, and whether it is new.
    pub async fn open_conversation(
        &self,
        user: &User,
        open: OpenConversation,
    ) -> Result<(Conversation, bool)> {
        let OpenConversation { name, agent, computer } = open;
        if name.trim().is_empty() || name.len() > 200 || name.contains(char::is_control) {
            return Err(Error::invalid("a conversation's name is one line of 1 to 200 bytes"));
        }
        let agent = agent.unwrap_or_else(|| AGENTS[0].to_owned());
        if !AGENTS.contains(&&*agent) {
            return Err(Error::invalid(format_args!("this roost has no agent {agent:?}"))
                .hint(format_args!("it has: {}", AGENTS.join(", "))));
        }
        self.model_for(claude::API).await?;
        let wanted = match computer {
            Some(computer) => Some(self.db.computer(user, &computer).await?.id),
            None => None,
        };
        let _opening = self.conversations.opening.lock().await;
        let known = self.db.conversation(user, &name).await?;
        if let Some(known) = known.clone().filter(|known| known.computer.is_some()) {
            if wanted.is_some() && wanted != known.computer {
                return Err(Error::conflict(format_args!(
                    "the conversation {name:?} is on another computer"
                ))
                .hint("leave out `--computer`, or choose another `--name`"));
            }
            return Ok((known, false));
        }
        let computer =
            Some(if let Some(wanted) = wanted { wanted } else { self.computer_for(user, &name).await? });
        let id = known.as_ref().map_or_else(|| uuid::Uuid::new_v4().to_string(), |known| known.id.clone());
        let conversation = Conversation { id, name, agent, computer };
        self.db.set_conversation(user, &conversation).await?;
        Ok((conversation, known.is_none()))
    }

    /// A new computer, named after the conversation.
    async fn computer_for(&self, user: &User, title: &str) -> Result<String> {
        let words: Vec<_> =
            title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let stem: String = if words.is_empty() {
            "chat".into()
        } else {
            words.join("-").to_lowercase().chars().take(40).collect()
        };
        let create = |name| self.create(user, NewComputer { name, image: None, changes: Default::default() });
        match create(stem.clone()).await {
            Err(taken) if taken.kind == Kind::Conflict => {
                create(format!("{stem}-{}", roost_wire::random_hex::<3>())).await
            }
            made => made,
        }
        .map(|computer| computer.id)
    }

    /// Returns the message's place in the log, once it is stored.
    pub async fn post(
        self: &Arc<Self>,
        conversation: &str,
        NewMessage { id, text, approve_all }: NewMessage,
    ) -> Result<i64> {
        if text.trim().is_empty() || text.len() > MAX_MESSAGE {
            return Err(Error::invalid(format_args!(
                "a message has 1 byte to 1 MiB of text, and this one has {}",
                text.trim().len()
            ))
            .hint("put long material in a file with `roost cp`, and name the file"));
        }
        if id.is_empty() || id.len() > 200 {
            return Err(Error::invalid("a message's id has 1 to 200 bytes"));
        }
        let seq = self
            .append(conversation, Some(&format!("message {id}")), &Body::Message { text, approve_all })
            .await?;
        self.advance(conversation.to_owned());
        Ok(seq)
    }

    /// The first decision on an approval stands. Returns its place in the log.
    pub async fn decide(&self, conversation: &str, approval: i64, allow: bool) -> Result<i64> {
        let once = format!("decision {approval}");
        if let Some(seq) = self.db.find_once(conversation, &once).await? {
            return Ok(seq);
        }
        if !Progress::parse(&self.db.standing(conversation).await?.2)?.awaits(approval) {
            return Err(Error::conflict("that request has lapsed, or never was one"));
        }
        self.append(conversation, Some(&once), &Body::Decision { approval, allow }).await
    }

    pub async fn append(&self, conversation: &str, once: Option<&str>, body: &Body) -> Result<i64> {
        let seq = self.db.append(conversation, once, body).await?;
        self.conversations.live(conversation).appended.send_replace(());
        Ok(seq)
    }

    /// Called once more model use has been stored for the conversation.
    pub fn on_spent(&self, conversation: &str) {
        self.conversations.live(conversation).appended.send_replace(());
    }

    pub async fn remove_conversation(self: &Arc<Self>, id: &str) -> Result<()> {
        let (computer, _, progress) = self.db.standing(id).await?;
        self.db.remove_conversation(id).await?;
        self.conversations.live(id).appended.send_replace(());
        if let Some(harness) =
            Progress::parse(&progress)?.harness.zip(computer).map(|(harness, on)| harness.address(&on))
        {
            let _ = self.control(&harness, roost_wire::guest::Control::Kill).await;
        }
        Ok(())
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
