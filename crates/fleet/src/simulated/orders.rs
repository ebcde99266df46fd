//! What a simulated node and its gateway answer.

use std::sync::Arc;

use roost_api::computer::{Computer, Spec, State};
use roost_api::node::fleet::{Held, Order, Thing};
use roost_api::node::{Action, Info, Request};
use roost_api::{gateway, image, volume};
use roost_wire::channel::Stream;
use roost_wire::{Error, Kind, Result};
use serde_json::{Value, json};

use super::{Contents, Host, Replica};
use crate::protocol::{Part, disconnected};
use crate::timing::uptime;

fn held(thing: &Thing, copy: &Replica) -> Held {
    let Replica { fence, manifest, computer, volumes, .. } = copy.clone();
    Held { thing: thing.clone(), fence, manifest, computer, volumes }
}

impl Host {
    pub(super) async fn answer(self: Arc<Self>, part: Part, mut stream: Stream) -> Result<()> {
        let answer = match part {
            Part::Gateway => {
                let request = stream.rx.control().await?;
                Ok(self.contents().answer_as_gateway(request))
            }
            Part::Node => match stream.rx.control().await? {
                Request::Fleet(Order::Lease) => return self.renew(stream).await,
                Request::Fleet(Order::Uploads) => {
                    *self.uploads.lock().await = Some(stream);
                    return Ok(());
                }
                Request::Fleet(Order::Watch) => return stream.rx.next().await.map(drop),
                Request::Fleet(Order::Holdings) => {
                    let all: Vec<_> =
                        self.contents().things.iter().map(|(thing, copy)| held(thing, copy)).collect();
                    for held in all {
                        stream.tx.reply(Ok(Some(held))).await;
                    }
                    Ok(Value::Null)
                }
                Request::Fleet(Order::Flush(thing)) => self.flush(&thing).await,
                Request::Fleet(Order::Release(thing)) => self.release(&thing).await,
                request => self.contents().answer_as_node(request),
            },
            Part::Deletions => return self.tell_deletions(stream).await,
            Part::Pulse => return stream.rx.next().await.map(drop),
        };
        stream.tx.reply(answer).await;
        Ok(())
    }

    async fn tell_deletions(&self, mut stream: Stream) -> Result<()> {
        let deleted = self.contents().deleted.clone();
        for id in deleted {
            stream.tx.control(&id).await?;
            stream.rx.reply::<()>().await?;
        }
        self.contents().deleted.clear();
        stream.rx.next().await.map(drop)
    }

    async fn renew(&self, mut stream: Stream) -> Result<()> {
        loop {
            let (asked, standing) = (uptime(), self.contents().standing.clone());
            let is_ready = !self.contents().is_preparing;
            stream.tx.control(&is_ready.then_some(standing)).await?;
            let lease: std::time::Duration = stream.rx.reply().await?;
            self.contents().lease = asked + lease;
            tokio::time::sleep(lease / 6).await;
        }
    }

    async fn flush(&self, thing: &Thing) -> Result<Value> {
        match self.upload(thing).await? {
            true => Ok(json!(held(thing, self.contents().copy(thing)?))),
            false => Err(Error::conflict("the upload was refused")),
        }
    }

    async fn release(&self, thing: &Thing) -> Result<Value> {
        let mounts = |copy: &Replica| copy.is_running() && copy.volumes.iter().any(|id| id == thing.id());
        if self.contents().things.values().any(mounts) {
            return Err(Error::conflict("an awake computer mounts the volume"));
        }
        self.contents().copy(thing)?.halt(State::Asleep);
        let held = self.flush(thing).await?;
        self.contents().things.remove(thing);
        Ok(held)
    }
}

impl Contents {
    fn answer_as_gateway(&mut self, request: gateway::Request) -> Value {
        match request {
            gateway::Request::SetPolicy { computer, policy: Some(_) } => {
                _ = self.logs.entry(computer).or_default()
            }
            gateway::Request::SetPolicy { computer, policy: None } => drop(self.logs.remove(&computer)),
            gateway::Request::Traffic { computer, after, .. } => {
                let lines = self.logs.get(&computer).into_iter().flatten();
                return json!(lines.filter(|line| Some(line.cursor) > after).collect::<Vec<_>>());
            }
            _ => self.is_configured = true,
        }
        Value::Null
    }

