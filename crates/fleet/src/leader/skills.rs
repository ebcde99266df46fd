//! Skills are kept in the database, and every node is brought up to date with them.

use bytes::Bytes;
use futures_util::future::join_all;
use roost_api::conversation::MAX_SKILL;
use roost_api::node::Request;
use roost_wire::channel::{Lane, Message, Receiver};
use roost_wire::{Error, Kind, Result};
use serde_json::Value;

use super::Fleet;
use super::link::Link;

impl Fleet {
    pub(super) async fn set_skill(&self, name: &str, size: usize, from: &mut Receiver) -> Result<Value> {
        let mut archive = Vec::new();
        while archive.len() < size.min(MAX_SKILL) {
            let Some(Message::Data(_, bytes)) = from.next().await? else {
                return Err(Error::invalid("it was cut short"));
            };
            archive.extend(bytes);
        }
        self.change_skill(name, Some(archive.into())).await
    }

    /// One node judges it first. Without an archive, it is removed.
    pub(super) async fn change_skill(&self, name: &str, archive: Option<Bytes>) -> Result<Value> {
        let first = self.roster.any().await?;
        let changing = self.teaching.write().await;
        let skill = apply(&first, name, archive.clone()).await?;
        self.db.set_skill(name, archive.as_deref()).await?;
        drop(changing);
        let mut ready = self.roster.links();
        ready.retain(|link| link.ready.initialized());
        // A node that misses it catches up when it links again.
        join_all(ready.iter().map(|link| self.teach(link))).await;
        Ok(skill)
    }

    pub(super) async fn teach(&self, link: &Link) -> Result<()> {
        let _teaching = self.teaching.read().await;
        while let Some((name, archive, version)) = self.db.next_skill(&link.node).await? {
            match apply(link, &name, archive.map(Bytes::from)).await {
                Err(error) if error.kind == Kind::Disconnected => return Err(error),
                Err(error) if error.kind != Kind::NotFound => {
                    tracing::warn!(
                        "the node {} lacks the skill {name}: {error}",
                        self.roster.name(&link.node)
                    );
                }
                _ => {}
            }
            self.db.note_skill(&link.node, version).await?;
        }
        Ok(())
    }
}

async fn apply(link: &Link, name: &str, archive: Option<Bytes>) -> Result<Value> {
    let name = name.to_owned();
    let Some(archive) = archive else { return link.call(&Request::RemoveSkill { name }).await };
    let mut stream = link.request(&Request::SetSkill { name, size: archive.len() }).await?;
    stream.tx.send(Message::Data(Lane::Main, archive)).await?;
    stream.rx.reply().await
}
