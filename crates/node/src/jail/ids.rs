//! User and group ids that no account has, and no other jail on this host.

use std::fs::{self, File};
use std::os::fd::OwnedFd;

use roost_wire::{Context, Error, Kind, Result};

/// Above what accounts, subordinate ranges and systemd's containers use.
const FIRST: u32 = 0x7000_0000;
const BLOCKS: u32 = 4000;
const RESERVATIONS: &str = "/run/roost/ids";

pub struct Ids {
    first: u32,
    reservation: File,
}

impl Ids {
    pub const COUNT: u32 = 65536;

    /// The block is free again once every copy of the reservation is closed.
    pub fn reserve() -> Result<Self> {
        fs::create_dir_all(RESERVATIONS).context(format_args!("cannot make {RESERVATIONS}"))?;
        for block in 0..BLOCKS {
            let reservation = File::create(format!("{RESERVATIONS}/{block}"))?;
            if reservation.try_lock().is_ok() {
                return Ok(Self { first: FIRST + block * Self::COUNT, reservation });
            }
        }
        Err(Error::new(Kind::Exhausted, format_args!("{BLOCKS} computers are already awake on this host")))
    }

    pub fn first(&self) -> u32 {
        self.first
    }

    pub fn into_reservation(self) -> OwnedFd {
        self.reservation.into()
    }
}
