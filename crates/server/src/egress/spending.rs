//! The daily cap on what a computer spends on models.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use roost_api::gateway::Usage;
use roost_api::network::{Answer, Ask, Network, NetworkChanges};
use roost_api::spending::Spending;
use roost_wire::{Error, Kind, Result};

use super::prices;
use super::requests::removed;
use crate::App;
use crate::db::User;
use crate::db::egress::{MICROS, Standing};

const DAY: u64 = 24 * 3600;

fn today() -> i64 {
    (roost_api::now() / DAY) as i64
}

impl Standing {
    fn cap(&self) -> f64 {
        self.own.cap.or(self.defaults.cap).unwrap_or(Network::DEFAULT_CAP)
    }
}

impl App {
    /// Waits while the computer is at its cap, unless its request is `abandoned`. Returns who pays.
    pub(super) async fn admit(
        self: &Arc<Self>,
        computer: &str,
        abandoned: impl Future<Output = ()>,
    ) -> Result<User> {
        let (mut changed, mut abandoned, mut has_asked) =
            (self.egress.changed.subscribe(), pin!(abandoned), false);
        loop {
            let standing = self.db.network_standing(computer).await?.ok_or_else(removed)?;
            let (spent, extra) = self.db.spent_and_extra(computer, today()).await?;
            if spent < standing.cap() + extra {
                if has_asked {
                    self.close_requests(computer, Answer::Once, |ask| matches!(ask, Ask::Spend { .. }))
                        .await?;
                }
                return Ok(standing.user);
            }
            has_asked = true;
            let more = if standing.cap() > 0.0 { standing.cap() } else { 1.0 };
            if self.raise(computer, Ask::Spend { spent, more }).await? == Some(Answer::No) {
                let cause =
                    format!("this computer has spent ${spent:.2} today, and its user has allowed no more");
                let hint =
                    format!("They can raise its cap with `roost network {} --cap DOLLARS`.", standing.name);
                return Err(Error::new(Kind::Forbidden, cause).hint(hint));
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
        let cap = self.db.network_standing(computer).await?.ok_or_else(removed)?.cap()
            + if always { more } else { 0.0 };
        let (spent, _) = self.db.spent_and_extra(computer, today()).await?;
        if always {
            self.change_network(
                user,
                Some(computer),
                NetworkChanges { cap: Some(cap), ..Default::default() },
            )
            .await?;
        }
        self.db.set_extra(computer, today(), (spent + more - cap).max(0.0)).await
    }

    pub(super) async fn charge(
        &self,
        user: &User,
        computer: &str,
        conversation: Option<&str>,
        usage: Usage,
    ) -> Result<()> {
        let price = self.model_for(usage.api).await.ok().and_then(|model| model.price);
        let micros = (prices::cost(&usage, price) * MICROS).ceil() as i64;
        // The guest named it, and may name only its own.
        let own = self.db.conversations_on(computer).await?;
        let conversation = conversation.filter(|named| own.iter().any(|id| id == named));
        self.db.add_spending(user, computer, today(), conversation, usage.tokens, micros).await?;
        conversation.into_iter().for_each(|conversation| self.on_spent(conversation));
        Ok(())
    }

    /// Today counts as one of the days.
    pub async fn spending(&self, user: &User, days: u32) -> Result<Spending> {
        self.db.spending(user, today() + 1 - i64::from(days)).await
    }
}
