//! What the vault holds.

use roost_wire::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::totp::Totp;
use crate::{Site, address, card};

const MAX_BYTES: usize = 200_000;
const MAX_NAME: usize = 200;
pub(crate) const MAX_OLD_PASSWORDS: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ItemKind {
    #[default]
    Login,
    Card,
    /// Anything else that an import brought. No agent can see or use one.
    Note,
}

/// With its secrets. What it lacks is empty.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[cfg_attr(test, derive(Debug))]
pub struct Item {
    pub kind: ItemKind,
    pub name: String,
    pub folder: String,
    pub urls: Vec<String>,
    /// It is for these very hosts, and not for the rest of their sites.
    pub exact: bool,
    pub username: String,
    pub password: String,
    /// The latest first.
    pub old_passwords: Vec<String>,
    /// A seed in base 32, or an `otpauth://` address.
    pub totp: String,
    pub holder: String,
    pub number: String,
    /// As 03/2031.
    pub expiry: String,
    pub cvc: String,
    pub notes: String,
}

/// What is left out stays as it is, and empty text clears a field.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ItemChanges {
    pub kind: Option<ItemKind>,
    pub name: Option<String>,
    pub folder: Option<String>,
    pub urls: Option<Vec<String>>,
    pub exact: Option<bool>,
    pub username: Option<String>,
    pub password: Option<String>,
    pub totp: Option<String>,
    pub holder: Option<String>,
    pub number: Option<String>,
    pub expiry: Option<String>,
    pub cvc: Option<String>,
    pub notes: Option<String>,
}

pub(crate) fn one_line(text: &str) -> String {
    roost_wire::text::one_line(text, MAX_NAME)
}

impl Item {
    pub fn addresses(&self) -> impl Iterator<Item = Url> {
        self.urls.iter().filter_map(|url| address(url).ok())
    }

    pub fn sites(&self) -> Vec<Site> {
        let mut sites: Vec<_> = self.addresses().filter_map(|url| Site::of(&url)).collect();
        sites.sort();
        sites.dedup();
        sites
    }

    pub(crate) fn has_host_of(&self, url: &Url) -> bool {
        self.addresses()
            .any(|own| own.host() == url.host() && Site::of(&own).is_some_and(|own| own.covers(url)))
    }

    /// Whether this login may be typed into a frame at that address.
    pub fn is_for(&self, url: &Url) -> bool {
        if self.exact { self.has_host_of(url) } else { self.sites().iter().any(|site| site.covers(url)) }
    }

    /// The code that its seed gives at that second, and for how many more it holds.
    pub fn code_at(&self, now: u64) -> Option<(String, u64)> {
        Some(Totp::parse(&self.totp)?.code_at(now))
    }

    pub(crate) fn set_password(&mut self, password: String) {
        let old = std::mem::replace(&mut self.password, password);
        self.old_passwords.retain(|older| *older != old && *older != self.password);
        if !old.is_empty() && old != self.password {
            self.old_passwords.insert(0, old);
        }
        self.old_passwords.truncate(MAX_OLD_PASSWORDS);
    }

    /// Keeps in the notes what has no field of its own.
    pub(crate) fn note(&mut self, label: &str, value: &str) {
        if !value.trim().is_empty() {
            let (gap, colon) =
                (if self.notes.is_empty() { "" } else { "\n" }, if label.is_empty() { "" } else { ": " });
            self.notes.extend([gap, label, colon, value]);
        }
    }

    pub(crate) fn changed(mut self, changes: ItemChanges) -> Result<Self> {
        let ItemChanges {
            kind,
            name,
            folder,
            urls,
            exact,
            username,
            password,
            totp,
            holder,
            number,
            expiry,
            cvc,
            notes,
        } = changes;
        for url in urls.iter().flatten().filter(|url| !url.trim().is_empty() && !self.urls.contains(url)) {
            address(url)?;
        }
        (self.kind, self.exact) = (kind.unwrap_or(self.kind), exact.unwrap_or(self.exact));
        self.urls = urls.unwrap_or(self.urls);
        for (field, new) in [
            (&mut self.name, name),
            (&mut self.folder, folder),
            (&mut self.username, username),
            (&mut self.totp, totp),
            (&mut self.holder, holder),
            (&mut self.number, number),
            (&mut self.expiry, expiry),
            (&mut self.cvc, cvc),
            (&mut self.notes, notes),
        ] {
            new.into_iter().for_each(|new| *field = new);
        }
        password.into_iter().for_each(|password| self.set_password(password));
        match self.tidy().first() {
            Some(problem) => Err(Error::invalid(problem)),
            None => self.check().map(|()| self),
        }
    }

