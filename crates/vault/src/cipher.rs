//! Encryption at rest.

use aws_lc_rs::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use roost_wire::{Error, Result};

pub struct Cipher(LessSafeKey);

impl Cipher {
    pub fn new(key: &[u8]) -> Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key).map_err(|_| Error::failed("a key is unfit"))?;
        Ok(Self(LessSafeKey::new(key)))
    }

    /// A random nonce and the ciphertext. It opens only with the same `purpose`.
    pub fn seal(&self, purpose: &str, mut bytes: Vec<u8>) -> Result<Vec<u8>> {
        let nonce = roost_wire::random::<NONCE_LEN>();
        let sealed = self.0.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(purpose),
            &mut bytes,
        );
        sealed.map_err(|_| Error::failed("cannot encrypt"))?;
        Ok([&nonce[..], &bytes].concat())
    }

    pub fn open(&self, purpose: &str, mut sealed: Vec<u8>) -> Option<Vec<u8>> {
        let (nonce, rest) = sealed.split_first_chunk_mut()?;
        let opened = self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(purpose), rest);
        Some(opened.ok()?.to_vec())
    }
}
