//! What is kept encrypted under a user's own key: the vault, and browser profiles.

use std::sync::Arc;

use roost_vault::Cipher;
use roost_wire::{Error, Result};
use tokio::sync::OwnedMutexGuard;
use tokio::task::spawn_blocking;

use crate::db::User;
use crate::{App, Boxed};

/// Its holder alone may write what is sealed for the user, or change their key.
pub(super) struct Turn {
    pub user: User,
    _held: OwnedMutexGuard<()>,
}

fn purpose(user: &User) -> String {
    format!("key of {}", user.0)
}

fn open(cipher: &Cipher, name: &str, sealed: Vec<u8>) -> Result<Vec<u8>> {
    let damaged =
        || Error::failed(format_args!("the stored {name} does not decrypt")).hint("restore a backup");
    cipher.open(name, sealed).ok_or_else(damaged)
}

impl App {
    pub fn sealed<'a>(&'a self, user: &'a User, name: &'a str) -> Boxed<'a, Option<Vec<u8>>> {
        Box::pin(async move {
            let Some((key, sealed)) = self.db.sealed(user, name).await? else { return Ok(None) };
            let (cipher, name) = (self.cipher(user, &key)?, name.to_owned());
            spawn_blocking(move || open(&cipher, &name, sealed).map(Some)).await?
        })
    }

    /// Replaces what was kept under that name, all at once.
    pub fn keep_sealed<'a>(&'a self, user: &'a User, name: &'a str, bytes: Vec<u8>) -> Boxed<'a, ()> {
        Box::pin(async move { self.write_sealed(&self.turn(user).await, name, bytes).await })
    }

    pub async fn drop_sealed(&self, user: &User, name: &str) -> Result<()> {
        let _turn = self.turn(user).await;
        self.db.remove_sealed(user, name).await
    }

    pub(super) async fn turn(&self, user: &User) -> Turn {
        let lock = Arc::clone(self.vaults.turns.lock().entry(user.0.clone()).or_default());
        Turn { user: user.clone(), _held: lock.lock_owned().await }
    }

    pub(super) fn write_sealed<'a>(&'a self, turn: &'a Turn, name: &'a str, bytes: Vec<u8>) -> Boxed<'a, ()> {
        Box::pin(async move {
            let key = self.key(turn).await?;
            let (cipher, purpose) = (self.cipher(&turn.user, &key)?, name.to_owned());
            let sealed = spawn_blocking(move || cipher.seal(&purpose, bytes)).await??;
            self.db.set_sealed(&turn.user, &key, name, sealed).await
        })
    }

    /// Encrypts everything afresh under a new key, and forgets the old one.
    pub(super) async fn rotate_key(&self, user: &User) -> Result<()> {
        let (turn, key) = (self.turn(user).await, self.new_key(user)?);
        let (old, new) = (self.cipher(user, &self.key(&turn).await?)?, self.cipher(user, &key)?);
        let reseal = move |name: &str, sealed| new.seal(name, open(&old, name, sealed)?);
        self.db.replace_user_key(user, &key, Arc::new(reseal)).await
    }

    /// Still sealed. It is made at its first use.
    async fn key(&self, Turn { user, .. }: &Turn) -> Result<String> {
        if let Some(key) = self.db.user_key(user).await? {
            return Ok(key);
        }
        let key = self.new_key(user)?;
        self.db.add_user_key(user, &key).await.map(|()| key)
    }

    fn new_key(&self, user: &User) -> Result<String> {
        self.sealer.seal(&purpose(user), &roost_wire::random_hex::<32>())
    }

    fn cipher(&self, user: &User, key: &str) -> Result<Cipher> {
        Cipher::new(&hex::decode(self.sealer.open(&purpose(user), key)?)?)
    }
}
