//! The vault. Its user reads and writes it through `routes`. An agent has only `tools`, none of which
//! takes or gives a secret.

mod asking;
mod codes;
mod fill;
mod keys;
mod requests;
mod routes;
mod target;
mod tools;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use roost_vault::Vault;
use roost_wire::Result;
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;

use self::keys::Turn;
pub use self::requests::start;
pub use self::routes::routes;
pub use self::tools::tools;
use crate::db::User;
use crate::{App, Boxed};

const NAME: &str = "vault";

pub struct Vaults {
    /// By user.
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    /// An export is held in memory while it is read.
    imports: Semaphore,
    /// The ids of the latest mails whose codes have been typed.
    spent: Mutex<VecDeque<(User, String)>>,
}

impl Default for Vaults {
    fn default() -> Self {
        Self { turns: Mutex::default(), imports: Semaphore::new(2), spent: Mutex::default() }
    }
}

impl App {
    fn read_vault<'a, T: Send + 'static>(
        &'a self,
        user: &'a User,
        read: impl FnOnce(Vault) -> Result<T> + Send + 'static,
    ) -> Boxed<'a, T> {
        Box::pin(async move {
            let stored = self.sealed(user, NAME).await?;
            spawn_blocking(move || read(Vault::from_bytes(stored.as_deref())?)).await?
        })
    }

    /// `change` is also given the time. If it fails, nothing is stored.
    fn change_vault<'a, T: Send + 'static>(
        &'a self,
        turn: &'a Turn,
        change: impl FnOnce(&mut Vault, u64) -> Result<T> + Send + 'static,
    ) -> Boxed<'a, T> {
        Box::pin(async move {
            let changing = |mut vault: Vault| Ok((change(&mut vault, roost_api::now())?, vault.to_bytes()?));
            let (outcome, bytes) = self.read_vault(&turn.user, changing).await?;
            self.write_sealed(turn, NAME, bytes).await.map(|()| outcome)
        })
    }
}
