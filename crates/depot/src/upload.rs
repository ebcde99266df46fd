//! Sending the blocks that the bucket lacks.

use std::collections::{BTreeMap, HashMap, HashSet};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use roost_api::node::fleet::Thing;
use roost_wire::{Context, Result};
use tokio::task::JoinSet;

use crate::manifest::{Entry, Hash, Manifest, Place};
use crate::seal::Key;
use crate::sparse::Blocks;
use crate::{Bundle, Depot, Part, SHARED, blocking, folder_of, label, shared_folder};

/// A pack is sent once it has this many bytes.
const PACK: usize = 8 << 20;
const PACKS_IN_FLIGHT: usize = 3;
/// How many blocks are read between two chances to be cancelled.
const BATCH: usize = 64;

impl Depot {
    /// Returns the new manifest's name. `accepted` is the last one that is known to count, and its
    /// blocks are not sent again. One thing's uploads and prunings must take turns.
    pub async fn upload(
        &self,
        thing: &Thing,
        fence: u64,
        accepted: Option<&str>,
        bundle: &Bundle,
    ) -> Result<String> {
        let folder = folder_of(thing);
        let stored = self.bucket.files(&folder).await?;
        let mut basis = match accepted.filter(|name| stored.contains_key(*name)) {
            Some(name) => self.read_manifest(&folder, name).await?,
            None => Manifest::default(),
        };
        let serials = stored
            .keys()
            .map(String::as_str)
            .chain(accepted)
            .filter_map(|name| name.split('-').nth(1)?.parse::<u64>().ok());
        // A database that was restored may give a lower fence than the bucket has seen.
        let fence = fence.max(accepted.and_then(|name| name.split('-').next()?.parse().ok()).unwrap_or(0));
        let name =
            format!("{fence:020}-{:012}-{}", serials.max().unwrap_or(0) + 1, roost_wire::random_hex::<8>());
        let mut stated = std::mem::take(&mut basis.shared);
        let mut manifest = self.send(&folder, &name, &bundle.own, Packer::after(basis, &stored)).await?;
        manifest.processor.clone_from(&bundle.processor);
        for part in &bundle.shared {
            *manifest.shared.entry(part.name.clone()).or_insert(true) &= part.is_memory;
        }
        // First, since a thing without a folder is taken to need nothing.
        self.write_manifest(&name, manifest).await?;
        for part in &bundle.shared {
            // A collector that was cut short may have taken it, although it is needed.
            if stated.insert(part.name.clone(), part.is_memory).is_none()
                || !self.has_shared(&part.name).await?
            {
                self.share(thing, part).await?;
            }
        }
        Ok(name)
    }

    pub(crate) async fn has_shared(&self, name: &str) -> Result<bool> {
        self.bucket.has(&format!("{}/{SHARED}", shared_folder(name))).await
    }

    /// The need is stated before the look, and a collector looks for needs after it has deleted.
    async fn share(&self, thing: &Thing, part: &Part) -> Result<()> {
        let folder = shared_folder(&part.name);
        self.bucket.put(&format!("{folder}/users/{}", label(thing)), Bytes::from_static(b"\n")).await?;
        if self.has_shared(&part.name).await? {
            return Ok(());
        }
        let _turn = self.sharing.lock().await;
        if !self.has_shared(&part.name).await? {
            let name = roost_wire::random_hex::<8>();
            let manifest = self.send(&folder, &name, std::slice::from_ref(part), Packer::default()).await?;
            self.write_manifest(SHARED, manifest).await?;
        }
        Ok(())
    }

