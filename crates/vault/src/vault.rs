//! One user's items, and every change to them. It is stored whole, so a change is all or nothing.

use roost_wire::{Error, Kind, Result};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::{Item, ItemChanges, ItemKind, ListedItem, Site, VaultAnswer, VaultRequest, Wanted};

pub(crate) const MAX_ITEMS: usize = 20_000;
const MAX_BYTES: usize = 32 << 20;
/// For how many seconds a code from a mail or from the user is worth typing.
pub const CODE_LIFE: u64 = 600;

#[derive(Default, Serialize, Deserialize)]
pub struct Vault {
    pub(crate) entries: Vec<Entry>,
    codes: Vec<GivenCode>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub changed_at: u64,
    pub item: Item,
}

#[derive(Serialize, Deserialize)]
struct GivenCode {
    site: Site,
    code: String,
    at: u64,
}

pub(crate) fn full() -> Error {
    let cause = format!("a vault holds {MAX_ITEMS} items, and {} MiB in all", MAX_BYTES >> 20);
    Error::new(Kind::Exhausted, cause).hint("delete some that you no longer need")
}

impl Vault {
    pub fn from_bytes(stored: Option<&[u8]>) -> Result<Self> {
        // The parser's own message could quote a secret.
        let read = |bytes| serde_json::from_slice(bytes).map_err(|_| Error::failed("the vault is damaged"));
        stored.map_or_else(|| Ok(Self::default()), read)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let bytes = serde_json::to_vec(self)?;
        if bytes.len() > MAX_BYTES || self.entries.len() > MAX_ITEMS { Err(full()) } else { Ok(bytes) }
    }

    /// By name.
    pub fn list(&self) -> Vec<ListedItem> {
        let mut all: Vec<_> = self.entries.iter().map(ListedItem::from).collect();
        all.sort_by_cached_key(|listed| (listed.name.to_lowercase(), listed.username.clone()));
        all
    }

    /// By its id, or by a name that only it has.
    pub fn find(&self, which: &str) -> Result<&Entry> {
        self.place_of(which).map(|place| &self.entries[place])
    }

    /// As `find`, for an agent.
    pub fn usable(&self, which: &str) -> Result<&Entry> {
        let found = Some(self.find(which)?).filter(|entry| entry.item.kind != ItemKind::Note);
        found.ok_or_else(|| Error::not_found(format_args!("{which:.100?} is neither a login nor a card")))
    }

    fn place_of(&self, which: &str) -> Result<usize> {
        let (which, name) = (which.trim(), which.trim().to_lowercase());
        let by_id = self.entries.iter().position(|entry| entry.id == which);
        let mut named =
            (0..self.entries.len()).filter(|at| self.entries[*at].item.name.to_lowercase() == name);
        match by_id.map_or_else(|| (named.next(), named.next()), |place| (Some(place), None)) {
            (Some(place), None) => Ok(place),
            (Some(_), Some(_)) => Err(Error::conflict(format_args!("several items are named {which:.100?}"))
                .hint("give the id of one")),
            (None, _) => Err(Error::not_found(format_args!("the vault has no item {which:.100?}"))),
        }
    }

    /// Those for that very host if there are any, or else all that may be typed there.
    pub fn logins_for(&self, url: &Url) -> Vec<&Entry> {
        let mut found: Vec<_> = self.entries.iter().filter(|entry| entry.item.is_for(url)).collect();
        if found.iter().any(|entry| entry.item.has_host_of(url)) {
            found.retain(|entry| entry.item.has_host_of(url));
        }
        found
    }

    pub fn cards(&self) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| entry.item.kind == ItemKind::Card).collect()
    }

    pub fn add(&mut self, changes: ItemChanges, now: u64) -> Result<ListedItem> {
        let is_card = changes.number.as_ref().is_some_and(|number| !number.is_empty());
        let kind = if is_card { ItemKind::Card } else { ItemKind::Login };
        Ok(self.push(Item { kind, ..Item::default() }.changed(changes)?, now).into())
    }

    pub(crate) fn push(&mut self, item: Item, now: u64) -> &Entry {
        self.entries.push(Entry { id: roost_wire::random_hex::<6>(), changed_at: now, item });
        &self.entries[self.entries.len() - 1]
    }

    pub fn change(&mut self, which: &str, changes: ItemChanges, now: u64) -> Result<ListedItem> {
        let place = self.place_of(which)?;
        let entry = &mut self.entries[place];
        (entry.item, entry.changed_at) = (entry.item.clone().changed(changes)?, now);
        Ok((&*entry).into())
    }

    pub fn remove(&mut self, which: &str) -> Result<ListedItem> {
        let place = self.place_of(which)?;
        Ok((&self.entries.remove(place)).into())
    }

    /// A login or a card that is already there is brought up to date, so this is safe to repeat.
    pub fn answer(&mut self, to: &VaultRequest, answer: VaultAnswer, now: u64) -> Result<Option<ListedItem>> {
        let VaultAnswer { username, password, totp, name, holder, number, expiry, cvc, code } = answer;
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let needed = |text, what| given(text).ok_or_else(|| Error::invalid(format_args!("give the {what}")));
        let (known, changes) = match (to.kind, &to.site, &to.address) {
            (Wanted::Login, _, Some(url)) => {
                let (username, password) = (username.unwrap_or_default(), needed(password, "password")?);
                let is_it =
                    |entry: &&Entry| entry.item.has_host_of(url) && entry.item.username == username.trim();
                let known = self.entries.iter().find(is_it);
                let urls = known.is_none().then(|| vec![url.to_string()]);
                let (username, password, totp) = (Some(username), Some(password), given(totp));
                (known, ItemChanges { urls, username, password, totp, ..ItemChanges::default() })
            }
            (Wanted::Card, ..) => {
                let number =
                    crate::card::number(&needed(number, "card's number")?).map_err(Error::invalid)?;
                let known = self.entries.iter().find(|entry| entry.item.number == number);
                let [name, holder, expiry, cvc] = [name, holder, expiry, cvc].map(given);
                (
                    known,
                    ItemChanges { name, holder, number: Some(number), expiry, cvc, ..ItemChanges::default() },
                )
            }
            (Wanted::Code, Some(site), _) => {
                let code = needed(code, "code")?.replace(char::is_whitespace, "");
                if code.len() > 100 {
                    return Err(Error::invalid("a code has 100 characters at most"));
                }
                self.codes.retain(|old| old.site != *site && now < old.at + CODE_LIFE);
                self.codes.push(GivenCode { site: site.clone(), code, at: now });
                return Ok(None);
            }
            _ => return Err(Error::invalid("that request is for a file").hint("import one")),
        };
        match known.map(|entry| entry.id.clone()) {
            Some(id) => self.change(&id, changes, now).map(Some),
            None => self.add(changes, now).map(Some),
        }
    }

    /// What the user has lately given for this site.
    pub fn given_code(&self, url: &Url, now: u64) -> Option<String> {
        let given = self.codes.iter().rfind(|given| given.site.covers(url) && now < given.at + CODE_LIFE)?;
        Some(given.code.clone())
    }

    pub fn spend_code(&mut self, code: &str) {
        self.codes.retain(|given| given.code != code);
    }
}
