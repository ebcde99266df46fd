//! Users' images on the node's disk.
//!
//! ```text
//! shelf/ID/image.json   its stack
//!          saved/       its disk, if it has one, and a snapshot's memory
//!          templates/
//! layers/ID             a computer's disk that was shut down and frozen, shared among images
//! ```
//!
//! An image appears by a rename, and never changes. A layer lasts while an image or a computer names it.

mod orders;

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use roost_api::image::{SCRATCH, Settings, Stack};
use roost_images::Image;
use roost_wire::guest::Defaults;
use roost_wire::{Error, Result};

use crate::snapshot::Snapshot;
use crate::{disk, files};

/// Each is a drive of a VM. Further steps go on from a copy of the top one.
pub const MAX_LAYERS: usize = 2;

pub const RECORD: &str = "image.json";
const SAVED: &str = "saved";
/// The start of the name of whatever is on its way out.
const DOOMED: &str = "doomed-";

pub struct Shelf {
    images: PathBuf,
    layers: PathBuf,
    /// Held from finding that a layer exists, or is unused, until acting on that.
    turn: Mutex<()>,
}

/// The empty image has no recipe.
pub fn stock_of(stack: &Stack) -> Result<Option<&'static Image>> {
    (stack.stock != SCRATCH).then(|| Image::named(&stack.stock)).transpose()
}

impl Shelf {
    pub fn open(node_root: &Path) -> Result<Self> {
        let (images, layers) = (node_root.join("shelf"), node_root.join("layers"));
        fs::create_dir_all(&images).and(fs::create_dir_all(&layers))?;
        Ok(Self { images, layers, turn: Mutex::default() })
    }

    pub fn find(&self, reference: &str) -> Result<Stack> {
        if let Some((name, id)) = reference.split_once('@') {
            roost_api::check_name("stored image", id)?;
            let removed = || Error::not_found(format_args!("the image {name} has been removed"));
            return if self.has(id) {
                files::load(&self.images.join(id).join(RECORD))
            } else {
                Err(removed())
            };
        }
        let stack = Stack { stock: reference.to_owned(), ..Stack::default() };
        let stock = stock_of(&stack).map_err(|error| error.hint("`roost image ls` lists them"))?;
        let env = stock
            .iter()
            .flat_map(|stock| stock.env)
            .map(|(name, value)| (name.to_string(), value.to_string()));
        let defaults = Defaults { env: env.collect(), ..Defaults::default() };
        Ok(Stack { settings: Settings { defaults, ..Settings::default() }, ..stack })
    }

    pub fn has(&self, id: &str) -> bool {
        !id.starts_with(DOOMED) && self.images.join(id).join(RECORD).exists()
    }

    pub fn ids(&self) -> Vec<String> {
        files::list(&self.images).into_iter().filter(|id| self.has(id)).collect()
    }

    pub fn all(&self) -> Result<Vec<Stack>> {
        let _turn = self.turn.lock();
        self.load_all()
    }

    fn load_all(&self) -> Result<Vec<Stack>> {
        let whole = self.folders()?.into_iter().filter(|(_, is_whole)| *is_whole);
        whole.map(|(folder, _)| files::load(&folder.join(RECORD))).collect()
    }

    /// Each with whether it is an image. What this leaves out is deleted, so no error is passed over.
    fn folders(&self) -> Result<Vec<(PathBuf, bool)>> {
        let judge = |entry: std::io::Result<fs::DirEntry>| {
            let entry = entry?;
            let is_doomed = entry.file_name().to_string_lossy().starts_with(DOOMED);
            Ok((entry.path(), !is_doomed && entry.path().join(RECORD).try_exists()?))
        };
        fs::read_dir(&self.images)?.map(judge).collect()
    }

    pub fn layer(&self, id: &str) -> PathBuf {
        self.layers.join(id)
    }

    pub fn saved(&self, stack: &Stack) -> Option<Snapshot> {
        stack.id.as_ref().filter(|_| stack.has_disk).map(|id| saved_in(&self.images.join(id)))
    }

    pub fn templates(&self, id: &str) -> PathBuf {
        self.images.join(id).join("templates")
    }

