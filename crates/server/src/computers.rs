//! Computers as users see them: a row that says whose it is, and a node that runs it.
//!
//! The row is written first and removed last, so a crash can leave only a row without a computer.

use std::collections::HashMap;
use std::time::Instant;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use roost_api::computer::{Computer, NewComputer, Step};
use roost_api::conversation::Body;
use roost_api::image::Order;
use roost_api::network::{Answer, Network};
use roost_api::node::{Action, Named, Request};
use roost_wire::{Error, Kind, Result};
use serde::de::DeserializeOwned;

use crate::db::{Owned, User};
use crate::operate::outcome_of;
use crate::{App, Boxed};

const MAX_FORKS: usize = 20;
const DESCRIBED_AT_ONCE: usize = 200;

pub fn check_forks(count: usize) -> Result<()> {
    if (1..=MAX_FORKS).contains(&count) {
        return Ok(());
    }
    Err(Error::invalid(format_args!("a fork makes 1 to {MAX_FORKS} copies, not {count}")))
}

pub fn named(name: String) -> Named {
    Named { id: roost_wire::random_hex::<10>(), name }
}

fn name_of(action: &Action) -> &'static str {
    match action {
        Action::Wake => "wake",
        Action::Sleep | Action::Pause => "sleep",
        Action::Stop => "stop",
        Action::Remove => "remove",
        Action::Checkpoint(_) => "checkpoint",
        Action::Rollback(_) => "rollback",
        Action::Show => "show",
        Action::Change(_) | Action::RemoveCheckpoint(_) => "change",
    }
}

impl App {
    async fn timed<T: DeserializeOwned>(&self, action: &'static str, request: &Request) -> Result<T> {
        let (started, _span) = (Instant::now(), self.watch.traces.step(format_args!("{action} computer")));
        let done = self.node.call(request).await;
        self.watch.metrics.action(action, outcome_of(&done), started.elapsed());
        done
    }

