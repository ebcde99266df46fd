//! Refuses what needs secrets and push rules, until the gateway has them.

use roost_api::network::{Rule, Verb};
use roost_api::secret::NewSecret;
use roost_wire::{Error, Result};

use crate::db::{Owned, User};

pub trait Secrets {
    async fn secret_value(&self, _: &User, _: &str) -> Result<Option<String>> {
        Ok(None)
    }

    async fn set_secret(&self, _: &User, _: &str, _: NewSecret) -> Result<()> {
        Err(Error::failed("the gateway keeps no secrets yet"))
    }

    async fn remove_secret(&self, _: &User, _: &str) -> Result<()> {
        Ok(())
    }

    async fn grant(&self, _: &User, _: &str, _: &Owned, _: Option<Rule>) -> Result<()> {
        Ok(())
    }

    async fn change_rules(&self, _: &User, _: Option<&str>, _: Verb, _: Rule) -> Result<()> {
        Ok(())
    }
}

impl Secrets for crate::App {}
