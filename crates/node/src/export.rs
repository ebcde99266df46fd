//! The node's part of a backup: one archive, whose paths are those of the node's folder.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use roost_api::node::fleet::Thing;
use roost_depot::{Bundle, Part, archive};
use roost_wire::channel::{Lane, Message, Sender};
use roost_wire::{Context, Error, Kind, Result};
use tokio::sync::mpsc;

use crate::bundles::{Gathered, Purpose};
use crate::computer::Record;
use crate::folder::Folder;
use crate::service::Node;
use crate::{blocking, files};

/// Holds a tar for each skill, since those have links and modes.
const SKILLS: &str = "packed-skills";

impl Node {
    pub(crate) async fn export(&self, to: &Sender) -> Result<()> {
        let (pieces, mut written) = mpsc::channel(4);
        let send = async move {
            while let Some(piece) = written.recv().await {
                to.send(Message::Data(Lane::Main, piece)).await?;
            }
            Ok(())
        };
        tokio::try_join!(self.write_archive(Pieces(pieces)), send).map(drop)
    }

    async fn write_archive(&self, to: Pieces) -> Result<()> {
        let mut writer = blocking(move || archive::Writer::new(to)).await?;
        for thing in self.things() {
            let bundle = match self.gather(&thing, Purpose::Backup).await {
                Ok(Some(Gathered { bundle, .. })) => bundle,
                Ok(None) => continue,
                Err(removed) if removed.kind == Kind::NotFound || !self.holds(&thing) => continue,
                Err(error) => return Err(error).context(format_args!("cannot copy the {thing}")),
            };
            let folder = match thing {
                // The name is also a cgroup's, and the original may be running on the same host.
                Thing::Computer(_) => format!("machines/{}", roost_wire::random_hex::<8>()),
                Thing::Image(id) => format!("shelf/{id}"),
                Thing::Volume(_) => "volumes".to_owned(),
            };
            writer = blocking(move || writer.add(&folder, &bundle).map(|()| writer)).await?;
        }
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
