//! The daily cap on what a computer, or a user's assistant, spends on models.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use roost_api::gateway::Usage;
use roost_api::network::{Answer, Ask, Network, NetworkChanges};
use roost_api::spending::Spending;
use roost_wire::{Error, Kind, Result};
use tokio::sync::watch;

use super::prices;
use super::requests::removed;
use crate::App;
use crate::db::User;
use crate::db::egress::{MICROS, Standing};

const DAY: u64 = 24 * 3600;

fn today() -> i64 {
    (roost_api::now() / DAY) as i64
}

/// What a cap applies to.
struct Purse {
    user: User,
    /// A computer's name. The assistant has one purse for all of its agents, since their computers
    /// come and go, and that purse has the user's default cap.
    computer: Option<String>,
    key: String,
    cap: f64,
}

fn assistants_key(user: &User) -> String {
    format!("assistant {}", user.0)
}

impl Purse {
    fn refusal(&self, spent: f64) -> Error {
        let (who, name) = match &self.computer {
            Some(name) => ("this computer", format!("{name} ")),
            None => ("the assistant", String::new()),
        };
        let cause = format!("{who} has spent ${spent:.2} today, and its user has allowed no more");
        Error::new(Kind::Forbidden, cause)
            .hint(format_args!("They can raise its cap with `roost network {name}--cap DOLLARS`."))
    }
}

impl App {
    async fn assistants_purse(&self, user: &User) -> Result<Purse> {
        let cap = self.db.default_network(user).await?.cap.unwrap_or(Network::DEFAULT_CAP);
        Ok(Purse { user: user.clone(), computer: None, key: assistants_key(user), cap })
    }

    async fn purse_of(&self, computer: &str) -> Result<Purse> {
        let Standing { user, name, own, defaults } =
            self.db.network_standing(computer).await?.ok_or_else(removed)?;
        if self.agent_on(computer).await?.is_some() {
            return self.assistants_purse(&user).await;
        }
        let cap = own.cap.or(defaults.cap).unwrap_or(Network::DEFAULT_CAP);
        Ok(Purse { user, computer: Some(name), key: computer.to_owned(), cap })
    }

    /// What has been spent today, if that is all that may be.
    async fn emptied(&self, purse: &Purse) -> Result<Option<f64>> {
        self.check_spending(&purse.user).await?;
        let (spent, extra) = self.db.spent_and_extra(&purse.key, today()).await?;
        Ok((spent >= purse.cap + extra).then_some(spent))
    }

    /// Changes when any request is answered, or any cap is set.
    pub fn answers(&self) -> watch::Receiver<()> {
        self.egress.changed.subscribe()
    }

    /// Fails while the assistant is at its cap.
    pub async fn check_assistants_cap(&self, user: &User) -> Result<()> {
        let purse = self.assistants_purse(user).await?;
        self.emptied(&purse).await?.map_or(Ok(()), |spent| Err(purse.refusal(spent)))
    }

    /// Waits while the computer is at its cap, unless its request is `abandoned`. Returns who pays.
    pub async fn admit(
        self: &Arc<Self>,
        computer: &str,
        abandoned: impl Future<Output = ()>,
    ) -> Result<User> {
        let (mut changed, mut abandoned, mut has_asked) = (self.answers(), pin!(abandoned), false);
        loop {
            let purse = self.purse_of(computer).await?;
            let Some(spent) = self.emptied(&purse).await? else {
                if has_asked {
                    self.close_requests(computer, Answer::Once, |ask| matches!(ask, Ask::Spend { .. }))
                        .await?;
                }
                return Ok(purse.user);
            };
            has_asked = true;
            let more = if purse.cap > 0.0 { purse.cap } else { 1.0 };
            if self.raise(computer, Ask::Spend { spent, more }).await? == Some(Answer::No) {
                return Err(purse.refusal(spent));
            }
            tokio::select! {
                _ = changed.changed() => {}
                () = tokio::time::sleep(Duration::from_secs(DAY - roost_api::now() % DAY)) => {}
                () = &mut abandoned => return Err(Error::failed("the request was abandoned")),
            }
        }
    }

    /// Lets the computer spend `more` from now, and with `always` that much more on every day.
    pub(super) async fn allow_spending(
        &self,
        user: &User,
        computer: &str,
        more: f64,
        always: bool,
    ) -> Result<()> {
        let purse = self.purse_of(computer).await?;
        let cap = purse.cap + if always { more } else { 0.0 };
        let (spent, _) = self.db.spent_and_extra(&purse.key, today()).await?;
        if always {
            self.change_network(
                user,
                purse.computer.and(Some(computer)),
                NetworkChanges { cap: Some(cap), ..Default::default() },
            )
            .await?;
        }
        self.db.set_extra(&purse.key, today(), (spent + more - cap).max(0.0)).await
    }

    pub(super) async fn charge(
        &self,
        user: &User,
        computer: &str,
        conversation: Option<&str>,
        usage: Usage,
    ) -> Result<()> {
        // The guest named it, and may name only its own.
        let own = self.db.conversations_on(computer).await?;
        let conversation = conversation.filter(|named| own.iter().any(|id| id == named));
        self.debit(user, computer, conversation, usage).await
    }

    pub async fn charge_assistant(
        &self,
        user: &User,
        conversation: Option<&str>,
        usage: Usage,
    ) -> Result<()> {
        self.debit(user, &assistants_key(user), conversation, usage).await
    }

    async fn debit(&self, user: &User, key: &str, conversation: Option<&str>, usage: Usage) -> Result<()> {
        let price = self.model_for(usage.api).await.ok().and_then(|model| model.price);
        let micros = (prices::cost(&usage, price) * MICROS).ceil() as i64;
        self.watch.spent(&usage, micros as u64);
        self.db.add_spending(user, key, today(), conversation, usage.tokens, micros).await?;
        conversation.into_iter().for_each(|conversation| self.on_spent(conversation));
        Ok(())
    }

    /// Today counts as one of the days.
    pub async fn spending(&self, user: &User, days: u32) -> Result<Spending> {
        let mut spending = self.db.spending(user, today() + 1 - i64::from(days)).await?;
        // What is spent in the server itself is listed among the computers, under its purpose.
        for spent in &mut spending.computers {
            if let Some((purpose, _)) = spent.id.split_once(' ') {
                spent.name = Some(purpose.to_owned());
            }
        }
        Ok(spending)
    }
}