    fn answer_as_node(&mut self, request: Request) -> Result<Value> {
        let backend = self.standing.backend;
        Ok(match request {
            Request::Info => json!(Info { backend, defaults: Spec::default(), pooled: 0, pool_size: 0 }),
            Request::Harnesses | Request::Skills | Request::Usage { .. } => json!([]),
            Request::Describe { ids } => {
                let find = |id| self.things.get(&Thing::Computer(id))?.computer.as_ref();
                json!(ids.into_iter().filter_map(find).collect::<Vec<_>>())
            }
            Request::Create { new, image, volumes, .. } => {
                if let Some((_, id)) = image.as_ref().and_then(|image| image.split_once('@')) {
                    self.copy(&Thing::Image(id.to_owned()))?;
                }
                let (thing, volumes) =
                    (Thing::Computer(new.id.clone()), volumes.into_iter().map(|mount| mount.volume));
                let copy = Replica {
                    volumes: volumes.collect(),
                    ..Replica::of_computer(new, backend, State::Stopped)
                };
                self.things.insert(thing.clone(), copy);
                json!(self.wake(&thing).inspect_err(|_| drop(self.things.remove(&thing)))?)
            }
            // It counts as a write, and the boot's id is the count.
            Request::Guest { id, .. } => {
                let thing = Thing::Computer(id);
                self.wake(&thing)?;
                let copy = self.copy(&thing)?;
                copy.writes += 1;
                json!(copy.writes.to_string())
            }
            Request::Act { id, action: Action::Wake } => json!(self.wake(&Thing::Computer(id))?),
            Request::Act { id, action: Action::Remove } => {
                json!(self.things.remove(&Thing::Computer(id)).and_then(|copy| copy.computer))
            }
            Request::Act { id, action: Action::Sleep } => {
                let copy = self.copy(&Thing::Computer(id))?;
                copy.halt(State::Asleep);
                json!(copy.computer)
            }
            Request::Volume(volume::Request::Create(id)) => {
                self.put(Thing::Volume(id), Some(Replica::default()))
            }
            Request::Image(image::Order::Snapshot { id, .. }) => {
                self.put(Thing::Image(id), Some(Replica::default()))
            }
            Request::Image(image::Order::Remove(ids)) => {
                self.things.retain(|thing, _| !ids.iter().any(|id| id == thing.id()));
                Value::Null
            }
            Request::SetSkill { name, .. } => json!(self.skills.insert(name)),
            Request::RemoveSkill { name } => json!(self.skills.remove(&name)),
            Request::Fleet(Order::Take { thing, fence, manifest }) => {
                let mut copy: Replica =
                    serde_json::from_str(manifest.splitn(3, ' ').last().unwrap_or_default())?;
                copy.halt(State::Stopped);
                json!(held(
                    &thing.clone(),
                    self.things
                        .entry(thing)
                        .insert_entry(Replica { fence, manifest: Some(manifest), ..copy })
                        .get()
                ))
            }
            Request::Fleet(Order::Drop(thing)) => self.put(thing, None),
            Request::Fleet(Order::Join(_) | Order::Forget(_)) => Value::Null,
            _ => return Err(Error::invalid("a simulated node does not do that")),
        })
    }

    fn put(&mut self, thing: Thing, copy: Option<Replica>) -> Value {
        self.things.remove(&thing);
        self.things.extend(copy.map(|copy| (thing, copy)));
        Value::Null
    }

    fn wake(&mut self, thing: &Thing) -> Result<Option<Computer>> {
        let copy = self.copy(thing)?.clone();
        if self.lease.is_zero() {
            return Err(disconnected("the node has no lease"));
        }
        if !copy.is_running() && self.standing.free_memory == 0 {
            return Err(Error::new(Kind::Exhausted, "not enough memory"));
        }
        copy.volumes.into_iter().try_for_each(|id| self.copy(&Thing::Volume(id)).map(drop))?;
        let computer = &mut self.copy(thing)?.computer;
        computer.iter_mut().for_each(|computer| computer.state = State::Running);
        Ok(computer.clone())
    }
}
