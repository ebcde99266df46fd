//! Volumes as users see them: a row that says whose it is, and a node that holds its files.
//!
//! The row is written first and removed last, so a crash can leave only a row without a volume.

use std::collections::HashSet;
use std::path::Path;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use roost_api::node;
use roost_api::volume::Request;
use roost_wire::volume::{self, SLOTS, is_reserved};
use roost_wire::{Error, Kind, Result};
use serde::{Deserialize, Serialize};

use crate::App;
use crate::db::User;
use crate::db::volumes::Volume;

const MAX_NAME: usize = 255;
const MAX_MOUNT_PATH: usize = 1024;

/// A volume by its name, and where a computer is to have it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mount {
    pub name: String,
    pub path: String,
}

/// The id of a volume whose token was shown.
pub struct Unlocked(String);

impl App {
    pub async fn create_volume(&self, user: User, name: String) -> Result<Volume> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if !(1..=MAX_NAME).contains(&name.len()) || !name.chars().all(allowed) {
            return Err(Error::invalid(format_args!("`{name:.70}` cannot be the name of a volume"))
                .hint(format_args!("use up to {MAX_NAME} letters, digits, hyphens and underscores")));
        }
        let (id, token) =
            (uuid::Uuid::new_v4().to_string(), format!("roost-volume-{}", roost_wire::random_hex::<20>()));
        let volume = Volume { sealed_token: self.sealer.seal(&id, &token)?, id, user, name };
        self.db.add_volume(&volume).await?;
        let make = async {
            self.check_volumes(&volume.user).await?;
            self.node.call(&node::Request::Volume(Request::Create(volume.id.clone()))).await
        };
        let made = make.await;
        // If the node is gone, the next start finds out whether it exists.
        if matches!(&made, Err(error) if error.kind != Kind::Disconnected) {
            self.db.remove_volume(&volume.id).await?;
        }
        made.map(|()| volume)
    }

    pub async fn volume(&self, user: &User, id: &str) -> Result<Volume> {
        self.db.volume(id).await?.filter(|volume| volume.user.0 == user.0).ok_or_else(|| missing(id))
    }

    pub fn volume_token(&self, volume: &Volume) -> Result<String> {
        self.sealer.open(&volume.id, &volume.sealed_token)
    }

    pub async fn unlock_volume(&self, id: &str, token: &str) -> Result<Unlocked> {
        let volume = self.db.volume(id).await?.ok_or_else(|| missing(id))?;
        let wrong = |_| {
            Error::new(Kind::Unauthorized, "that is not this volume's token")
                .hint("connect to the volume by its id")
        };
        verify_slices_are_equal(self.volume_token(&volume)?.as_bytes(), token.as_bytes()).map_err(wrong)?;
        self.check_active(&volume.user).map(|()| Unlocked(volume.id))
    }

    pub async fn remove_volume(&self, Volume { id, .. }: Volume) -> Result<()> {
        self.node.call::<()>(&node::Request::Volume(Request::Remove(id.clone()))).await?;
        self.db.remove_volume(&id).await
    }

    /// Drops the rows that a crash left. Files are never removed for want of a row.
    pub async fn reconcile_volumes(&self) -> Result<()> {
        let held: HashSet<String> = self.node.call(&node::Request::Volume(Request::List)).await?;
        for lost in self.db.volumes(None).await?.iter().filter(|volume| !held.contains(&volume.id)) {
            self.db.remove_volume(&lost.id).await?;
        }
        Ok(())
    }

    /// Finds the user's volumes for a new computer.
    pub async fn check_mounts(&self, user: &User, wanted: &[Mount]) -> Result<Vec<volume::Mount>> {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        if wanted.len() > SLOTS {
            return Err(Error::invalid(format_args!(
                "a sandbox mounts up to {SLOTS} volumes, not {}",
                wanted.len()
            )));
        }
        let (volumes, mut mounts) = (self.db.volumes(Some(user)).await?, Vec::new());
        for Mount { name, path } in wanted {
            let unknown = || {
                Error::invalid(format_args!("the volume `{name:.70}` was not found")).hint("create it first")
            };
            let volume = volumes.iter().find(|volume| volume.name == *name).ok_or_else(unknown)?;
            check_path(path, &mounts)?;
            mounts.push(volume::Mount { volume: volume.id.clone(), path: path.clone() });
        }
        Ok(mounts)
    }
}

impl Unlocked {
    pub fn request(self, path: String, action: roost_api::volume::Action) -> node::Request {
        node::Request::Volume(Request::Content { volume: self.0, path, action })
    }
}

fn missing(id: &str) -> Error {
    Error::not_found(format_args!("there is no volume with the id `{id:.70}`"))
}

fn check_path(text: &str, earlier: &[volume::Mount]) -> Result<()> {
    let path = Path::new(text);
    let overlaps =
        |other: &volume::Mount| path.starts_with(&other.path) || Path::new(&other.path).starts_with(path);
    let cause = match () {
        () if !path.is_absolute() => "it is not absolute",
        () if text.len() > MAX_MOUNT_PATH => "it is too long",
        () if text.contains('\0') || text.split('/').any(|step| step == "." || step == "..") => {
            "it holds `.`, `..` or a NUL"
        }
        () if is_reserved(path) => "the system needs what is there",
        () if earlier.iter().any(overlaps) => "it overlaps the path of another volume",
        () => return Ok(()),
    };
    Err(Error::invalid(format_args!("cannot mount a volume at `{text:.100}`: {cause}"))
        .hint("give each volume a folder of its own, such as /mnt/data"))
}
