//! Links by which a user gives what an agent lacks. One works once, until it expires, and only on a
//! device that is signed in as that user. Its outcome is stored before the agent is woken with it.

use std::sync::Arc;
use std::time::Duration;

use roost_api::access::Notification;
use roost_api::conversation::Body;
use roost_vault::{VaultRequest, Wanted};
use roost_wire::{Error, Kind, Result};

use super::keys::Turn;
use crate::access::origin::Origin;
use crate::assistant::Letter;
use crate::db::User;
use crate::db::vault::Requested;
use crate::{App, Boxed};

const MAX_OPEN: usize = 20;

pub async fn start(app: &Arc<App>) -> Result<()> {
    for requested in app.db.vault_requests(None).await? {
        watch(app, requested);
    }
    Ok(())
}

/// Such as "a login for example.com".
fn subject(VaultRequest { kind, site, .. }: &VaultRequest) -> String {
    let what = match kind {
        Wanted::Login => "a login",
        Wanted::Card => "a card",
        Wanted::Code => "a one-time code",
        Wanted::Import => "a password manager's export",
    };
    site.as_ref().map_or(what.to_owned(), |site| format!("{what} for {site}"))
}

/// Ends it when its time is up, or at once if the last run of the server had settled it.
fn watch(app: &Arc<App>, Requested { user, request, outcome, .. }: Requested) {
    let (server, app) = (app, Arc::clone(app));
    let left = if outcome.is_some() { 0 } else { request.expires_at.saturating_sub(roost_api::now()) };
    server.spawn_for(&user.clone(), async move {
        tokio::time::sleep(Duration::from_secs(left)).await;
        let outcome = outcome.unwrap_or_else(|| "The link has expired unanswered. Tell the user.".into());
        if let Err(error) = app.settle_request(&app.turn(&user).await, &request.id, outcome).await {
            tracing::warn!("cannot end a request for {}: {error}", subject(&request));
        }
    });
}

impl App {
    pub(super) async fn open_requests(&self, user: &User) -> Result<Vec<Requested>> {
        let mut open = self.db.vault_requests(Some(user)).await?;
        open.retain(|known| known.outcome.is_none() && roost_api::now() < known.request.expires_at);
        open.sort_by_key(|known| known.request.expires_at);
        Ok(open)
    }

    pub(super) async fn open_request(&self, user: &User, id: &str) -> Result<VaultRequest> {
        let found = self.open_requests(user).await?.into_iter().find(|known| known.request.id == id);
        let gone = || {
            Error::not_found("that link has been used, or has expired").hint("ask the assistant for another")
        };
        Ok(found.ok_or_else(gone)?.request)
    }

    /// Returns the link. An agent that asks for the same again gets the same one.
    pub(super) fn make_request(self: &Arc<Self>, new: Requested) -> Boxed<'_, (String, u64)> {
        Box::pin(async move {
            let here = || Origin { is_https: false, host: "127.0.0.1".into(), port: self.listening.port() };
            let path = |request: &VaultRequest| format!("/#/vault/requests/{}", request.id);
            let origin = self.origins.public().unwrap_or_else(here);
            let link = |request: &VaultRequest| (format!("{origin}{}", path(request)), request.expires_at);
            let Requested { user, request, .. } = &new;
            let _turn = self.turn(user).await;
            let open = self.open_requests(user).await?;
            let is_same = |known: &&Requested| {
                let VaultRequest { kind, address, username, .. } = &known.request;
                (&known.agent, kind, address, username)
                    == (&new.agent, &request.kind, &request.address, &request.username)
            };
            if let Some(known) = open.iter().find(is_same) {
                return Ok(link(&known.request));
            } else if open.len() >= MAX_OPEN {
                return Err(Error::new(
                    Kind::Exhausted,
                    format_args!("{MAX_OPEN} requests already wait for the user"),
                ));
            }
            self.db.set_vault_request(&new).await?;
            let (made, body) = (link(request), format!("An agent asks for {}.", subject(request)));
            let (user, url, tag) = (user.clone(), path(request), request.id.clone());
            watch(self, new);
            let notice = Body::Notice { text: format!("{body} Give it here, never in the chat: {}", made.0) };
            self.append(&self.assistant_conversation(&user).await?.id, None, &notice).await?;
            self.notify(&user, Notification { title: "Vault".into(), body, url, tag });
            Ok(made)
        })
    }

    /// Safe to repeat: the first outcome stays.
    pub(super) fn settle_request<'a>(
        self: &'a Arc<Self>,
        turn: &'a Turn,
        id: &'a str,
        outcome: String,
    ) -> Boxed<'a, ()> {
        Box::pin(async move {
            let all = self.db.vault_requests(Some(&turn.user)).await?;
            let Some(mut requested) = all.into_iter().find(|known| known.request.id == id) else {
                return Ok(());
            };
            let outcome = requested.outcome.get_or_insert(outcome);
            let text = &format!("You asked for {}. {outcome}", subject(&requested.request));
            self.db.set_vault_request(&requested).await?;
            if let Some(agent) = &requested.agent
                && let Some(conversation) = self.db.conversation(&turn.user, agent).await?
                && (conversation.parent.is_none() || !self.db.task(agent).await?.is_dismissed)
            {
                let letter =
                    Letter { once: &format!("vault {id}"), source: "vault", text, ..Letter::default() };
                self.send_letter(agent, letter).await?;
            }
            self.db.remove_vault_request(id).await
        })
    }
}
