//! Who leads: one row, whose term is raised by whoever finds the leader gone.
//!
//! A wrong guess that it has gone costs only a change of leader, since the term fences the old one.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use roost_wire::{Error, Result};
use sqlx::{query, query_as};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::db::Db;
use crate::protocol::Leader;
use crate::timing::{Timing, uptime};

pub struct Election {
    pub db: Db,
    pub address: String,
    pub timing: Timing,
}

#[derive(Clone, Copy)]
pub struct Won {
    pub term: i64,
    /// By this [`uptime`], every lease of an earlier leader's has ended.
    pub inherited_until: Duration,
}

impl Election {
    /// Follows the leader, and tells `leader` who that is, until this server takes its place.
    pub async fn win(&self, leader: &watch::Sender<Option<Leader>>) -> Won {
        let mut watched = None;
        loop {
            match timeout(self.timing.silence(), self.look(leader, &mut watched)).await {
                Ok(Ok(Some(won))) => return won,
                Ok(Ok(None)) => {}
                // The leader cannot have beaten either, so its time starts again.
                _ if watched.take().is_some() => tracing::warn!("the database does not answer"),
                _ => {}
            }
            sleep(self.timing.beat() / 2).await;
        }
    }

    async fn look(
        &self,
        leader: &watch::Sender<Option<Leader>>,
        watched: &mut Option<((i64, i64), Instant)>,
    ) -> Result<Option<Won>> {
        let look = query_as("SELECT term, beat, address FROM fleet_leader");
        let (term, beat, address): (i64, i64, String) = look.fetch_one(&self.db.pool).await?;
        let since =
            watched.filter(|(last, _)| *last == (term, beat)).map_or_else(Instant::now, |(_, since)| since);
        *watched = Some(((term, beat), since));
        let current = (term > 0).then(|| Leader { term, address: address.clone() });
        if *leader.borrow() != current {
            tracing::info!("the server at {address} leads, in term {term}");
            leader.send_replace(current);
        }
        let quiet = since.elapsed();
        let has_ended =
            quiet > 2 * self.timing.beat() && (address == self.address || self.is_shut(&address).await);
        if term > 0 && quiet < self.timing.silence() && !has_ended {
            return Ok(None);
        }
        let claim = query_as(
            "UPDATE fleet_leader SET term = term + 1, address = $3, lease_ms = GREATEST(lease_ms, $4)
             WHERE term = $1 AND beat = $2 RETURNING term, lease_ms",
        );
        let claim = claim.bind(term).bind(beat).bind(&self.address).bind(self.lease_ms());
        Ok(claim.fetch_optional(&self.db.pool).await?.map(|(term, longest): (i64, i64)| {
            let earlier = Timing { lease: Duration::from_millis(longest as u64) };
            Won { term, inherited_until: uptime() + earlier.fresh() + earlier.tenure() }
        }))
    }

    async fn is_shut(&self, address: &str) -> bool {
        let answer = timeout(self.timing.beat(), TcpStream::connect(address)).await;
        matches!(answer, Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused)
    }

    /// Tells `confirmed` the [`uptime`] at which this server last certainly led. Returns once it does not.
    ///
    /// When a confirmation ends a time without one, `resumed` is first told when that began.
    pub async fn hold(
        &self,
        won: Won,
        confirmed: &watch::Sender<Duration>,
        resumed: impl Fn(Duration),
    ) -> Error {
        let (mut was_answered, mut sure_until) = (true, uptime() + self.timing.fresh());
        loop {
            let asked = uptime();
            let beat = query(
                "UPDATE fleet_leader SET beat = beat + 1, lease_ms = CASE WHEN $2 THEN $3 ELSE lease_ms END
                 WHERE term = $1",
            );
            let beat = beat.bind(won.term).bind(asked > won.inherited_until).bind(self.lease_ms());
            let answer = timeout(self.timing.silence(), beat.execute(&self.db.pool)).await;
            let answer = answer.ok().and_then(Result::ok);
            match &answer {
                Some(beaten) if beaten.rows_affected() == 1 => {
                    if uptime() > sure_until {
                        resumed(sure_until);
                    }
                    sure_until = uptime().max(asked + self.timing.fresh());
                    confirmed.send_replace(asked);
                }
                Some(_) => {
                    return Error::conflict("another server has taken the lead")
                        .hint("start this one again, and it follows that one");
                }
                None if was_answered => tracing::warn!("no lease is renewed until the database answers"),
                None => {}
            }
            was_answered = answer.is_some();
            sleep(self.timing.beat()).await;
        }
    }

    fn lease_ms(&self) -> i64 {
        self.timing.lease.as_millis() as i64
    }
}
