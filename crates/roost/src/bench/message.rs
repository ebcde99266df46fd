//! `message-wake`: from a message for a sleeping computer to the harness's request at the model.

use roost_wire::{Error, Result};

use super::Sample;
use super::rig::Rig;

/// Lasts for all of the benchmark's rounds.
pub struct Bench {}

impl Bench {
    pub async fn start(_rig: &Rig) -> Result<Self> {
        Err(Error::failed("message-wake is not written"))
    }

    pub async fn round(&mut self, _rig: &Rig) -> Result<Sample> {
        Err(Error::failed("message-wake is not written"))
    }
}