    /// Stores the packs, and returns the manifest that they make up.
    async fn send(&self, folder: &str, name: &str, parts: &[Part], mut packer: Packer) -> Result<Manifest> {
        let (mut files, mut sending) = (BTreeMap::new(), JoinSet::new());
        let mut dispatch = async |packer: &mut Packer, least: usize| -> Result<()> {
            if let Some(Pack { number, bytes, .. }) =
                packer.open.take_if(|pack| pack.bytes.len() >= least.max(1))
            {
                let (bucket, path) = (self.bucket.clone(), format!("{folder}/{}", packer.packs[number]));
                sending.spawn(async move { bucket.put(&path, bytes.into()).await });
            }
            while (least == 0 || sending.len() >= PACKS_IN_FLIGHT)
                && let Some(sent) = sending.join_next().await
            {
                sent??;
            }
            Ok(())
        };
        for part in parts {
            let mut entry = Entry { stamp: part.stamp, is_memory: part.is_memory, blocks: Vec::new() };
            let unchanged = packer.whole.remove(&part.name).filter(|old| old.stamp == part.stamp);
            let mut unread = unchanged.is_none().then(|| Blocks::of(part));
            entry.blocks.extend(unchanged.into_iter().flat_map(|old| old.blocks));
            while let Some(blocks) = unread {
                if packer.open.is_none() {
                    let (number, pack) = (packer.packs.len(), format!("{name}.{}", packer.packs.len()));
                    let key = self.secret.for_object(&format!("{folder}/{pack}"))?;
                    packer.packs.push(pack);
                    packer.open = Some(Pack { number, key, bytes: Vec::new() });
                }
                let read = blocking(move || Ok((packer.read(blocks, &mut entry)?, packer, entry)));
                (unread, packer, entry) = read.await.context(&part.name)?;
                dispatch(&mut packer, PACK).await?;
            }
            files.insert(part.name.clone(), entry);
        }
        dispatch(&mut packer, 0).await?;
        let packs = keep_used(&packer.packs, &mut files);
        Ok(Manifest { files, packs, folder: folder.to_owned(), ..Manifest::default() })
    }
}

#[derive(Default)]
struct Packer {
    packs: Vec<String>,
    known: HashMap<Hash, Place>,
    /// The files of the last upload that need not be read again, if they have not changed.
    whole: BTreeMap<String, Entry>,
    open: Option<Pack>,
}

struct Pack {
    number: usize,
    key: Key,
    bytes: Vec<u8>,
}

impl Packer {
    /// Builds on the packs of `basis` that are still there, and at least half in use. So the bucket
    /// holds about twice what it must, at most.
    fn after(Manifest { packs, files: mut whole, .. }: Manifest, stored: &BTreeMap<String, u64>) -> Self {
        let blocks = whole.values().flat_map(|entry| &entry.blocks);
        let mut known: HashMap<_, _> = blocks.map(|(_, hash, place)| (*hash, *place)).collect();
        let mut used = vec![0; packs.len()];
        known.values().for_each(|Place(pack, _, size)| used[*pack] += *size as u64);
        let is_worth = |pack: &usize| stored.get(&packs[*pack]).is_some_and(|size| used[*pack] * 2 >= *size);
        let kept: HashSet<_> = (0..packs.len()).filter(is_worth).collect();
        known.retain(|_, Place(pack, ..)| kept.contains(pack));
        whole.retain(|_, entry| entry.blocks.iter().all(|(_, _, Place(pack, ..))| kept.contains(pack)));
        Self { packs, known, whole, open: None }
    }

    /// Adds a batch of blocks to the entry, and those that are new to the open pack. Returns the rest.
    fn read(&mut self, mut blocks: Blocks, entry: &mut Entry) -> Result<Option<Blocks>> {
        for _ in 0..BATCH {
            let Some(pack) = self.open.as_mut().filter(|pack| pack.bytes.len() < PACK) else { break };
            let Some((number, bytes)) = blocks.read()? else { return Ok(None) };
            let hash = Hash::from_be_bytes(digest(&SHA256, &bytes).as_ref()[..16].try_into()?);
            let place = match self.known.get(&hash) {
                Some(place) => *place,
                None => {
                    let sealed = pack.key.seal(&hash.to_be_bytes(), &bytes)?;
                    let place = Place(pack.number, pack.bytes.len(), sealed.len());
                    pack.bytes.extend_from_slice(&sealed);
                    *self.known.entry(hash).or_insert(place)
                }
            };
            entry.blocks.push((number, hash, place));
        }
        Ok(Some(blocks))
    }
}

/// Returns the packs that the files use, and numbers them anew.
fn keep_used(packs: &[String], files: &mut BTreeMap<String, Entry>) -> Vec<String> {
    let (mut used, mut numbers) = (Vec::new(), HashMap::new());
    for (_, _, Place(pack, ..)) in files.values_mut().flat_map(|entry| &mut entry.blocks) {
        let old = *pack;
        *pack = *numbers.entry(old).or_insert_with(|| {
            used.push(packs[old].clone());
            used.len() - 1
        });
    }
    used
}
