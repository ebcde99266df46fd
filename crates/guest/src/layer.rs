//! Unpacking a layer of an OCI image.

use roost_wire::{Error, Result};

pub fn run(_args: &[&str]) -> Result<()> {
    Err(Error::invalid("usage: layer"))
}
