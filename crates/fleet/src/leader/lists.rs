//! Questions about many things. The database answers for a node that does not, so none is ever left out.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures_util::future::join_all;
use roost_api::computer::{Computer, State};
use roost_api::node::fleet::Thing;
use roost_api::node::{Request, Usage};
use roost_wire::channel::Sender;
use roost_wire::{Error, Result};
use serde::de::DeserializeOwned;

use super::Fleet;
use super::moves::removed;
use crate::db::Placement;

/// A node that has just been cut off still looks ready.
const PATIENCE: Duration = Duration::from_secs(3);

impl Fleet {
    /// The next page of things of the kind of `last`, which then names the end of that page.
    async fn page(&self, last: &mut Thing) -> Result<Option<Vec<Placement>>> {
        let page = self.db.placements_after(last).await?;
        let Some(end) = page.last() else { return Ok(None) };
        *last = end.thing.clone();
        Ok(Some(page))
    }

    pub(super) async fn ids(&self, kind: fn(String) -> Thing) -> Result<Vec<String>> {
        let (mut last, mut ids) = (kind(String::new()), Vec::new());
        while let Some(page) = self.page(&mut last).await? {
            ids.extend(page.iter().map(|placed| placed.thing.id().to_owned()));
        }
        Ok(ids)
    }

    pub(super) async fn list(&self, tx: &Sender) -> Result<()> {
        let mut last = Thing::Computer(String::new());
        while let Some(page) = self.page(&mut last).await? {
            for computer in self.views(page).await.into_values() {
                tx.control(&Ok::<_, Error>(Some(computer))).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn describe(&self, ids: &[String]) -> Result<Vec<Computer>> {
        let mut views = self.views(self.db.computers(ids).await?).await;
        Ok(ids.iter().filter_map(|id| views.remove(id)).collect())
    }

    pub(super) async fn show(&self, id: &str) -> Result<Computer> {
        self.describe(&[id.to_owned()]).await?.pop().ok_or_else(|| removed(&Thing::Computer(id.to_owned())))
    }

    pub(super) async fn usage(&self, ids: &[String]) -> Result<Vec<Usage>> {
        Ok(self.ask_holders(&self.db.computers(ids).await?, |ids| Request::Usage { ids }).await)
    }

    async fn views(&self, placed: Vec<Placement>) -> HashMap<String, Computer> {
        let live: Vec<Computer> = self.ask_holders(&placed, |ids| Request::Describe { ids }).await;
        let mut views: HashMap<_, _> =
            live.into_iter().map(|computer| (computer.id.clone(), computer)).collect();
        for Placement { node, shown, .. } in placed {
            if let Some(shown) = shown.filter(|shown| !views.contains_key(&shown.id)) {
                views.insert(shown.id.clone(), self.in_absence(shown, node.as_deref()));
            }
        }
        views
    }

    fn in_absence(&self, mut shown: Computer, node: Option<&str>) -> Computer {
        shown.timeline.clear();
        let member = node.and_then(|node| {
            self.roster
                .with(node, |member| (member.known.name.clone(), member.ready().is_some(), member.is_lost()))
        });
        match member {
            Some((_, true, _)) => return shown,
            Some((name, _, false)) => {
                return Computer { note: Some(format!("its node {name} does not answer")), ..shown };
            }
            Some((name, _, true)) => {
                shown.note =
                    Some(format!("its node {name} is lost, so its next use starts it from its last upload"));
            }
            None => {}
        }
        if shown.state == State::Running {
            shown.state = State::Stopped;
        }
        shown
    }

    /// What the nodes that answer say of their own among these.
    async fn ask_holders<T: DeserializeOwned>(
        &self,
        placed: &[Placement],
        ask: fn(Vec<String>) -> Request,
    ) -> Vec<T> {
        let mut by_node = BTreeMap::<_, Vec<_>>::new();
        for (node, thing) in placed.iter().filter_map(|placed| Some((placed.node.clone()?, &placed.thing))) {
            by_node.entry(node).or_default().push(thing.id().to_owned());
        }
        let ask_one = |(node, ids): (String, _)| async move {
            let link = self.roster.ready(&node)?;
            tokio::time::timeout(PATIENCE, link.call::<Vec<T>>(&ask(ids))).await.ok()?.ok()
        };
        join_all(by_node.into_iter().map(ask_one)).await.into_iter().flatten().flatten().collect()
    }
}
