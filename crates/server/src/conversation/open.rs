//! Starting, changing and removing conversations.

use std::sync::Arc;

use roost_api::computer::{Computer, NewComputer, State};
use roost_api::conversation::{ASSISTANT, Conversation, ConversationChanges, OpenConversation};
use roost_api::node::{Action, Request};
use roost_wire::guest::Control;
use roost_wire::{Error, Kind, Result};

use super::Change;
use super::agents::HOME;
use super::progress::Progress;
use super::workspace::{Remote, Workspace, check_branch, slug};
use crate::db::User;
use crate::process::Address;
use crate::{App, Boxed};

const MAX_CONVERSATIONS: i64 = 10_000;

fn check_title(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.chars().count() > 200 || name.contains(char::is_control) {
        return Err(Error::invalid("a conversation's name is one line of 1 to 200 characters"));
    }
    Ok(())
}

fn check_reserved(agent: Option<&str>) -> Result<String> {
    match agent {
        None | Some(ASSISTANT) => Ok(ASSISTANT.into()),
        Some(_) => {
            Err(Error::conflict("the name `assistant` is kept for the assistant's lasting conversation")
                .hint("choose another `--name`"))
        }
    }
}

pub fn blank(name: String, agent: &str) -> Conversation {
    let (id, agent) = (uuid::Uuid::new_v4().to_string(), agent.to_owned());
    Conversation {
        id,
        name,
        agent,
        folder: HOME.into(),
        updated_at: roost_api::now(),
        ..Conversation::default()
    }
}

fn resolve_folder(folder: &str) -> Result<String> {
    let path = match folder.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
        Some(rest) => format!("{HOME}{rest}"),
        None if folder.starts_with('/') => folder.to_owned(),
        None => format!("{HOME}/{folder}"),
    };
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() || parts.contains(&"..") || path.len() > 1024 || path.contains(char::is_control) {
        return Err(Error::invalid("a folder is a path of up to 1 KiB, other than `/` and without `..`"));
    }
    Ok(format!("/{}", parts.join("/")))
}

