//! A field that is to be filled, and whether it may be.

use roost_browser::{Field, Place};
use roost_vault::{Entry, Item};
use roost_wire::{Error, Kind, Result};
use url::Url;

use crate::browser::Leased;

pub struct Target {
    pub reference: String,
    pub field: Field,
    pub label: &'static str,
    /// What of an item goes there.
    pub value: fn(&Item) -> Option<&str>,
    pub place: Place,
}

impl Target {
    pub fn is_for_card(&self) -> bool {
        !matches!(self.field, Field::Username | Field::Password | Field::Code)
    }

    pub fn value<'a>(&self, entry: Option<&'a Entry>) -> Result<&'a str> {
        let missing = || {
            Error::conflict(format_args!("the item has no {}", self.label))
                .hint("ask for it with `tools vault request`")
        };
        entry
            .and_then(|entry| (self.value)(&entry.item))
            .filter(|value| !value.is_empty())
            .ok_or_else(missing)
    }

    /// A card may go to a frame of any site that the user is shown, since shops embed their bank's form.
    pub fn check(&self, leased: &Leased, entry: Option<&Entry>) -> Result<()> {
        let Place { frame, top } = &self.place;
        let is_granted = |url: &&Url| leased.covers(url) || (self.is_for_card() && *url != top);
        let (cause, hint) = if let Some(url) = [top, frame].into_iter().find(|url| !is_granted(url)) {
            (
                format!("{} is not among this lease's sites", origin(url)),
                "only a site that the user has granted is filled",
            )
        } else if self.is_for_card() && [top, frame].iter().any(|url| url.scheme() != "https") {
            ("a card is typed only into a page that came over HTTPS".into(), "tell the user")
        } else if !self.is_for_card() && entry.is_some_and(|entry| !entry.item.is_for(frame)) {
            (format!("that login is not for {}", origin(frame)), "only the user can add a site to a login")
        } else {
            return Ok(());
        };
        Err(Error::new(Kind::Forbidden, format_args!("{} was not filled: {cause}", self.reference))
            .hint(hint))
    }
}

pub fn origin(url: &Url) -> String {
    url.origin().ascii_serialization()
}