    pub fn create<'a>(
        &'a self,
        user: &'a User,
        NewComputer { name, image, changes }: NewComputer,
    ) -> Boxed<'a, Computer> {
        Box::pin(async move {
            let image = match image {
                Some(name) => Some(self.find_image(user, &name).await?.for_node),
                None => None,
            };
            self.add(user, vec![name], Network::default(), |mut new| Request::Create {
                new: new.remove(0),
                image,
                changes,
                env: Default::default(),
                volumes: Vec::new(),
            })
            .await
        })
    }

    pub async fn fork(&self, user: &User, source: Owned, names: Vec<String>) -> Result<Vec<Computer>> {
        check_forks(names.len())?;
        self.sandboxes.notice_wake(&source.id);
        let (holding, grants) = (self.db.checkout(&source.id).await?, self.db.tool_grants(&source.id).await?);
        let new = self.enrol(user, names, &source.network).await?;
        for Named { id, .. } in &new {
            if let Some(holding) = holding {
                self.db.add_checkout(id, holding).await?;
            }
            if !grants.is_empty() {
                self.db.set_tool_grants(id, &grants).await?;
            }
        }
        self.make(user, &new, Request::Fork { id: source.id, new: new.clone() }).await
    }

    pub async fn add<T: DeserializeOwned>(
        &self,
        user: &User,
        names: Vec<String>,
        network: Network,
        request: impl FnOnce(Vec<Named>) -> Request,
    ) -> Result<T> {
        let new = self.enrol(user, names, &network).await?;
        self.make(user, &new, request(new.clone())).await
    }

    /// Writes the rows of computers that are about to be made.
    pub async fn enrol(&self, user: &User, names: Vec<String>, network: &Network) -> Result<Vec<Named>> {
        names.iter().try_for_each(|name| roost_api::check_name("computer", name))?;
        let new: Vec<_> = names.into_iter().map(named).collect();
        self.db.add_computers(user, &new, network, &[]).await.map(|()| new)
    }

    /// Has the node make the computers whose rows were just written.
    pub async fn make<T: DeserializeOwned>(
        &self,
        user: &User,
        new: &[Named],
        mut request: Request,
    ) -> Result<T> {
        let made = async {
            // With the rows written, two requests cannot both take the last place.
            self.check_quota(user, 0).await?;
            if let Request::Create { changes, .. } | Request::Image(Order::Builder { changes, .. }) =
                &mut request
            {
                self.fit_quota(user, changes).await?;
            }
            self.introduce(&new.iter().map(|new| new.id.clone()).collect::<Vec<_>>()).await?;
            // Their deletion may have begun meanwhile, and found nothing on the node to remove.
            self.check_active(user)?;
            self.timed(if let Request::Fork { .. } = request { "fork" } else { "create" }, &request).await
        };
        let made = made.await;
        // If the node is gone, the next start finds out which of them exist.
        if matches!(&made, Err(error) if error.kind != Kind::Disconnected) {
            for Named { id, .. } in new {
                self.forget(id).await?;
            }
        }
        made
    }

    pub fn act<'a>(&'a self, computer: &'a Owned, action: Action) -> Boxed<'a, Computer> {
        Box::pin(async move {
            let request = Request::Act { id: computer.id.clone(), action: action.clone() };
            let act = self.timed::<Computer>(name_of(&action), &request);
            let mut done = match &action {
                Action::Remove => self.save_memory(&computer.id).await.map(|()| act)?.await?,
                Action::Rollback(_) => Box::pin(self.keep_memory_through(&computer.id, act)).await?,
                Action::Change(changes) => {
                    if let Some(standing) = self.db.network_standing(&computer.id).await? {
                        self.check_shape(&standing.user, changes).await?;
                    }
                    act.await?
                }
                _ => act.await?,
            };
            if matches!(action, Action::Wake | Action::Checkpoint(_) | Action::Rollback(_)) {
                self.sandboxes.notice_wake(&computer.id);
            }
            match action {
                Action::Show => {
                    done.timeline.extend(
                        self.harness_starts.lock().get(&computer.id).map(|took| Step::new("harness", *took)),
                    );
                }
                Action::Remove => self.forget(&computer.id).await?,
                Action::Rollback(label) => {
                    let notice = Body::Notice {
                        text: format!("The computer was rolled back to the checkpoint {label}."),
                    };
                    for conversation in self.db.conversations_on(&computer.id).await? {
                        self.append(&conversation, None, &notice).await?;
                    }
                }
                _ => {}
            }
            Ok(done)
        })
    }

    /// For a computer on which nobody has worked.
    pub async fn remove_unsaved(&self, id: &str) -> Result<()> {
        self.node.call::<Computer>(&Request::Act { id: id.to_owned(), action: Action::Remove }).await?;
        self.forget(id).await
    }

    /// Up to `limit` whose names follow `after`, in arrays as the node has encoded them. It costs what it lists,
    /// however many others there are.
    pub async fn list(&self, user: &User, after: &str, limit: u32) -> Result<Vec<Bytes>> {
        let ids = self.db.page_of_computers(user, after, limit).await?;
        let requests: Vec<_> =
            ids.chunks(DESCRIBED_AT_ONCE).map(|ids| Request::Describe { ids: ids.into() }).collect();
        let describe = |request| async move { self.node.request(&request).await?.rx.encoded_reply().await };
        stream::iter(requests).map(describe).buffered(8).try_collect().await
    }

    /// Brings the rows and the gateway in line with what the node found at its start.
    pub async fn reconcile(&self) -> Result<()> {
        let known = self.node_computers().await?;
        let (kept, lost): (Vec<_>, Vec<_>) =
            self.db.computer_ids(None).await?.into_iter().partition(|id| known.contains_key(id));
        for id in &lost {
            self.forget(id).await?;
        }
        self.introduce(&kept).await
    }

    /// Follows computers that delete themselves when idle. Returns when the node is gone.
    pub async fn forget_deleted(&self) -> Result<()> {
        let mut deletions = self.node.request(&Request::WatchDeletions).await?;
        loop {
            self.forget(&deletions.rx.reply::<String>().await?).await?;
        }
    }

    pub async fn node_computers(&self) -> Result<HashMap<String, Computer>> {
        let (mut stream, mut known) = (self.node.request(&Request::List).await?, HashMap::new());
        while let Some(computer) = stream.rx.reply::<Option<Computer>>().await? {
            known.insert(computer.id.clone(), computer);
        }
        Ok(known)
    }

    fn forget<'a>(&'a self, id: &'a str) -> Boxed<'a, ()> {
        Box::pin(async move {
            self.sandboxes.forget(id);
            self.checkouts.forget(id);
            self.end_leases_of(crate::browser::Holder::Computer(id.to_owned())).await;
            self.harness_starts.lock().remove(id);
            self.close_requests(id, Answer::No, |_| true).await?;
            self.db.remove_computer(id).await?;
            self.introduce(&[id.to_owned()]).await
        })
    }

    pub async fn introduce(&self, ids: &[String]) -> Result<()> {
        let _configuring = self.configuring.lock().await;
        self.send_policies(ids).await
    }
}
