//! Encryption of keys at rest, so that a copy of the database alone gives none away.

use roost_vault::Cipher;
use roost_wire::{Error, Result};

pub struct Sealer(Cipher);

impl Sealer {
    pub fn new(key: &[u8; 32]) -> Result<Self> {
        Cipher::new(key).map(Self)
    }

    /// As hex. It opens only with the same `purpose`.
    pub fn seal(&self, purpose: &str, secret: &str) -> Result<String> {
        self.0.seal(purpose, secret.into()).map(hex::encode)
    }

    pub fn open(&self, purpose: &str, sealed: &str) -> Result<String> {
        let wrong =
            || Error::failed("a stored key does not decrypt").hint("put back the home's own secrets.json");
        Ok(String::from_utf8(self.0.open(purpose, hex::decode(sealed)?).ok_or_else(wrong)?)?)
    }
}
