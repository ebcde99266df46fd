//! Under which fence the node has each thing, and what the bucket has of it, in `claims/KIND.ID.json`.
//!
//! A claim is stored before its thing arrives, and removed after it has gone. A thing without one
//! was made here.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use roost_api::node::fleet::Thing;
use roost_wire::Result;
use serde::{Deserialize, Serialize};

use crate::{blocking, files};

const FORMAT: u32 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Claim {
    pub fence: u64,
    /// The last that is known to have been accepted.
    pub manifest: Option<String>,
    /// Of the files that it was made from.
    pub signature: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    thing: Thing,
    claim: Claim,
}

pub struct Claims {
    folder: PathBuf,
    known: Mutex<HashMap<Thing, Claim>>,
}

impl Claims {
    pub fn open(node_root: &Path) -> Result<Self> {
        let folder = node_root.join("claims");
        std::fs::create_dir_all(&folder)?;
        let names = files::list(&folder).into_iter().filter(|name| name.ends_with(".json"));
        let load = |name| {
            files::load_format(&folder.join(name), FORMAT).map(|Stored { thing, claim, .. }| (thing, claim))
        };
        Ok(Self { known: Mutex::new(names.map(load).collect::<Result<_>>()?), folder })
    }

    fn path(&self, thing: &Thing) -> Result<PathBuf> {
        roost_api::check_name(thing.kind(), thing.id())?;
        Ok(self.folder.join(format!("{}.{}.json", thing.kind(), thing.id())))
    }

    pub fn things(&self) -> Vec<Thing> {
        self.known.lock().keys().cloned().collect()
    }

    pub fn of(&self, thing: &Thing) -> Claim {
        self.known.lock().get(thing).cloned().unwrap_or_default()
    }

    pub async fn set(&self, thing: &Thing, claim: Claim) -> Result<()> {
        let (path, stored) = (self.path(thing)?, Stored { format: FORMAT, thing: thing.clone(), claim });
        let Stored { thing, claim, .. } =
            blocking(move || files::store(&path, &stored).map(|()| stored)).await?;
        self.known.lock().insert(thing, claim);
        Ok(())
    }

    pub fn remove(&self, thing: &Thing) -> Result<()> {
        self.known.lock().remove(thing);
        files::remove(&self.path(thing)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_fence_outlasts_the_process_and_a_newer_format_is_refused() {
        let (root, thing) = (tempfile::tempdir().unwrap(), Thing::Volume("v".into()));
        let claims = Claims::open(root.path()).unwrap();
        claims.set(&thing, Claim { fence: 7, ..Claim::default() }).await.unwrap();
        assert_eq!(Claims::open(root.path()).unwrap().of(&thing).fence, 7);

        std::fs::write(claims.path(&thing).unwrap(), r#"{ "format": 2 }"#).unwrap();
        assert!(Claims::open(root.path()).err().unwrap().message.contains("has format 2"));
    }
}
