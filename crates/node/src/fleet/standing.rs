//! Asking for the lease, and putting computers to sleep when it is about to end.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use roost_api::node::fleet::Standing;
use roost_keeper::lease::now;
use roost_wire::Result;
use roost_wire::channel::Stream;

use super::Member;
use crate::computer::{Handle, Order, State};
use crate::service::{AT_ONCE, Node};
use crate::snapshot::processor;

const QUICKEST: Duration = Duration::from_millis(200);

impl Node {
    /// Until the stream ends.
    pub(super) async fn renew_lease(&self, member: &Member, Stream { tx, mut rx }: Stream) {
        let Some(lease) = &self.host.lease else { return };
        member.all_kept.wait().await;
        let mut term = Duration::ZERO;
        let renew = async {
            loop {
                // The fleet counts from a later moment, so it never thinks the lease over before the node does.
                let (standing, asked) = (self.pool.get().map(|_| self.standing()).transpose()?, now());
                tx.control(&standing).await?;
                if let Ok(granted) = rx.control::<Result<Duration>>().await? {
                    term = term.max(granted);
                    lease.extend(asked.saturating_add(granted), term)?;
                }
                // The fleet is to hear soon that the node has been prepared.
                let pace = if standing.is_some() { term / 6 } else { Duration::ZERO };
                let pause = (asked + pace).saturating_sub(now()).max(QUICKEST);
                if tokio::time::timeout(pause, rx.next()).await.is_ok() {
                    return Ok(());
                }
            }
        };
        let ended: Result<()> = renew.await;
        tracing::debug!("the lease is no longer renewed: {ended:?}");
    }

    pub(super) fn standing(&self) -> Result<Standing> {
        let (backend, (free_disk, kept_free)) = (self.check_open()?.wanted.backend, self.host.space()?);
        let (overdue, trouble) =
            self.member.as_ref().map_or((0, None), |member| member.schedule.overdue(member.interval()));
        let awake = self.computers.lock().values().filter(|computer| computer.is_awake()).count();
        Ok(Standing {
            backend,
            is_only_backend: self.host.config.backend.is_some(),
            processor: processor(),
            vmm: self.vmm.get().cloned().unwrap_or_default(),
            cpus: std::thread::available_parallelism()?.get() as u32,
            memory: self.memory_size(),
            free_memory: self.headroom().max(0) as u64,
            free_disk: free_disk.saturating_sub(kept_free),
            awake: awake as u32,
            templates: self.templates.ready(),
            overdue: overdue as u32,
            trouble,
        })
    }

    /// Saves what the keepers would end, and wakes it if the node turns out to have it still. Never returns.
    pub(crate) async fn guard_lease(&self) {
        let (Some(lease), Some(member)) = (&self.host.lease, &self.member) else { return };
        // A jail that has outlived the lease is from the node's time as a single machine, and nothing
        // would end it. So no lease is asked for until all such have gone.
        if !lease.has_ended() {
            let _ = member.all_kept.set(());
        }
        let park = async |computer: Handle| {
            computer.settled().await;
            let is_due = computer.state() == State::Running && !lease.is_usable();
            let park = Order::Park(Duration::ZERO);
            let parked = match member.all_kept.initialized() {
                true if is_due => computer.order(park).await,
                true => return None,
                false => {
                    computer
                        .put_away(park, "its node joined a fleet, and its memory could not be saved")
                        .await
                }
            };
            (is_due && parked.is_ok()).then_some(computer)
        };
        loop {
            lease.lapsed().await;
            let parked: Vec<_> = stream::iter(self.all()).map(park).buffer_unordered(AT_ONCE).collect().await;
            let mut parked: Vec<_> = parked.into_iter().flatten().collect();
            if !parked.is_empty() {
                tracing::warn!("{} computers were put to sleep for want of a lease", parked.len());
            }
            let _ = member.all_kept.set(());
            self.drain_pools().await;
            lease.regained().await;
            // The rest wake at their next use, for which the fleet brings their volumes.
            parked.retain(|computer| self.has_volumes_of(computer));
            tokio::spawn(async move {
                let wake = async |computer: Handle| drop(computer.order(Order::Unpark).await);
                stream::iter(parked).for_each_concurrent(AT_ONCE, wake).await;
            });
        }
    }

    fn has_volumes_of(&self, computer: &Handle) -> bool {
        let mounts = computer.folder.mounts();
        mounts.is_ok_and(|mounts| mounts.iter().all(|mount| self.host.volumes.has(&mount.volume)))
    }
}