impl App {
    /// Returns the conversation, and whether it is new.
    pub fn open_conversation<'a>(
        &'a self,
        user: &'a User,
        open: OpenConversation,
    ) -> Boxed<'a, (Conversation, bool)> {
        Box::pin(async move {
            check_title(&open.name)?;
            let open = match open.name.as_str() {
                ASSISTANT => OpenConversation { agent: Some(check_reserved(open.agent.as_deref())?), ..open },
                _ => open,
            };
            let wanted = match &open.computer {
                Some(computer) => Some(self.db.computer(user, computer).await?.id),
                None => None,
            };
            if let Some(computer) = &wanted
                && self.agent_on(computer).await?.is_some()
            {
                return Err(Error::conflict(
                    "that computer is the assistant's, and no other agent may work there",
                )
                .hint("leave out `--computer`, or name another"));
            }
            // Others wait only if they want the same name, or a folder on the same computer.
            let name_lock = self.conversations.live(&format!("name {} {}", user.0, open.name));
            let folder_lock =
                wanted.as_ref().map(|computer| self.conversations.live(&format!("on {computer}")));
            let _name = name_lock.working.lock().await;
            let _folder = if let Some(lock) = &folder_lock { Some(lock.working.lock().await) } else { None };

            let known = self.db.conversation(user, &open.name).await?;
            let is_new = known.is_none();
            if is_new
                && open.name != ASSISTANT
                && self.db.count_conversations(user).await? >= MAX_CONVERSATIONS
            {
                return Err(Error::conflict(format_args!(
                    "a user may have {MAX_CONVERSATIONS} conversations"
                ))
                .hint("delete some that are finished"));
            }
            let agent = known.as_ref().map(|known| &known.agent).or(open.agent.as_ref());
            if agent.is_some_and(|agent| agent == ASSISTANT) {
                let OpenConversation { computer, repository, branch, environment, folder, .. } = &open;
                if [computer, repository, branch, environment, folder].iter().any(|asked| asked.is_some()) {
                    return Err(Error::invalid(
                        "the assistant takes no computer, folder, repository or set-up",
                    )
                    .hint("it makes computers of its own; a coding agent takes those"));
                }
                if known.is_none() {
                    let new = blank(open.name, ASSISTANT);
                    self.db.set_conversation(user, &new).await?;
                    self.changed(&new.id);
                    return Ok((new, true));
                }
            }
            let mut conversation = match known {
                Some(known) => check_same(known, &open, wanted.as_deref())?,
                None => self.draft(user, open, wanted.as_deref()).await?,
            };
            if conversation.computer.is_none() && !conversation.is_assistants() {
                let computer = match wanted {
                    Some(wanted) => wanted,
                    None => self.computer_for(user, &conversation.name).await?,
                };
                if let Some(repository) = &conversation.repository {
                    self.admit_to(user, &computer, &Remote::parse(repository)?).await?;
                }
                conversation.computer = Some(computer);
                self.db.set_conversation(user, &conversation).await?;
                self.changed(&conversation.id);
            }
            Ok((conversation, is_new))
        })
    }

    /// Checks all that can be checked before a computer is made.
    async fn draft(
        &self,
        user: &User,
        open: OpenConversation,
        computer: Option<&str>,
    ) -> Result<Conversation> {
        let harness = self.harness(open.agent.as_deref()).await?;
        self.model_of(&harness).await?;
        let remote = open.repository.as_deref().map(Remote::parse).transpose()?;
        open.branch.as_deref().map(check_branch).transpose()?;
        if open.branch.is_some() && remote.is_none() {
            return Err(Error::invalid("a branch needs a repository"));
        }
        if let Some(environment) = &open.environment {
            self.environment(user, environment).await?;
        }
        let folder = match (&open.folder, &remote) {
            (Some(folder), _) => resolve_folder(folder)?,
            (None, None) => HOME.to_owned(),
            (None, Some(remote)) => {
                let (first, taken) = (resolve_folder(remote.name())?, self.db.folders_on(computer).await?);
                let others = (2..=taken.len() + 1).map(|number| format!("{first}-{number}"));
                [first.clone()]
                    .into_iter()
                    .chain(others)
                    .find(|folder| !taken.contains(folder))
                    .unwrap_or(first)
            }
        };
        Ok(Conversation {
            mode: open.mode.unwrap_or_default(),
            folder,
            repository: remote.map(|remote| remote.url()),
            branch: open.branch,
            environment: open.environment,
            ..blank(open.name, harness.name())
        })
    }

    /// A new computer, named after the conversation.
    async fn computer_for(&self, user: &User, title: &str) -> Result<String> {
        let create = |name| self.create(user, NewComputer { name, image: None, changes: Default::default() });
        match create(slug(title)).await {
            Err(taken) if taken.kind == Kind::Conflict => {
                create(format!("{}-{}", slug(title), roost_wire::random_hex::<3>())).await
            }
            made => made,
        }
        .map(|computer| computer.id)
    }

    pub async fn change_conversation(&self, id: &str, changes: ConversationChanges) -> Result<Conversation> {
        changes.name.as_deref().map(check_title).transpose()?;
        let old = self.db.conversation_with_id(id).await?.1;
        if changes.name.as_ref().is_some_and(|new| (new == ASSISTANT) != (old.name == ASSISTANT)) {
            return Err(Error::conflict(
                "the assistant's lasting conversation, and no other, is named `assistant`",
            ));
        }
        self.db.change_conversation(id, &changes).await?;
        self.changed(id);
        Ok(self.db.conversation_with_id(id).await?.1)
    }

    pub async fn remove_conversation(
        self: &Arc<Self>,
        user: User,
        conversation: &Conversation,
    ) -> Result<()> {
        let id = &conversation.id;
        let Progress { harness, turn, .. } = match conversation.is_assistants() {
            true => self.remove_assistant(conversation).await.map(|()| Progress::default())?,
            false => Progress::parse(&self.db.standing(id).await?.1)?,
        };
        self.db.remove_conversation(id).await?;
        self.conversations.live(id).appended.send_replace(());
        let _ = self.conversations.changes.send(Change::Removed { user, id: id.clone() });
        let Ok(workspace) = Workspace::new(Arc::clone(self), conversation) else { return Ok(()) };
        if !harness.process.is_empty() {
            let _ = self.control(&harness.address(&workspace.computer), Control::Kill).await;
        }
        if let Some(process) = turn.and_then(|turn| turn.chore) {
            let chore = Address { computer: workspace.computer.clone(), process, boot: None };
            let _ = self.control(&chore, Control::Kill).await;
        }
        // A stopped computer is not booted just to be tidied.
        let show = Request::Act { id: workspace.computer.clone(), action: Action::Show };
        if self.node.call::<Computer>(&show).await.is_ok_and(|computer| computer.state == State::Running) {
            let _ = workspace.forget_snapshots().await;
        }
        Ok(())
    }
}

/// A conversation that exists keeps what it was started with.
fn check_same(known: Conversation, open: &OpenConversation, computer: Option<&str>) -> Result<Conversation> {
    let repository = open.repository.as_deref().map(Remote::parse).transpose()?.map(|remote| remote.url());
    let asked = [
        ("computer", computer.filter(|_| known.computer.is_some()), known.computer.as_deref()),
        ("agent", open.agent.as_deref(), Some(&*known.agent)),
        ("repository", repository.as_deref(), known.repository.as_deref()),
    ];
    match asked.iter().find(|(_, asked, has)| asked.is_some() && asked != has) {
        Some((what, ..)) => {
            Err(Error::conflict(format_args!("the conversation {:?} has another {what}", known.name))
                .hint(format_args!("leave out `--{what}`, or choose another `--name`")))
        }
        None => Ok(known),
    }
}
