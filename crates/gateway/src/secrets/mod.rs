//! Adding a computer's secrets to its requests, and keeping them out of what comes back.

mod response;
mod scrub;

use std::sync::Arc;

use http::header::{self, HeaderName, HeaderValue};
use http::{Request, Response, StatusCode};
use roost_api::gateway::{Credential, Need};
use roost_api::network::Rule;
use roost_wire::{Context, Error, Result};

pub use self::response::{ask_for_plain, scrubbed};
pub use self::scrub::{Needles, Scrubber};
use crate::body::{Body, copy};
use crate::flight::Flight;
use crate::policy::{Line, Permit, Target, admits, covers};
use crate::upstream;

/// A request with a body up to this size is sent again if its token turns out to have expired.
const MAX_REPEATED: usize = 1 << 20;

pub struct Secret {
    pub name: String,
    hosts: Vec<Rule>,
    only: Option<Rule>,
    except: Vec<Rule>,
    header: HeaderName,
    value: HeaderValue,
    needles: Arc<Needles>,
    refresh_at: Option<u64>,
}

impl TryFrom<Credential> for Secret {
    type Error = Error;

    fn try_from(
        Credential { name, hosts, only, except, header, value, hidden, refresh_at }: Credential,
    ) -> Result<Self> {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        Ok(Self {
            name,
            hosts,
            only,
            except,
            header: header.try_into()?,
            value,
            needles: Arc::new(Needles::new(&hidden)),
            refresh_at,
        })
    }
}

impl Secret {
    pub fn is_bound_to(&self, target: &Target) -> bool {
        self.hosts.iter().any(|rule| covers(rule, target, 443..=443))
    }

    pub fn goes_with(&self, target: &Target, line: Option<&Line>) -> bool {
        let matches = |rule: &Rule| covers(rule, target, 443..=443) && admits(rule, line);
        // On other ports the guest chooses whether there is TLS, and must not get a secret sent without.
        (target.is_tls || target.port == 80)
            && self.hosts.iter().any(matches)
            && !self.except.iter().any(matches)
            && self.only.as_ref().is_none_or(matches)
    }
}

/// Returns the scrubber too, for whatever the connection may be upgraded to.
pub async fn forward(
    flight: &Arc<Flight>,
    permit: Permit,
    request: Request<Body>,
) -> Result<(Response<Body>, Scrubber)> {
    if bound(flight).is_empty() {
        let upstreams = flight.connection.site.gateway.upstreams();
        return Ok((upstream::send(flight, permit, &upstreams, request).await?, Scrubber::default()));
    }
    Box::pin(forward_with_secrets(flight, permit, request)).await
}

async fn forward_with_secrets(
    flight: &Arc<Flight>,
    permit: Permit,
    mut request: Request<Body>,
) -> Result<(Response<Body>, Scrubber)> {
    let (mut scrubber, now) = (Scrubber::default(), roost_api::now());
    ask_for_plain(request.headers_mut());
    refresh(flight, &carried(flight), |due| due <= now).await?;
    let secrets = carried(flight);
    let may_expire = secrets.iter().any(|secret| secret.refresh_at.is_some());
    // A body of unknown length may be one half of a dialogue, and cannot be waited for.
    if may_expire && request.headers().contains_key(header::CONTENT_LENGTH) {
        let body = std::mem::take(request.body_mut()).gather(MAX_REPEATED).await?;
        *request.body_mut() = body.map_or_else(|unread| unread, Body::from);
    }
    let spare = may_expire.then(|| copy(&request)).flatten();
    let mut response = send(flight, permit, request, &mut scrubber).await?;
    if response.status() == StatusCode::UNAUTHORIZED {
        refresh(flight, &secrets, |_| true).await?;
        if let Some(again) = spare {
            response = send(flight, permit, again, &mut scrubber).await?;
        }
    }
    Ok((scrubbed(response, scrubber.clone(), true).await?, scrubber))
}

/// The host may answer any request with any secret that it was ever sent.
fn bound(flight: &Flight) -> Vec<Arc<Secret>> {
    flight.connection.site.computer.policy().secrets_for(&flight.connection.target).cloned().collect()
}

fn carried(flight: &Flight) -> Vec<Arc<Secret>> {
    bound(flight)
        .into_iter()
        .filter(|secret| secret.goes_with(&flight.connection.target, flight.line.as_ref()))
        .collect()
}

async fn send(
    flight: &Flight,
    permit: Permit,
    mut request: Request<Body>,
    scrubber: &mut Scrubber,
) -> Result<Response<Body>> {
    let secrets = carried(flight);
    for secret in &secrets {
        request.headers_mut().insert(&secret.header, secret.value.clone());
    }
    flight.carries(secrets);
    bound(flight).iter().for_each(|secret| scrubber.add(&secret.needles));
    upstream::send(flight, permit, &flight.connection.site.gateway.upstreams(), request).await
}

async fn refresh(flight: &Flight, secrets: &[Arc<Secret>], is_stale: impl Fn(u64) -> bool) -> Result<()> {
    for secret in secrets.iter().filter(|secret| secret.refresh_at.is_some_and(&is_stale)) {
        let need = Need::Refresh { secret: secret.name.clone(), stale: secret.value.to_str()?.to_owned() };
        let refreshed: Result<()> = flight.connection.site.call(need).await?.rx.reply().await;
        refreshed
            .map_err(Error::failed)
            .context(format_args!("cannot refresh the secret {}", secret.name))?;
    }
    Ok(())
}
