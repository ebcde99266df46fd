//! What a node gets for its token, and keeps.

use roost_wire::{Kind, Result};
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsConnector;

use super::uplink::{Pause, find_leader};
use crate::protocol::{self, Hello, Joined};
use crate::token::Token;
use crate::trust;

/// It holds keys.
#[derive(Clone, Serialize, Deserialize)]
pub struct Membership {
    pub id: String,
    pub name: String,
    pub charter: serde_json::Value,
    authority: Vec<u8>,
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl Membership {
    /// Waits for a server to lead. The secret is shown only to one that the token's authority vouches for.
    pub async fn join(token: &Token, servers: &[String], name: &str) -> Result<Self> {
        let (tls, key) = (trust::connector(&token.authority, None)?, trust::new_key()?);
        let hello =
            Hello::Join { secret: token.secret, name: name.into(), public_key: key.public_key_raw().into() };
        let mut pause = Pause::default();
        loop {
            let attempt =
                async { protocol::dial(&tls, &find_leader(&tls, servers, 0).await?.address, &hello).await };
            match attempt.await {
                Ok((Joined { id, name, certificate, charter }, _)) => {
                    let (authority, key) = (token.authority.clone(), key.serialize_der());
                    return Ok(Self { id, name, charter, authority, certificate, key });
                }
                Err(error) if error.kind == Kind::Disconnected => pause.after(error).await,
                Err(refused) => return Err(refused),
            }
        }
    }

    pub(crate) fn connector(&self) -> Result<TlsConnector> {
        trust::connector(&self.authority, Some((&self.certificate, &self.key)))
    }
}
