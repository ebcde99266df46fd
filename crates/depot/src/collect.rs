//! Deleting what no manifest needs.

use std::collections::HashSet;

use roost_api::node::fleet::Thing;
use roost_wire::Result;

use crate::{Depot, SHARED, folder_of};

impl Depot {
    /// Deletes what came before a manifest that has been accepted, but for what that still uses.
    pub async fn prune(&self, thing: &Thing, accepted: &str) -> Result<()> {
        let (folder, manifest) = (folder_of(thing), self.manifest(thing, accepted).await?);
        let used: HashSet<_> = manifest.packs.into_iter().collect();
        let earlier = self.bucket.files(&folder).await?.into_keys().filter(|name| name.as_str() < accepted);
        self.bucket.delete(&folder, earlier.filter(|name| !used.contains(name)).collect()).await
    }

    pub async fn forget(&self, thing: &Thing) -> Result<()> {
        let folder = folder_of(thing);
        self.bucket.delete(&folder, self.bucket.files(&folder).await?.into_keys().collect()).await
    }

    /// Deletes the shared files that no thing needs, and returns the things. One may run at a time.
    pub async fn collect(&self) -> Result<Vec<Thing>> {
        // Needs are listed before things, which are stored in the other order.
        let mut shared = Vec::new();
        for name in self.bucket.folders("shared").await? {
            let folder = format!("shared/{name}");
            shared.push((self.bucket.files(&format!("{folder}/users")).await?, folder));
        }
        let things: HashSet<_> = self.bucket.folders("things").await?.into_iter().collect();
        for (users, folder) in shared {
            let (live, gone): (Vec<_>, Vec<_>) = users.into_keys().partition(|user| things.contains(user));
            self.bucket.delete(&format!("{folder}/users"), gone).await?;
            if live.is_empty() {
                self.withdraw(&folder).await?;
            }
        }
        Ok(things
            .iter()
            .filter_map(|label| label.split_once('.').and_then(|(kind, id)| Thing::of(kind, id)))
            .collect())
    }

    /// Whoever comes to need the file meanwhile either finds it gone and sends it, or is found here.
    async fn withdraw(&self, folder: &str) -> Result<()> {
        let (mut stored, path) = (self.bucket.files(folder).await?, format!("{folder}/{SHARED}"));
        let manifest = match stored.remove(SHARED) {
            Some(_) => Some(self.bucket.get(&path).await?),
            None => None,
        };
        self.bucket.delete(folder, manifest.iter().map(|_| SHARED.to_owned()).collect()).await?;
        match (self.bucket.files(&format!("{folder}/users")).await, manifest) {
            (Ok(users), _) if users.is_empty() => {
                self.bucket.delete(folder, stored.into_keys().collect()).await
            }
            (users, Some(manifest)) => self.bucket.put(&path, manifest).await.and(users.map(drop)),
            (users, None) => users.map(drop),
        }
    }
}
