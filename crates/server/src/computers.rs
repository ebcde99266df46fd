//! Computers as users see them: a row that says whose it is, and a node that runs it.
//!
//! The row is written first and removed last, so a crash can leave only a row without a computer.

use std::collections::HashMap;

use roost_api::computer::{Computer, NewComputer, Step};
use roost_api::conversation::Body;
use roost_api::gateway::{self, Pattern, Rules};
use roost_api::node::{Action, Named, Request};
use roost_wire::{Error, Kind, Result};
use serde::de::DeserializeOwned;

use crate::App;
use crate::db::{Owned, User};

const MAX_FORKS: usize = 20;
const MAX_RULES: usize = 1000;

impl App {
    pub async fn create(
        &self,
        user: &User,
        NewComputer { name, image, changes }: NewComputer,
    ) -> Result<Computer> {
        self.add(user, vec![name], Rules::default(), |mut new| Request::Create {
            new: new.remove(0),
            image,
            changes,
        })
        .await
    }

    pub async fn fork(&self, user: &User, source: Owned, names: Vec<String>) -> Result<Vec<Computer>> {
        if !(1..=MAX_FORKS).contains(&names.len()) {
            return Err(Error::invalid(format_args!(
                "a fork makes 1 to {MAX_FORKS} copies, not {}",
                names.len()
            )));
        }
        self.add(user, names, source.rules, |new| Request::Fork { id: source.id, new }).await
    }

    async fn add<T: DeserializeOwned>(
        &self,
        user: &User,
        names: Vec<String>,
        rules: Rules,
        request: impl FnOnce(Vec<Named>) -> Request,
    ) -> Result<T> {
        names.iter().try_for_each(|name| roost_api::check_name("computer", name))?;
        let new: Vec<_> =
            names.into_iter().map(|name| Named { id: roost_wire::random_hex::<10>(), name }).collect();
        self.db.add_computers(user, &new, &rules).await?;
        for Named { id, .. } in &new {
            self.send_rules(id, Some(rules.clone())).await?;
        }
        let made = self.node.call(&request(new.clone())).await;
        // If the node is gone, the next start finds out which of them exist.
        if matches!(&made, Err(error) if error.kind != Kind::Disconnected) {
            for Named { id, .. } in &new {
                self.forget(id).await?;
            }
        }
        made
    }

    pub async fn act(&self, computer: &Owned, action: Action) -> Result<Computer> {
        let mut done: Computer =
            self.node.call(&Request::Act { id: computer.id.clone(), action: action.clone() }).await?;
        match action {
            Action::Show => {
                done.timeline.extend(
                    self.harness_starts.lock().get(&computer.id).map(|took| Step::new("harness", *took)),
                );
            }
            Action::Remove => self.forget(&computer.id).await?,
            Action::Rollback(label) => {
                let notice =
                    Body::Notice { text: format!("The computer was rolled back to the checkpoint {label}.") };
                for conversation in self.db.conversations_on(&computer.id).await? {
                    self.append(&conversation, None, &notice).await?;
                }
            }
            _ => {}
        }
        Ok(done)
    }

    pub async fn list(&self, user: &User) -> Result<Vec<Computer>> {
        let mut known = self.node_computers().await?;
        Ok(self.db.computers(Some(user)).await?.iter().filter_map(|owned| known.remove(&owned.id)).collect())
    }

    /// Allows or denies a host. The newer word on a pattern replaces the older.
    pub async fn set_rule(&self, user: &User, name: &str, pattern: Pattern, allow: bool) -> Result<Rules> {
        let _configuring = self.configuring.lock().await;
        let Owned { id, mut rules } = self.db.computer(user, name).await?;
        rules.allow.retain(|known| *known != pattern);
        rules.deny.retain(|known| *known != pattern);
        if rules.allow.len() + rules.deny.len() >= MAX_RULES {
            return Err(
                Error::invalid(format_args!("a computer may have {MAX_RULES} rules")).hint("use wildcards")
            );
        }
        if allow { &mut rules.allow } else { &mut rules.deny }.push(pattern);
        self.db.set_rules(&id, &rules).await?;
        self.send_rules(&id, Some(rules.clone())).await.map(|()| rules)
    }

    /// Brings the rows and the gateway in line with what the node found at its start.
    pub async fn reconcile(&self) -> Result<()> {
        let known = self.node_computers().await?;
        for Owned { id, rules } in self.db.computers(None).await? {
            if known.contains_key(&id) {
                self.send_rules(&id, Some(rules)).await?
            } else {
                self.forget(&id).await?
            }
        }
        Ok(())
    }

    /// Follows computers that delete themselves when idle. Returns when the node is gone.
    pub async fn forget_deleted(&self) -> Result<()> {
        let mut deletions = self.node.request(&Request::WatchDeletions).await?;
        loop {
            self.forget(&deletions.rx.reply::<String>().await?).await?;
        }
    }

    async fn node_computers(&self) -> Result<HashMap<String, Computer>> {
        let (mut stream, mut known) = (self.node.request(&Request::List).await?, HashMap::new());
        while let Some(computer) = stream.rx.reply::<Option<Computer>>().await? {
            known.insert(computer.id.clone(), computer);
        }
        Ok(known)
    }

    async fn forget(&self, id: &str) -> Result<()> {
        self.harness_starts.lock().remove(id);
        self.send_rules(id, None).await?;
        self.db.remove_computer(id).await
    }

    async fn send_rules(&self, id: &str, rules: Option<Rules>) -> Result<()> {
        self.gateway.call(&gateway::Request::SetRules { computer: id.to_owned(), rules }).await
    }
}
