//! A join token: the authority that a new node is to trust, and a secret that lets it in.

use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use roost_wire::{Error, Result};

const PREFIX: &str = "roost-join-";

#[derive(Clone)]
pub struct Token {
    pub(crate) secret: [u8; 20],
    pub(crate) authority: Vec<u8>,
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode([&self.secret[..], &self.authority].concat()))
    }
}

impl FromStr for Token {
    type Err = Error;

    /// It is long, so it may have been wrapped on its way.
    fn from_str(text: &str) -> Result<Self> {
        let text: String = text.split_whitespace().collect();
        let read = || {
            let bytes = BASE64_URL_SAFE_NO_PAD.decode(text.strip_prefix(PREFIX)?).ok()?;
            let (secret, authority) = bytes.split_first_chunk()?;
            crate::trust::connector(authority, None).ok()?;
            Some(Self { secret: *secret, authority: authority.to_vec() })
        };
        read().ok_or_else(|| {
            Error::invalid("that is not a whole join token").hint("copy all that `roost nodes token` prints")
        })
    }
}
