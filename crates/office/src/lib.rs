//! Mail, calendars and contacts, as tools: IMAP, SMTP, CalDAV and CardDAV.
//!
//! An [`Office`] is one [`Account`] in use. [`namespaces`] makes the tools of all that a user has, and
//! an [`Inbox`] waits for new mail.

mod account;
mod calendar;
mod contacts;
mod dav;
mod mail;
mod office;
mod providers;
#[cfg(test)]
mod tests;
mod text;
mod times;

use std::sync::Arc;

use roost_tools::Namespace;

pub use self::account::{Account, MailSecurity, MailServer};
pub use self::mail::codes::MailedCode;
pub use self::mail::inbox::{Arrivals, Cursor, Inbox};
pub use self::mail::message::{Letter, UNTRUSTED};
use self::office::Offices;
pub use self::office::{Office, check};
pub use self::providers::{Provider, ProviderOauth, providers};

/// `mail`, `calendar` and `contacts`. One that no account serves is listed as unavailable.
pub fn namespaces(offices: &[Arc<Office>]) -> Vec<Namespace> {
    let build = |serves: fn(&Account) -> bool, namespace: fn(&Offices) -> Namespace| {
        let offices = Offices(offices.iter().filter(|office| serves(&office.account)).cloned().collect());
        let why = "no account is connected. The user can connect one in the app, or with `roost connect`";
        Namespace { unavailable: offices.0.is_empty().then(|| why.to_owned()), ..namespace(&offices) }
    };
    vec![
        build(|account| account.imap.is_some() || account.smtp.is_some(), mail::namespace),
        build(|account| account.caldav.is_some(), calendar::namespace),
        build(|account| account.carddav.is_some(), contacts::namespace),
    ]
}
