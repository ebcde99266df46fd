//! Compression and encryption. Each object has a key of its own, so none can stand in for another.

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::hmac;
use roost_wire::{Error, Result};

/// A node's processors are for its computers.
pub const LEVEL: i32 = 1;

pub struct Secret(hmac::Key);

impl Secret {
    pub fn new(secret: &str) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()))
    }

    pub fn fingerprint(&self) -> String {
        hex::encode(&hmac::sign(&self.0, b"depot fingerprint").as_ref()[..4])
    }

    pub fn for_object(&self, path: &str) -> Result<Key> {
        let derived = hmac::sign(&self.0, format!("depot key {path}").as_bytes());
        Ok(Key(LessSafeKey::new(UnboundKey::new(&AES_256_GCM, derived.as_ref())?)))
    }
}

pub struct Key(LessSafeKey);

impl Key {
    /// It opens only with the same `context`.
    pub fn seal(&self, context: &[u8], plain: &[u8]) -> Result<Vec<u8>> {
        let (nonce, mut sealed) = (roost_wire::random::<NONCE_LEN>(), zstd::bulk::compress(plain, LEVEL)?);
        self.0.seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(context),
            &mut sealed,
        )?;
        sealed.extend_from_slice(&nonce);
        Ok(sealed)
    }

    pub fn open(&self, context: &[u8], sealed: &[u8]) -> Result<Vec<u8>> {
        let (sealed, nonce) = sealed.split_last_chunk().ok_or_else(damaged)?;
        let mut sealed = sealed.to_vec();
        let packed =
            self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(context), &mut sealed);
        Ok(zstd::decode_all(&*packed.map_err(|_| damaged())?)?)
    }
}

pub fn damaged() -> Error {
    Error::failed("what the bucket holds of it is damaged")
}
