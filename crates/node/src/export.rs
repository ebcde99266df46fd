//! The node's part of a backup: one archive, whose paths are those of the node's folder.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use roost_api::node::fleet::Thing;
use roost_depot::{Bundle, Part, archive};
use roost_wire::channel::{Lane, Message, Sender};
use roost_wire::{Context, Error, Kind, Result};
use tokio::sync::{mpsc, oneshot};

use crate::bundles::{Gathered, Purpose, volume_bundle};
use crate::computer::{Loan, Order, Record};
use crate::folder::Folder;
use crate::service::Node;
use crate::{blocking, files};

/// Holds a tar for each skill, since those have links and modes.
const SKILLS: &str = "packed-skills";

impl Node {
    pub(crate) async fn export(&self, only: &HashSet<String>, to: &Sender) -> Result<()> {
        let (pieces, mut written) = mpsc::channel(4);
        let send = async move {
            while let Some(piece) = written.recv().await {
                to.send(Message::Data(Lane::Main, piece)).await?;
            }
            Ok(())
        };
        tokio::try_join!(self.write_archive(only, Pieces(pieces)), send).map(drop)
    }

    async fn write_archive(&self, only: &HashSet<String>, to: Pieces) -> Result<()> {
        // Empty once a write has failed, since the archive then ends in half a file.
        let archive = Arc::new(Mutex::new(Some(blocking(move || archive::Writer::new(to)).await?)));
        let spoiled = || Error::failed("the archive is not whole");
        for thing in self.things() {
            let folder = match &thing {
                Thing::Image(id) => format!("shelf/{id}"),
                _ if !only.contains(thing.id()) => continue,
                // The name is also a cgroup's, and the original may be running on the same host.
                Thing::Computer(_) => format!("machines/{}", roost_wire::random_hex::<8>()),
                Thing::Volume(_) => "volumes".to_owned(),
            };
            let slot = Arc::clone(&archive);
            let write = move |bundle: &Bundle| {
                let mut writer = slot.lock().take().ok_or_else(spoiled)?;
                writer.add(&folder, bundle).map(|()| *slot.lock() = Some(writer))
            };
            if let Err(error) = self.read_out(&thing, write).await {
                let is_removed = error.kind == Kind::NotFound || !self.holds(&thing);
                if !is_removed || archive.lock().is_none() {
                    return Err(error).context(format_args!("cannot copy the {thing}"));
                }
            }
        }
        let mut writer = archive.lock().take().ok_or_else(spoiled)?;
        let host = Arc::clone(&self.host);
        blocking(move || {
            for name in files::list(&host.added_skills()).into_iter().filter(|name| !name.starts_with('.')) {
                let (mut tar, folder, shelving) =
                    (Vec::new(), host.added_skills().join(&name), host.shelving.lock());
                if folder.exists() {
                    roost_wire::archive::pack(&folder, &mut tar)?;
                    drop(shelving);
                    writer.add(
                        SKILLS,
                        &Bundle { own: vec![Part::holding(&name, &tar)?], ..Bundle::default() },
                    )?;
                }
            }
            writer.finish()
        })
        .await
    }

    /// What is at rest is read in place, unless a copy is free. Whoever wants it meanwhile waits.
    async fn read_out(
        &self,
        thing: &Thing,
        write: impl FnOnce(&Bundle) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (volumes, id) = (self.host.volumes.clone(), thing.id().to_owned());
        match thing {
            Thing::Computer(_) => {
                let (computer, (reply, lent)) = (self.find(&id)?, oneshot::channel::<(Gathered, Loan)>());
                let write = async {
                    let Ok((gathered, _loan)) = lent.await else { return Ok(()) };
                    blocking(move || write(&gathered.bundle)).await
                };
                let (ordered, written) = tokio::join!(computer.order(Order::Lend(reply)), write);
                written.and(ordered)
            }
            Thing::Volume(_) if !self.host.has_free_copies() && !volumes.is_mounted(&id)? => {
                blocking(move || {
                    volumes.while_frozen(&id, |path| write(&volume_bundle(&id, fs::File::open(path)?)?))
                })
                .await
            }
            _ => {
                let gathered = self.gather(thing, Purpose::Backup).await?;
                blocking(move || gathered.map_or(Ok(()), |gathered| write(&gathered.bundle))).await
            }
        }
    }

    /// Makes a node's folder from an archive, or leaves nothing. Its computers are stopped.
    pub fn import(root: &Path, from: impl Read) -> Result<()> {
        if !files::list(root).is_empty() {
            return Err(Error::conflict(format_args!("{} is not empty", root.display())));
        }
        let draft = root.with_extension("draft");
        files::remove(&draft)?;
        let fill = || {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&draft)?;
            archive::unpack(from, &draft)?;
            Folder::all(&draft).iter().try_for_each(|folder| Record::load(folder).map(drop))?;
            fs::create_dir(draft.join("skills"))?;
            for name in files::list(&draft.join(SKILLS)) {
                let tar = fs::File::open(draft.join(SKILLS).join(&name))?;
                roost_wire::archive::unpack(tar, &draft.join("skills").join(name))?;
            }
            files::remove(&draft.join(SKILLS))?;
            if !files::list(&draft.join("skills")).is_empty() {
                rustix::fs::syncfs(fs::File::open(&draft)?)?;
            }
            fs::rename(&draft, root)?;
            Ok(files::sync_parent(root)?)
        };
        fill().or_else(|error| files::remove(&draft).and(Err(error)))
    }
}

struct Pieces(mpsc::Sender<Bytes>);

impl Write for Pieces {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Bytes::copy_from_slice(bytes));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
