//! Volumes.

use roost_wire::channel::Stream;
use roost_wire::volume::Request;
use roost_wire::{Error, Result};

use crate::spawner::Spawner;

pub async fn answer(_: &Spawner, _: Request, stream: Stream) {
    stream.tx.reply::<()>(run(&[])).await;
}

pub fn run(_args: &[&str]) -> Result<()> {
    Err(Error::invalid("usage: volume"))
}
