//! Mail, calendars and contacts: the accounts that each user has in use.

mod watch;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use roost_memory::{Observation, ObservationKind};
use roost_office::Letter;
use roost_tools::Namespace;
use roost_wire::Result;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::watch::Watch;
use crate::App;
use crate::connections::accounts::Mailbox;
use crate::db::User;

/// By user.
#[derive(Default)]
pub struct Office(Mutex<HashMap<String, Arc<[InUse]>>>);

struct InUse {
    office: Arc<roost_office::Office>,
    /// With a token that is cancelled once it has looked at the inbox, or failed to.
    watch: Option<(AbortOnDropHandle<()>, CancellationToken)>,
}

pub async fn tools(app: &Arc<App>, user: &User) -> Result<Vec<Namespace>> {
    Ok(roost_office::namespaces(&offices(app, user).await?))
}

pub async fn offices(app: &Arc<App>, user: &User) -> Result<Vec<Arc<roost_office::Office>>> {
    Ok(in_use(app, user).await?.iter().map(|account| account.office.clone()).collect())
}

pub async fn start(app: &Arc<App>) -> Result<()> {
    for user in app.users_with_accounts() {
        in_use(app, &user).await?;
    }
    Ok(())
}

async fn in_use(app: &Arc<App>, user: &User) -> Result<Arc<[InUse]>> {
    let outside = app.outside_for(user).await?;
    let accounts = app.accounts(user).await?;
    let open = |Mailbox { id, account, login }| {
        let is_watched = account.imap.is_some() && !account.quiet;
        let office = roost_office::Office::new(account, login, outside.clone());
        let (server, sender) = (app.clone(), user.clone());
        office
            .witness
            .get_or_init(|| Box::new(move |letter| observe(&server, &sender, &letter, "assistant")));
        let watch = is_watched.then(|| {
            let looked = CancellationToken::new();
            let watch = Watch {
                app: app.clone(),
                user: user.clone(),
                id,
                office: office.clone(),
                looked: looked.clone(),
            };
            (AbortOnDropHandle::new(tokio::spawn(watch.run())), looked)
        });
        InUse { office, watch }
    };
    let mut all = app.office.0.lock();
    Ok(all.entry(user.0.clone()).or_insert_with(|| accounts.into_iter().map(open).collect()).clone())
}

fn observe(app: &Arc<App>, user: &User, Letter { to, subject, text, thread, .. }: &Letter, who: &str) {
    let (thread, topic, text) = (thread.clone(), subject.clone(), format!("To: {to}\n\n{text}"));
    app.observe(user, Observation { kind: ObservationKind::Mail, thread, topic, who: who.into(), text });
}

impl App {
    /// Mail that comes after this has returned is new mail.
    pub async fn accounts_changed(self: &Arc<Self>, user: &User) {
        self.office.0.lock().remove(&user.0);
        self.tools_changed();
        let looking: Vec<_> = match in_use(self, user).await {
            Ok(all) => all
                .iter()
                .filter_map(|account| Some(account.watch.as_ref()?.1.clone().cancelled_owned()))
                .collect(),
            Err(error) => return tracing::warn!("cannot watch for mail: {error}"),
        };
        let _ = tokio::time::timeout(Duration::from_secs(30), futures_util::future::join_all(looking)).await;
    }
}
