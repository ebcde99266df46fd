//! What an operator asks of the fleet, and how a node joins it.

use std::time::Duration;

use roost_api::computer::{Backend, Computer, Spec, State};
use roost_api::node::fleet::Thing;
use roost_wire::{Error, Kind, Result, sha256};

use super::Fleet;
use super::roster::{Member, Presence};
use crate::db::{Known, Placement};
use crate::protocol::Joined;
use crate::token::Token;
use crate::view::{JoinToken, Leadership, NewJoinToken, Node, NodeState, Whereabouts};

const HOUR: u64 = 3600;
const LONGEST_TOKEN: u64 = 365 * 24 * HOUR;

impl Fleet {
    pub fn leadership(&self) -> Leadership {
        Leadership {
            term: self.term,
            leader: self.config.address.clone(),
            lease_seconds: self.timing.lease.as_secs(),
        }
    }

    pub async fn nodes(&self) -> Result<Vec<Node>> {
        let loads = self.db.loads().await?;
        let view = |member: &Member| {
            let (known, (computers, things)) =
                (&member.known, loads.get(&member.known.id).copied().unwrap_or_default());
            let state = match member.ready() {
                None if member.is_lost() => NodeState::Lost,
                None => NodeState::Away,
                Some(_) if !known.is_draining => NodeState::Ready,
                Some(_) if things > 0 || member.evacuations > 0 => NodeState::Draining,
                Some(_) => NodeState::Drained,
            };
            let mut node = Node::new(known.id.clone(), known.name.clone(), known.standing.as_ref());
            node.running *= u64::from(state != NodeState::Lost);
            let (version, note) = (known.version.clone(), member.note.clone().or(node.note.take()));
            Node { state, computers, version, seen_at: known.seen_at, note, ..node }
        };
        let mut nodes: Vec<_> = self.roster.members().values().map(view).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(nodes)
    }

    async fn node(&self, name: &str) -> Result<Node> {
        let found = self.nodes().await?.into_iter().find(|node| node.name == name || node.id == name);
        found.ok_or_else(|| {
            Error::not_found(format_args!("there is no node named {name:.70}"))
                .hint("`roost nodes ls` lists them")
        })
    }

    /// The drain goes on in the background, also under the next leader.
    pub async fn set_draining(&self, name: &str, is_draining: bool) -> Result<Node> {
        let Node { id, .. } = self.node(name).await?;
        self.db.set_draining(&id, is_draining).await?;
        self.roster.with(&id, |member| {
            member.known.is_draining = is_draining;
            member.link.iter().for_each(|link| link.to_drain.notify_one());
        });
        self.roster.changed.send_replace(());
        self.node(&id).await
    }

    /// Its certificate is good for nothing afterwards.
    pub async fn remove_node(&self, name: &str) -> Result<Node> {
        let node = self.node(name).await?;
        if !matches!(node.state, NodeState::Drained | NodeState::Lost) {
            return Err(Error::conflict(format_args!("the node {} is {}", node.name, node.state))
                .hint("drain it first, or wait until it is lost"));
        }
        let (presence, placed) = (self.presence(&node.id).await, self.db.placements_on(&node.id).await?);
        let is_lost = matches!(presence, Presence::Lost(_));
        if let Some(only) = placed.iter().find(|placed| !is_lost || placed.manifest.is_none()) {
            let name = only.shown.as_ref().map_or(only.thing.id(), |shown| &shown.name);
            return Err(Error::conflict(format_args!(
                "{} has the only copy of the {} {name}",
                node.name,
                only.thing.kind()
            ))
            .hint("start the node and drain it, or remove that first"));
        }
        self.db.remove_node(&node.id).await?;
        let member = self.roster.members().remove(&node.id);
        member.and_then(|member| member.link).inspect(|link| link.ended.cancel());
        self.roster.changed.send_replace(());
        Ok(node)
    }

    pub async fn whereabouts(&self, computer: &str) -> Result<Whereabouts> {
        let Placement { node, fence, uploaded_at, .. } =
            self.placed(&Thing::Computer(computer.to_owned())).await?;
        Ok(Whereabouts { node: node.map(|node| self.roster.name(&node)), fence, uploaded_at })
    }

    pub async fn new_token(&self, NewJoinToken { valid_seconds }: NewJoinToken) -> Result<JoinToken> {
        let valid = valid_seconds.unwrap_or(HOUR);
        if !(1..=LONGEST_TOKEN).contains(&valid) {
            return Err(Error::invalid("a join token lasts from a second to a year"));
        }
        let token = Token { secret: roost_wire::random(), authority: self.authority.certificate.clone() };
        let expires_at = roost_api::now() + valid;
        self.db.add_token(&sha256(token.secret), expires_at).await?;
        let command = format!("sudo ROOST_JOIN={token} roost node --server {}", self.config.address);
        Ok(JoinToken { token: token.to_string(), expires_at, command })
    }

    /// Nodes that have joined stay.
    pub async fn revoke_tokens(&self) -> Result<()> {
        self.db.remove_tokens().await
    }

    pub(crate) async fn enrol(&self, secret: &[u8], mut name: String, public_key: &[u8]) -> Result<Joined> {
        if !self.db.has_token(&sha256(secret)).await? {
            return Err(Error::new(Kind::Unauthorized, "the join token has expired, or was revoked")
                .hint("`roost nodes token` makes another"));
        }
        roost_api::check_name("node", &name)?;
        let id = sha256(public_key)[..20].to_owned();
        // A host that was installed afresh has the name of the node that it was. One name is a route's.
        if name == "tokens" || !self.db.add_node(&id, &name).await? {
            name = format!("{name:.50}-{id:.8}");
            self.db.add_node(&id, &name).await?;
        }
        let known = Known {
            id: id.clone(),
            name: name.clone(),
            is_draining: false,
            standing: None,
            version: String::new(),
            seen_at: roost_api::now(),
        };
        self.roster.members().entry(id.clone()).or_insert(Member::new(known, Duration::ZERO));
        let (certificate, charter) =
            (self.authority.certify_node(&id, public_key)?, self.config.charter.clone());
        Ok(Joined { id, name, certificate, charter })
    }

    /// Whether the fleet has nothing, although its server may have come from a single machine.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(!self.db.has_placements().await?)
    }

    /// Keeps a place for what a single machine had, until its node joins and claims it.
    pub async fn expect(&self, things: Vec<Thing>) -> Result<()> {
        let place = |thing: Thing| {
            let shown = matches!(thing, Thing::Computer(_)).then(|| Computer {
                id: thing.id().to_owned(),
                name: thing.id().to_owned(),
                backend: Backend::Gvisor,
                state: State::Stopped,
                spec: Spec::default(),
                note: Some("its node has yet to join the fleet".into()),
                timeline: Vec::new(),
                checkpoints: Vec::new(),
            });
            Placement::new(thing, shown, Vec::new())
        };
        self.db.add_placements(None, &things.into_iter().map(place).collect::<Vec<_>>()).await
    }
}
