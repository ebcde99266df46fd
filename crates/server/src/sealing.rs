//! Encryption of keys at rest, so that a copy of the database alone gives none away.

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use roost_wire::{Error, Result};

pub struct Sealer(LessSafeKey);

impl Sealer {
    pub fn new(key: &[u8; 32]) -> Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key)
            .map_err(|_| Error::failed("the sealing key is unfit"))?;
        Ok(Self(LessSafeKey::new(key)))
    }

    /// Hex of a random nonce and the ciphertext. It opens only with the same `purpose`.
    pub fn seal(&self, purpose: &str, secret: &str) -> Result<String> {
        let (nonce, mut bytes) = (roost_wire::random::<NONCE_LEN>(), secret.as_bytes().to_vec());
        let sealed = self.0.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(purpose),
            &mut bytes,
        );
        sealed.map_err(|_| Error::failed("cannot encrypt the key"))?;
        Ok(hex::encode([&nonce[..], &bytes].concat()))
    }

    pub fn open(&self, purpose: &str, sealed: &str) -> Result<String> {
        let mut bytes = hex::decode(sealed)?;
        let opened = bytes.split_first_chunk_mut().and_then(|(nonce, rest)| {
            self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(purpose), rest).ok()
        });
        let wrong =
            || Error::failed("a stored key does not decrypt").hint("put back the home's own secrets.json");
        Ok(String::from_utf8(opened.ok_or_else(wrong)?.to_vec())?)
    }
}
