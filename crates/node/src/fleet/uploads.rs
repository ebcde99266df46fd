//! Bringing the bucket up to date, and hearing from the fleet whether that counts.

use std::time::Duration;

use roost_api::node::fleet::{Held, Thing, Upload};
use roost_wire::channel::Stream;
use roost_wire::{Context, Error, Kind, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::Member;
use super::claims::Claim;
use super::schedule::Turn;
use crate::bundles::{Gathered, Purpose};
use crate::computer::State;
use crate::service::Node;

const AT_ONCE: usize = 4;
/// How long a report waits for the fleet, which may be changing its leader.
const PATIENCE: Duration = Duration::from_secs(30);

pub type Reporter = mpsc::UnboundedSender<(Upload, oneshot::Sender<Result<bool>>)>;

impl Member {
    /// Until the stream ends, or a newer one replaces it.
    pub(super) async fn report_over(&self, Stream { tx, mut rx }: Stream) {
        let (reporter, mut reports) = mpsc::unbounded_channel();
        self.reporter.send_replace(Some(reporter));
        while let Some((upload, reply)) =
            tokio::select! { report = reports.recv() => report, _ = rx.next() => None }
        {
            let ask = async {
                tx.control(&upload).await?;
                rx.control::<Result<bool>>().await
            };
            let Ok(answer) =
                (tokio::select! { answer = ask => answer, () = self.replaced(&reports) => return })
            else {
                return;
            };
            let _ = reply.send(answer);
        }
    }

    /// A connection that has silently died never answers.
    async fn replaced<T>(&self, reports: &mpsc::UnboundedReceiver<T>) {
        let _ = self.reporter.subscribe().wait_for(|_| reports.is_closed()).await;
    }

    async fn listened_to(&self) -> Result<Reporter> {
        let mut reporters = self.reporter.subscribe();
        let open =
            reporters.wait_for(|reporter| reporter.as_ref().is_some_and(|open| !open.is_closed())).await?;
        open.clone().ok_or_else(unheard)
    }

    async fn report(&self, upload: Upload) -> Result<bool> {
        let (reply, answer) = oneshot::channel();
        let ask = async {
            self.listened_to().await?.send((upload, reply)).map_err(|_| unheard())?;
            answer.await.map_err(|_| unheard())?
        };
        timeout(PATIENCE, ask).await.map_err(|_| unheard())?
    }
}

fn unheard() -> Error {
    Error::new(Kind::Disconnected, "the fleet did not answer")
}

impl Node {
    /// Never returns.
    pub(super) async fn upload_what_is_due(&self, member: &Member) {
        let work = async |_| {
            loop {
                let turn = member.schedule.next().await;
                if member.reporter.borrow().as_ref().is_none_or(Reporter::is_closed) {
                    member.schedule.add(turn.thing.clone(), Duration::ZERO);
                    drop(turn);
                    let _ = member.listened_to().await;
                } else {
                    let _ = self.upload(member, &turn).await;
                }
            }
        };
        futures_util::future::join_all((0..AT_ONCE).map(work)).await;
    }

    pub(super) async fn flush(&self, member: &Member, thing: Thing) -> Result<Held> {
        let turn = member.schedule.turn(thing.clone()).await;
        self.upload(member, &turn).await?;
        self.held(member, thing)
    }

    /// Whatever comes of it, the schedule has what must follow.
    pub(super) async fn upload(&self, member: &Member, Turn { thing, .. }: &Turn<'_>) -> Result<()> {
        let outcome = self.send_changes(member, thing).await;
        let outcome = outcome.context(format_args!("cannot upload the {thing}"));
        match &outcome {
            _ if !self.holds(thing) => {
                member.schedule.succeeded(thing);
                member.claims.remove(thing)?;
                return Err(Error::not_found(format_args!("the {thing} is not on this node")));
            }
            Ok(()) => member.schedule.succeeded(thing),
            // One failure is usual: a computer may wake while it is being read.
            Err(error) if member.schedule.failed(thing, error.message.clone()) == 2 => {
                tracing::warn!("{error}")
            }
            Err(_) => {}
        }
        outcome
    }

    async fn send_changes(&self, member: &Member, thing: &Thing) -> Result<()> {
        // Read first, since a claim outlasts its thing.
        let (claim, depot) = (member.claims.of(thing), member.depot()?);
        // It never changes, and only its maker's upload counts.
        if matches!(thing, Thing::Image(_)) && claim.manifest.is_some() {
            return Ok(());
        }
        if self.is_in_use(thing) {
            // Nobody is held up for a copy that could go nowhere.
            depot.probe().await?;
        }
        let started = Instant::now();
        let Some(Gathered { bundle, is_live }) = self.gather(thing, Purpose::Upload).await? else {
            return Ok(());
        };
        let signature = Some(bundle.signature());
        if signature == claim.signature {
            return Ok(());
        }
        for volume in self.held(member, thing.clone())?.volumes {
            self.note_change(Thing::Volume(volume), is_live);
        }
        let manifest = depot.upload(thing, claim.fence, claim.manifest.as_deref(), &bundle).await?;
        drop(bundle);
        if !member
            .report(Upload { thing: thing.clone(), fence: claim.fence, manifest: manifest.clone() })
            .await?
        {
            return Err(Error::conflict("the fleet does not have it on this node"));
        }
        member.claims.set(thing, Claim { manifest: Some(manifest.clone()), signature, ..claim }).await?;
        if is_live {
            member.schedule.add(
                thing.clone(),
                member.interval().saturating_sub(started.elapsed()).max(started.elapsed()),
            );
        }
        // What is left over goes with the next upload.
        if let Err(error) = depot.prune(thing, &manifest).await {
            tracing::warn!("cannot delete what is old of the {thing}: {error}");
        }
        Ok(())
    }

    fn is_in_use(&self, thing: &Thing) -> bool {
        match thing {
            Thing::Computer(id) => self.find(id).is_ok_and(|computer| computer.state() == State::Running),
            Thing::Volume(_) => true,
            Thing::Image(_) => false,
        }
    }
}
