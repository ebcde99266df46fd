//! How often a stranger may fail to sign in, and an invited user may ask.

use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use roost_api::people::Role;
use roost_telemetry::{Rate, Rates};
use roost_wire::{Error, Kind};

use super::Caller;
use crate::App;
use crate::http::extract::Refusal;

const FAILURES: Rate = Rate { burst: 20, every: Duration::from_secs(3) };
const REQUESTS: Rate = Rate { burst: 2000, every: Duration::from_millis(5) };
/// How long a failure beyond the rate is held. It slows a guesser, and nobody who has a key.
const HOLD: Duration = Duration::from_secs(1);

pub struct Limits {
    failures: Rates<IpAddr>,
    requests: Rates<String>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { failures: Rates::new(FAILURES), requests: Rates::new(REQUESTS) }
    }
}

/// One subscriber has all of an IPv6 /64.
fn subscriber(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

fn too_many(error: Error, wait: Duration) -> Response {
    let after = [(header::RETRY_AFTER, wait.as_secs() + 1)];
    (StatusCode::TOO_MANY_REQUESTS, after, Refusal(error)).into_response()
}

impl App {
    /// The answer to a wrong key, cookie, code or invitation. A right one is never counted or held, since
    /// behind a proxy all clients have one address, and a stranger could otherwise lock them out.
    pub async fn refuse_sign_in(&self, from: IpAddr, error: Error) -> Response {
        self.watch.metrics.refusal("sign_in");
        let Err(wait) = self.access.rates.failures.take(subscriber(from), Instant::now()) else {
            tracing::info!(address = %from, "a sign-in failed");
            return Refusal(error).into_response();
        };
        tokio::time::sleep(HOLD).await;
        let message = format!("{error}, and too many sign-ins from this address have failed");
        too_many(Error { message, ..error }, wait)
    }

    /// The refusal, if the caller's user is over their rate. The owner has none.
    pub fn over_rate(&self, caller: &Caller) -> Option<Response> {
        if caller.role == Role::Owner {
            return None;
        }
        let wait = self.access.rates.requests.take(caller.user.0.clone(), Instant::now()).err()?;
        self.watch.metrics.refusal("rate");
        let cause = format!("a user may make {:.0} requests a second", 1.0 / REQUESTS.every.as_secs_f64());
        Some(too_many(Error::new(Kind::Exhausted, cause).hint("wait, and send it again"), wait))
    }
}
