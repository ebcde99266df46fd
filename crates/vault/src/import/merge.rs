//! Putting an export's rows in a vault, so that nothing is lost and nothing is there twice.

use std::collections::{HashMap, HashSet, VecDeque};

use super::sheet::as_value;
use super::{Digest, Import, digest, reported};
use crate::item::MAX_OLD_PASSWORDS;
use crate::totp::Totp;
use crate::{ImportReport, Item, ItemKind, Vault};

fn account(item: &Item) -> String {
    let place = match item.addresses().next() {
        Some(url) => url.authority().to_owned(),
        None if !item.number.is_empty() => item.number.clone(),
        None => item.urls.first().unwrap_or(&item.name).to_lowercase(),
    };
    format!("{:?} {place} {}", item.kind, as_value(&item.username).to_lowercase())
}

/// The same for items that are alike in these ways, from the closest likeness to the loosest.
fn keys(item: &Item) -> [Vec<Digest>; 4] {
    let (account, current) =
        (account(item), if item.kind == ItemKind::Note { &item.notes } else { &item.password });
    let with = |secret: &String, name: Option<&str>| digest((&account, as_value(secret), name));
    let secrets = || [current].into_iter().chain(&item.old_passwords);
    let named = secrets().map(|secret| with(secret, Some(&item.name))).collect();
    [vec![digest(item)], named, secrets().map(|secret| with(secret, None)).collect(), vec![digest(&account)]]
}

impl Vault {
    pub fn import(&mut self, Import { mut report, rows, .. }: Import, now: u64) -> ImportReport {
        let matches = self.matches(&rows);
        for ((place, new), known) in rows.into_iter().zip(matches) {
            let Some(entry) = known.map(|known| &mut self.entries[known]) else {
                self.push(new, now);
                report.added += 1;
                continue;
            };
            match merged(&entry.item, &new) {
                (item, _) if item == entry.item => report.unchanged += 1,
                (item, warnings) => match item.check() {
                    Err(error) => report.skipped.push(reported(&place, &new, error.message)),
                    Ok(()) => {
                        report
                            .warnings
                            .extend(warnings.into_iter().map(|reason| reported(&place, &new, reason)));
                        (entry.item, entry.changed_at, report.updated) = (item, now, report.updated + 1);
                    }
                },
            }
        }
        report
    }

    /// For each row, the entry that it stands for. No entry is taken twice, so an account that an export
    /// has with two passwords keeps both.
    fn matches(&self, rows: &[(String, Item)]) -> Vec<Option<usize>> {
        let mut index: HashMap<Digest, VecDeque<usize>> = HashMap::new();
        for (at, entry) in self.entries.iter().enumerate() {
            keys(&entry.item)
                .concat()
                .into_iter()
                .for_each(|key| index.entry(key).or_default().push_back(at));
        }
        let wanted: Vec<_> = rows.iter().map(|(_, item)| keys(item)).collect();
        let (mut found, mut taken) = (vec![None; rows.len()], HashSet::new());
        for likeness in 0..4 {
            for (found, keys) in found.iter_mut().zip(&wanted).filter(|(found, _)| found.is_none()) {
                let Some(alike) = index.get_mut(&keys[likeness][0]) else { continue };
                *found = std::iter::from_fn(|| alike.pop_front()).find(|at| taken.insert(*at));
            }
        }
        found
    }
}

/// With what the user should be told of it.
fn merged(old: &Item, new: &Item) -> (Item, Vec<&'static str>) {
    let (mut item, mut warnings) = (old.clone(), Vec::new());
    let mut known = [&old.password].into_iter().chain(&old.old_passwords);
    if !new.password.is_empty() && !known.any(|known| as_value(known) == as_value(&new.password)) {
        warnings.extend(
            (!old.password.is_empty()).then_some("its password was replaced, and the old one is kept"),
        );
        item.set_password(new.password.clone());
    } else if new.password.len() > old.password.len() && as_value(&new.password) == as_value(&old.password) {
        // The earlier file had lost its zeros in a spreadsheet.
        item.set_password(new.password.clone());
    }
    let is_unknown = |older: &&String| **older != item.password && !item.old_passwords.contains(older);
    let older: Vec<_> =
        new.old_passwords.iter().filter(is_unknown).take(MAX_OLD_PASSWORDS).cloned().collect();
    item.old_passwords.extend(older);
    item.old_passwords.truncate(MAX_OLD_PASSWORDS.max(old.old_passwords.len()));
    if new.username.len() > old.username.len() {
        item.username = new.username.clone();
    }
    let has: HashSet<_> = old.urls.iter().collect();
    item.urls.extend(new.urls.iter().filter(|url| !has.contains(url)).cloned());
    if new.notes.contains(&old.notes) {
        item.notes = new.notes.clone();
    } else if !old.notes.contains(&new.notes) {
        item.note("", &new.notes);
    }
    let seed = Totp::parse(&new.totp).filter(|seed| Totp::parse(&old.totp).as_ref() != Some(seed));
    let mut others = Vec::new();
    for (label, field, value) in [
        ("Other TOTP", &mut item.totp, if seed.is_some() { &new.totp } else { "" }),
        ("Other holder", &mut item.holder, &new.holder),
        ("Other expiry", &mut item.expiry, &new.expiry),
        ("Other security code", &mut item.cvc, &new.cvc),
    ] {
        if field.is_empty() {
            *field = value.to_owned();
        } else if !value.is_empty() && field != value && !old.notes.contains(&format!("{label}: {value}")) {
            others.push((label, value));
        }
    }
    warnings.extend(others.first().map(|_| "it disagrees with the vault, so what it says went to the notes"));
    others.into_iter().for_each(|(label, value)| item.note(label, value));
    (item, warnings)
}