    /// Gives each field its one spelling. What makes no sense goes to the notes, and why is returned.
    pub(crate) fn tidy(&mut self) -> Vec<&'static str> {
        let (is_login, is_card) = (self.kind == ItemKind::Login, self.kind == ItemKind::Card);
        let mut seen = std::collections::HashSet::new();
        let urls = self.urls.iter().flat_map(|url| url.lines()).map(str::trim);
        self.urls = urls.filter(|url| !url.is_empty() && seen.insert(*url)).map(str::to_owned).collect();
        let (mut strays, mut problems) = (Vec::new(), Vec::new());
        if !is_login {
            strays.extend(self.urls.drain(..).map(|url| ("Address", url)));
            strays.extend(self.old_passwords.drain(..).map(|old| ("Old password", old)));
        }
        type Spelling = fn(&str) -> Result<String, &'static str>;
        let trimmed: Spelling = |text| Ok(text.trim().to_owned());
        let seed: Spelling = |text| match Totp::parse(text) {
            Some(_) => Ok(text.trim().to_owned()),
            None => Err("the TOTP seed is neither base 32 nor an otpauth://totp address"),
        };
        let fields: [(_, _, _, Spelling); 7] = [
            ("Username", &mut self.username, is_login, trimmed),
            ("Password", &mut self.password, is_login, |text| Ok(text.to_owned())),
            ("TOTP", &mut self.totp, is_login, seed),
            ("Holder", &mut self.holder, is_card, trimmed),
            ("Number", &mut self.number, is_card, card::number),
            ("Expiry", &mut self.expiry, is_card, card::expiry),
            ("Security code", &mut self.cvc, is_card, card::cvc),
        ];
        for (label, field, belongs, spelled) in fields {
            let given = std::mem::take(field);
            match belongs.then(|| spelled(&given)) {
                _ if given.trim().is_empty() => {}
                Some(Ok(clean)) => *field = clean,
                other => {
                    problems.extend(other.and_then(Result::err));
                    strays.push((label, given));
                }
            }
        }
        strays.iter().for_each(|(label, value)| self.note(label, value));
        self.notes = self.notes.replace("\r\n", "\n").replace('\r', "\n").trim().to_owned();
        self.old_passwords.retain(|old| !old.is_empty());
        self.exact &= !self.urls.is_empty();
        (self.name, self.folder) = (one_line(&self.name), one_line(&self.folder));
        if self.name.is_empty() {
            let host = self.addresses().next().and_then(|url| Some(one_line(url.host_str()?)));
            self.name = host.unwrap_or_else(|| format!("{:?}", self.kind));
        }
        problems
    }

    pub(crate) fn check(&self) -> Result<()> {
        let contents = [&self.username, &self.password, &self.totp, &self.holder, &self.number, &self.notes];
        let all = contents.into_iter().chain(&self.urls).chain(&self.old_passwords);
        if contents.iter().all(|text| text.is_empty()) {
            Err(Error::invalid("it has no username, password, card number or notes"))
        } else if all.map(|text| text.len() + 1).sum::<usize>() > MAX_BYTES {
            Err(Error::invalid(format_args!("it holds over {} kB", MAX_BYTES / 1000)))
        } else {
            Ok(())
        }
    }
}

/// At least one letter of each case, one digit and, if they are wanted, one symbol.
pub fn generate_password(length: usize, has_symbols: bool) -> String {
    let classes = ["abcdefghijkmnopqrstuvwxyz", "ABCDEFGHJKLMNPQRSTUVWXYZ", "23456789", "!#$%*-_"];
    let classes = &classes[..3 + usize::from(has_symbols)];
    let alphabet = classes.concat().into_bytes();
    let letter = || alphabet.get(usize::from(roost_wire::random::<1>()[0] % 64)).copied().map(char::from);
    loop {
        let password: String = std::iter::repeat_with(letter).flatten().take(length.max(4)).collect();
        if classes.iter().all(|class| password.contains(|letter| class.contains(letter))) {
            return password;
        }
    }
}