    /// Moves in the disk of a builder that has stopped, as the top of `stack`.
    fn commit(&self, id: &str, mut stack: Stack, disk: &Path, draft: &Path) -> Result<Stack> {
        let file = disk::lock(disk)?;
        disk::check_clean(&file)?;
        // A VMM owned it, and others will read it.
        std::os::unix::fs::fchown(&file, Some(0), Some(0))?;
        file.set_permissions(fs::Permissions::from_mode(0o644))?;
        file.sync_all()?;
        stack.has_disk = stack.layers.len() == MAX_LAYERS;
        self.put(id, draft, || {
            let place = if stack.has_disk { saved_in(draft).disk() } else { self.layer(id) };
            fs::rename(disk, &place)?;
            files::sync_parent(&place)?;
            stack.layers.extend((!stack.has_disk).then(|| id.to_owned()));
            Ok(stack)
        })
    }

    /// Makes the folder `draft` an image, once `fill` has said what it consists of.
    fn put(&self, id: &str, draft: &Path, fill: impl FnOnce() -> Result<Stack>) -> Result<Stack> {
        roost_api::check_name("stored image", id)?;
        fs::create_dir_all(saved_in(draft).path())?;
        let _turn = self.turn.lock();
        let stack = fill()?;
        let layers: Vec<_> = stack.layers.iter().map(|layer| self.layer(layer)).collect();
        if !layers.iter().all(|layer| layer.exists()) {
            return Err(Error::not_found("the image that it comes from has been removed"));
        }
        let mut sizes: Vec<_> = layers.iter().map(|layer| files::allocated(layer)).collect();
        sizes.extend(stack.has_disk.then(|| saved_in(draft).allocated()));
        let (size, top_size) = (sizes.iter().sum(), sizes.pop().unwrap_or(0));
        let stack = Stack { id: Some(id.to_owned()), size, top_size, ..stack };
        files::store(&draft.join(RECORD), &stack)?;
        fs::rename(draft, self.images.join(id))?;
        files::sync_parent(&self.images.join(id))?;
        Ok(stack)
    }

    /// Moves in the folder of an image that was made on another node.
    pub fn adopt(&self, id: &str, draft: &Path) -> Result<()> {
        let (folder, _turn) = (self.images.join(id), self.turn.lock());
        files::remove(&folder)?;
        fs::rename(draft, &folder)?;
        Ok(files::sync_parent(&folder)?)
    }

    /// Its files stay until the next sweep.
    fn remove(&self, id: &str) -> Result<()> {
        let _turn = self.turn.lock();
        if self.ids().iter().any(|known| known == id) { doom(&self.images.join(id)) } else { Ok(()) }
    }

    /// Deletes what nothing uses. `with_computers` adds computers' layers to the set, and lets no
    /// computer appear until it has passed that on.
    pub fn sweep(
        &self,
        with_computers: impl FnOnce(HashSet<String>, &dyn Fn(HashSet<String>) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let turn = self.turn.lock();
        with_computers(self.load_all()?.into_iter().flat_map(|stack| stack.layers).collect(), &|used| {
            let unused = files::list(&self.layers).into_iter().filter(|id| !used.contains(id));
            unused.filter(|id| !id.starts_with(DOOMED)).try_for_each(|id| doom(&self.layer(&id)))
        })?;
        // A template that was being saved when its image went leaves a folder without a record.
        let images = self.folders()?.into_iter().filter(|(_, is_whole)| !is_whole);
        let layers = files::list(&self.layers).into_iter().filter(|id| id.starts_with(DOOMED));
        let doomed: Vec<_> =
            images.map(|(folder, _)| folder).chain(layers.map(|id| self.layer(&id))).collect();
        drop(turn);
        doomed.iter().try_for_each(|path| files::remove(path))
    }
}

fn saved_in(folder: &Path) -> Snapshot {
    Snapshot::at(folder.join(SAVED))
}

/// Freeing the blocks is slow, and so is left until no lock is held.
fn doom(path: &Path) -> Result<()> {
    Ok(fs::rename(path, path.with_file_name(format!("{DOOMED}{}", roost_wire::random_hex::<8>())))?)
}
