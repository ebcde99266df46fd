//! The answer to each request that the server makes of its node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use roost_api::computer::Computer;
use roost_api::node::fleet::Thing;
use roost_api::node::{Action, Request};
use roost_api::volume;
use roost_wire::channel::{Receiver, Stream};
use roost_wire::{Error, Kind, Result};
use serde_json::Value;
use tokio::time::sleep;

use super::Fleet;
use super::making::New;
use super::moves::ATTEMPTS;
use super::roster::{Needs, no_node};
use crate::db::Placement;

const PAUSE: Duration = Duration::from_millis(100);

impl Fleet {
    pub(super) async fn answer_as_node(self: Arc<Self>, mut stream: Stream) {
        let request = match stream.rx.control().await {
            Ok(request) => request,
            Err(error) => return stream.tx.reply::<()>(Err(error)).await,
        };
        let tx = &stream.tx;
        match &request {
            Request::Info => {
                let info = self.roster.first().and_then(|link| link.info.get().cloned());
                tx.reply(info.ok_or_else(|| Error { kind: Kind::Disconnected, ..no_node() })).await;
            }
            Request::List => {
                let listed = self.list(tx).await;
                tx.reply(listed.map(|()| None::<Computer>)).await;
            }
            Request::Describe { ids } => tx.reply(self.describe(ids).await).await,
            Request::Usage { ids } => tx.reply(self.usage(ids).await).await,
            Request::Create { new, image, changes, volumes, .. } => {
                let volumes = volumes.iter().map(|mount| mount.volume.clone()).collect();
                tx.reply(
                    self.create(New { named: new, image: image.as_deref(), changes, volumes }, &request)
                        .await,
                )
                .await;
            }
            Request::Fork { id, new } => tx.reply(self.fork(id, new, &request).await).await,
            Request::Act { id, action: Action::Show } => tx.reply(self.show(id).await).await,
            Request::Act { id, action: Action::Remove } => {
                tx.reply(self.remove_computer(id.clone()).await).await
            }
            Request::Act { id, .. } | Request::Console { id } | Request::Guest { id, .. } => {
                self.join(Thing::Computer(id.clone()), &request, stream).await;
            }
            Request::WatchDeletions => {
                let mut deletions = self.deletions.lock().await;
                while let Some(id) = deletions.recv().await {
                    tx.reply(Ok(id)).await;
                }
            }
            Request::Volume(volume::Request::List) => tx.reply(self.ids(Thing::Volume).await).await,
            Request::Volume(volume::Request::Create(id)) => {
                let new = [Placement::new(Thing::Volume(id.clone()), None, Vec::new())];
                let make =
                    async { self.make(&*self.roster.choose(&Needs::default()).await?, &new, &request).await };
                tx.reply(make.await).await;
            }
            Request::Volume(volume::Request::Remove(id)) => {
                tx.reply(self.remove_volume(id.clone()).await).await
            }
            Request::Volume(volume::Request::Content { volume, .. }) => {
                let open = async {
                    self.settle(&Thing::Volume(volume.clone()), None).await?.0.request(&request).await
                };
                match open.await {
                    Ok(node) => stream.relay(node).await,
                    Err(error) => tx.reply::<()>(Err(error)).await,
                }
            }
            Request::Reserve { image, .. } => tx.reply(self.ask_where_image_is(image, &request).await).await,
            Request::Image(order) => tx.reply(self.about_images(order, &request).await).await,
            Request::Harnesses | Request::Skills => tx.reply(self.ask_any(&request).await).await,
            Request::SetSkill { name, size } => {
                tx.reply(self.set_skill(name, *size, &mut stream.rx).await).await
            }
            Request::RemoveSkill { name } => tx.reply(self.change_skill(name, None).await).await,
            Request::Export { .. } => {
                let refusal = Error::invalid("a fleet's disks are in its bucket")
                    .hint("back up the bucket and the database");
                tx.reply::<()>(Err(refusal)).await;
            }
            Request::Fleet(_) | Request::Down => {
                let refusal = Error::invalid("a fleet does not go down as one")
                    .hint("drain a node with `roost nodes drain`, and stop each process on its own host");
                tx.reply::<()>(Err(refusal)).await;
            }
        }
    }

    pub(super) async fn ask_any(&self, request: &Request) -> Result<Value> {
        self.roster.any().await?.call(request).await
    }

    /// Joins the stream to the computer's node, once that has given its first reply.
    async fn join(&self, thing: Thing, request: &Request, mut stream: Stream) {
        match self.ask_holder(&thing, request, &mut stream.rx).await {
            Ok((first, node)) => {
                stream.tx.reply(Ok(first)).await;
                stream.relay(node).await;
            }
            Err(error) => stream.tx.reply::<()>(Err(error)).await,
        }
    }

    /// Follows a computer that moves meanwhile, and moves one whose node has no room to wake it.
    async fn ask_holder(
        &self,
        thing: &Thing,
        request: &Request,
        asker: &mut Receiver,
    ) -> Result<(Value, Stream)> {
        let wakes = matches!(request, Request::Guest { .. } | Request::Act { action: Action::Wake, .. });
        let is_repeatable =
            wakes || matches!(request, Request::Act { action: Action::Sleep | Action::Stop, .. });
        let (mut link, mut placed) = self.settle(thing, None).await?;
        let (mut moves, began) = (0, Instant::now());
        loop {
            let ask = async {
                let mut node = link.request(request).await?;
                Ok::<_, Error>((node.rx.reply().await?, node))
            };
            // The server says nothing before the reply, unless it gives up waiting.
            let error = tokio::select! {
                asked = ask => match asked { Ok(answered) => return Ok(answered), Err(error) => error },
                _ = asker.next() => return Err(Error::failed("the request was given up")),
            };
            let (mut shun, mut unless_moved) = (None, None);
            match error.kind {
                Kind::Exhausted if wakes && moves + 1 < ATTEMPTS && self.has_room_elsewhere(&placed) => {
                    (moves, shun) = (moves + 1, Some(link.node.clone()));
                }
                Kind::Disconnected if link.is_cut() && is_repeatable => {}
                Kind::Disconnected if link.is_cut() => return Err(error),
                // The node's own word: the computer is leaving, or the lease has lapsed for a moment.
                Kind::Disconnected if is_repeatable && began.elapsed() < self.timing.lease => {
                    sleep(PAUSE).await
                }
                Kind::Disconnected | Kind::NotFound => unless_moved = Some(placed.fence),
                _ => return Err(error),
            }
            (link, placed) = self.settle(thing, shun.as_deref()).await?;
            if unless_moved == Some(placed.fence) {
                return Err(error);
            }
        }
    }

    fn has_room_elsewhere(&self, placed: &Placement) -> bool {
        let needs =
            Needs { except: placed.node.iter().cloned().collect(), needs_room: true, ..placed.needs() };
        self.roster.choose_now(&needs).is_some()
    }
}
